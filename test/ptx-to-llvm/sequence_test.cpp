// LLVM folds neighbouring instructions together, and some of its folds are wrong. These tests run short sequences.
//
// CUVEE_TEST_SEEDS=FIRST-LAST runs more random ones.
#include <catch2/catch_test_macros.hpp>

#include <cstdlib>
#include <map>
#include <sstream>

#include "ptx-to-llvm/check_cases.h"
#include "support/format.h"

namespace cuvee::test {
namespace {

using ptx::Opcode;
using ptx::Type;

// Floating-point forms here have a rounding modifier, because the others may be contracted.
constexpr std::string_view kByteForms =
    "and.b32 and.b32 and.b32 or.b32 or.b32 or.b32 xor.b32 shl.b32 shl.b32 shr.u32 shr.u32 shr.s32 bfe.u32 bfe.s32 "
    "bfi.b32 "
    "prmt.b32 shf.l.wrap.b32 add.s32 add.s32 mul.lo.s32 mad.lo.s32 cvt.s32.s8 cvt.u32.u8 cvt.s32.s16 cvt.u32.u16 "
    "cvt.u16.u32 cvt.u16.u32 cvt.s16.s8 cvt.u8.u32 and.b16 or.b16 shl.b16 shr.u16 shr.s16 add.s16 mul.wide.s16 "
    "mul.wide.u16";
constexpr std::string_view kIntegerForms =
    "add.s32 sub.s32 mul.lo.s32 mul.hi.u32 mul.hi.s32 mad.lo.s32 mul24.lo.s32 div.u32 rem.u32 div.s32 rem.s32 min.s32 "
    "max.s32 min.u32 max.u32 abs.s32 neg.s32 and.b32 and.b32 or.b32 xor.b32 not.b32 shl.b32 shr.u32 shr.s32 popc.b32 "
    "clz.b32 brev.b32 bfind.u32 bfind.shiftamt.s32 selp.b32 sad.u32 add.cc.u32 addc.cc.u32 sub.cc.u32 subc.cc.u32 "
    "cvt.u32.u64 cvt.s32.s16 cvt.u32.u16 clz.b64 add.s64 add.s64 sub.s64 mul.lo.s64 mul.hi.u64 mul.wide.u32 "
    "mul.wide.s32 "
    "mad.wide.u32 cvt.u64.u32 cvt.s64.s32 and.b64 or.b64 xor.b64 shl.b64 shr.u64 shr.s64 min.u64 selp.b64 div.s64 "
    "rem.u64 "
    "setp.lt.u32 setp.gt.s32 setp.eq.s32 setp.lt.u64 setp.gt.u64 setp.ne.s64 setp.lt.s16 and.pred or.pred xor.pred "
    "not.pred "
    "cvt.u16.u32 mul.lo.s16 min.s16 max.u16 sub.s16 div.s16 selp.b16";
constexpr std::string_view kFloatForms =
    "add.rn.f32 sub.rn.f32 mul.rn.f32 fma.rn.f32 div.rn.f32 sqrt.rn.f32 neg.f32 abs.f32 min.f32 max.f32 max.NaN.f32 "
    "copysign.f32 selp.f32 selp.f32 mul.rz.f32 add.rm.f32 fma.rp.f32 cvt.sat.f32.f32 cvt.rni.f32.f32 cvt.rn.f32.s32 "
    "cvt.rn.f32.u32 cvt.rzi.s32.f32 cvt.rzi.u32.f32 cvt.f32.f16 cvt.f32.f16 cvt.f32.bf16 cvt.rn.f32.f64 "
    "cvt.rn.f16x2.f32 "
    "setp.lt.f32 setp.ne.f32 setp.eq.f32 setp.geu.f32 setp.gt.f64 setp.lt.f16 add.rn.f64 mul.rn.f64 fma.rn.f64 neg.f64 "
    "abs.f64 min.f64 selp.f64 cvt.f64.f32 cvt.rn.f64.s32 cvt.rzi.s32.f64 cvt.rzi.s64.f32 cvt.rn.f16.f32 cvt.rn.f16.f32 "
    "cvt.rn.bf16.f32 add.rn.f16 mul.rn.f16 fma.rn.f16 neg.f16 max.f16 add.rn.f16x2 sub.rn.f16x2 fma.rn.f16x2 neg.f16x2 "
    "min.f16x2 add.rn.bf16 fma.rn.bf16";
constexpr std::string_view kFastMathForms =
    "add.rn.ftz.f32 sub.rn.ftz.f32 mul.rn.ftz.f32 fma.rn.ftz.f32 div.rn.ftz.f32 neg.ftz.f32 abs.ftz.f32 min.ftz.f32 "
    "max.ftz.f32 add.rz.ftz.f32 copysign.f32 selp.f32 cvt.ftz.sat.f32.f32 cvt.rmi.ftz.f32.f32 cvt.rn.f32.s32 "
    "cvt.rzi.ftz.s32.f32 cvt.f32.f16 cvt.f32.f16 cvt.f32.bf16 cvt.rn.f16x2.f32 setp.lt.ftz.f32 setp.neu.ftz.f32 "
    "setp.ge.ftz.f32 cvt.rn.f16.f32 cvt.rn.bf16.f32 mul.rn.f16";

class Generator {
 public:
  Generator(std::string_view spellings, unsigned seed) : random_(seed) {
    std::istringstream words{std::string(spellings)};
    for (std::string word; words >> word;) {
      const ptx::Form form = ptx::find_forms(word).at(0);
      all_.push_back(form);
      by_result_[key_of(form.operands[0].type)].push_back(form);
    }
  }

