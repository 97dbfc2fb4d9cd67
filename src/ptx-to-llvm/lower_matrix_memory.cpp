// Moves fragments of matrices to and from memory, and transposes them. matrix/tiles.h explains the layout.

#include "ptx-to-llvm/families.h"
#include "ptx-to-llvm/matrix/tiles.h"

namespace cuvee::translate {
namespace {

using llvm::Value;
using ptx::Mod;
using ptx::Opcode;

// Where a register lies in memory: in one piece, or as equal parts from its low bits up.
using Parts = llvm::SmallVector<Value*, 4>;

Value* load(Builder& builder, const Parts& parts, unsigned register_bits, bool starts_line) {
  const unsigned bits = register_bits / parts.size();
  Registers loaded;
  for (Value* pointer : parts) {
    llvm::LoadInst* part = builder.CreateAlignedLoad(builder.getIntNTy(bits), pointer, llvm::Align(bits / 8));
    if (starts_line) mark_line_start(*part);
    loaded.push_back(part);
  }
  if (parts.size() == 1) return loaded[0];
  return builder.CreateBitCast(as_vector(builder, loaded), builder.getIntNTy(register_bits));
}

void store(Builder& builder, const Parts& parts, Value* value, bool is_fragment) {
  const unsigned bits = value->getType()->getPrimitiveSizeInBits() / parts.size();
  const Registers pieces =
      parts.size() == 1
          ? Registers{value}
          : elements_of(builder, builder.CreateBitCast(
                                     value, llvm::FixedVectorType::get(builder.getIntNTy(bits), parts.size())));
  for (const auto& [piece, pointer] : llvm::zip_equal(pieces, parts)) {
    llvm::StoreInst* part = builder.CreateAlignedStore(piece, pointer, llvm::Align(bits / 8));
    if (is_fragment) mark_fragment_store(*part);
  }
}

// Between the registers of operand `fragment` and the memory that `locate` gives for each. tiles.h says what it is to
// start a line.
void transfer(Lowering& op, std::size_t fragment, bool starts_line, llvm::function_ref<Parts(unsigned)> locate) {
  const ptx::Operand& operand = op.operand(fragment);
  Registers loaded;
  for (const auto& [index, element] : llvm::enumerate(operand.elements)) {
    if (operand.written) {
      loaded.push_back(load(op.builder(), locate(index), ptx::bit_size(operand.type), starts_line));
    } else {
      store(op.builder(), locate(index), op.read(element), op.opcode() == Opcode::wmma_store);
    }
  }
  if (operand.written) op.write_all(fragment, loaded);
}

// ldmatrix and stmatrix. Lane 8i + r has the address of row r of matrix i.
void transfer_rows(Lowering& op, std::size_t fragment, std::size_t address) {
  if (!op.has(Mod::m8n8)) op.refuse("cuvee implements only the shape .m8n8");
  op.ignore({Mod::x1, Mod::x2, Mod::x4});
  Builder& b = op.builder();
  Value* own = op.address(address);
  if (op.address_space() == kGeneric) own = b.Insert(new llvm::AddrSpaceCastInst(own, b.getPtrTy(kShared)));

  const auto element = [&](unsigned matrix, Value* row, Value* column) {
    return b.CreatePtrAdd(defer_pick(b, own, b.CreateOr(row, 8 * matrix)), b.CreateShl(column, 1));
  };

  Value* quad = quad_of_lane(b);
  Value* even = b.CreateShl(place_in_quad(b), 1);
  transfer(op, fragment, !op.has(Mod::trans), [&](unsigned matrix) -> Parts {
    if (!op.has(Mod::trans)) return {element(matrix, quad, even)};
    return {element(matrix, even, quad), element(matrix, b.CreateOr(even, 1), quad)};
  });
}

void transpose(Lowering& op) {
  op.ignore({Mod::m8n8, Mod::trans});
  Builder& b = op.builder();
  Value* quad = quad_of_lane(b);
  Value* word = op.read(1);
  Value* result = b.getInt32(0);
  for (unsigned half = 0; half < 2; ++half) {
    Value* row = b.CreateOr(b.CreateShl(place_in_quad(b), 1), half);
    Value* pair = op.warp().shuffle(word, lane_at(b, row, b.CreateLShr(quad, 1)));
    Value* element = b.CreateAnd(b.CreateLShr(pair, b.CreateShl(b.CreateAnd(quad, 1), 4)), 0xffff);
    result = b.CreateOr(result, b.CreateShl(element, 16 * half));
  }
  op.write(0, result);
}

// A fragment of wmma. Each quad holds whole lines of the matrix, and a register holds neighbours along a line.
struct Fragment {
  unsigned lines = 0, length = 0;
  bool lines_are_rows = true;
  unsigned run = 0;              // neighbours in one lane: a word of a factor, or two of an accumulator
  unsigned groups_together = 1;  // of 8 lines, that take turns in the registers before the next run does
};

Fragment fragment_of(Lowering& op, unsigned per_register) {
  op.ignore({Mod::c, Mod::d, Mod::m8n8k4, Mod::m8n8k32, Mod::m8n8k128, Mod::m16n16k8, Mod::m16n16k16, Mod::m8n32k16,
             Mod::m32n8k16});
  const auto [m, n, k] = op.instruction().form->shape;
  const bool is_transposed = n == 32;
  const unsigned groups = std::max(m, n) == 8 ? 1 : 2;
  if (op.has(Mod::a)) return {m, k, true, per_register, is_transposed ? 1 : groups};
  if (op.has(Mod::b)) return {n, k, false, per_register, is_transposed ? groups : 1};
  return is_transposed ? Fragment{n, m, false, 2, groups} : Fragment{m, n, true, 2, groups};
}

// wmma.load and wmma.store.
void transfer_fragment(Lowering& op, std::size_t operand, std::size_t address) {
  Builder& b = op.builder();
  const unsigned bits = ptx::bit_size(op.type());
  const unsigned per_register = ptx::bit_size(op.operand(operand).type) / bits;
  const Fragment fragment = fragment_of(op, per_register);
  const bool lines_are_contiguous = (op.which({Mod::row, Mod::col}) == Mod::row) == fragment.lines_are_rows;

  // All lanes must give the same address and stride. A generic address has yet to find its space, and stays in view.
  const auto common = [&](Value* value) { return defer_pick(b, value, b.getInt32(0)); };
  Value* base = op.address_space() == kGeneric ? op.address(address) : common(op.address(address));
  llvm::Type* index = b.getIntNTy(pointer_bits(op.address_space()));
  const auto number = [&](uint64_t value) { return llvm::ConstantInt::get(index, value); };
  const auto in_bytes = [&](Value* count) { return b.CreateLShr(b.CreateMul(count, number(bits)), 3); };
  Value* stride = op.operand(2) ? b.CreateZExt(common(op.read(2)), index)
                                : number(lines_are_contiguous ? fragment.length : fragment.lines);
  const auto advance = [&](Value* pointer, Value* line, Value* along) {
    if (!lines_are_contiguous) std::swap(line, along);
    return b.CreatePtrAdd(pointer, b.CreateAdd(b.CreateMul(line, in_bytes(stride)), in_bytes(along)));
  };
  Value* first = advance(base, b.CreateZExt(quad_of_lane(b), index),
                         b.CreateMul(b.CreateZExt(place_in_quad(b), index), number(fragment.run)));

  // Other lanes may touch these elements before and after, with only this instruction's .sync between.
  op.warp().synchronize();
  const unsigned runs_per_line = fragment.length / (4 * fragment.run);
  // A line's address is a multiple of the fragment's size, and a quad's words lie together.
  const unsigned fragment_bytes = op.operand(operand).elements.size() * ptx::byte_size(op.operand(operand).type);
  const bool starts_line = lines_are_contiguous && fragment.run == per_register && fragment_bytes >= kLineAlignment;
  transfer(op, operand, starts_line, [&](unsigned reg) {
    // A fragment of halves has more registers than elements, and repeats them.
    const unsigned element = reg * per_register % (fragment.lines * fragment.length / Warp::kSize);
    const unsigned run = element / fragment.run, turn = run / fragment.groups_together;
    const unsigned group = turn / runs_per_line * fragment.groups_together + run % fragment.groups_together;
    const unsigned along = turn % runs_per_line * 4 * fragment.run + element % fragment.run;
    Parts parts;
    for (unsigned part = 0; part < (lines_are_contiguous ? 1 : per_register); ++part) {
      parts.push_back(advance(first, number(8 * group), number(along + part)));
    }
    return parts;
  });
  op.warp().synchronize();
}

}  // namespace

bool lower_matrix_memory(Lowering& op) {
  switch (op.opcode()) {
    case Opcode::ldmatrix: transfer_rows(op, 0, 1); break;
    case Opcode::stmatrix: transfer_rows(op, 1, 0); break;
    case Opcode::movmatrix: transpose(op); break;
    case Opcode::wmma_load: transfer_fragment(op, 0, 1); break;
    case Opcode::wmma_store: transfer_fragment(op, 1, 0); break;
    default: return false;
  }
  op.ignore({Mod::sync, Mod::aligned});
  return true;
}

}  // namespace cuvee::translate
