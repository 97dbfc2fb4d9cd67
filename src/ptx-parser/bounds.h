// Bounds on what a module may ask for. Each is far above what shipped libraries use.
#pragma once

#include <cstdint>

namespace cuvee::ptx {

constexpr uint64_t kMaxModuleSize = uint64_t{1} << 31;
constexpr unsigned kMaxNesting = 256;                     // of scopes, expressions and array dimensions
constexpr uint64_t kMaxRegisters = uint64_t{1} << 24;     // declared in one function
constexpr uint64_t kMaxVariableSize = uint64_t{1} << 40;  // in bytes
constexpr uint64_t kMaxAlignment = uint64_t{1} << 30;
constexpr uint64_t kMaxKernelParamSize = 32764;  // CUDA's own limit

// Names that x<N> may stand for, outside .reg, in one function or at a module's top level.
constexpr uint64_t kMaxGeneratedNames = 65536;

// Zeros that the incomplete rows of a module's initialisers may stand for, in bytes.
constexpr uint64_t kMaxInitializerPadding = uint64_t{64} << 20;

}  // namespace cuvee::ptx
