// Logic and shifts.
#include <array>

#include "ptx-to-llvm/families.h"
#include "ptx-to-llvm/integers.h"

namespace cuvee::translate {
namespace {

using llvm::Value;
using ptx::Mod;
using ptx::Opcode;

// The truth tables of lop3's three inputs.
constexpr std::array<std::uint8_t, 3> kInputTables = {0xf0, 0xcc, 0xaa};

// The last step in computing a truth table, from other tables. Each kind is one AMDGPU instruction.
struct Recipe {
  enum class Kind : std::uint8_t { given, not_, and_, or_, xor_, select };
  Kind kind = Kind::given;
  std::uint8_t left = 0, right = 0, mask = 0;
  unsigned cost = 100;
};
using Recipes = std::array<Recipe, 256>;

// Finds the cheapest recipe for every table, in order of cost.
Recipes find_recipes() {
  using enum Recipe::Kind;
  Recipes recipes;
  std::vector<std::vector<std::uint8_t>> by_cost = {{kInputTables.begin(), kInputTables.end()}};
  for (std::uint8_t table : by_cost[0]) recipes[table].cost = 0;
  recipes[0x00].cost = recipes[0xff].cost = 0;

  for (unsigned cost = 1; !by_cost.back().empty(); ++cost) {
    std::vector<std::uint8_t> found;
    const auto offer = [&](std::uint8_t table, const Recipe& recipe) {
      if (recipes[table].cost <= cost) return;
      recipes[table] = recipe;
      found.push_back(table);
    };
    for (std::uint8_t left : by_cost[cost - 1]) offer(~left, {not_, left, 0, 0, cost});
    for (unsigned left_cost = 0; left_cost < cost; ++left_cost) {
      for (std::uint8_t left : by_cost[left_cost]) {
        for (std::uint8_t right : by_cost[cost - 1 - left_cost]) {
          offer(left & right, {and_, left, right, 0, cost});
          offer(left | right, {or_, left, right, 0, cost});
          offer(left ^ right, {xor_, left, right, 0, cost});
          for (std::uint8_t mask : kInputTables)
            offer((left & mask) | (right & ~mask), {select, left, right, mask, cost});
        }
      }
    }
    for (std::uint8_t mask : by_cost[cost - 1]) {
      for (std::uint8_t left : kInputTables) {
        for (std::uint8_t right : kInputTables)
          offer((left & mask) | (right & ~mask), {select, left, right, mask, cost});
      }
    }
    by_cost.push_back(std::move(found));
  }
  return recipes;
}

Value* apply_table(Builder& builder, std::uint8_t table, const std::array<Value*, 3>& inputs) {
  if (table == 0x00 || table == 0xff) return builder.getInt32(table ? ~0U : 0U);
  for (unsigned i = 0; i < inputs.size(); ++i) {
    if (table == kInputTables[i]) return inputs[i];
  }
  static const Recipes recipes = find_recipes();
  const Recipe& recipe = recipes[table];
  Value* left = apply_table(builder, recipe.left, inputs);
  Value* right = apply_table(builder, recipe.right, inputs);
  switch (recipe.kind) {
    case Recipe::Kind::not_: return builder.CreateNot(left);
    case Recipe::Kind::and_: return builder.CreateAnd(left, right);
    case Recipe::Kind::or_: return builder.CreateOr(left, right);
    case Recipe::Kind::xor_: return builder.CreateXor(left, right);
    // Of the shapes that select to v_bfi_b32, the optimiser disturbs this one least.
    default:
      return builder.CreateXor(
          builder.CreateAnd(builder.CreateXor(left, right), apply_table(builder, recipe.mask, inputs)), right);
  }
}

void lower_lop3(Lowering& op) {
  Builder& builder = op.builder();
  Value* result = apply_table(builder, op.operand(4).bits, {op.read(1), op.read(2), op.read(3)});
  if (const auto combine = op.which({Mod::and_, Mod::or_})) {
    Value* nonzero = builder.CreateIsNotNull(result);
    Value* other = op.read(5);
    op.write(*op.operand(0).second(),
             combine == Mod::and_ ? builder.CreateAnd(nonzero, other) : builder.CreateOr(nonzero, other));
  }
  op.write(op.operand(0).first(), result);
}

Value* funnel_shift(Lowering& op) {
  Builder& builder = op.builder();
  Value* low = op.read(1);
  Value* high = op.read(2);
  Value* amount = op.read(3);
  const bool left = op.which({Mod::l, Mod::r}) == Mod::l;
  Value* wrapped = builder.CreateIntrinsic(left ? llvm::Intrinsic::fshl : llvm::Intrinsic::fshr, {low->getType()},
                                           {high, low, amount});
  if (op.which({Mod::clamp, Mod::wrap}) == Mod::wrap) return wrapped;
  return builder.CreateSelect(builder.CreateICmpULT(amount, builder.getInt32(32)), wrapped, left ? low : high);
}

Value* compute(Lowering& op) {
  Builder& builder = op.builder();
  switch (op.opcode()) {
    case Opcode::and_: return builder.CreateAnd(op.read(1), op.read(2));
    case Opcode::or_: return builder.CreateOr(op.read(1), op.read(2));
    case Opcode::xor_: return builder.CreateXor(op.read(1), op.read(2));
    case Opcode::not_: return builder.CreateNot(op.read(1));
    case Opcode::cnot: return builder.CreateZExt(builder.CreateIsNull(op.read(1)), op.llvm_type(op.type()));
    case Opcode::shl: return shift_left(builder, op.read(1), op.read(2));
    case Opcode::shr: return shift_right(builder, op.read(1), op.read(2), ptx::is_signed(op.type()));
    case Opcode::shf: return funnel_shift(op);
    default: return nullptr;
  }
}

}  // namespace

bool lower_logic(Lowering& op) {
  if (op.opcode() == Opcode::lop3) {
    lower_lop3(op);
    return true;
  }
  Value* result = compute(op);
  if (result) op.write(0, result);
  return result != nullptr;
}

}  // namespace cuvee::translate
