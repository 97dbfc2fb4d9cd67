// Textures and surfaces, through the device library. support/texture_abi.h says what an object is.

#include <cstddef>

#include "ptx-to-llvm/device_library.h"
#include "ptx-to-llvm/families.h"
#include "ptx-to-llvm/frame.h"
#include "ptx-to-llvm/memory_model.h"
#include "support/texture_abi.h"

namespace cuvee::translate {
namespace {

using llvm::Value;
using ptx::Mod;
using ptx::OperandKind;

struct Geometry {
  unsigned coordinates;
  bool layered;  // the layer comes before the coordinates
  bool cube;
};

Geometry geometry_of(Lowering& op) {
  if (op.has(Mod::geom_1d) || op.has(Mod::geom_a1d)) return {1, op.has(Mod::geom_a1d), false};
  if (op.has(Mod::geom_2d) || op.has(Mod::geom_a2d)) return {2, op.has(Mod::geom_a2d), false};
  if (op.has(Mod::geom_cube) || op.has(Mod::geom_acube)) return {3, op.has(Mod::geom_acube), true};
  if (op.has(Mod::geom_3d)) return {3, false, false};
  op.refuse("cuvee does not implement multisample textures");
}

std::span<const ptx::Operand> elements_of(const ptx::Operand& operand) {
  return operand.is(OperandKind::vector) ? operand.elements : std::span(&operand, operand ? 1 : 0);
}

// Four elements: the first `count` of `sources`, and then zeros.
Value* gather(Lowering& op, std::span<const ptx::Operand> sources, std::size_t count, llvm::Type* element) {
  Builder& b = op.builder();
  Value* vector = llvm::Constant::getNullValue(llvm::FixedVectorType::get(element, 4));
  for (std::size_t index = 0; index < std::min(count, sources.size()); ++index) {
    vector = b.CreateInsertElement(vector, b.CreateBitCast(op.read(sources[index]), element), index);
  }
  return vector;
}

Value* handle_in(Lowering& op, ptx::Operand operand) {
  operand.type = ptx::Type::u64;
  return op.read(operand);
}

// What [image, coordinates] says.
struct Place {
  Place(Lowering& op, const ptx::Operand& image, llvm::Type* coordinate) : geometry(geometry_of(op)) {
    if (image.elements[1]) op.refuse("cuvee does not implement separate samplers");
    const std::span<const ptx::Operand> sources = elements_of(image.elements[2]);
    handle = handle_in(op, image.elements[0]);
    layer = geometry.layered ? to_bits(op.builder(), op.read(sources[0])) : op.builder().getInt32(0);
    coordinates = gather(op, sources.subspan(geometry.layered ? 1 : 0), geometry.coordinates, coordinate);
  }

  // As the device library takes them.
  Value* axes(Builder& b) const { return b.getInt32(geometry.cube ? 0 : geometry.coordinates); }

