#pragma once

#include <llvm/ADT/DenseMap.h>
#include <llvm/IR/DIBuilder.h>

#include <string>
#include <vector>

#include "ptx-to-llvm/unit.h"

namespace cuvee::translate {

// Gives LLVM's instructions the lines of the program's source, where the PTX has them, and they end up in the code
// object as DWARF. For a dump it numbers the PTX instructions instead, and nothing ends up in the code object.
class LineTable {
 public:
  // `listing` is null unless this is for a dump. Line N is then the instruction that it holds at N - 1.
  LineTable(const Unit& unit, std::vector<std::string>* listing);

  // Null if the unit has no lines.
  llvm::DILocation* location(const ptx::Function& function, std::size_t position);

 private:
  llvm::DIFile* file(std::uint32_t number);

  const Unit& unit_;
  std::vector<std::string>* listing_;
  llvm::DIBuilder builder_;
  llvm::DenseMap<std::uint64_t, llvm::DIFile*> files_;
};

}  // namespace cuvee::translate
