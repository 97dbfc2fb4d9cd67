#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/IR/Function.h>

namespace cuvee::translate {

// Makes the launch fail if, in lock step, one of these meetings goes without a lane that NVIDIA's GPUs would wait for.
void check_meetings(llvm::Function& function, llvm::ArrayRef<llvm::Instruction*> meetings);

}  // namespace cuvee::translate
