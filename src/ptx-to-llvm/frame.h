#pragma once

#include <vector>

#include "ptx-to-llvm/unit.h"

namespace cuvee::translate {

class LineTable;

// One function while it is translated: its registers, variables and labels. Registers are stack slots until the
// function is whole, and then become SSA values.
class Frame {
 public:
  Frame(Unit& unit, const ptx::Function& function);

  // Gives the unit's declaration of the function its body.
  void translate(LineTable& lines);

  Unit& unit() const { return unit_; }
  Builder& builder() { return builder_; }
  const ptx::Function& function() const { return function_; }
  const ptx::Body& body() const { return body_; }

  // A register's value has the type that it was declared with. The carry flag and the top of the alloca
  // stack are two more registers.
  llvm::Value* load_register(std::uint32_t index);
  void store_register(std::uint32_t index, llvm::Value* value, bool sign_extend = false);
  std::uint32_t carry_register() const { return body_.registers.size(); }
  std::uint32_t alloca_register() const { return carry_register() + 1; }

  // In the variable's own address space.
  llvm::Value* address_of(const ptx::Variable& variable);
  llvm::AllocaInst* allocate(llvm::Type* type, llvm::Align alignment, const llvm::Twine& name);

  llvm::BasicBlock* label(std::uint32_t index) const { return labels_[index]; }
  llvm::BasicBlock* new_block(const llvm::Twine& name = "");

  // Blocks that end the function, and the thread.
  llvm::BasicBlock* return_block();
  llvm::BasicBlock* exit_block();

  // Whether the instruction's guard lets it run, or null if it has none.
  llvm::Value* guard(const ptx::Instruction& instruction);

 private:
  struct Register {
    llvm::Type* type = nullptr;
    llvm::Constant* constant = nullptr;  // if its only assignment is of a constant
    llvm::AllocaInst* slot = nullptr;
    // Spares a load for each use in the block that last wrote or read it.
    llvm::BasicBlock* known_in = nullptr;
    llvm::Value* known = nullptr;
  };

  void find_constant_registers();
  void receive_parameters();
  void lower(const ptx::Instruction& instruction);
  void fall_into(llvm::BasicBlock* block);
  void promote_registers();
  llvm::AllocaInst* slot(Register& reg);

  Unit& unit_;
  const ptx::Function& function_;
  const ptx::Body& body_;
  llvm::Function& ir_;
  Builder builder_;
  llvm::BasicBlock* entry_;  // holds the stack slots
  std::vector<Register> registers_;
  std::vector<llvm::BasicBlock*> labels_;
  llvm::DenseMap<const ptx::Variable*, llvm::Value*> stack_variables_;
  llvm::BasicBlock* return_block_ = nullptr;
  llvm::BasicBlock* exit_block_ = nullptr;
};

}  // namespace cuvee::translate
