#pragma once

#include <llvm/ADT/SetVector.h>

#include "ptx-to-llvm/divergence.h"

// Lanes may meet from different instructions of the same kind. In lock step, each side would miss the other.
namespace cuvee::translate {

// Every place where that cannot be ruled out. Most are branches that whole warps take, such as on a row's length.
struct Doubts {
  llvm::SetVector<llvm::Instruction*> branches;
  llvm::SetVector<llvm::Instruction*> meetings;  // that lanes can reach after one of the branches
};

struct SplitMeetings {
  Doubts doubts;
  std::vector<llvm::Instruction*> branches;  // those of them after which it is to be expected
};
SplitMeetings find_split_meetings(llvm::Function& function, const Divergence& possible);

}  // namespace cuvee::translate