  Sequence generate() {
    sequence_.clear();
    append(all_[below(all_.size())], 3);
    sequence_.back().stored = true;
    return sequence_;
  }

 private:
  // Floats keep their type, and integers only their size.
  static Type key_of(Type type) {
    return ptx::is_float(type) || type == Type::pred ? type : ptx::bits_type(ptx::bit_size(type));
  }

  std::uint64_t below(std::uint64_t limit) { return random_() % limit; }

  static bool is_amount(const ptx::Form& form, std::size_t index) {
    switch (form.opcode) {
      case Opcode::shl:
      case Opcode::shr:
      case Opcode::bfe: return index >= 2;
      case Opcode::shf:
      case Opcode::bfi: return index >= 3;
      default: return false;
    }
  }

  std::uint64_t constant_for(const Case& use, std::size_t index) {
    const unsigned width = ptx::bit_size(use.operands[0].type);
    if (is_amount(use.form, index)) return below(3) ? 8 * below(width / 8) : below(width);
    if (use.form.opcode == Opcode::prmt && index == 3) return random_() & (below(4) ? 0x7777 : 0xffff);
    if (!ptx::is_bits(use.operands[index].type) || below(3) == 0) return choose_constant(use, index, random_);
    std::uint64_t bytes = 0;
    for (unsigned shift = 0; shift < width; shift += 8) bytes |= (below(2) * 0xff) << shift;
    return bytes;
  }

  // Appends the instruction after those that make its sources.
  void append(const ptx::Form& form, unsigned depth) {
    Case use = make_case(form, false, random_);
    use.stored = below(8) == 0;
    std::vector<std::optional<std::size_t>> producers(use.operands.size());
    for (std::size_t i = 1; i < use.operands.size(); ++i) {
      OperandChoice& operand = use.operands[i];
      const std::vector<ptx::Form>& makers = by_result_[key_of(operand.type)];
      const bool wants_constant = is_amount(form, i) || (form.opcode == Opcode::prmt && i == 3)
                                      ? below(8) > 0
                                      : i > 1 && below(form.opcode == Opcode::and_ ? 4 : 12) < 3;
      const std::size_t earlier = sequence_.empty() ? 0 : below(sequence_.size());
      operand.column = below(3);
      if (wants_constant && operand.type != Type::pred) {
        operand.constant = constant_for(use, i);
      } else if (below(4) == 0 && !sequence_.empty() &&
                 key_of(sequence_[earlier].operands[0].type) == key_of(operand.type)) {
        producers[i] = earlier;
      } else if (depth > 0 && !makers.empty() && below(4) > 0) {
        append(makers[below(makers.size())], depth - 1);
        producers[i] = sequence_.size() - 1;
      }
    }
    for (std::size_t i = 1; i < use.operands.size(); ++i) {
      if (producers[i]) use.operands[i].steps_back = sequence_.size() - *producers[i];
    }
    sequence_.push_back(std::move(use));
  }