  Geometry geometry;
  Value* handle;
  Value* layer;
  Value* coordinates;
};

Value* load_field(Builder& b, Value* image, std::size_t offset) {
  return b.CreateLoad(b.getInt32Ty(), b.CreateConstGEP1_32(b.getInt8Ty(), image, offset));
}

// Calls one of the library's three functions that return four words, and writes those.
void look_up(Lowering& op, const char* function, const Place& place, std::size_t offset_operand, Value* last) {
  Builder& b = op.builder();
  if (op.operand(offset_operand + 1)) op.refuse("cuvee does not implement depth comparison");
  Value* offset = gather(op, elements_of(op.operand(offset_operand)), place.geometry.coordinates, b.getInt32Ty());
  if (place.geometry.cube && op.operand(offset_operand)) op.refuse("a cube map takes no offset");
  Value* texel = call_device_library(b, function, llvm::FixedVectorType::get(b.getInt32Ty(), 4),
                                     {place.handle, place.axes(b), place.layer, place.coordinates, offset, last});
  if (op.type() == ptx::Type::f16 || op.type() == ptx::Type::f16x2) {
    texel = b.CreateFPTrunc(b.CreateBitCast(texel, llvm::FixedVectorType::get(b.getFloatTy(), 4)),
                            llvm::FixedVectorType::get(b.getHalfTy(), 4));
  }
  const std::span<const ptx::Operand> results = op.operand(0).first().elements;
  texel = b.CreateBitCast(texel, llvm::FixedVectorType::get(b.getIntNTy(ptx::bit_size(op.type())), results.size()));
  for (const auto& [index, result] : llvm::enumerate(results)) op.write(result, b.CreateExtractElement(texel, index));
  // No array is sparse, so all texels are resident.
  if (const ptx::Operand* resident = op.operand(0).second()) op.write(*resident, b.getTrue());
}

void sample(Lowering& op) {
  enum { kDetail = 2, kAlongX, kAlongY, kOffset };
  Builder& b = op.builder();
  op.ignore({Mod::base});
  llvm::Type* coordinate = op.llvm_type(op.type(1));
  const Place place(op, op.operand(1), coordinate);
  Value* detail = op.has(Mod::level) ? op.read(kDetail) : llvm::Constant::getNullValue(coordinate);
  if (op.has(Mod::grad)) {
    if (coordinate->isIntegerTy()) op.refuse("cuvee takes gradients only of real coordinates");
    const auto along = [&](std::size_t index) {
      return gather(op, elements_of(op.operand(index)), place.geometry.coordinates, coordinate);
    };
    detail = call_device_library(b, "texture_detail", coordinate,
                                 {place.handle, place.axes(b), place.coordinates, along(kAlongX), along(kAlongY)});
  }
  look_up(op, coordinate->isIntegerTy() ? "texture_fetch" : "texture_sample", place, kOffset, detail);
}

void gather_channel(Lowering& op) {
  op.ignore({Mod::r});
  const unsigned channel = op.has(Mod::g) ? 1 : op.has(Mod::b) ? 2 : op.has(Mod::a) ? 3 : 0;
  look_up(op, "texture_gather", Place(op, op.operand(1), op.builder().getFloatTy()), 2, op.builder().getInt32(channel));
}

// Finds the place of `size` bytes, or of a texel if that is zero. Then runs `inside` on its address, or else `outside`.
void on_surface(Lowering& op, const Place& place, unsigned size, llvm::function_ref<void(Value*)> inside,
                llvm::function_ref<void()> outside = {}) {
  Builder& b = op.builder();
  op.ignore({Mod::b, Mod::zero});
  Value* at = place.coordinates;
  // A layer has no sign.
  if (place.geometry.layered)
    at = b.CreateInsertElement(at, b.CreateBinaryIntrinsic(llvm::Intrinsic::umin, place.layer, b.getInt32(INT32_MAX)),
                               2);
  Value* address = call_device_library(
      b, "surface_address", b.getInt64Ty(),
      {place.handle, at, b.getInt32(size), b.getInt32(!op.has(Mod::p)), b.getInt32(op.has(Mod::clamp))});

  llvm::BasicBlock* found = op.frame().new_block();
  llvm::BasicBlock* missed = op.frame().new_block();
  llvm::BasicBlock* after = op.frame().new_block();
  b.CreateCondBr(b.CreateIsNull(address), missed, found);
  b.SetInsertPoint(found);
  inside(address);
  b.CreateBr(after);
  b.SetInsertPoint(missed);
  if (op.has(Mod::trap)) b.CreateIntrinsic(llvm::Intrinsic::trap, {});
  if (outside) outside();
  b.CreateBr(after);
  b.SetInsertPoint(after);
}

unsigned access_size(Lowering& op) { return ptx::byte_size(op.type()) * op.instruction().vector_width(); }

llvm::Type* access_type(Lowering& op) {
  return llvm::FixedVectorType::get(op.llvm_type(op.type()), op.instruction().vector_width());
}

// Rows have no padding, so they may be aligned to less than a load or store.
void load_from_surface(Lowering& op) {
  Builder& b = op.builder();
  op.ignore({Mod::ca, Mod::cs});
  const bool skips_caches = op.which({Mod::cg, Mod::cv}).has_value();
  const auto write = [&](Value* vector) {
    for (const auto& [index, result] : llvm::enumerate(elements_of(op.operand(0))))
      op.write(result, b.CreateExtractElement(vector, index));
  };
  const auto load = [&](Value* address) {
    Value* pointer = b.CreateIntToPtr(address, b.getPtrTy(kGlobal));
    write(b.CreateAlignedLoad(access_type(op), pointer, llvm::Align(1), skips_caches));
  };
  on_surface(op, Place(op, op.operand(1), b.getInt32Ty()), access_size(op), load,
             [&] { write(llvm::Constant::getNullValue(access_type(op))); });
}

void store_to_surface(Lowering& op) {
  Builder& b = op.builder();
  op.ignore({Mod::wb, Mod::cg, Mod::cs, Mod::wt});
  const Place place(op, op.operand(0), b.getInt32Ty());
  if (op.has(Mod::p)) {
    return on_surface(op, place, 0, [&](Value* address) {
      call_device_library(b, "surface_store", b.getVoidTy(),
                          {place.handle, address, gather(op, elements_of(op.operand(1)), 4, b.getInt32Ty())});
    });
  }
  on_surface(op, place, access_size(op), [&](Value* address) {
    Value* vector = llvm::PoisonValue::get(access_type(op));
    for (const auto& [index, element] : llvm::enumerate(op.read_all(1)))
      vector = b.CreateInsertElement(vector, element, index);
    b.CreateAlignedStore(vector, b.CreateIntToPtr(address, b.getPtrTy(kGlobal)), llvm::Align(1));
  });
}

void reduce_surface(Lowering& op) {
  using enum llvm::AtomicRMWInst::BinOp;
  Builder& b = op.builder();
  const Place place(op, op.operand(0), b.getInt32Ty());
  const auto reduce = [&](Value* address, bool is_signed) {
    const auto operation = op.has(Mod::min)    ? (is_signed ? Min : UMin)
                           : op.has(Mod::max)  ? (is_signed ? Max : UMax)
                           : op.has(Mod::add)  ? Add
                           : op.has(Mod::and_) ? And
                                               : Or;
    op.ignore({Mod::or_});
    auto* update = b.CreateAtomicRMW(operation, b.CreateIntToPtr(address, b.getPtrTy(kGlobal)), op.read(1),
                                     llvm::Align(access_size(op)), llvm::AtomicOrdering::Monotonic,
                                     sync_scope(b.getContext(), Mod::gpu));
    // An array is in the GPU's own memory, where every operation is native.
    update->setMetadata("amdgpu.no.fine.grained.memory", llvm::MDNode::get(b.getContext(), {}));
  };
  on_surface(op, place, access_size(op), [&](Value* address) {
    if (!op.has(Mod::p) || !op.which({Mod::min, Mod::max})) return reduce(address, ptx::is_signed(op.type()));
    // The surface's format says whether there is a sign.
    Value* kind = load_field(b, b.CreateIntToPtr(place.handle, b.getPtrTy(kConstant)), offsetof(abi::Image, kind));
    llvm::BasicBlock* cases[] = {op.frame().new_block(), op.frame().new_block()};
    llvm::BasicBlock* after = op.frame().new_block();
    b.CreateCondBr(b.CreateICmpEQ(kind, b.getInt32(static_cast<unsigned>(abi::ChannelKind::signed_int))), cases[1],
                   cases[0]);
    for (const bool is_signed : {false, true}) {
      b.SetInsertPoint(cases[is_signed]);
      reduce(address, is_signed);
      b.CreateBr(after);
    }
    b.SetInsertPoint(after);
  });
}

void query(Lowering& op) {
  using abi::Image;
  Builder& b = op.builder();
  Value* image = b.CreateIntToPtr(handle_in(op, op.operand(1).base()), b.getPtrTy(kConstant));
  for (const auto& [axis, mod] : llvm::enumerate(std::array{Mod::width, Mod::height, Mod::depth})) {
    if (!op.has(mod)) continue;
    Value* level = op.has(Mod::level) ? b.CreateBinaryIntrinsic(llvm::Intrinsic::umin, op.read(2),
                                                                b.getInt32(abi::kMaxImageLevels - 1))
                                      : b.getInt32(0);
    Value* start = b.CreatePtrAdd(image, b.CreateMul(level, b.getInt32(sizeof(abi::ImageLevel))));
    return op.write(0, load_field(b, start, offsetof(Image, level) + offsetof(abi::ImageLevel, size) + 4 * axis));
  }
  for (const auto& [axis, mod] : llvm::enumerate(std::array{Mod::addr_mode_0, Mod::addr_mode_1, Mod::addr_mode_2})) {
    if (!op.has(mod)) continue;
    // PTX's numbers for wrap, clamp, mirror and border, a nibble each.
    Value* mode = load_field(b, image, offsetof(Image, address_mode) + 4 * axis);
    return op.write(0, b.CreateAnd(b.CreateLShr(b.getInt32(0x4130), b.CreateShl(mode, 2)), 15));
  }
  constexpr std::pair<Mod, std::size_t> kFields[] = {
      {Mod::channel_data_type, offsetof(Image, format)},
      {Mod::channel_order, offsetof(Image, format)},
      {Mod::normalized_coords, offsetof(Image, normalized_coordinates)},
      {Mod::filter_mode, offsetof(Image, linear_filter)},
      {Mod::array_size, offsetof(Image, layers)},
      {Mod::num_mipmap_levels, offsetof(Image, levels)},
  };
  for (const auto& [mod, offset] : kFields) {
    if (op.has(mod)) return op.write(0, load_field(b, image, offset));
  }
  // No texture has several samples or a sampler of its own, and every surface is linear.
  op.ignore({Mod::num_samples, Mod::force_unnormalized_coords});
  op.write(0, b.getInt32(op.has(Mod::memory_layout)));
}

}  // namespace

bool lower_image(Lowering& op) {
  switch (op.opcode()) {
    case ptx::Opcode::tex: sample(op); return true;
    case ptx::Opcode::tld4: gather_channel(op); return true;
    case ptx::Opcode::suld: load_from_surface(op); return true;
    case ptx::Opcode::sust: store_to_surface(op); return true;
    case ptx::Opcode::sured: reduce_surface(op); return true;
    case ptx::Opcode::txq:
    case ptx::Opcode::suq: query(op); return true;
    default: return false;
  }
}

}  // namespace cuvee::translate
