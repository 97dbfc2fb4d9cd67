// The forms that move data, and the atomics, against the manual's formulas.

#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <bit>
#include <cmath>

#include "ptx-to-llvm/snippet.h"
#include "support/format.h"

namespace cuvee::test {
namespace {

using ptx::Form;
using ptx::Mod;
using ptx::Opcode;
using ptx::Space;
using ptx::Type;

const auto kNoChange = [](std::span<Cell>) {};

std::int64_t sign_extended(std::uint64_t value, unsigned size) {
  return static_cast<std::int64_t>(value << (64 - 8 * size)) >> (64 - 8 * size);
}

std::string policy(const Form& form) { return form.has(Mod::L2_cache_hint) ? ", %policy;" : ";"; }

std::string with_policy(const std::string& code) {
  return ".reg .b64 %policy; createpolicy.fractional.L2::evict_last.b64 %policy;" + code;
}

// A generic form takes turns with the spaces that it may point to.
std::string in_space(const Form& form, unsigned variant, const std::string& code) {
  if (form.space() != Space::generic) return with_policy(with_memory_in(form.space(), false, code));
  const bool plain =
      form.mods.empty() && form.vector_width * ptx::byte_size(form.type()) <= 16 && form.opcode != Opcode::ldu;
  const bool is_atomic = form.opcode == Opcode::atom || form.opcode == Opcode::red;
  const bool may_be_shared = is_atomic ? form.vector_width == 1 && !form.has(Mod::L2_cache_hint) : plain;
  const Space space = plain && variant % 3 == 2           ? Space::local
                      : may_be_shared && variant % 3 == 1 ? Space::shared
                                                          : Space::global;
  return with_policy(with_memory_in(space, true, code));
}

unsigned register_size(const Form& form, unsigned variant) {
  const unsigned size = ptx::byte_size(form.type());
  const bool widen = variant % 2 == 1 && form.vector_width == 1 && !ptx::is_float(form.type());
  return std::max(size, widen ? 8U : 2U);
}

void copy_elements(const Form& form, const Field& from, unsigned from_size, Field& to, unsigned to_size) {
  for (unsigned index = 0; index < form.vector_width; ++index) {
    if (from_size == to_size) {
      std::copy_n(&from.bytes[index * to_size], to_size, &to.bytes[index * to_size]);
      continue;
    }
    const std::uint64_t value = from.get(from_size, index);
    to.set(to_size, index, ptx::is_signed(form.type()) ? sign_extended(value, from_size) : value);
  }
}

Snippet load(const Form& form, unsigned variant) {
  const unsigned size = register_size(form, variant);
  const auto code = [&](std::string_view place) {
    return cuvee::format("{} {}, [{}]", form.spelling, registers(size, form.vector_width), place) + policy(form) +
           store_field(96, size, form.vector_width);
  };
  const bool from_pattern =
      form.space() == Space::constant || (form.space() == Space::param && !form.has(Mod::param_func));
  const auto model = each_cell([=](Cell& cell) {
    copy_elements(form, from_pattern ? kPattern : cell.memory, ptx::byte_size(form.type()), cell.result, size);
  });
  if (form.has(Mod::param_func)) {
    return {".param .align 16 .b8 passed[16];" + load_field(0, 8, 2) + "st.param.v2.b64 [passed], {%d0, %d1};" +
                code("passed"),
            model};
  }
  if (!from_pattern) return {in_space(form, variant, code("%at")), model};
  const std::string name = form.space() == Space::constant ? "constants" : "pattern";
  return {variant % 4 < 2 ? code(name) : "mov.u64 %at, " + name + ";" + code("%at"), model};
}

Snippet store(const Form& form, unsigned variant) {
  const unsigned size = register_size(form, variant);
  const auto code = [&](std::string_view place) {
    return load_field(32, size, form.vector_width) +
           cuvee::format("{} [{}], {}", form.spelling, place, registers(size, form.vector_width)) + policy(form);
  };
  const auto model =
      each_cell([=](Cell& cell) { copy_elements(form, cell.b, size, cell.memory, ptx::byte_size(form.type())); });
  if (form.space() != Space::param) return {in_space(form, variant, code("%at")), model};
  return {".param .align 16 .b8 passed[16];" + load_field(0, 8, 2) + "st.param.v2.b64 [passed], {%d0, %d1};" +
              code("passed") + "ld.param.v2.b64 {%d0, %d1}, [passed];" + store_field(0, 8, 2),
          model};
}

Snippet move(const Form& form, unsigned variant) {
  if (form.type() == Type::pred) {
    return {load_field(32, 4, 1) + "setp.lt.s32 %q, %r0, 0; mov.pred %p, %q; selp.b32 %r0, 1, 0, %p;" +
                store_field(96, 4, 1),
            each_cell([](Cell& cell) { cell.result.set(4, 0, cell.b.get(4) >> 31); })};
  }
  const unsigned size = ptx::byte_size(form.type());
  const unsigned count = form.vector_width;
  std::string code = load_field(32, size, count, count) +
                     cuvee::format("{} {}, {};", form.spelling, registers(size, count), registers(size, count, count));
  // Unpacking and packing again, with the parts the other way round.
  const unsigned parts = !form.operands[0].packed || size == 2 ? 1 : size >= 8 && variant % 2 == 1 ? 4 : 2;
  if (parts > 1) {
    std::string reversed;
    for (unsigned part = parts; part-- > 0;) reversed += registers(size / parts, 1, part) + (part > 0 ? ", " : "");
    code += cuvee::format("{0} {1}, {2}; {0} {2}, {{{3}}};", form.spelling, registers(size / parts, parts),
                          registers(size, 1), reversed);
  }
  return {code + store_field(96, size, count), each_cell([=](Cell& cell) {
            const unsigned piece = size * count / parts;
            for (unsigned part = 0; part < parts; ++part) {
              std::copy_n(&cell.b.bytes[part * piece], piece, &cell.result.bytes[(parts - 1 - part) * piece]);
            }
          })};
}

// Leaves in %at an address in the space, and says what the first eight bytes there are.
std::string point_into(Space space) {
  if (space == Space::constant) return "mov.u64 %at, constants;";
  if (space == Space::param) return "mov.u64 %at, pattern;";
  return cuvee::format("mov.u64 %at, %{}; st.{}.u64 [%at], {:#x}U;",
                       space == Space::global ? "cell" : ptx::name_of(space), ptx::name_of(space), kPattern.get(8));
}

std::function<void(std::span<Cell>)> read_pattern(Space space) {
  return each_cell([=](Cell& cell) {
    if (space == Space::global) cell.memory.set(8, 0, kPattern.get(8));
    cell.result.set(8, 0, kPattern.get(8));
  });
}

std::optional<Snippet> convert_address(const Form& form) {
  if (form.type() == Type::u32) return std::nullopt;
  const std::string_view space = ptx::name_of(form.space());
  const std::string code =
      form.has(Mod::to)
          ? cuvee::format("cvta.{0}.u64 %at, %at; {1} %at, %at; ld.{0}.u64 %d0, [%at];", space, form.spelling)
          : form.spelling + " %at, %at; ld.u64 %d0, [%at];";
  return Snippet{point_into(form.space()) + code + store_field(96, 8, 1), read_pattern(form.space())};
}

// The addresses pass through memory, so that the test is made while the kernel runs.
Snippet test_space(const Form& form) {
  static constexpr Space kSpaces[] = {Space::global, Space::shared, Space::local, Space::constant, Space::param};
  std::string code;
  for (unsigned index = 0; const Space space : kSpaces) {
    code += point_into(space) +
            cuvee::format(
                "cvta.{}.u64 %at, %at; st.volatile.global.u64 [%cell], %at; ld.volatile.global.u64 %at, [%cell];"
                "{} %p, %at; selp.b32 %r{}, 1, 0, %p;",
                ptx::name_of(space), form.spelling, index++);
  }
  return {code + "st.global.u64 [%cell], 0;" + store_field(96, 4, std::size(kSpaces)), each_cell([=](Cell& cell) {
            cell.memory.set(8, 0, 0);
            for (unsigned index = 0; const Space space : kSpaces) {
              cell.result.set(4, index++,
                              space == form.space() || (space == Space::param && form.space() == Space::global));
            }
          })};
}

std::optional<Snippet> cluster_address(const Form& form) {
  const bool generic = form.space() == Space::generic;
  if (generic && form.type() == Type::u32) return std::nullopt;
  const std::string address = form.type() == Type::u32 ? "%r1" : "%at";
  std::string code = point_into(Space::shared) + (generic ? "cvta.shared.u64 %at, %at;" : "cvt.u32.u64 %r1, %at;");
  if (form.opcode == Opcode::getctarank) {
    return Snippet{code + cuvee::format("{} %r0, {};", form.spelling, address) + store_field(96, 4, 1),
                   each_cell([](Cell& cell) { cell.result.set(4, 0, 0); })};
  }
  code += cuvee::format("{0} {1}, {1}, 0; ld{2}.u64 %d0, [{1}];", form.spelling, address,
                        generic ? "" : ".shared::cluster");
  return Snippet{code + store_field(96, 8, 1), read_pattern(Space::shared)};
}

// A block that is given back is handed out again, and one that is not stays as it was.
Snippet use_stack(const Form& form) {
  const std::string code = cuvee::format(
      ".reg .{0} %mark, %kept, %first, %second, %size; cvt.{0}.u32 %size, %t; and.b{1} %size, %size, 24; add.{0} "
      "%size, %size, 8;"
      "alloca.{0} %kept, %size; st.local.u32 [%kept+4], %t; stacksave.{0} %mark;"
      "alloca.{0} %first, %size, 16; st.volatile.local.u32 [%first+4], 1; stackrestore.{0} %mark;"
      "alloca.{0} %second, %size, 16; st.volatile.local.u32 [%second+4], 2; ld.local.u32 %r0, [%kept+4];"
      "cvt.u32.{0} %r1, %second; and.b32 %r1, %r1, 15;",
      ptx::name_of(form.type()), ptx::bit_size(form.type()));
  return {code + store_field(96, 4, 2), [](std::span<Cell> cells) {
            for (unsigned thread = 0; thread < cells.size(); ++thread) cells[thread].result.set(8, 0, thread);
          }};
}

std::optional<Snippet> data_movement(const Form& form, unsigned variant) {
  switch (form.opcode) {
    case Opcode::mov: return move(form, variant);
    case Opcode::ld:
    case Opcode::ldu: return load(form, variant);
    case Opcode::st: return store(form, variant);
    case Opcode::cvta: return convert_address(form);
    case Opcode::isspacep: return test_space(form);
    case Opcode::mapa:
    case Opcode::getctarank: return cluster_address(form);
    case Opcode::alloca:
    case Opcode::stacksave:
    case Opcode::stackrestore: return use_stack(form);
    case Opcode::prefetch:
    case Opcode::prefetchu:
      if (form.has(Mod::tensormap)) return std::nullopt;
      return Snippet{form.spelling + (form.space() == Space::local ? " [%local];" : " [%cell];"), kNoChange};
    case Opcode::applypriority:
    case Opcode::discard: return Snippet{form.spelling + " [%cell], 128;", kNoChange};
    case Opcode::createpolicy: {
      const char* operands = form.has(Mod::range) ? ", [%cell], 64, 128;" : form.has(Mod::cvt) ? ", 0;" : ";";
      return Snippet{
          form.spelling + " %d1" + operands + "ld.global.L2::cache_hint.b64 %d0, [%cell], %d1;" + store_field(96, 8, 1),
          each_cell([](Cell& cell) { cell.result.set(8, 0, cell.memory.get(8)); })};
    }
    default: return std::nullopt;
  }
}

// Of one element of a floating-point type. The operands are small multiples of a quarter, so every sum is exact.
struct FloatFormat {
  unsigned size, fraction_bits;

