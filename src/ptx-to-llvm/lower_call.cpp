// Calls. A function's address is a number that the parser gave it, the same in every kernel of the module, and a call
// through a pointer is a switch over the functions that it could mean. So every call is direct: LLVM can inline it, and
// knows the registers and shared memory that it needs.

#include <llvm/IR/Intrinsics.h>

#include "ptx-to-llvm/device_library.h"
#include "ptx-to-llvm/families.h"
#include "ptx-to-llvm/frame.h"
#include "support/format.h"

namespace cuvee::translate {
namespace {

using llvm::Value;

// What the driver provides, with the sizes of the result and the parameters.
struct SystemCall {
  std::string_view name;
  std::string_view returns;
  std::string_view params;
  bool sends_message;
};
constexpr SystemCall kSystemCalls[] = {
    {"vprintf", "4", "88", true}, {"__assertfail", "", "88488", true},          {"malloc", "8", "8", false},
    {"free", "", "8", false},     {"cudaGraphSetConditional", "", "84", false},
};

bool has_sizes(const std::vector<ptx::Variable>& variables, std::string_view sizes) {
  return std::ranges::equal(variables, sizes, {}, passed_size, [](char digit) -> std::uint64_t { return digit - '0'; });
}

// Copies between the operand and a value of the type in which the callee's variable is passed.
class Passing {
 public:
  Passing(Lowering& op, const ptx::Operand& operand, const ptx::Variable& variable)
      : op_(op), b_(op.builder()), operand_(operand), type_(op.unit().passed_type(variable)) {}

  Value* read() {
    if (in_memory()) return b_.CreateAlignedLoad(type_, op_.address_of(*operand_.variable), llvm::Align(4));
    if (!operand_.is(ptx::OperandKind::vector) && type_->isIntegerTy())
      return reinterpret(b_, op_.read(operand_), type_);
    Value* buffer = new_buffer();
    for (const auto& [index, element] : llvm::enumerate(elements())) {
      Value* value = op_.read(element);
      b_.CreateStore(value, b_.CreateConstGEP1_32(value->getType(), buffer, index));
    }
    return b_.CreateLoad(type_, buffer);
  }

  void write(Value* value) {
    if (in_memory()) {
      b_.CreateAlignedStore(value, op_.address_of(*operand_.variable), llvm::Align(4));
      return;
    }
    Value* buffer = new_buffer();
    b_.CreateStore(value, buffer);
    for (const auto& [index, element] : llvm::enumerate(elements())) {
      if (element.is(ptx::OperandKind::sink)) continue;
      llvm::Type* type = op_.llvm_type(element.type);
      op_.write(element, b_.CreateLoad(type, b_.CreateConstGEP1_32(type, buffer, index)));
    }
  }

 private:
  bool in_memory() const {
    return operand_.is(ptx::OperandKind::variable) && operand_.variable->space == ptx::Space::param;
  }
  std::span<const ptx::Operand> elements() const {
    return operand_.is(ptx::OperandKind::vector) ? operand_.elements : std::span(&operand_, 1);
  }
  Value* new_buffer() { return op_.frame().allocate(type_, llvm::Align(16), ""); }

  Lowering& op_;
  Builder& b_;
  const ptx::Operand& operand_;
  llvm::Type* type_;
};

Value* call_system(Lowering& op, const ptx::Function& callee, llvm::ArrayRef<Value*> arguments) {
  const auto* call = std::ranges::find(kSystemCalls, callee.name, &SystemCall::name);
  if (call == std::end(kSystemCalls)) {
    op.refuse(
        cuvee::format("the function {} is not defined in this module, and cuvee does not provide it", callee.name));
  }
  if (!has_sizes(callee.returns, call->returns) || !has_sizes(callee.params, call->params)) {
    op.refuse(cuvee::format("{} is declared with other parameters than the driver's", callee.name));
  }
  if (call->sends_message) require_message_ring(op.unit().ir());
  llvm::Type* result = callee.returns.empty() ? op.builder().getVoidTy() : op.unit().passed_type(callee.returns[0]);
  return call_device_library(op.builder(), llvm::StringRef(callee.name).ltrim('_'), result, arguments);
}

void call(Lowering& op, const ptx::Function& callee) {
  Builder& b = op.builder();
  const std::span<const ptx::Operand> results = op.operand(kResults).elements;
  const std::span<const ptx::Operand> sources = op.operand(kArguments).elements;
  if (callee.is_kernel || sources.size() != callee.params.size() || results.size() > callee.returns.size()) {
    op.refuse(cuvee::format("the operands do not fit {}", callee.name));
  }
  std::vector<Value*> arguments;
  for (const ptx::Variable& param : callee.params) {
    if (param.is_unsized) op.refuse("cuvee does not implement parameters without a size");
    arguments.push_back(Passing(op, sources[param.index], param).read());
  }
  if (callee.has_body && op.unit().uses_alloca())
    arguments.push_back(op.frame().load_register(op.frame().alloca_register()));
  Value* returned =
      callee.has_body ? b.CreateCall(op.unit().function(callee), arguments) : call_system(op, callee, arguments);
  if (op.unit().calls().may_exit(callee)) {
    llvm::BasicBlock* next = op.frame().new_block();
    b.CreateCondBr(b.CreateExtractValue(returned, callee.returns.size()), op.frame().exit_block(), next);
    b.SetInsertPoint(next);
  }
  for (const auto& [index, result] : llvm::enumerate(results)) {
    Passing(op, result, callee.returns[index])
        .write(callee.has_body ? b.CreateExtractValue(returned, index) : returned);
  }
}

void call_through_pointer(Lowering& op) {
  Builder& b = op.builder();
  Frame& frame = op.frame();
  llvm::BasicBlock* wild = frame.new_block("wild_call");
  llvm::BasicBlock* after = frame.new_block();
  Value* address = reinterpret(b, frame.load_register(op.operand(kCallee).index), b.getInt64Ty());
  llvm::SwitchInst* choice = b.CreateSwitch(address, wild);
  for (const ptx::Function* callee : op.unit().calls().callees(frame.body(), op.instruction())) {
    b.SetInsertPoint(frame.new_block());
    choice->addCase(b.getInt64(callee->address), b.GetInsertBlock());
    call(op, *callee);
    b.CreateBr(after);
  }
  b.SetInsertPoint(wild);
  b.CreateIntrinsic(llvm::Intrinsic::trap, {});
  b.CreateUnreachable();
  b.SetInsertPoint(after);
}

}  // namespace

bool lower_call(Lowering& op) {
  if (op.opcode() != ptx::Opcode::call) return false;
  op.ignore({ptx::Mod::uni});
  if (op.operand(kCallee).is(ptx::OperandKind::function)) {
    call(op, *op.operand(kCallee).function);
  } else {
    call_through_pointer(op);
  }
  return true;
}

}  // namespace cuvee::translate
