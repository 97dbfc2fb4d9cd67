#pragma once

#include <cstdint>

#include "support/descriptor.h"

namespace cuvee::worker {

// Leaves the program that started this process: stops being its child, and lets go of its files and its folder. From
// then on this process ends as soon as the program does, or hangs up, even in the middle of a task, and says on
// standard error which signal killed it. Returns the socket to the program.
Descriptor detach();

// Of this process so far, in bytes.
std::uint64_t peak_memory();

}  // namespace cuvee::worker
