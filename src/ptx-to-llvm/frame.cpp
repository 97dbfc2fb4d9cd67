#include "ptx-to-llvm/frame.h"

#include <llvm/IR/Dominators.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include "ptx-to-llvm/families.h"
#include "ptx-to-llvm/line_table.h"
#include "ptx-to-llvm/meeting.h"
#include "ptx-to-llvm/special_registers.h"

namespace cuvee::translate {
namespace {

using llvm::BasicBlock;
using llvm::Value;

void count_writes(const ptx::Operand& operand, bool written, std::vector<unsigned>& writes) {
  written = written || operand.written;
  if (operand.is(ptx::OperandKind::reg) && written) ++writes[operand.index];
  if (operand.is(ptx::OperandKind::address)) return;
  for (const ptx::Operand& element : operand.elements) count_writes(element, written, writes);
}

// LLVM's own alloca takes 32 times the bytes asked for. So PTX's grows down from the end of the lane's scratch memory,
// towards the frames of calls. An empty one of LLVM's makes the kernel ask for a stack of the context's size.
Value* open_alloca_stack(Frame& frame) {
  Builder& builder = frame.builder();
  Value* end = scratch_size(builder);
  Value* empty = builder.CreateAlloca(builder.getInt8Ty(), kLocal, builder.CreateLShr(end, 31));
  builder.CreateStore(empty, frame.allocate(empty->getType(), llvm::Align(4), "keep"), /*isVolatile=*/true);
  return end;
}

// These work on the whole warp's registers, with no member mask.
bool needs_whole_warp(ptx::Opcode opcode) {
  using enum ptx::Opcode;
  return llvm::is_contained({wmma_load, wmma_store, wmma_mma, mma, ldmatrix, stmatrix, movmatrix}, opcode);
}

}  // namespace

Frame::Frame(Unit& unit, const ptx::Function& function)
    : unit_(unit),
      function_(function),
      body_(unit.source().body(function)),
      ir_(*unit.function(function)),
      builder_(ir_.getContext()),
      entry_(new_block("entry")) {
  for (const ptx::Register& reg : body_.registers) registers_.push_back({value_type(ir_.getContext(), reg.type)});
  registers_.push_back({builder_.getInt1Ty()});
  registers_.push_back({builder_.getInt32Ty()});
  for (const ptx::Label& label : body_.labels) labels_.push_back(label.is_target ? new_block(label.name) : nullptr);
}

void Frame::translate(LineTable& lines) {
  BasicBlock* start = new_block("start");
  builder_.SetInsertPoint(start);
  find_constant_registers();
  receive_parameters();
  std::size_t next_label = 0;
  for (std::size_t position = 0; position <= body_.instructions.size(); ++position) {
    for (; next_label < labels_.size() && body_.labels[next_label].position == position; ++next_label) {
      if (labels_[next_label] != nullptr) fall_into(labels_[next_label]);
    }
    if (position == body_.instructions.size()) break;
    builder_.SetCurrentDebugLocation(lines.location(function_, position));
    lower(body_.instructions[position]);
  }
  fall_into(return_block());
  llvm::BranchInst::Create(start, entry_);
  promote_registers();
}

// nvcc puts the constant operands of inline assembly in registers, and lowerings do far better when they see them.
void Frame::find_constant_registers() {
  std::vector<unsigned> writes(registers_.size());
  for (const ptx::Variable& param : function_.params) {
    if (param.space == ptx::Space::reg) std::fill_n(writes.begin() + param.first_register, param.vector_width, 1);
  }
  for (const ptx::Instruction& instruction : body_.instructions) {
    for (const ptx::Operand& operand : instruction.operands) count_writes(operand, false, writes);
  }
  for (const ptx::Instruction& instruction : body_.instructions) {
    if (instruction.opcode == ptx::Opcode::mov && instruction[0].is(ptx::OperandKind::reg) &&
        instruction[1].is(ptx::OperandKind::immediate) && writes[instruction[0].index] == 1) {
      Register& reg = registers_[instruction[0].index];
      reg.constant = llvm::cast<llvm::Constant>(reinterpret(builder_, Lowering(*this, instruction).read(1), reg.type));
    }
  }
}

void Frame::receive_parameters() {
  if (unit_.uses_alloca()) {
    store_register(alloca_register(), function_.is_kernel ? open_alloca_stack(*this) : std::prev(ir_.arg_end()));
  }
  if (function_.is_kernel) return;
  for (const ptx::Variable& param : function_.params) {
    builder_.CreateStore(ir_.getArg(param.index), address_of(param));
    if (param.space != ptx::Space::reg) continue;
    for (std::uint32_t element = 0; element < param.vector_width; ++element) {
      llvm::Type* type = registers_[param.first_register + element].type;
      store_register(param.first_register + element,
                     builder_.CreateLoad(type, builder_.CreateConstGEP1_32(type, address_of(param), element)));
    }
  }
}

void Frame::lower(const ptx::Instruction& instruction) {
  if (builder_.GetInsertBlock()->getTerminator() != nullptr) fall_into(new_block());
  BasicBlock* after = nullptr;
  if (instruction.guard && instruction.opcode != ptx::Opcode::bra) {
    BasicBlock* guarded = new_block();
    after = new_block();
    builder_.CreateCondBr(guard(instruction), guarded, after);
    fall_into(guarded);
  }
  if (needs_whole_warp(instruction.opcode)) meet_all(builder_, Meeting::converge, {}, true);
  Lowering op(*this, instruction);
  if (!llvm::any_of(kFamilies, [&](auto family) { return family(op); })) op.refuse("cuvee does not implement it");
  op.refuse_unasked_modifiers();
  if (after != nullptr) fall_into(after);
}

void Frame::fall_into(BasicBlock* block) {
  BasicBlock* current = builder_.GetInsertBlock();
  if (current->getTerminator() == nullptr) builder_.CreateBr(block);
  block->moveAfter(current);
  builder_.SetInsertPoint(block);
}

void Frame::promote_registers() {
  llvm::EliminateUnreachableBlocks(ir_);
  std::vector<llvm::AllocaInst*> slots;
  for (const Register& reg : registers_) {
    if (reg.slot != nullptr) slots.push_back(reg.slot);
  }
  llvm::DominatorTree dominators(ir_);
  llvm::PromoteMemToReg(slots, dominators);
}

Value* Frame::guard(const ptx::Instruction& instruction) {
  if (!instruction.guard) return nullptr;
  Value* predicate = load_register(instruction.guard->reg);
  return instruction.guard->negated ? builder_.CreateNot(predicate) : predicate;
}

BasicBlock* Frame::new_block(const llvm::Twine& name) { return BasicBlock::Create(ir_.getContext(), name, &ir_); }

llvm::AllocaInst* Frame::allocate(llvm::Type* type, llvm::Align alignment, const llvm::Twine& name) {
  return new llvm::AllocaInst(type, kLocal, nullptr, alignment, name, entry_);
}

llvm::AllocaInst* Frame::slot(Register& reg) {
  if (reg.slot == nullptr) {
    reg.slot = allocate(reg.type, ir_.getDataLayout().getABITypeAlign(reg.type), "");
    // LLVM takes a branch on an undefined value for unreachable. On NVIDIA's GPUs it goes one way or the other.
    if (reg.type->isIntegerTy(1)) Builder(entry_).CreateStore(builder_.getFalse(), reg.slot);
  }
  return reg.slot;
}

Value* Frame::load_register(std::uint32_t index) {
  Register& reg = registers_[index];
  if (reg.constant != nullptr) return reg.constant;
  if (reg.known_in != builder_.GetInsertBlock()) {
    reg.known = builder_.CreateLoad(reg.type, slot(reg));
    reg.known_in = builder_.GetInsertBlock();
  }
  return reg.known;
}

void Frame::store_register(std::uint32_t index, Value* value, bool sign_extend) {
  Register& reg = registers_[index];
  if (reg.constant != nullptr) return;
  reg.known = reinterpret(builder_, value, reg.type, sign_extend);
  reg.known_in = builder_.GetInsertBlock();
  builder_.CreateStore(reg.known, slot(reg));
}

Value* Frame::address_of(const ptx::Variable& variable) {
  if (function_.is_kernel && variable.owner == ptx::Variable::Owner::parameter) return ir_.getArg(variable.index);
  if (variable.space == ptx::Space::shared || variable.owner == ptx::Variable::Owner::module) {
    return unit_.variable(variable);
  }
  Value*& address = stack_variables_[&variable];
  if (address == nullptr) {
    const bool passed = variable.space != ptx::Space::local;
    // Words, because LLVM can keep an array in registers and index it there only if its accesses fit its elements.
    llvm::Type* type =
        passed ? unit_.passed_type(variable) : llvm::ArrayType::get(builder_.getInt32Ty(), passed_size(variable) / 4);
    address = allocate(type, llvm::Align(std::max(variable.alignment, passed ? 8U : 4U)), variable.name);
  }
  return address;
}

BasicBlock* Frame::return_block() {
  if (return_block_ != nullptr) return return_block_;
  const Builder::InsertPointGuard restore(builder_);
  builder_.SetInsertPoint(return_block_ = new_block("return"));
  if (function_.is_kernel) {
    builder_.CreateRetVoid();
    return return_block_;
  }
  Value* results = llvm::Constant::getNullValue(ir_.getReturnType());
  for (const ptx::Variable& result : function_.returns) {
    Value* address = address_of(result);
    for (std::uint32_t element = 0; result.space == ptx::Space::reg && element < result.vector_width; ++element) {
      Value* value = load_register(result.first_register + element);
      builder_.CreateStore(value, builder_.CreateConstGEP1_32(value->getType(), address, element));
    }
    results =
        builder_.CreateInsertValue(results, builder_.CreateLoad(unit_.passed_type(result), address), result.index);
  }
  builder_.CreateRet(results);
  return return_block_;
}

BasicBlock* Frame::exit_block() {
  if (function_.is_kernel) return return_block();
  if (exit_block_ == nullptr) {
    Builder builder(exit_block_ = new_block("exit"));
    builder.CreateRet(builder.CreateInsertValue(llvm::UndefValue::get(ir_.getReturnType()), builder.getTrue(),
                                                function_.returns.size()));
  }
  return exit_block_;
}

}  // namespace cuvee::translate
