#pragma once

#include <deque>

#include "ptx-to-llvm/matrix/units.h"

namespace cuvee::translate {

// Keeps sums in the matrix unit's layout for as long as that pays.
//
// A group is a product's registers, or instructions that do the same to each register of a group. Those may as well
// work in the unit's layout, and do so if they lead to another product's C, round a loop or to a wmma.store. Whatever
// else uses a group's value gets it changed back, outside as many loops as possible.
class Sums {
 public:
  // Call it before the gatherer is made. It may add instructions.
  Sums(llvm::ArrayRef<llvm::Instruction*> products, const WholeWarps& whole);

  // These two follow the function in reverse postorder. A product calls the first for its C, and then `set` for its D.
  Registers in_unit_layout(Gatherer& gatherer, const Registers& values, SumLayout layout, llvm::Instruction* at);
  void visit(Gatherer& gatherer, llvm::Instruction& instruction);
  void set(llvm::Instruction& product, Registers registers);

  void complete_phis(Gatherer& gatherer);

  // Serves the uses that are left, and erases every instruction of the function that is no longer needed.
  void finish(Gatherer& gatherer, llvm::Function& function);

 private:
  struct Group {
    Registers members;
    SumLayout layout;
    llvm::Instruction* last;  // the new registers are made just before it
    bool is_needed = false;
    Registers registers;
    llvm::SmallVector<std::pair<llvm::BasicBlock*, Registers>, 1> changed_back;
  };

  Group* find(const Registers& values) const;
  void add(const Registers& members, SumLayout layout, llvm::Instruction* last);
  Registers find_like_users(const Group& group, llvm::Use& first) const;
  void need(Group* group);
  void store(Gatherer& gatherer, const Group& group);
  Group* serving(const llvm::Use& use) const;
  llvm::Value* change_back(Gatherer& gatherer, Group& group, const llvm::Use& use);

  const WholeWarps& whole_;
  std::deque<Group> groups_;
  llvm::DenseMap<const llvm::Value*, Group*> group_of_;  // a member, or a product
};

}  // namespace cuvee::translate
