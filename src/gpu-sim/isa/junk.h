#pragma once

#include <cstddef>
#include <span>

namespace cuvee::sim::isa {

// What fresh registers, LDS and scratch hold. The same on every run, and neither zeros nor valid addresses.
void fill_with_junk(std::span<std::byte> bytes);

}  // namespace cuvee::sim::isa
