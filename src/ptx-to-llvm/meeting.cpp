#include "ptx-to-llvm/meeting.h"

#include <llvm/IR/Module.h>

namespace cuvee::translate {
namespace {

using llvm::Value;

constexpr llvm::StringLiteral kPrefix = "meeting.";
constexpr llvm::StringLiteral kAligned = "aligned";

}  // namespace

Value* meet(Builder& builder, Meeting kind, llvm::ArrayRef<Value*> operands, Value* members) {
  llvm::SmallVector<Value*> arguments(operands);
  arguments.push_back(members);
  const llvm::SmallVector<llvm::Type*> types(arguments.size(), builder.getInt32Ty());
  llvm::FunctionCallee callee = builder.GetInsertBlock()->getModule()->getOrInsertFunction(
      (kPrefix + llvm::Twine(static_cast<unsigned>(kind))).str(),
      llvm::FunctionType::get(builder.getInt32Ty(), types, false));
  llvm::cast<llvm::Function>(callee.getCallee())->setConvergent();
  return builder.CreateCall(callee, arguments);
}

Value* meet_all(Builder& builder, Meeting kind, llvm::ArrayRef<Value*> operands, bool aligned) {
  auto* call = llvm::cast<llvm::CallInst>(meet(builder, kind, operands, builder.getInt32(~0U)));
  set_aligned(*call, aligned);
  return call;
}

void set_aligned(llvm::Instruction& meeting, bool aligned) {
  auto& call = llvm::cast<llvm::CallInst>(meeting);
  if (aligned) return call.addFnAttr(llvm::Attribute::get(call.getContext(), kAligned));
  call.removeFnAttr(kAligned);
}

bool is_aligned_meeting(const llvm::Instruction& instruction) {
  return meeting_of(instruction) && llvm::cast<llvm::CallInst>(instruction).hasFnAttr(kAligned);
}

std::optional<Meeting> meeting_of(const llvm::Instruction& instruction) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
  if (call == nullptr || call->getIntrinsicID() != llvm::Intrinsic::not_intrinsic) return std::nullopt;
  llvm::StringRef name = call->getCalledFunction()->getName();
  unsigned kind = 0;
  if (!name.consume_front(kPrefix) || name.getAsInteger(10, kind)) return std::nullopt;
  return static_cast<Meeting>(kind);
}

Value* members_of(const llvm::Instruction& meeting) {
  return std::prev(llvm::cast<llvm::CallInst>(meeting).arg_end())->get();
}

ShuffleSource shuffle_source(Builder& b, Meeting kind, Value* own, Value* distance, Value* bounds) {
  distance = b.CreateAnd(distance, 31);
  Value* segment = b.CreateAnd(b.CreateLShr(bounds, 8), 31);
  Value* within = b.CreateXor(segment, 31);
  Value* first = b.CreateAnd(own, segment);
  Value* limit = b.CreateOr(first, b.CreateAnd(bounds, within));
  Value* lane = nullptr;
  switch (kind) {
    case Meeting::shuffle_up: lane = b.CreateSub(own, distance); break;
    case Meeting::shuffle_down: lane = b.CreateAdd(own, distance); break;
    case Meeting::shuffle_butterfly: lane = b.CreateXor(own, distance); break;
    default: lane = b.CreateOr(first, b.CreateAnd(distance, within));
  }
  return {kind == Meeting::shuffle_up ? b.CreateICmpSGE(lane, limit) : b.CreateICmpSLE(lane, limit), lane};
}

}  // namespace cuvee::translate
