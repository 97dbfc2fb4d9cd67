#pragma once

#include <functional>

#include "ptx-to-llvm/warp.h"
#include "support/gpu_target.h"

namespace cuvee::translate {

// Takes an i32 and gives it as it is in other lanes.
using WordMove = std::function<llvm::Value*(Builder&, llvm::Value*)>;

// The shortest way to move a word between registers, without an address for each lane. Empty if there is none.
WordMove plan_permutation(const LaneSources& sources, const GpuTarget& target);

}  // namespace cuvee::translate
