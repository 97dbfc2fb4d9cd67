#pragma once

#include "ptx-to-llvm/types.h"

namespace cuvee::translate {

// Fails the launch unless the frames of further calls have room below `end`, a signed offset in the lane's scratch.
void check_room_below(Builder& builder, llvm::Value* end);

// Does that on entry to each recursive function. With PTX's alloca, a function's last argument is where its room ends.
void check_stack(llvm::Module& module, bool uses_alloca);

}  // namespace cuvee::translate