  std::uint64_t encode(double value) const {
    if (value == 0) return 0;
    int exponent = 0;
    const double fraction = std::frexp(std::fabs(value), &exponent) * 2 - 1;
    const unsigned exponent_bits = size * 8 - 1 - fraction_bits;
    const std::uint64_t biased = exponent - 1 + (1 << (exponent_bits - 1)) - 1;
    return (std::uint64_t{value < 0} << exponent_bits | biased) << fraction_bits |
           static_cast<std::uint64_t>(std::ldexp(fraction, fraction_bits));
  }
};

FloatFormat format_of(Type type) {
  if (type == Type::f64) return {8, 52};
  if (type == Type::f32) return {4, 23};
  return {2, type == Type::f16 || type == Type::f16x2 ? 10U : 7U};
}

// Of an element, from the bytes of `c`, which a floating-point atomic does not use.
double quarter(const Cell& cell, unsigned index) { return (static_cast<std::int8_t>(cell.c.bytes[index]) >> 1) / 4.0; }

std::uint64_t integer_atomic(const Form& form, std::uint64_t r, std::uint64_t s, std::uint64_t t) {
  const unsigned size = ptx::byte_size(form.type());
  const bool less = ptx::is_signed(form.type()) ? sign_extended(r, size) < sign_extended(s, size) : r < s;
  if (form.has(Mod::add)) return r + s;
  if (form.has(Mod::and_)) return r & s;
  if (form.has(Mod::or_)) return r | s;
  if (form.has(Mod::xor_)) return r ^ s;
  if (form.has(Mod::inc)) return r >= s ? 0 : r + 1;
  if (form.has(Mod::dec)) return r == 0 || r > s ? s : r - 1;
  if (form.has(Mod::min)) return less ? r : s;
  if (form.has(Mod::max)) return less ? s : r;
  if (form.has(Mod::cas)) return r == s ? t : r;
  return s;
}

std::optional<Snippet> atomic(const Form& form, unsigned variant) {
  if (form.opcode == Opcode::red_async || form.type() == Type::b128) return std::nullopt;
  const unsigned size = ptx::byte_size(form.type());
  const unsigned count = form.vector_width;
  const bool returns = form.opcode == Opcode::atom;
  const std::string values = registers(size, count);
  std::string code = load_field(32, size, count) + (form.has(Mod::cas) ? load_field(64, size, 1, 1) : "") +
                     cuvee::format("{} {}[%at], {}", form.spelling, returns ? values + ", " : "", values) +
                     (form.has(Mod::cas) ? ", " + registers(size, 1, 1) : "") + policy(form);
  if (returns) code += store_field(96, size, count);

  const bool is_float = ptx::is_float(form.type());
  const FloatFormat format = format_of(form.type());
  const unsigned floats = is_float ? size * count / format.size : 0;
  const auto model = [=](Cell& cell) {
    if (returns) copy_elements(form, cell.memory, size, cell.result, size);
    if (!is_float)
      cell.memory.set(size, 0, integer_atomic(form, cell.memory.get(size), cell.b.get(size), cell.c.get(size)));
    for (unsigned index = 0; index < floats; ++index) {
      const double r = quarter(cell, index), s = quarter(cell, 16 + index);
      cell.memory.set(format.size, index,
                      format.encode(form.has(Mod::add)   ? r + s
                                    : form.has(Mod::min) ? std::min(r, s)
                                                         : std::max(r, s)));
    }
  };
  const auto prepare = [=](std::span<Cell> cells) {
    for (unsigned thread = 0; thread < cells.size(); ++thread) {
      Cell& cell = cells[thread];
      if (thread % 8 == 0) cell.memory.set(size, 0, thread % 16 == 0 ? 0 : ~0ULL);
      if (thread % 3 == 0) cell.b = cell.memory;
      for (unsigned index = 0; index < floats; ++index) {
        cell.memory.set(format.size, index, format.encode(quarter(cell, index)));
        cell.b.set(format.size, index, format.encode(quarter(cell, 16 + index)));
      }
    }
  };
  return Snippet{in_space(form, variant, code), each_cell(model), prepare};
}

}  // namespace

TEST_CASE("every form that moves data does as the manual says, or is refused by name") {
  check_family("Data movement", data_movement);
}

TEST_CASE("every atomic does as the manual says, or is refused by name") { check_family("Atomics", atomic); }

}  // namespace cuvee::test
