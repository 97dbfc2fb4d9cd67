#pragma once

#include <optional>
#include <span>

#include "ptx-parser/module.h"

namespace cuvee::worker {

// A module with the driver's functions for a grid-wide barrier, if one of these parts needs them.
std::optional<ptx::Module> grid_group_functions(std::span<const ptx::Module> parts);

}  // namespace cuvee::worker
