// The scalar ALU.

#include <algorithm>
#include <bit>
#include <functional>

#include "gpu-sim/isa/semantics.h"
#include "gpu-sim/isa/wave.h"
#include "gpu-sim/isa/wave_fault.h"

namespace cuvee::sim::isa {
namespace {

template <class Function, class R, class... P, std::size_t... kIndex>
R compute_scalar(const Wave& wave, const Instruction& instruction, std::index_sequence<kIndex...>) {
  return Function{}(wave.scalar<P>(instruction.sources[kIndex])...);
}

template <class Function, class R, class... P>
void execute_scalar(Wave& wave, const Instruction& instruction) {
  using Traits = ResultTraits<R>;
  const R result = compute_scalar<Function, R, P...>(wave, instruction, std::index_sequence_for<P...>());
  if constexpr (Traits::kType != Type::none) wave.set_scalar(instruction.dest.index, Traits::value(result));
  if constexpr (Traits::kHasFlag) wave.sgprs[kScc] = Traits::flag(result);
}

template <class Function, class R, class... P>
Opcode make_scalar_op(R (Function::*)(P...) const, u16 traits) {
  return {execute_scalar<Function, R, P...>, InstructionClass::salu, Syntax::plain, kSignatureOf<R, P...>, traits};
}

template <class Function>
Opcode scalar_op(Function, u16 traits = 0) {
  return make_scalar_op(&Function::operator(), traits);
}

template <class T>
Flagged<T> nonzero(T value) {
  return {value, value != 0};
}

Flagged<u32> with_carry(u64 exact) { return {static_cast<u32>(exact), exact >> 32 != 0}; }
Flagged<i32> with_overflow(i64 exact) { return {static_cast<i32>(exact), exact != static_cast<i32>(exact)}; }

template <class T>
constexpr u32 kBitMask = 8 * sizeof(T) - 1;

template <class T>
Flagged<T> extract_field(T value, u32 control) {
  constexpr u32 kBits = 8 * sizeof(T);
  const u32 width = bit_field(control, 16, 7);
  const T shifted = value >> (control & kBitMask<T>);
  if (width == 0 || width >= kBits) return nonzero<T>(width == 0 ? 0 : shifted);
  return nonzero<T>(static_cast<T>(shifted << (kBits - width)) >> (kBits - width));
}

template <class T>
T whole_quads(T mask) {
  T result = 0;
  for (u32 first = 0; first < 8 * sizeof(T); first += 4) result |= bit_field(mask, first, 4) != 0 ? T{15} << first : 0;
  return result;
}

template <class T>
T quad_mask(T mask) {
  T result = 0;
  for (u32 quad = 0; quad < 2 * sizeof(T); ++quad) result |= T{bit_field(mask, 4 * quad, 4) != 0} << quad;
  return result;
}

// The destination gets the old EXEC in s_*_saveexec, and the new one in s_*_wrexec.
template <class T, class Function, bool kSavesOld>
void update_exec(Wave& wave, const Instruction& instruction) {
  const auto old = static_cast<T>(join(wave.sgprs[kExec], wave.sgprs[kExec + 1]));
  const T updated = Function{}(wave.scalar<T>(instruction.sources[0]), old);
  wave.set_scalar(instruction.dest.index, kSavesOld ? old : updated);
  wave.set_scalar(kExec, updated);
  wave.sgprs[kScc] = updated != 0;
}

template <class T, bool kSavesOld = true, class Function>
Opcode exec_op(Function) {
  return {update_exec<T, Function, kSavesOld>, InstructionClass::salu, Syntax::plain, kSignatureOf<T, T>};
}

template <class T>
void add_logic(OpcodeTable& table, std::string_view bits) {
  const auto add = [&]<class Function>(std::string_view names, std::string_view saveexec_names, Function function) {
    table.add(names, scalar_op([](T a, T b) { return nonzero<T>(Function{}(a, b)); }), bits);
    table.add(saveexec_names, exec_op<T>(function), bits);
  };
  const auto and_not1 = [](T a, T b) { return a & ~b; };
  const auto and_not0 = [](T a, T b) { return ~a & b; };
  add("s_and_b*", "s_and_saveexec_b*", std::bit_and());
  add("s_or_b*", "s_or_saveexec_b*", std::bit_or());
  add("s_xor_b*", "s_xor_saveexec_b*", std::bit_xor());
  add("s_nand_b*", "s_nand_saveexec_b*", [](T a, T b) { return ~(a & b); });
  add("s_nor_b*", "s_nor_saveexec_b*", [](T a, T b) { return ~(a | b); });
  add("s_xnor_b*", "s_xnor_saveexec_b*", [](T a, T b) { return ~(a ^ b); });
  add("s_and_not1_b* s_andn2_b*", "s_and_not1_saveexec_b* s_andn2_saveexec_b*", and_not1);
  add("s_or_not1_b* s_orn2_b*", "s_or_not1_saveexec_b* s_orn2_saveexec_b*", [](T a, T b) { return a | ~b; });
  table.add("s_and_not0_saveexec_b* s_andn1_saveexec_b*", exec_op<T>(and_not0), bits);
  table.add("s_or_not0_saveexec_b* s_orn1_saveexec_b*", exec_op<T>([](T a, T b) { return ~a | b; }), bits);
  table.add("s_and_not0_wrexec_b* s_andn1_wrexec_b*", exec_op<T, false>(and_not0), bits);
  table.add("s_and_not1_wrexec_b* s_andn2_wrexec_b*", exec_op<T, false>(and_not1), bits);
  table.add("s_not_b*", scalar_op([](T a) { return nonzero<T>(~a); }), bits);
}

u32 relative_sgpr(const Wave& wave, const Operand& operand, u32 offset) {
  const u64 index = u64{operand.index} + offset;
  if (operand.kind != Operand::Kind::sgpr || index + operand.count > kGeneralSgprs) {
    raise_fault(FaultKind::strictness, "M0 selects s{}, which does not exist", index);
  }
  Operand selected = operand;
  selected.index = index;
  wave.check_registers({RegisterSet(RegisterRange::of(selected))});
  return index;
}

template <class T>
void move_from_relative(Wave& wave, const Instruction& instruction) {
  Operand source = instruction.sources[0];
  source.index = relative_sgpr(wave, source, wave.sgprs[kM0]);
  wave.set_scalar(instruction.dest.index, wave.scalar<T>(source));
}

template <class T>
void move_to_relative(Wave& wave, const Instruction& instruction) {
  wave.set_scalar(relative_sgpr(wave, instruction.dest, wave.sgprs[kM0]), wave.scalar<T>(instruction.sources[0]));
}

template <class T>
void add_bit_operations(OpcodeTable& table, std::string_view bits) {
  using Signed = std::make_signed_t<T>;
  constexpr u32 kMask = kBitMask<T>;
  const auto add = [&](std::string_view names, const Opcode& opcode) { table.add(names, opcode, bits); };
  add("s_mov_b*", scalar_op([](T a) { return a; }));
  add("s_cmov_b*", scalar_op([](T a, T old, bool scc) { return scc ? a : old; }, kAccumulates));
  add("s_cselect_b*", scalar_op([](T a, T b, bool scc) { return scc ? a : b; }));
  add("s_movrels_b*", {move_from_relative<T>, InstructionClass::salu, Syntax::plain, kSignatureOf<T, T>, kReadsM0});
  add("s_movreld_b*", {move_to_relative<T>, InstructionClass::salu, Syntax::plain, kSignatureOf<T, T>, kReadsM0});
  add("s_lshl_b*", scalar_op([](T a, u32 n) { return nonzero<T>(a << (n & kMask)); }));
  add("s_lshr_b*", scalar_op([](T a, u32 n) { return nonzero<T>(a >> (n & kMask)); }));
  add("s_ashr_i*", scalar_op([](Signed a, u32 n) { return nonzero<T>(a >> (n & kMask)); }));
  add("s_bfe_u*", scalar_op([](T a, u32 control) { return extract_field(a, control); }));
  add("s_bfe_i*", scalar_op([](Signed a, u32 control) { return extract_field(a, control); }));
  add("s_bfm_b*", scalar_op([](u32 width, u32 first) { return ((T{1} << (width & kMask)) - 1) << (first & kMask); }));
  add("s_bitset0_b*", scalar_op([](u32 n, T old) { return old & ~(T{1} << (n & kMask)); }, kAccumulates));
  add("s_bitset1_b*", scalar_op([](u32 n, T old) { return old | T{1} << (n & kMask); }, kAccumulates));
  add("s_bitcmp0_b*", scalar_op([](T a, u32 n) { return !bit(a, n & kMask); }));
  add("s_bitcmp1_b*", scalar_op([](T a, u32 n) { return bit(a, n & kMask); }));
  add("s_bcnt0_i32_b*", scalar_op([](T a) { return nonzero<u32>(std::popcount(~a)); }));
  add("s_bcnt1_i32_b*", scalar_op([](T a) { return nonzero<u32>(std::popcount(a)); }));
  add("s_ff0_i32_b*", scalar_op([](T a) { return trailing_zeros(~a); }));
  add("s_ctz_i32_b* s_ff1_i32_b*", scalar_op([](T a) { return trailing_zeros(a); }));
  add("s_clz_i32_u* s_flbit_i32_b*", scalar_op([](T a) { return leading_zeros(a); }));
  add("s_wqm_b*", scalar_op([](T a) { return nonzero(whole_quads(a)); }));
  add("s_quadmask_b*", scalar_op([](T a) { return nonzero(quad_mask(a)); }));
}

template <class Compare>
void add_comparison(OpcodeTable& table, std::string_view name) {
  table.add("s_cmp_*_i32", scalar_op([](i32 a, i32 b) { return Compare{}(a, b); }), name);
  table.add("s_cmp_*_u32", scalar_op([](u32 a, u32 b) { return Compare{}(a, b); }), name);
  table.add("s_cmpk_*_i32", scalar_op([](i32 a, i16 b) { return Compare{}(a, i32{b}); }), name);
  table.add("s_cmpk_*_u32", scalar_op([](u32 a, u16 b) { return Compare{}(a, u32{b}); }), name);
}

void add_arithmetic(OpcodeTable& table) {
  table.add("s_add_u32 s_add_co_u32", scalar_op([](u32 a, u32 b) { return with_carry(u64{a} + b); }));
  table.add("s_sub_u32 s_sub_co_u32", scalar_op([](u32 a, u32 b) { return with_carry(u64{a} - b); }));
  table.add("s_addc_u32 s_add_co_ci_u32",
            scalar_op([](u32 a, u32 b, bool carry) { return with_carry(u64{a} + b + carry); }));
  table.add("s_subb_u32 s_sub_co_ci_u32",
            scalar_op([](u32 a, u32 b, bool borrow) { return with_carry(u64{a} - b - borrow); }));
  table.add("s_add_i32 s_add_co_i32", scalar_op([](i32 a, i32 b) { return with_overflow(i64{a} + b); }));
  table.add("s_sub_i32 s_sub_co_i32", scalar_op([](i32 a, i32 b) { return with_overflow(i64{a} - b); }));
  table.add("s_lshl1_add_u32", scalar_op([](u32 a, u32 b) { return with_carry((u64{a} << 1) + b); }));
  table.add("s_lshl2_add_u32", scalar_op([](u32 a, u32 b) { return with_carry((u64{a} << 2) + b); }));
  table.add("s_lshl3_add_u32", scalar_op([](u32 a, u32 b) { return with_carry((u64{a} << 3) + b); }));
  table.add("s_lshl4_add_u32", scalar_op([](u32 a, u32 b) { return with_carry((u64{a} << 4) + b); }));
  table.add("s_add_nc_u64", scalar_op([](u64 a, u64 b) { return a + b; }));
  table.add("s_sub_nc_u64", scalar_op([](u64 a, u64 b) { return a - b; }));
  table.add("s_mul_u64", scalar_op([](u64 a, u64 b) { return a * b; }));
  table.add("s_mul_i32", scalar_op([](u32 a, u32 b) { return a * b; }));
  table.add("s_mul_hi_u32", scalar_op([](u32 a, u32 b) -> u32 { return u64{a} * b >> 32; }));
  table.add("s_mul_hi_i32", scalar_op([](i32 a, i32 b) -> i32 { return i64{a} * b >> 32; }));
  table.add("s_min_i32", scalar_op([](i32 a, i32 b) { return Flagged<i32>{std::min(a, b), a < b}; }));
  table.add("s_min_u32", scalar_op([](u32 a, u32 b) { return Flagged<u32>{std::min(a, b), a < b}; }));
  table.add("s_max_i32", scalar_op([](i32 a, i32 b) { return Flagged<i32>{std::max(a, b), a > b}; }));
  table.add("s_max_u32", scalar_op([](u32 a, u32 b) { return Flagged<u32>{std::max(a, b), a > b}; }));
  table.add("s_abs_i32", scalar_op([](i32 a) { return nonzero<u32>(std::abs(i64{a})); }));
  table.add("s_absdiff_i32", scalar_op([](u32 a, u32 b) { return nonzero(bit(a - b, 31) ? b - a : a - b); }));
  table.add("s_movk_i32", scalar_op([](i16 k) { return i32{k}; }));
  table.add("s_cmovk_i32", scalar_op([](i16 k, i32 old, bool scc) { return scc ? i32{k} : old; }, kAccumulates));
  table.add("s_addk_i32 s_addk_co_i32",
            scalar_op([](i16 k, i32 old) { return with_overflow(i64{old} + k); }, kAccumulates));
  table.add("s_mulk_i32", scalar_op([](i16 k, u32 old) { return old * k; }, kAccumulates));
}

void add_rearrangements(OpcodeTable& table) {
  table.add("s_sext_i32_i8", scalar_op([](u32 a) { return sign_extend(a, 8); }));
  table.add("s_sext_i32_i16", scalar_op([](u32 a) { return sign_extend(a, 16); }));
  table.add("s_pack_ll_b32_b16", scalar_op([](u32 a, u32 b) { return pack(a, b); }));
  table.add("s_pack_lh_b32_b16", scalar_op([](u32 a, u32 b) { return pack(a, b >> 16); }));
  table.add("s_pack_hl_b32_b16", scalar_op([](u32 a, u32 b) { return pack(a >> 16, b); }));
  table.add("s_pack_hh_b32_b16", scalar_op([](u32 a, u32 b) { return pack(a >> 16, b >> 16); }));
  table.add("s_brev_b32", scalar_op([](u32 a) { return reverse_bits(a); }));
  table.add("s_brev_b64", scalar_op([](u64 a) { return join(reverse_bits(a >> 32), reverse_bits(a)); }));
  table.add("s_cls_i32 s_flbit_i32", scalar_op([](i32 a) { return leading_sign_bits(a); }));
  table.add("s_cls_i32_i64 s_flbit_i32_i64", scalar_op([](i64 a) { return leading_sign_bits(a); }));
  table.add("s_bitreplicate_b64_b32", scalar_op([](u32 a) {
              u64 doubled = 0;
              for (u32 i = 0; i < 32; ++i) doubled |= bit(a, i) ? u64{3} << 2 * i : 0;
              return doubled;
            }));
}

}  // namespace

void add_scalar_opcodes(OpcodeTable& table) {
  add_arithmetic(table);
  add_rearrangements(table);
  add_logic<u32>(table, "32");
  add_logic<u64>(table, "64");
  add_bit_operations<u32>(table, "32");
  add_bit_operations<u64>(table, "64");
  add_comparison<std::equal_to<>>(table, "eq");
  add_comparison<std::not_equal_to<>>(table, "lg");
  add_comparison<std::less<>>(table, "lt");
  add_comparison<std::less_equal<>>(table, "le");
  add_comparison<std::greater<>>(table, "gt");
  add_comparison<std::greater_equal<>>(table, "ge");
  table.add("s_cmp_eq_u64", scalar_op([](u64 a, u64 b) { return a == b; }));
  table.add("s_cmp_lg_u64", scalar_op([](u64 a, u64 b) { return a != b; }));
}

}  // namespace cuvee::sim::isa
