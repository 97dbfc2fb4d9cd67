// The device library is one translation unit, so that clang alone can make it one file of bitcode.

#include "ptx-to-llvm/device/barriers.cpp"      // NOLINT(bugprone-suspicious-include)
#include "ptx-to-llvm/device/images.cpp"        // NOLINT(bugprone-suspicious-include)
#include "ptx-to-llvm/device/system_calls.cpp"  // NOLINT(bugprone-suspicious-include)
