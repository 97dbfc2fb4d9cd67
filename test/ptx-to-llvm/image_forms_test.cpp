// The forms for textures and surfaces, against image_model.h. Each form gets a picture of its own, whose format and
// sampler are drawn at random, and each thread its own operands.

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <deque>

#include "ptx-parser/form.h"
#include "ptx-to-llvm/harness.h"
#include "ptx-to-llvm/image_model.h"
#include "support/format.h"

namespace cuvee::test {
namespace {

using ptx::Form;
using ptx::Mod;
using ptx::Opcode;
using ptx::Type;
using Words = std::array<std::uint32_t, 4>;

constexpr std::string_view kFamily = "Textures and surfaces";
constexpr std::size_t kFormsPerRow = 40, kCasesPerKernel = 16;
constexpr unsigned kThreads = 48;

constexpr PictureFormat kUnsigned[] = {{CU_AD_FORMAT_UNSIGNED_INT8, Number::unsigned_int, 1},
                                       {CU_AD_FORMAT_UNSIGNED_INT16, Number::unsigned_int, 2},
                                       {CU_AD_FORMAT_UNSIGNED_INT32, Number::unsigned_int, 4}};
constexpr PictureFormat kSigned[] = {{CU_AD_FORMAT_SIGNED_INT8, Number::signed_int, 1},
                                     {CU_AD_FORMAT_SIGNED_INT16, Number::signed_int, 2},
                                     {CU_AD_FORMAT_SIGNED_INT32, Number::signed_int, 4}};
// A fraction's format is that of one channel. Those of two and four follow it.
constexpr PictureFormat kReal[] = {{CU_AD_FORMAT_FLOAT, Number::real, 4},
                                   {CU_AD_FORMAT_HALF, Number::real, 2},
                                   {CU_AD_FORMAT_UNORM_INT8X1, Number::unsigned_fraction, 1},
                                   {CU_AD_FORMAT_UNORM_INT16X1, Number::unsigned_fraction, 2},
                                   {CU_AD_FORMAT_SNORM_INT8X1, Number::signed_fraction, 1},
                                   {CU_AD_FORMAT_SNORM_INT16X1, Number::signed_fraction, 2}};

// A thread's operands: in %c, %x, %y, %o and %v. It leaves what a form wrote in `result`.
struct Slot {
  Words coordinates, along_x, along_y, offset, value, result;
  std::uint64_t image;
  std::uint32_t resident, padding;
};

struct Case {
  std::string ptx;
  Picture before;
  std::optional<Picture> after;  // if the form writes to it
  std::vector<Slot> slots = std::vector<Slot>(kThreads);
  std::vector<std::array<std::optional<double>, 4>> expected{kThreads};  // nothing where the manual says nothing
  Type result_type = Type::u32;
  double tolerance = 0;
  bool asks_residency = false;
};

std::mt19937 dice(1);  // NOLINT(bugprone-random-generator-seed,bugprone-throwing-static-initialization)

int between(int low, int high) { return low + static_cast<int>(dice() % (high - low + 1)); }
bool coin() { return between(0, 1) == 1; }
std::uint32_t bits_of(double value) { return std::bit_cast<std::uint32_t>(static_cast<float>(value)); }

std::string list(char letter, unsigned count) {
  std::string text;
  for (unsigned index = 0; index < count; ++index)
    text += cuvee::format("{}%{}{}", index > 0 ? ", " : "{", letter, index);
  return text + "}";
}

std::string image_operand(const Form& form) {
  const auto rule = std::ranges::find(form.operands, ptx::OperandRule::Shape::image, &ptx::OperandRule::shape);
  return cuvee::format("[%image, {}]", list('c', rule->count));
}

PictureFormat any_format(std::span<const PictureFormat> choices) {
  PictureFormat format = choices[dice() % choices.size()];
  const int step = between(0, 2);
  format.channels = 1U << step;
  if (format.number > Number::real) format.format = static_cast<CUarray_format>(format.format + step);
  return format;
}

PictureFormat any_format() { return coin() ? any_format(kReal) : any_format(coin() ? kSigned : kUnsigned); }

CUDA_ARRAY3D_DESCRIPTOR shape_of(Mod geometry, std::size_t width, std::size_t height, unsigned flags = 0) {
  const auto shape = [&](std::size_t rows, std::size_t depth, unsigned more) {
    return CUDA_ARRAY3D_DESCRIPTOR{width, rows, depth, CU_AD_FORMAT_FLOAT, 1, flags | more};
  };
  switch (geometry) {
    case Mod::geom_1d: return shape(0, 0, 0);
    case Mod::geom_a1d: return shape(0, 3, CUDA_ARRAY3D_LAYERED);
    case Mod::geom_a2d: return shape(height, 3, CUDA_ARRAY3D_LAYERED);
    case Mod::geom_3d: return shape(height, 2, 0);
    case Mod::geom_cube: return shape(width, 6, CUDA_ARRAY3D_CUBEMAP);
    case Mod::geom_acube: return shape(width, 18, CUDA_ARRAY3D_CUBEMAP | CUDA_ARRAY3D_LAYERED);
    default: return shape(height, 0, 0);
  }
}

Mod geometry_of(const Form& form) {
  return form.which({Mod::geom_1d, Mod::geom_a1d, Mod::geom_a2d, Mod::geom_3d, Mod::geom_cube, Mod::geom_acube})
      .value_or(Mod::geom_2d);
}

Picture any_texture(Mod geometry, Type type, bool mipmapped) {
  const bool integers = !ptx::is_float(type);
  const PictureFormat format = integers ? any_format(type == Type::s32 ? kSigned : kUnsigned) : any_format(kReal);
  Picture picture(format, shape_of(geometry, 8, 4), mipmapped ? 4 : 1, dice);
  const auto filter = [&] {
    return !integers && between(0, 2) != 0 ? CU_TR_FILTER_MODE_LINEAR : CU_TR_FILTER_MODE_POINT;
  };
  CUDA_TEXTURE_DESC& sampler = picture.sampler.emplace();
  const bool normalized = mipmapped || picture.cube() || coin();
  for (CUaddress_mode& mode : sampler.addressMode)
    mode = static_cast<CUaddress_mode>(normalized ? between(0, 3) : 1 + 2 * between(0, 1));
  sampler.filterMode = filter();
  sampler.flags = (normalized ? CU_TRSF_NORMALIZED_COORDINATES : 0) | (integers ? CU_TRSF_READ_AS_INTEGER : 0) |
                  (picture.cube() && between(0, 2) != 0 ? CU_TRSF_SEAMLESS_CUBEMAP : 0);
  for (float& channel : sampler.borderColor) channel = integers ? 0 : static_cast<float>(between(-4, 4)) / 4;
  if (!mipmapped) return picture;
  sampler.mipmapFilterMode = filter();
  sampler.mipmapLevelBias = static_cast<float>(between(-1, 1)) / 4;
  sampler.minMipmapLevelClamp = coin() ? 0 : 0.75F;
  sampler.maxMipmapLevelClamp = coin() ? 9 : 2.25F;
  return picture;
}

// So coarse that no weight is rounded, and never on the line between two texels.
Point any_place(const Picture& picture) {
  Point at{};
  if (picture.cube()) {
    for (double& part : at) part = (2 * between(-16, 15) + 1) / 16.0;
    at[between(0, 2)] = coin() ? 2 : -2;
    return at;
  }
  const bool normalized = (picture.sampler->flags & CU_TRSF_NORMALIZED_COORDINATES) != 0;
  for (int axis = 0; axis < picture.axes(); ++axis) {
    const int part = coin() ? between(0, 63) : between(-100, 160);
    at[axis] = (2 * part + 1) / 128.0 * (normalized ? 1 : picture.levels[0].size[axis]);
  }
  return at;
}

std::string look_up_text(const Form& form, bool asks_residency, bool has_offset) {
  const bool halves = form.type() == Type::f16;
  std::string text = cuvee::format("{} {}{}, {}", form.spelling, list(halves ? 'h' : 'r', form.vector_width),
                                   asks_residency ? "|%p" : "", image_operand(form));
  if (form.has(Mod::level)) text += ", %v0";
  if (form.has(Mod::grad)) text += ", " + list('x', form.operands[3].count) + ", " + list('y', form.operands[3].count);
  if (has_offset) text += ", " + list('o', form.operands[form.operands.size() - 2].count);
  return text + (halves ? "; mov.b32 %r0, {%h0, %h1}; mov.b32 %r1, {%h2, %h3};" : ";");
}

// tex and tld4.
Case look_up(const Form& form) {
  const bool mipmapped = form.which({Mod::level, Mod::grad}).has_value(), whole = form.type(1) == Type::s32;
  Case test{.before = any_texture(geometry_of(form), form.type(), mipmapped), .result_type = form.type()};
  const Picture& picture = test.before;
  const bool has_offset = !picture.cube() && coin();
  test.asks_residency = coin();
  test.ptx = look_up_text(form, test.asks_residency, has_offset);
  // A gradient's level may be rounded the other way.
  if (ptx::is_float(form.type())) test.tolerance = form.has(Mod::grad) ? 1e-2 : form.type() == Type::f32 ? 1e-6 : 1e-3;

  for (unsigned thread = 0; thread < kThreads; ++thread) {
    Slot& slot = test.slots[thread];
    const unsigned layer = between(0, 3);
    const int level = form.has(Mod::level) ? between(0, 3) : 0;
    double detail = form.has(Mod::level) ? (2 * between(-8, 31) + 1) / 16.0 : 0;
    const Point at = any_place(picture);
    Point along_x{}, along_y{};
    Index offset{}, index{};
    slot.coordinates[0] = layer;
    slot.value[0] = whole ? level : bits_of(detail);
    for (int axis = 0; axis < (picture.cube() ? 3 : picture.axes()); ++axis) {
      if (has_offset) slot.offset[axis] = offset[axis] = between(-8, 7);
      index[axis] = between(0, 7) == 0 ? between(-2, 9) : between(0, picture.levels[level].size[axis] - 1);
      slot.coordinates[axis + picture.layered()] = whole ? index[axis] - offset[axis] : bits_of(at[axis]);
      const double scale = picture.cube() ? 250 : 1000;
      slot.along_x[axis] = bits_of(along_x[axis] = between(-601, 601) / scale);
      slot.along_y[axis] = bits_of(along_y[axis] = between(-401, 401) / scale);
    }
    if (form.has(Mod::grad)) detail = picture.detail(at, along_x, along_y);

    if (form.opcode == Opcode::tld4) {
      const unsigned channel = form.has(Mod::r) ? 0 : form.has(Mod::g) ? 1 : form.has(Mod::b) ? 2 : 3;
      for (int corner = 0; const auto& texel : picture.gather(at, layer, offset)) {
        if (texel) test.expected[thread][corner] = (*texel)[channel];
        ++corner;
      }
    } else {
      const Channels texel = whole ? picture.fetch(index, layer, level) : picture.sample(at, layer, offset, detail);
      std::copy_n(texel.begin(), picture.format.channels, test.expected[thread].begin());
    }
  }
  return test;
}

// txq and suq.
Case query(const Form& form) {
  const bool is_size = form.which({Mod::width, Mod::height, Mod::depth}).has_value();
  const Mod geometry = is_size ? Mod::geom_3d : form.has(Mod::array_size) ? Mod::geom_a2d : Mod::geom_2d;
  const bool mipmapped = form.which({Mod::level, Mod::num_mipmap_levels}).has_value();
  Case test{cuvee::format("{} %r0, [%image]{};", form.spelling, form.has(Mod::level) ? ", %v0" : ""),
            form.opcode == Opcode::txq
                ? any_texture(geometry, Type::f32, mipmapped)
                : Picture(any_format(), shape_of(geometry, 5, 3, CUDA_ARRAY3D_SURFACE_LDST), 1, dice)};
  const Picture& picture = test.before;
  const CUDA_TEXTURE_DESC sampler = picture.sampler.value_or(CUDA_TEXTURE_DESC{});
  // PTX's numbers for wrap, clamp, mirror and border.
  constexpr int kModes[] = {0, 3, 1, 4};
  for (unsigned thread = 0; thread < kThreads; ++thread) {
    const Index& size = picture.levels[test.slots[thread].value[0] = form.has(Mod::level) ? thread % 4 : 0].size;
    const std::pair<Mod, int> answers[] = {
        {Mod::width, size[0]},
        {Mod::height, size[1]},
        {Mod::depth, size[2]},
        {Mod::channel_data_type, picture.format.format},
        {Mod::channel_order, picture.format.format},
        {Mod::normalized_coords, (sampler.flags & CU_TRSF_NORMALIZED_COORDINATES) != 0},
        {Mod::array_size, picture.layers()},
        {Mod::num_mipmap_levels, picture.levels.size()},
        {Mod::num_samples, 0},
        {Mod::force_unnormalized_coords, 0},
        {Mod::filter_mode, sampler.filterMode == CU_TR_FILTER_MODE_LINEAR},
        {Mod::addr_mode_0, kModes[sampler.addressMode[0]]},
        {Mod::addr_mode_1, kModes[sampler.addressMode[1]]},
        {Mod::addr_mode_2, kModes[sampler.addressMode[2]]},
        {Mod::memory_layout, 1},
    };
    const auto* answer = std::ranges::find_if(answers, [&](const auto& known) { return form.has(known.first); });
    REQUIRE(answer != std::end(answers));
    test.expected[thread][0] = answer->second;
  }
  return test;
}

// Gives the thread a place for `size` bytes, and says where in the picture the access goes.
std::optional<std::size_t> aim(const Form& form, const Picture& picture, int size, Slot& slot) {
  Index count = picture.levels[0].size, at{};
  count[0] = count[0] * picture.texel_bytes() / size;
  bool inside = true;
  for (int axis = 0; axis < 3; ++axis) {
    const bool is_layer = axis == 2 && picture.layered();
    if (axis >= picture.axes() && !is_layer) continue;
    const int index =
        form.has(Mod::trap) || between(0, 2) != 0 ? between(0, count[axis] - 1) : between(-2, count[axis] + 1);
    slot.coordinates[is_layer ? 0 : axis + picture.layered()] = axis == 0 && form.has(Mod::b) ? index * size : index;
    at[axis] = is_layer && index < 0 ? count[axis] - 1 : std::clamp(index, 0, count[axis] - 1);
    inside &= at[axis] == index;
  }
  if (!inside && form.has(Mod::zero)) return std::nullopt;
  return picture.row(0, at[1], at[2]) + at[0] * size;
}

void reduce(const Form& form, bool is_signed, std::uint8_t* target, const Words& operand) {
  const unsigned size = ptx::byte_size(form.type());
  std::uint64_t r = 0, s = 0;
  std::memcpy(&r, target, size);
  std::memcpy(&s, operand.data(), size);
  const std::uint64_t sign = is_signed ? 1ULL << (8 * size - 1) : 0;
  const bool less = (r ^ sign) < (s ^ sign);
  r = form.has(Mod::add)           ? r + s
      : form.has(Mod::and_)        ? r & s
      : form.has(Mod::or_)         ? r | s
      : form.has(Mod::min) == less ? r
                                   : s;
  std::memcpy(target, &r, size);
}

std::string surface_text(const Form& form) {
  const unsigned size = ptx::byte_size(form.type());
  const std::string values = list(size == 8 ? 'd' : size == 4 ? 'v' : 'h', form.vector_width);
  // The elements lie one after the other in `value` and `result`, as they do in memory.
  const std::string vector =
      cuvee::format("{}.b{}", form.vector_width > 1 ? cuvee::format(".v{}", form.vector_width) : "", 8 * size);
  if (form.opcode == Opcode::suld) {
    return cuvee::format("{0} {1}, {2}; st.global{3} [%slot+80], {1}; ld.global.v4.b32 {4}, [%slot+80];", form.spelling,
                         values, image_operand(form), vector, list('r', 4));
  }
  const std::string operand = form.opcode == Opcode::sured ? values.substr(1, 3) : values;
  return cuvee::format("ld.global{} {}, [%slot+64]; {} {}, {};", vector, values, form.spelling, image_operand(form),
                       operand);
}

// suld, sust and sured.
Case access_surface(const Form& form) {
  const bool formatted = form.opcode == Opcode::sust && form.has(Mod::p);
  PictureFormat format = formatted ? any_format() : (coin() ? kSigned : kUnsigned)[2];
  // What sust.p leaves in the channels that it has no value for is unpredictable.
  while (formatted && format.channels > form.vector_width) format = any_format();
  if (!formatted) format.channels = form.has(Mod::p) ? ptx::byte_size(form.type()) / 4 : 4;
  Case test{surface_text(form), {format, shape_of(geometry_of(form), 5, 3, CUDA_ARRAY3D_SURFACE_LDST), 1, dice}};
  Picture after = test.before;
  const int size = formatted ? after.texel_bytes() : static_cast<int>(ptx::byte_size(form.type()) * form.vector_width);
  const std::uint32_t seed = dice();

  for (unsigned thread = 0; thread < kThreads; ++thread) {
    Slot& slot = test.slots[thread];
    const std::optional<std::size_t> offset = aim(form, after, size, slot);
    std::uint8_t* target = offset ? &after.levels[0].bytes[*offset] : nullptr;
    // Threads that store to one place agree on the value.
    std::minstd_rand values(form.opcode == Opcode::sust ? seed + 7919 * offset.value_or(0) : dice());
    for (std::uint32_t& word : slot.value) {
      word = values() * 3;
      if (!formatted) continue;
      word = format.number >= Number::real ? bits_of(static_cast<int>(word % 641) / 256.0 - 1.25)
                                           : static_cast<int>(word) >> values() % 32;
    }
    if (form.opcode == Opcode::suld) {
      Words loaded{};
      if (offset) std::memcpy(loaded.data(), target, size);
      std::ranges::copy(loaded, test.expected[thread].begin());
    } else if (offset && form.opcode == Opcode::sured) {
      reduce(form, form.has(Mod::p) ? format.number == Number::signed_int : ptx::is_signed(form.type()), target,
             slot.value);
    } else if (offset && formatted) {
      for (unsigned channel = 0; channel < format.channels; ++channel)
        after.store(*offset, channel, slot.value[channel]);
    } else if (offset) {
      std::memcpy(target, slot.value.data(), size);
    }
  }
  if (form.opcode != Opcode::suld) test.after = std::move(after);
  return test;
}

std::string kernel_text(std::span<const std::string> instructions) {
  std::string text = R"(.entry k(.param .u64 slots) {
    .reg .pred %p; .reg .b16 %h<4>; .reg .b32 %t, %c<4>, %x<4>, %y<4>, %o<4>, %v<4>, %r<4>; .reg .b64 %slot, %image, %d<2>;
    ld.param.u64 %slot, [slots]; mov.u32 %t, %tid.x;)" +
                     cuvee::format("mad.wide.u32 %slot, %t, {}, %slot;", sizeof(Slot));
  for (const std::string& instruction : instructions) {
    for (int offset = 0; const char letter : {'c', 'x', 'y', 'o', 'v', 'r'})
      text += cuvee::format("ld.global.v4.b32 {}, [%slot+{}];", list(letter, 4), std::exchange(offset, offset + 16));
    text += cuvee::format(
        "ld.global.b64 %image, [%slot+96]; mov.pred %p, 0;\n{}\nst.global.v4.b32 [%slot+80], {};"
        "selp.b32 %t, 1, 0, %p; st.global.b32 [%slot+104], %t; add.u64 %slot, %slot, {};\n",
        instruction, list('r', 4), kThreads * sizeof(Slot));
  }
  return module_text(text + "}");
}

double result_in(const Slot& slot, Type type, unsigned index) {
  if (type == Type::f32) return std::bit_cast<float>(slot.result[index]);
  if (ptx::is_float(type)) return static_cast<float>(std::bit_cast<std::array<_Float16, 8>>(slot.result)[index]);
  if (type == Type::s32) return static_cast<std::int32_t>(slot.result[index]);
  return slot.result[index];
}

std::string first_fault(const Case& test, std::span<const Slot> slots, const PictureObject& object) {
  for (unsigned thread = 0; thread < kThreads; ++thread) {
    if (slots[thread].resident != test.asks_residency) return "the predicate is wrong";
    for (unsigned index = 0; index < 4; ++index) {
      const std::optional<double> wanted = test.expected[thread][index];
      const double got = result_in(slots[thread], test.result_type, index);
      if (wanted && !(std::fabs(got - *wanted) <= test.tolerance))
        return cuvee::format("result {} of thread {} is {}, not {}", index, thread, got, *wanted);
    }
  }
  if (!test.after) return "";
  if (test.after->levels[0].bytes == test.before.levels[0].bytes) return "the test changes nothing";
  return object.read() == test.after->levels[0].bytes ? "" : "the surface holds other bytes";
}

void run(std::span<const Case> cases) {
  std::vector<std::string> instructions;
  std::ranges::transform(cases, std::back_inserter(instructions), &Case::ptx);
  for (const std::string_view gpu : kGpus) {
    const Program program(gpu, kernel_text(instructions));
    std::deque<PictureObject> objects;
    std::vector<Slot> slots;
    for (const Case& test : cases) {
      const std::uint64_t handle = objects.emplace_back(test.before).handle();
      for (const Slot& slot : test.slots) slots.emplace_back(slot).image = handle;
    }
    program.run("k", {.block = {kThreads}}, {slots});
    for (std::size_t index = 0; index < cases.size(); ++index) {
      const Case& test = cases[index];
      INFO("on " << gpu << ", with format " << test.before.format.format << ": " << test.ptx);
      const std::string fault = first_fault(test, std::span(slots).subspan(index * kThreads, kThreads), objects[index]);
      INFO(fault);
      CHECK(fault.empty());
    }
  }
}

// The instruction, if cuvee refuses the form.
std::optional<std::string> refused_use(const Form& form) {
  if (form.opcode == Opcode::istypep) return form.spelling + " %p, %image;";
  if (form.which({Mod::geom_2dms, Mod::geom_a2dms}) || (form.has(Mod::grad) && form.type(1) == Type::s32))
    return look_up_text(form, false, false);
  return std::nullopt;
}

Case case_for(const Form& form) {
  if (form.opcode == Opcode::txq || form.opcode == Opcode::suq) return query(form);
  if (form.opcode != Opcode::tex && form.opcode != Opcode::tld4) return access_surface(form);
  Case test = look_up(form);
  // What a channel that the texture lacks reads as is not specified.
  while (form.opcode == Opcode::tld4 && test.before.format.channels != 4) test = look_up(form);
  return test;
}

}  // namespace

TEST_CASE("every form for textures and surfaces does as the manual says, or is refused by name") {
  const bool everything = std::getenv("CUVEE_TEST_FORMS") != nullptr;
  std::vector<Case> cases;
  for (const ptx::FormRow& row : ptx::form_table()) {
    if (row.family != kFamily) continue;
    bool refused_one = false;
    const std::vector<Form> forms = ptx::enumerate_forms(row, everything ? SIZE_MAX : kFormsPerRow);
    REQUIRE_FALSE(forms.empty());
    for (const Form& form : forms) {
      const std::optional<std::string> use = refused_use(form);
      if (!use) {
        cases.push_back(case_for(form));
      } else if (!std::exchange(refused_one, true) || everything) {
        CHECK_THAT(compile(kGpus[0], kernel_text({&*use, 1})).text,
                   Catch::Matchers::ContainsSubstring("cannot translate " + form.spelling));
      }
    }
  }
  REQUIRE_FALSE(cases.empty());
  keep_sample(cases);
  for (std::size_t first = 0; first < cases.size(); first += kCasesPerKernel)
    run(std::span(cases).subspan(first, std::min(kCasesPerKernel, cases.size() - first)));
}

}  // namespace cuvee::test
