// Textures and surfaces, through the device library. support/texture_abi.h says what an object is.

#include <cstddef>

#include "ptx-to-llvm/device_library.h"
#include "ptx-to-llvm/families.h"
#include "ptx-to-llvm/frame.h"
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

  Geometry geometry;
  Value* handle;
  Value* layer;
  Value* coordinates;
};

// Calls one of the library's three functions that return four words, and writes those.
void look_up(Lowering& op, const char* function, const Place& place, std::size_t offset_operand, Value* last) {
  Builder& b = op.builder();
  if (op.operand(offset_operand + 1)) op.refuse("cuvee does not implement depth comparison");
  Value* offset = gather(op, elements_of(op.operand(offset_operand)), place.geometry.coordinates, b.getInt32Ty());
  Value* axes = b.getInt32(place.geometry.cube ? 0 : place.geometry.coordinates);
  Value* texel = call_device_library(b, function, llvm::FixedVectorType::get(b.getInt32Ty(), 4),
                                     {place.handle, axes, place.layer, place.coordinates, offset, last});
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
    if (place.geometry.cube || coordinate->isIntegerTy())
      op.refuse("cuvee takes gradients only of flat textures' real coordinates");
    const auto along = [&](std::size_t index) {
      return gather(op, elements_of(op.operand(index)), place.geometry.coordinates, coordinate);
    };
    detail = call_device_library(b, "texture_detail", coordinate, {place.handle, along(kAlongX), along(kAlongY)});
  }
  look_up(op, coordinate->isIntegerTy() ? "texture_fetch" : "texture_sample", place, kOffset, detail);
}

void gather_channel(Lowering& op) {
  op.ignore({Mod::r});
  const unsigned channel = op.has(Mod::g) ? 1 : op.has(Mod::b) ? 2 : op.has(Mod::a) ? 3 : 0;
  look_up(op, "texture_gather", Place(op, op.operand(1), op.builder().getFloatTy()), 2, op.builder().getInt32(channel));
}

void access_surface(Lowering& op) {
  Builder& b = op.builder();
  if (op.has(Mod::p)) op.refuse("cuvee does not implement formatted stores");
  op.ignore({Mod::b, Mod::zero, Mod::ca, Mod::cs, Mod::wb, Mod::wt});
  const bool loads = op.opcode() == ptx::Opcode::suld;
  const bool skips_caches = op.which({Mod::cg, Mod::cv}).has_value();
  const unsigned width = op.instruction().vector_width();
  auto* type = llvm::FixedVectorType::get(op.llvm_type(op.type()), width);
  const Place place(op, op.operand(loads ? 1 : 0), b.getInt32Ty());
  Value* at = place.geometry.layered ? b.CreateInsertElement(place.coordinates, place.layer, 2) : place.coordinates;
  Value* address = call_device_library(
      b, "surface_address", b.getInt64Ty(),
      {place.handle, at, b.getInt32(ptx::byte_size(op.type()) * width), b.getInt32(op.has(Mod::clamp))});

  llvm::BasicBlock* inside = op.frame().new_block();
  llvm::BasicBlock* outside = op.frame().new_block();
  llvm::BasicBlock* after = op.frame().new_block();
  b.CreateCondBr(b.CreateIsNull(address), outside, inside);
  const auto write = [&](Value* vector) {
    for (const auto& [index, result] : llvm::enumerate(elements_of(op.operand(0))))
      op.write(result, b.CreateExtractElement(vector, index));
  };

  // Rows have no padding, so they may be aligned to less than the access.
  b.SetInsertPoint(inside);
  Value* pointer = b.CreateIntToPtr(address, b.getPtrTy(kGlobal));
  if (loads) {
    write(b.CreateAlignedLoad(type, pointer, llvm::Align(1), skips_caches));
  } else {
    Value* vector = llvm::PoisonValue::get(type);
    for (const auto& [index, element] : llvm::enumerate(op.read_all(1)))
      vector = b.CreateInsertElement(vector, element, index);
    b.CreateAlignedStore(vector, pointer, llvm::Align(1));
  }
  b.CreateBr(after);

  b.SetInsertPoint(outside);
  if (op.has(Mod::trap)) b.CreateIntrinsic(llvm::Intrinsic::trap, {});
  if (loads) write(llvm::Constant::getNullValue(type));
  b.CreateBr(after);
  b.SetInsertPoint(after);
}

void query(Lowering& op) {
  using abi::Image;
  Builder& b = op.builder();
  Value* image = b.CreateIntToPtr(handle_in(op, op.operand(1).base()), b.getPtrTy(kConstant));
  const auto field = [&](Value* base, std::size_t offset) {
    return b.CreateLoad(b.getInt32Ty(), b.CreateConstGEP1_32(b.getInt8Ty(), base, offset));
  };
  for (const auto& [axis, mod] : llvm::enumerate(std::array{Mod::width, Mod::height, Mod::depth})) {
    if (!op.has(mod)) continue;
    Value* level = op.has(Mod::level) ? b.CreateBinaryIntrinsic(llvm::Intrinsic::umin, op.read(2),
                                                                b.getInt32(abi::kMaxImageLevels - 1))
                                      : b.getInt32(0);
    Value* start = b.CreatePtrAdd(image, b.CreateMul(level, b.getInt32(sizeof(abi::ImageLevel))));
    return op.write(0, field(start, offsetof(Image, level) + offsetof(abi::ImageLevel, size) + 4 * axis));
  }
  for (const auto& [axis, mod] : llvm::enumerate(std::array{Mod::addr_mode_0, Mod::addr_mode_1, Mod::addr_mode_2})) {
    if (!op.has(mod)) continue;
    // PTX's numbers for wrap, clamp, mirror and border, a nibble each.
    Value* mode = field(image, offsetof(Image, address_mode) + 4 * axis);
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
    if (op.has(mod)) return op.write(0, field(image, offset));
  }
  // No texture has several samples, and every surface is linear.
  op.ignore({Mod::num_samples});
  op.write(0, b.getInt32(op.has(Mod::memory_layout)));
}

}  // namespace

bool lower_image(Lowering& op) {
  switch (op.opcode()) {
    case ptx::Opcode::tex: sample(op); return true;
    case ptx::Opcode::tld4: gather_channel(op); return true;
    case ptx::Opcode::suld:
    case ptx::Opcode::sust: access_surface(op); return true;
    case ptx::Opcode::txq:
    case ptx::Opcode::suq: query(op); return true;
    default: return false;
  }
}

}  // namespace cuvee::translate
