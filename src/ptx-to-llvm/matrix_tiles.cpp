#include "ptx-to-llvm/matrix_tiles.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/IR/Module.h>

#include "ptx-to-llvm/floats.h"
#include "ptx-to-llvm/integers.h"
#include "ptx-to-llvm/small_floats.h"

namespace cuvee::translate {
namespace {

using llvm::Value;
using ptx::Type;

constexpr llvm::StringLiteral kPrefix = "tile.";

bool is_eight_bit_float(Type type) { return type == Type::e4m3 || type == Type::e5m2; }

// Each step of eight-bit floats becomes two steps of halves. That reorders K, but in the same way for A and B.
Registers as_halves(Builder& builder, Type type, const Registers& words, unsigned words_per_step) {
  const SmallFloat& format = *small_float_of(type == Type::e4m3 ? Type::e4m3x2 : Type::e5m2x2);
  Registers halves;
  for (unsigned first = 0; first < words.size(); first += words_per_step) {
    for (const unsigned shift : {0, 16}) {
      for (Value* word : llvm::ArrayRef(words).slice(first, words_per_step)) {
        Value* pair = builder.CreateTrunc(builder.CreateLShr(word, shift), builder.getInt16Ty());
        halves.push_back(builder.CreateBitCast(decode_small_floats(builder, format, pair), builder.getInt32Ty()));
      }
    }
  }
  return halves;
}

Value* float_element(Builder& builder, Type type, Value* word, unsigned index) {
  // The tensor cores ignore the low 13 bits of a tf32.
  if (type == Type::tf32) return builder.CreateBitCast(builder.CreateAnd(word, 0xffffe000), builder.getFloatTy());
  Value* pair = builder.CreateBitCast(word, llvm::FixedVectorType::get(value_type(builder.getContext(), type), 2));
  return widen(builder, builder.CreateExtractElement(pair, index));
}

// The GPU's dot product of halves is not used: it is not exact even where every partial sum is.
Value* add_products(Builder& builder, const GpuTarget& target, const Tile& tile, Value* a, Value* b, Value* sum) {
  if (tile.a_type == Type::f64) return rounded_fma(builder, tile.rounding, a, b, sum);
  if (tile.a_type == Type::b1) {
    Value* bits = tile.uses_xor ? builder.CreateXor(a, b) : builder.CreateAnd(a, b);
    return builder.CreateAdd(builder.CreateUnaryIntrinsic(llvm::Intrinsic::ctpop, bits), sum);
  }
  if (ptx::is_integer(tile.a_type)) return dot_product(builder, target, tile.a_type, a, tile.b_type, b, sum);
  for (unsigned index = 0; index < 32 / ptx::bit_size(tile.a_type); ++index) {
    Value* factor = float_element(builder, tile.a_type, a, index);
    sum = fused(builder, factor, float_element(builder, tile.b_type, b, index), sum);
  }
  return sum;
}

Registers defer(Builder& builder, const Tile& tile) {
  Registers arguments = {builder.getInt32(static_cast<unsigned>(tile.a_type)),
                         builder.getInt32(static_cast<unsigned>(tile.b_type))};
  for (const Registers* part : {&tile.c, &tile.a, &tile.b}) arguments.append(*part);
  const auto types = llvm::map_to_vector(arguments, [](Value* value) { return value->getType(); });
  llvm::Type* element = tile.c[0]->getType();
  llvm::FunctionCallee callee = builder.GetInsertBlock()->getModule()->getOrInsertFunction(
      (kPrefix + (element->isFloatTy() ? "float" : "integer")).str(),
      llvm::FunctionType::get(llvm::StructType::get(element, element, element, element), types, false));
  auto* function = llvm::cast<llvm::Function>(callee.getCallee());
  function->setConvergent();
  function->setDoesNotAccessMemory();
  function->setDoesNotThrow();
  function->setWillReturn();

  Value* result = builder.CreateCall(callee, arguments);
  Registers d;
  for (unsigned index = 0; index < tile.c.size(); ++index) d.push_back(builder.CreateExtractValue(result, index));
  return d;
}

// How many steps make the 16 elements of K that RDNA3's matrix instruction takes, or 0 if it lacks the type.
unsigned steps_per_instruction(Type type) {
  if (type == Type::f16 || type == Type::bf16) return 2;
  return type == Type::s8 || type == Type::u8 ? 1 : 0;
}

}  // namespace

Value* quad_of_lane(Builder& builder) { return builder.CreateLShr(Warp(builder).lane_id(), 2); }
Value* place_in_quad(Builder& builder) { return builder.CreateAnd(Warp(builder).lane_id(), 3); }
Value* lane_at(Builder& builder, Value* quad, Value* place) {
  return builder.CreateOr(builder.CreateShl(quad, 2), place);
}

Registers multiply(Builder& builder, const GpuTarget& target, const Tile& tile) {
  if (is_eight_bit_float(tile.a_type)) {
    return multiply(builder, target,
                    {Type::f16, Type::f16, as_halves(builder, tile.a_type, tile.a, tile.c.size() / 2),
                     as_halves(builder, tile.b_type, tile.b, 1), tile.c});
  }
  const unsigned steps = steps_per_instruction(tile.a_type);
  if (target.matrix_unit != MatrixUnit::rdna3_wmma || tile.c.size() != 4 || steps == 0 || tile.b.size() % steps != 0) {
    return multiply_in_lanes(builder, target, tile);
  }
  Registers d = tile.c;
  for (unsigned first = 0; first < tile.b.size(); first += steps) {
    d = defer(builder, {tile.a_type, tile.b_type, Registers(llvm::ArrayRef(tile.a).slice(2 * first, 2 * steps)),
                        Registers(llvm::ArrayRef(tile.b).slice(first, steps)), d});
  }
  return d;
}

// Every element is summed in the order of K, so equal rows give equal results.
Registers multiply_in_lanes(Builder& builder, const GpuTarget& target, const Tile& tile) {
  Warp warp(builder);
  const unsigned rows = tile.c.size() / 2;
  Value* even_column = builder.CreateShl(place_in_quad(builder), 1);
  Value* const columns[] = {even_column, builder.CreateOr(even_column, 1)};
  Registers d = tile.c;
  for (unsigned step = 0; step < tile.b.size(); ++step) {
    for (unsigned word = 0; word < 4; ++word) {
      Registers b;
      for (Value* column : columns) {
        b.push_back(warp.shuffle(tile.b[step], lane_at(builder, column, builder.getInt32(word))));
      }
      for (unsigned row = 0; row < rows; ++row) {
        Value* a = warp.broadcast_in_quad(tile.a[step * rows + row], word);
        for (unsigned column = 0; column < 2; ++column) {
          Value*& sum = d[2 * row + column];
          sum = add_products(builder, target, tile, a, b[column], sum);
        }
      }
    }
  }
  return d;
}

std::optional<Tile> deferred_tile(llvm::Instruction& instruction) {
  auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
  const llvm::Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
  if (callee == nullptr || !callee->getName().starts_with(kPrefix)) return std::nullopt;
  const Registers values(call->args());
  const auto type = [&](unsigned index) {
    return static_cast<Type>(llvm::cast<llvm::ConstantInt>(values[index])->getZExtValue());
  };
  const llvm::ArrayRef<Value*> c = llvm::ArrayRef(values).slice(2, 4), factors = llvm::ArrayRef(values).drop_front(6);
  const unsigned steps = steps_per_instruction(type(0));
  return Tile{type(0), type(1), Registers(factors.drop_back(steps)), Registers(factors.take_back(steps)), Registers(c)};
}

}  // namespace cuvee::translate
