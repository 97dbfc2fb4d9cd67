#pragma once

#include <bitset>
#include <optional>
#include <string_view>
#include <vector>

#include "ptx-parser/module.h"
#include "ptx-to-llvm/types.h"
#include "ptx-to-llvm/warp.h"
#include "support/gpu_target.h"

namespace cuvee::translate {

class Frame;
class Unit;

// One PTX instruction on its way to IR, with the builder at its place and its guard already tested. A lowering may add
// blocks, and leaves the builder at the end of the last.
//
// A lowering reads modifiers only through has(), which() and ignore(). An instruction with a modifier that was never
// asked about is refused, so that a form nobody thought of cannot become a near match.
class Lowering {
 public:
  Lowering(Frame& frame, const ptx::Instruction& instruction);

  Builder& builder() const { return builder_; }
  Warp warp() const { return Warp(builder_); }
  Frame& frame() const { return frame_; }
  Unit& unit() const;
  const GpuTarget& target() const;

  // Whether the kernel runs with the hardware set to flush f32 denormals. If not, .ftz has to be done in code.
  bool flushes_f32_denormals() const;

  const ptx::Instruction& instruction() const { return instruction_; }
  ptx::Opcode opcode() const { return instruction_.opcode; }
  ptx::Type type(std::size_t index = 0) const { return instruction_.type(index); }
  llvm::Type* llvm_type(ptx::Type type) const { return value_type(builder_.getContext(), type); }

  // An operand of kind `none` if it was left out.
  const ptx::Operand& operand(std::size_t index) const;

  bool has(ptx::Mod mod);
  std::optional<ptx::Mod> which(std::initializer_list<ptx::Mod> choices);
  void ignore(std::initializer_list<ptx::Mod> hints);

  // A value of value_type(operand.type). It is a constant if the operand is one, or is a register that only ever holds
  // one. A predicate's `!` is applied; vmad's `-` and the video selectors are not.
  llvm::Value* read(const ptx::Operand& operand);
  llvm::Value* read(std::size_t index) { return read(operand(index)); }
  llvm::Value* read_bits(std::size_t index) { return to_bits(builder_, read(index)); }
  // Each element of a vector, or the one scalar.
  std::vector<llvm::Value*> read_all(std::size_t index);

  // `value` may have any type of the operand's size. A wider register gets it extended as operand.type says. A sink, or
  // an operand that was left out, takes nothing. Read every source first: it may be the same register.
  void write(const ptx::Operand& operand, llvm::Value* value);
  void write(std::size_t index, llvm::Value* value) { write(operand(index), value); }
  void write_all(std::size_t index, llvm::ArrayRef<llvm::Value*> values);

  // The pointer that an operand in brackets stands for, in the instruction's `space_index`th state space.
  llvm::Value* address(std::size_t index, std::size_t space_index = 0);
  unsigned address_space(std::size_t space_index = 0);

  // The address of a variable, and an integer for a pointer that recover_pointers can see through.
  llvm::Value* address_of(const ptx::Variable& variable);
  llvm::Value* to_integer(llvm::Value* pointer);

  // CC.CF, as an i1.
  llvm::Value* carry();
  void set_carry(llvm::Value* flag);

  // Fails the kernel, naming the place and the instruction.
  [[noreturn]] void refuse(std::string_view reason) const;
  void refuse_unasked_modifiers() const;

 private:
  llvm::Value* read_plain(const ptx::Operand& operand, llvm::Type* type);

  Frame& frame_;
  Builder& builder_;
  const ptx::Instruction& instruction_;
  std::bitset<ptx::kModCount> asked_;
};

}  // namespace cuvee::translate
