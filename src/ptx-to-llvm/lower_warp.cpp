// Shuffles, votes and reductions in a warp, as meetings.

#include "ptx-to-llvm/families.h"
#include "ptx-to-llvm/meeting.h"

namespace cuvee::translate {
namespace {

using llvm::Value;
using ptx::Mod;

// The last operand, or for the forms from before Volta, whichever lanes are there.
Value* members(Lowering& op) {
  return op.has(Mod::sync) ? op.read(op.instruction().operands.size() - 1) : op.warp().active_mask();
}

Value* ballot(Builder& b, Value* predicate, Value* mask) {
  return meet(b, Meeting::ballot, {b.CreateZExt(predicate, b.getInt32Ty())}, mask);
}

void write_pair(Lowering& op, Value* first, Value* second) {
  op.write(op.operand(0).first(), first);
  if (const ptx::Operand* predicate = op.operand(0).second()) op.write(*predicate, second);
}

void shuffle(Lowering& op) {
  Builder& b = op.builder();
  op.ignore({Mod::idx});
  const Meeting kind = op.has(Mod::up)     ? Meeting::shuffle_up
                       : op.has(Mod::down) ? Meeting::shuffle_down
                       : op.has(Mod::bfly) ? Meeting::shuffle_butterfly
                                           : Meeting::shuffle_index;
  Value* const operands[] = {op.read_bits(1), op.read(2), op.read(3)};
  Value* in_range = op.operand(0).second() != nullptr
                        ? shuffle_source(b, kind, op.warp().lane_id(), operands[1], operands[2]).in_range
                        : nullptr;
  write_pair(op, meet(b, kind, operands, members(op)), in_range);
}

void vote(Lowering& op) {
  Builder& b = op.builder();
  Value* predicate = op.read(1);
  Value* mask = members(op);
  if (op.has(Mod::ballot)) return op.write(0, ballot(b, predicate, mask));
  if (op.has(Mod::any)) return op.write(0, b.CreateIsNotNull(ballot(b, predicate, mask)));
  Value* all = b.CreateIsNull(ballot(b, b.CreateNot(predicate), mask));
  if (op.has(Mod::all)) return op.write(0, all);
  op.ignore({Mod::uni});
  op.write(0, b.CreateOr(all, b.CreateIsNull(ballot(b, predicate, mask))));
}

void match(Lowering& op) {
  Builder& b = op.builder();
  Value* value = op.read_bits(1);
  Value* mask = members(op);
  Value* same = meet(b, Meeting::match, {b.CreateTrunc(value, b.getInt32Ty())}, mask);
  if (op.type() == ptx::Type::b64) {
    same = b.CreateAnd(same, meet(b, Meeting::match, {b.CreateTrunc(b.CreateLShr(value, 32), b.getInt32Ty())}, mask));
  }
  if (op.which({Mod::any, Mod::all}) == Mod::any) return op.write(0, same);
  Value* all = b.CreateICmpEQ(same, ballot(b, b.getTrue(), mask));
  write_pair(op, b.CreateSelect(all, same, b.getInt32(0)), all);
}

Meeting reduction(Lowering& op) {
  const bool is_signed = ptx::is_signed(op.type());
  if (op.has(Mod::min)) return is_signed ? Meeting::reduce_smin : Meeting::reduce_umin;
  if (op.has(Mod::max)) return is_signed ? Meeting::reduce_smax : Meeting::reduce_umax;
  if (op.has(Mod::and_)) return Meeting::reduce_and;
  if (op.has(Mod::or_)) return Meeting::reduce_or;
  if (op.has(Mod::xor_)) return Meeting::reduce_xor;
  op.ignore({Mod::add});
  return Meeting::reduce_add;
}

void reduce(Lowering& op) {
  if (ptx::is_float(op.type())) op.refuse("cuvee implements it only for integers");
  Value* value = op.read(1);
  op.write(0, meet(op.builder(), reduction(op), {value}, members(op)));
}

void elect(Lowering& op) {
  Builder& b = op.builder();
  Value* leader = b.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, ballot(b, b.getTrue(), members(op)), b.getFalse());
  write_pair(op, leader, b.CreateICmpEQ(leader, op.warp().lane_id()));
}

}  // namespace

bool lower_warp(Lowering& op) {
  switch (op.opcode()) {
    case ptx::Opcode::shfl: shuffle(op); return true;
    case ptx::Opcode::vote: vote(op); return true;
    case ptx::Opcode::match: match(op); return true;
    case ptx::Opcode::redux: reduce(op); return true;
    case ptx::Opcode::elect: elect(op); return true;
    case ptx::Opcode::activemask: op.write(0, op.warp().active_mask()); return true;
    case ptx::Opcode::bar_warp_sync: meet(op.builder(), Meeting::sync_warp, {}, op.read(0)); return true;
    default: return false;
  }
}

}  // namespace cuvee::translate
