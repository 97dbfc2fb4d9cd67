#include "ptx-to-llvm/matrix/tiles.h"

#include <llvm/IR/Module.h>

namespace cuvee::translate {
namespace {

using llvm::Instruction;
using llvm::Value;

constexpr llvm::StringLiteral kTile = "matrix.tile.";
constexpr llvm::StringLiteral kPick = "matrix.pick.";
constexpr llvm::StringLiteral kFragmentStore = "cuvee.fragment_store";
constexpr llvm::StringLiteral kLineStart = "cuvee.line_start";

// A tile's first arguments. The registers of C, A and B follow.
enum Field { kTypeOfA, kTypeOfB, kUsesXor, kRounding, kSumsHalves, kWidth, kWordsOfB, kFields };

Value* defer(Builder& builder, llvm::StringRef prefix, llvm::Type* result, llvm::ArrayRef<Value*> arguments) {
  std::string name(prefix);
  llvm::raw_string_ostream(name) << *result;
  llvm::FunctionCallee callee =
      builder.GetInsertBlock()->getModule()->getOrInsertFunction(name, llvm::FunctionType::get(result, true));
  auto* function = llvm::cast<llvm::Function>(callee.getCallee());
  function->setConvergent();
  function->setDoesNotAccessMemory();
  function->setDoesNotThrow();
  function->setWillReturn();
  return builder.CreateCall(callee, arguments);
}

bool calls(const Value& value, llvm::StringRef prefix) {
  const auto* call = llvm::dyn_cast<llvm::CallInst>(&value);
  return call != nullptr && call->getFunctionType()->isVarArg() &&
         call->getCalledOperand()->getName().starts_with(prefix);
}

}  // namespace

Registers defer_tile(Builder& builder, const Tile& tile) {
  Registers arguments = {builder.getInt32(static_cast<unsigned>(tile.a_type)),
                         builder.getInt32(static_cast<unsigned>(tile.b_type)),
                         builder.getInt1(tile.uses_xor),
                         builder.getInt32(static_cast<unsigned>(tile.rounding)),
                         builder.getInt1(tile.sums_halves),
                         builder.getInt32(tile.width),
                         builder.getInt32(tile.b.size())};
  for (const Registers* part : {&tile.c, &tile.a, &tile.b}) arguments.append(*part);
  const llvm::SmallVector<llvm::Type*, 8> types(tile.c.size(), tile.c[0]->getType());
  Value* call = defer(builder, kTile, llvm::StructType::get(builder.getContext(), types), arguments);
  Registers d;
  for (unsigned index = 0; index < tile.c.size(); ++index) d.push_back(builder.CreateExtractValue(call, index));
  return d;
}

bool is_deferred_tile(const Value& value) { return calls(value, kTile); }

Tile deferred_tile(Instruction& call) {
  const Registers arguments(llvm::cast<llvm::CallInst>(call).args());
  const auto field = [&](Field index) -> unsigned {
    return llvm::cast<llvm::ConstantInt>(arguments[index])->getZExtValue();
  };
  const unsigned sums = call.getType()->getStructNumElements();
  const llvm::ArrayRef<Value*> factors = llvm::ArrayRef(arguments).drop_front(kFields + sums);
  return {.a_type = static_cast<ptx::Type>(field(kTypeOfA)),
          .b_type = static_cast<ptx::Type>(field(kTypeOfB)),
          .a = Registers(factors.drop_back(field(kWordsOfB))),
          .b = Registers(factors.take_back(field(kWordsOfB))),
          .c = Registers(llvm::ArrayRef(arguments).slice(kFields, sums)),
          .uses_xor = field(kUsesXor) != 0,
          .rounding = static_cast<Rounding>(field(kRounding)),
          .sums_halves = field(kSumsHalves) != 0,
          .width = field(kWidth)};
}

Registers results_of(Instruction& call) {
  Registers d(call.getType()->getStructNumElements());
  for (llvm::User* user : call.users()) d[llvm::cast<llvm::ExtractValueInst>(user)->getIndices()[0]] = user;
  Builder builder(call.getNextNode());
  for (unsigned index = 0; index < d.size(); ++index) {
    if (d[index] == nullptr) d[index] = builder.CreateExtractValue(&call, index);
  }
  return d;
}

void replace_tile(Instruction& call, llvm::ArrayRef<Value*> d) {
  for (llvm::User* user : call.users()) {
    user->replaceAllUsesWith(d[llvm::cast<llvm::ExtractValueInst>(user)->getIndices()[0]]);
  }
}

Value* defer_pick(Builder& builder, Value* value, Value* lane) {
  return llvm::isa<llvm::Constant>(value) ? value : defer(builder, kPick, value->getType(), {value, lane});
}

bool is_deferred_pick(const Value& value) { return calls(value, kPick); }

void mark_line_start(Instruction& access) {
  access.setMetadata(kLineStart, llvm::MDNode::get(access.getContext(), {}));
}

bool is_line_start(const Instruction& access) { return access.hasMetadata(kLineStart); }

void mark_fragment_store(Instruction& store) {
  store.setMetadata(kFragmentStore, llvm::MDNode::get(store.getContext(), {}));
}

bool is_fragment_store(const Value& value) {
  const auto* store = llvm::dyn_cast<llvm::StoreInst>(&value);
  return store != nullptr && store->hasMetadata(kFragmentStore);
}

Value* quad_of_lane(Builder& builder) { return builder.CreateLShr(Warp(builder).lane_id(), 2); }
Value* place_in_quad(Builder& builder) { return builder.CreateAnd(Warp(builder).lane_id(), 3); }
Value* lane_at(Builder& builder, Value* quad, Value* place) {
  return builder.CreateOr(builder.CreateShl(quad, 2), place);
}

Value* as_vector(Builder& builder, llvm::ArrayRef<Value*> elements) {
  Value* vector = llvm::PoisonValue::get(llvm::FixedVectorType::get(elements[0]->getType(), elements.size()));
  for (const auto& [index, element] : llvm::enumerate(elements)) {
    vector = builder.CreateInsertElement(vector, element, index);
  }
  return vector;
}

Registers elements_of(Builder& builder, Value* vector) {
  Registers elements(llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements());
  for (const auto& [index, element] : llvm::enumerate(elements)) element = builder.CreateExtractElement(vector, index);
  return elements;
}

Registers unpack_halves(Builder& builder, llvm::ArrayRef<Value*> words) {
  Registers floats;
  for (Value* word : words) {
    Value* pair = builder.CreateBitCast(word, llvm::FixedVectorType::get(builder.getHalfTy(), 2));
    for (Value* half : elements_of(builder, pair)) floats.push_back(builder.CreateFPExt(half, builder.getFloatTy()));
  }
  return floats;
}

Registers pack_halves(Builder& builder, llvm::ArrayRef<Value*> floats) {
  Registers words;
  for (std::size_t index = 0; index < floats.size(); index += 2) {
    Value* const halves[] = {builder.CreateFPTrunc(floats[index], builder.getHalfTy()),
                             builder.CreateFPTrunc(floats[index + 1], builder.getHalfTy())};
    words.push_back(builder.CreateBitCast(as_vector(builder, halves), builder.getInt32Ty()));
  }
  return words;
}

}  // namespace cuvee::translate