  std::mt19937_64 random_;
  std::vector<ptx::Form> all_;
  std::map<Type, std::vector<ptx::Form>> by_result_;
  Sequence sequence_;
};

// A word put together from bytes of one or two others, as code that unpacks quantised numbers or pixels does. LLVM
// traces each byte to its origin, to make a v_perm_b32.
class BytePacker {
 public:
  explicit BytePacker(unsigned seed) : random_(seed) {}

  Sequence generate() {
    text_.clear();
    count_ = 0;
    const std::string words[] = {reshape("a"), reshape(below(2) ? "a" : "b"), below(2) ? "a" : "b"};
    std::string packed;
    for (unsigned place = 0; place < 4;) {
      const unsigned size = place < 3 && below(4) == 0 ? 2 : 1;
      const std::string field = add("shr.u32", words[below(3)], 8 * below(5 - size));
      const std::string part = add("shl.b32", add("and.b32", field, low_bits(8 * size)), 8 * place);
      packed = packed.empty() ? part : add("or.b32", packed, part);
      place += size + (below(8) == 0);
    }
    Sequence sequence = parse_sequence(text_);
    for (Case& use : sequence) use.stored = &use == &sequence.back();
    return sequence;
  }

 private:
  unsigned below(unsigned limit) { return random_() % limit; }

  template <class... Sources>
  std::string add(std::string_view form, const Sources&... sources) {
    text_ += form;
    ((text_ += cuvee::format(" {}", sources)), ...);
    text_ += ';';
    return cuvee::format("t{}", count_++);
  }

  std::string reshape(const std::string& word) {
    const unsigned amount = 8 + 8 * below(3);
    switch (below(10)) {
      case 0: return add("shr.s32", word, amount);
      case 1: return add("cvt.s32.s8", add("cvt.u8.u32", add("mul.lo.s32", word, word)));
      case 2: return add("cvt.s32.s16", add("cvt.u16.u32", word));
      case 3: return add("cvt.u32.u16", add("shr.s16", add("cvt.u16.u32", word), 8));
      case 4: return add("bfe.s32", word, amount - 8, 8);
      case 5: return add("shf.r.wrap.b32", word, "b", amount);
      case 6: return add("prmt.b32", word, below(2) ? "b" : "0", below(0x10000));
      case 7: return add("cvt.u32.u64", add("shr.s64", add("mul.wide.s32", word, "b"), amount + 8 * below(5)));
      case 8: return add("cvt.s32.s16", "a");
      default: return add("shl.b32", word, amount);
    }
  }

