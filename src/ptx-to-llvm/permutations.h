#pragma once

#include <functional>

#include "ptx-to-llvm/warp.h"

namespace cuvee::translate {

// Takes an i32 and gives it as it is in other lanes.
using WordMove = std::function<llvm::Value*(Builder&, llvm::Value*)>;

// The shortest way to move a word between registers, without a trip through LDS. Empty if there is none.
WordMove plan_permutation(const LaneSources& sources);

}  // namespace cuvee::translate