  std::mt19937 random_;
  std::string text_;
  unsigned count_ = 0;
};

// The arguments are the generator's, before its seed.
template <class Source, class... Arguments>
void check_random(const Arguments&... arguments) {
  constexpr unsigned kSequencesPerSeed = 120;
  unsigned first = 1, last = 1;
  if (const char* setting = std::getenv("CUVEE_TEST_SEEDS")) {
    char dash = 0;
    REQUIRE(std::istringstream(setting) >> first >> dash >> last);
  }
  for (unsigned seed = first; seed <= last; ++seed) {
    INFO("seed " << seed);
    Source source(arguments..., seed);
    std::vector<Sequence> sequences(kSequencesPerSeed);
    for (Sequence& sequence : sequences) sequence = source.generate();
    check(sequences);
    check(std::span(sequences).first(kSequencesPerSeed / 4), Threads::uniform);
  }
}

void check_written(std::initializer_list<std::string_view> texts) {
  std::vector<Sequence> sequences;
  for (const std::string_view text : texts) sequences.push_back(parse_sequence(text));
  check(sequences);
  check(sequences, Threads::uniform);
}

}  // namespace

TEST_CASE("random sequences that move bytes give the manual's results", "[random][bytes]") {
  check_random<Generator>(kByteForms);
}
TEST_CASE("words packed from the bytes of others get the right bytes", "[random][packing]") {
  check_random<BytePacker>();
}
TEST_CASE("random sequences of integer arithmetic give the manual's results", "[random][integers]") {
  check_random<Generator>(kIntegerForms);
}
TEST_CASE("random floating-point sequences give the host's results", "[random][floats]") {
  check_random<Generator>(kFloatForms);
}
TEST_CASE("random sequences with .ftz give the host's results", "[random][ftz]") {
  check_random<Generator>(kFastMathForms);
}

TEST_CASE("a carry out is right when the sum before it wrapped", "[written]") {
  check_written({
      "add.s32 a b; addc.cc.u32 t0 0",
      "sub.s32 a b; subc.cc.u32 t0 0",
      "madc.lo.cc.s64 a b 2",
      "mul.lo.s64 a b; cvt.u64.u32 c; add.s64 t0 t1; setp.lt.u64 t2 t0",
      "mul.wide.u32 a b; shl.b64 t0 32; or.b64 t1 0xffff; add.s64 t2 t0",
  });
}

TEST_CASE("a division of operands that are known to be short is exact", "[written]") {
  check_written({
      "and.b32 a 0xffffff; or.b32 t0 1; rem.u32 t0 t1",
      "and.b32 a 0xffffff; and.b32 b 0xff; div.u32 t0 t1",
      "and.b32 a 0x7fffff; and.b32 b 0xf; div.u32 t0 t1",
      "shr.u64 a 40; shr.u64 b 58; div.u64 t0 t1",
      "shr.s32 a 8; shr.s32 b 26; rem.s32 t0 t1",
      "cvt.s64.s32 a; cvt.s64.s32 b; div.s64 t0 t1",
      "cvt.s32.s16 a; or.b32 t0 1; div.u32 t0 t1",
  });
}

TEST_CASE("whether a number fits in 32 bits depends on its high half alone", "[written]") {
  check_written({
      "and.b64 a 0xffffffff00000000; setp.eq.s64 t0 0",
      "and.b64 a 0xffffffff00000000; setp.ne.s64 t0 0",
      "setp.le.u64 a 0x100000000",
  });
}

TEST_CASE("sign bits survive the packing of bytes", "[written]") {
  check_written({
      "cvt.u16.u32 a; shr.s16 t0 8; cvt.u32.u16 t1; xor.b32 t2 a",
      "cvt.s32.s8 a; and.b32 t0 0xff00; and.b32 b 0xffff00ff; or.b32 t1 t2",
      "bfe.s32 a 8 8; shr.u32 t0 8; and.b32 t1 0xff; and.b32 b 0xffff00; or.b32 t2 t3; and.b32 t0 0xff000000; or.b32 "
      "t4 t5",
      "shr.s32 a 8; shr.u32 t0 16; and.b32 t1 0xff; and.b32 a 0xff00ff00; or.b32 t2 t3",
  });
}

TEST_CASE("only a sum of byte products becomes a dot product", "[written]") {
  check_written({
      "and.b32 a 0xff; mul.lo.s32 t0 t0; and.b32 t1 1; add.s32 t1 t2",
      "and.b32 a 0xff; and.b32 b 0xff; shr.u32 a 24; shr.u32 b 24; mul.lo.s32 t2 t3; shr.u32 t4 8; mad.lo.s32 t0 t1 t5",
      "dp2a.lo.u32.u32 a b c; and.b32 a 0xff; and.b32 b 0xff; mad.lo.s32 t1 t2 t0",
  });
  // Kernels that need the instructions behind the search: one kind, and both.
  constexpr std::string_view kNoSum =
      "and.b32 a 0xff; and.b32 b 0xff; shr.u32 a 24; shr.u32 b 24; mul.lo.s32 t2 t3; shr.u32 t4 8; mad.lo.s32 t0 t1 t5";
  check_written({kNoSum, "dp4a.u32.u32 a b c"});
  check_written({kNoSum, "dp4a.u32.u32 a b c", "dp4a.s32.s32 a b c"});
}

TEST_CASE("a choice between a number and a zero keeps the sign of the zero that it chooses", "[written]") {
  std::vector<Sequence> sequences;
  for (const auto& [type, minus_zero] : {std::pair{"f32", "0x80000000"}, {"f64", "0x8000000000000000"}}) {
    for (const char* zero : {"0", minus_zero}) {
      for (const char* order : {"lt", "gt", "ltu", "gtu", "le", "ge", "leu", "geu"}) {
        const std::string comparison = cuvee::format("setp.{0}.{1} a {2}; selp.{1}", order, type, zero);
        sequences.push_back(parse_sequence(cuvee::format("{} a {} t0", comparison, zero)));
        sequences.push_back(parse_sequence(cuvee::format("{} {} a t0", comparison, zero)));
      }
    }
  }
  check(sequences);
  check(sequences, Threads::uniform);
}

TEST_CASE("a choice keeps a denormal that its comparison flushes", "[written]") {
  check_written({
      "setp.lt.ftz.f32 a 0x3f800000; selp.f32 a 0x3f800000 t0",
      "setp.gt.ftz.f32 a 0xbf800000; selp.f32 a 0xbf800000 t0",
      "setp.geu.ftz.f32 a 0x3f800000; selp.f32 0x3f800000 a t0",
      "setp.le.f32 a 0x7f800000; selp.f32 a 0x7f800000 t0",
      "setp.gt.ftz.f32 a 0x3f800000; selp.f32 a 0x3f800000 t0",
      "setp.lt.ftz.f32 a 0x80000005; selp.f32 a 0x80000005 t0",
      "setp.gt.ftz.f32 a 0; selp.f32 a 0 t0",
      "setp.gtu.ftz.f32 a 0; selp.f32 0 a t0",
      "setp.ltu.ftz.f32 a 0x80000000; selp.f32 0x80000000 a t0",
      "setp.lt.ftz.f32 a b; selp.f32 a b t0",
      "setp.lt.ftz.f32 a 0; neg.f32 a; selp.f32 t1 a t0",
  });
}

TEST_CASE("zeros and NaNs survive the folding of floating-point instructions", "[written]") {
  check_written({
      "sub.rn.f32 0 a; mul.rn.f32 t0 b",
      "sub.rn.ftz.f32 0 a; mul.rn.ftz.f32 t0 b",
      "sub.rn.f64 0 a; mul.rn.f64 t0 b",
      "sub.rn.f16 0 a; mul.rn.f16 t0 b",
      "sub.rn.f16x2 0 a; mul.rn.f16x2 t0 b",
      "setp.equ.f64 a 0x4008000000000000; selp.f64 0x4008000000000000 b t0",
      "mul.rn.f32 a c; mul.rn.f32 b c; cvt.rn.f16x2.f32 t0 t1",
      "setp.ne.f32 a 0x40400000; selp.f32 b 0x40400000 t0",
      "mul.rn.f32 a b; cvt.rn.f16.f32 t0",
      "mul.rn.ftz.f32 a b; cvt.rn.f16.f32 t0",
      "cvt.f32.f16 a; fma.rn.ftz.f32 t0 b c; cvt.rn.f16.f32 t1",
      "div.rn.ftz.f32 a 0x7f800000; cvt.rn.f16.f32 t0",
      "copysign.f32 a 0x00800001; cvt.rn.f16x2.f32 t0 t0; sub.rn.f16x2 t1 b",
      "copysign.f32 a 0x3f000000; copysign.f32 b 0x3f000000; cvt.rn.f16x2.f32 t0 t1",
      "sin.approx.f32 0x80000000",
      "mul.rz.f32 a a",
      "fma.rp.f32 a a c",
      "div.full.f32 a b; div.rn.f32 a b",
      "cvt.rn.f32.s32 a; cvt.rzi.u32.f32 t0",
      "cvt.rn.f32.s16 a; cvt.rzi.u32.f32 t0",
      "cvt.rn.f64.u32 a; cvt.rzi.s32.f64 t0",
  });
}

TEST_CASE("the half that roundf adds, and the fma of expf, round in their direction", "[written]") {
  check_written({
      "copysign.f32 a 0x3f000000; add.rz.f32 a t0",
      "copysign.f32 a 0x3f000000; add.rz.ftz.f32 a t0",
      "copysign.f32 a b; add.rz.f32 a t0",
      "copysign.f64 a b; add.rz.f64 a t0",
      "cvt.sat.f32.f32 a; fma.rm.f32 t0 0x437c0000 0x4b400001",
      "cvt.ftz.sat.f32.f32 a; fma.rm.ftz.f32 t0 0x437c0000 0x4b400001",
      "cvt.sat.f32.f32 a; fma.rp.f32 t0 0x3effffff 0x3f7fffff",
      "cvt.sat.f32.f32 a; fma.rz.f32 t0 0x3f000000 0x3f800000",
      "cvt.sat.f32.f32 a; fma.rm.f32 t0 0x437c0000 0x3f800001",
  });
}

}  // namespace cuvee::test
