// PTX's vocabulary: types, state spaces, opcodes, modifiers and special registers.
#pragma once

#include <cstdint>
#include <string_view>

namespace cuvee::ptx {

// In each list, N(name) is spelt as it is named and S(name, "spelling") is not.
// clang-format off

// T(name, bits, class)
#define CUVEE_PTX_TYPES(T)                                                                                             \
  T(pred, 1, predicate)                                                                                                \
  T(b1, 1, bits) T(b8, 8, bits) T(b16, 16, bits) T(b32, 32, bits) T(b64, 64, bits) T(b128, 128, bits)                  \
  T(u2, 2, unsigned_int) T(u4, 4, unsigned_int) T(u8, 8, unsigned_int) T(u16, 16, unsigned_int)                        \
  T(u32, 32, unsigned_int) T(u64, 64, unsigned_int) T(u16x2, 32, unsigned_int)                                         \
  T(s2, 2, signed_int) T(s4, 4, signed_int) T(s8, 8, signed_int) T(s16, 16, signed_int) T(s32, 32, signed_int)         \
  T(s64, 64, signed_int) T(s16x2, 32, signed_int)                                                                      \
  T(f16, 16, floating) T(f16x2, 32, floating) T(bf16, 16, floating) T(bf16x2, 32, floating) T(tf32, 32, floating)      \
  T(f32, 32, floating) T(f32x2, 64, floating) T(f64, 64, floating)                                                     \
  T(e4m3, 8, floating) T(e5m2, 8, floating) T(e3m2, 8, floating) T(e2m3, 8, floating) T(e2m1, 4, floating)             \
  T(e4m3x2, 16, floating) T(e5m2x2, 16, floating) T(e3m2x2, 16, floating) T(e2m3x2, 16, floating)                      \
  T(e2m1x2, 8, floating) T(e4m3x4, 32, floating) T(e5m2x4, 32, floating) T(e3m2x4, 32, floating)                       \
  T(e2m3x4, 32, floating) T(e2m1x4, 16, floating) T(ue8m0, 8, floating) T(ue8m0x2, 16, floating)                       \
  T(ue4m3, 8, floating) T(s2f6x2, 16, floating)                                                                        \
  T(b8x16, 128, bits) T(b6x16_p32, 128, bits) T(b4x16_p64, 128, bits)                                                  \
  T(texref, 64, opaque) T(samplerref, 64, opaque) T(surfref, 64, opaque)

#define CUVEE_PTX_OPCODES(N, S)                                                                                        \
  N(add) N(sub) N(mul) N(mad) N(mul24) N(mad24) N(sad) N(div) N(rem) N(abs) N(neg) N(min) N(max) N(popc) N(clz)        \
  N(bfind) N(fns) N(brev) N(bfe) N(bfi) N(szext) N(bmsk) N(dp4a) N(dp2a) N(addc) N(subc) N(madc)                       \
  N(testp) N(copysign) N(fma) N(rcp) N(sqrt) N(rsqrt) N(sin) N(cos) N(lg2) N(ex2) N(tanh)                              \
  N(set) N(setp) N(selp) N(slct)                                                                                       \
  S(and_, "and") S(or_, "or") S(xor_, "xor") S(not_, "not") N(cnot) N(lop3) N(shf) N(shl) N(shr)                       \
  N(mov) N(shfl) N(prmt) N(ld) N(ldu) N(st) S(st_async, "st.async") S(st_bulk, "st.bulk") N(prefetch) N(prefetchu)     \
  N(applypriority) N(discard) N(createpolicy) N(isspacep) N(cvta) N(cvt) S(cvt_pack, "cvt.pack") N(mapa)               \
  N(getctarank)                                                                                                        \
  S(cp_async, "cp.async") S(cp_async_commit_group, "cp.async.commit_group")                                            \
  S(cp_async_wait_group, "cp.async.wait_group") S(cp_async_wait_all, "cp.async.wait_all")                              \
  S(cp_async_mbarrier_arrive, "cp.async.mbarrier.arrive") S(cp_async_bulk, "cp.async.bulk")                            \
  S(cp_async_bulk_prefetch, "cp.async.bulk.prefetch") S(cp_async_bulk_commit_group, "cp.async.bulk.commit_group")      \
  S(cp_async_bulk_wait_group, "cp.async.bulk.wait_group") S(cp_reduce_async_bulk, "cp.reduce.async.bulk")              \
  N(tex) N(tld4) N(txq) N(istypep) N(suld) N(sust) N(sured) N(suq)                                                     \
  N(bra) S(brx_idx, "brx.idx") N(call) N(ret) N(exit)                                                                  \
  N(bar) N(barrier) S(bar_warp_sync, "bar.warp.sync") S(barrier_cluster, "barrier.cluster") N(membar) N(fence)         \
  N(atom) N(red) S(red_async, "red.async") N(vote) N(match) N(activemask) N(redux) N(griddepcontrol) N(elect)          \
  S(mbarrier_init, "mbarrier.init") S(mbarrier_inval, "mbarrier.inval") S(mbarrier_expect_tx, "mbarrier.expect_tx")    \
  S(mbarrier_complete_tx, "mbarrier.complete_tx") S(mbarrier_arrive, "mbarrier.arrive")                                \
  S(mbarrier_arrive_drop, "mbarrier.arrive_drop") S(mbarrier_test_wait, "mbarrier.test_wait")                          \
  S(mbarrier_try_wait, "mbarrier.try_wait") S(mbarrier_pending_count, "mbarrier.pending_count")                        \
  S(wmma_load, "wmma.load") S(wmma_store, "wmma.store") S(wmma_mma, "wmma.mma") N(mma) N(ldmatrix) N(stmatrix)         \
  N(movmatrix)                                                                                                         \
  N(stacksave) N(stackrestore) N(alloca)                                                                               \
  N(vadd) N(vsub) N(vabsdiff) N(vmin) N(vmax) N(vshl) N(vshr) N(vmad) N(vset)                                          \
  N(vadd2) N(vsub2) N(vavrg2) N(vabsdiff2) N(vmin2) N(vmax2) N(vset2)                                                  \
  N(vadd4) N(vsub4) N(vavrg4) N(vabsdiff4) N(vmin4) N(vmax4) N(vset4)                                                  \
  N(brkpt) N(nanosleep) N(pmevent) N(trap) N(setmaxnreg)                                                               \
  N(wgmma) N(tcgen05) N(multimem) N(tensormap) N(clusterlaunchcontrol)                                                 \
  S(cp_async_bulk_tensor, "cp.async.bulk.tensor") S(cp_async_bulk_prefetch_tensor, "cp.async.bulk.prefetch.tensor")    \
  S(cp_reduce_async_bulk_tensor, "cp.reduce.async.bulk.tensor")

#define CUVEE_PTX_MODS(N, S)                                                                                           \
  /* Rounding and arithmetic. */                                                                                       \
  N(rn) N(rz) N(rm) N(rp) N(rna) N(rs) N(rni) N(rzi) N(rmi) N(rpi) N(ftz) N(noftz) N(sat) N(satfinite) N(relu)         \
  N(approx) N(full) N(NaN) N(xorsign) N(abs) N(oob) N(hi) N(lo) N(wide) N(cc) N(shiftamt) N(clamp) N(wrap) N(l) N(r)   \
  N(po) N(shr7) N(shr15) S(scaled_n2_ue8m0, "scaled::n2::ue8m0") N(f4e) N(b4e) N(rc8) N(ecl) N(ecr) N(rc16)            \
  /* Comparisons (with hi and lo above), tests and operations. */                                                      \
  N(eq) N(ne) N(lt) N(le) N(gt) N(ge) N(ls) N(hs) N(equ) N(neu) N(ltu) N(leu) N(gtu) N(geu) N(num) N(nan)              \
  N(finite) N(infinite) N(number) N(notanumber) N(normal) N(subnormal)                                                 \
  S(and_, "and") S(or_, "or") S(xor_, "xor") N(add) N(min) N(max) N(inc) N(dec) N(cas) N(exch) N(popc)                 \
  /* Memory. The first three come with Space::shared and Space::param. */                                              \
  S(shared_cluster, "shared::cluster") S(param_entry, "param::entry") S(param_func, "param::func")                     \
  N(weak) S(volatile_, "volatile") N(relaxed) N(acquire) N(release) N(acq_rel) N(sc) N(mmio)                           \
  N(cta) N(cluster) N(gpu) N(sys) N(gl) N(ca) N(cg) N(cs) N(lu) N(cv) N(wb) N(wt) N(nc) N(to) N(L1) N(L2)              \
  S(L1_evict_normal, "L1::evict_normal") S(L1_evict_unchanged, "L1::evict_unchanged")                                  \
  S(L1_evict_first, "L1::evict_first") S(L1_evict_last, "L1::evict_last") S(L1_no_allocate, "L1::no_allocate")         \
  S(L2_evict_normal, "L2::evict_normal") S(L2_evict_unchanged, "L2::evict_unchanged")                                  \
  S(L2_evict_first, "L2::evict_first") S(L2_evict_last, "L2::evict_last") S(L2_cache_hint, "L2::cache_hint")           \
  S(L2_64B, "L2::64B") S(L2_128B, "L2::128B") S(L2_256B, "L2::256B") N(tensormap) N(range) N(fractional) N(cvt)        \
  S(mbarrier_complete_tx_bytes, "mbarrier::complete_tx::bytes") S(multicast_cluster, "multicast::cluster")             \
  N(bulk_group) N(cp_mask) N(read)                                                                                     \
  /* Synchronisation. */                                                                                               \
  N(sync) N(aligned) N(arrive) N(wait) N(red) N(uni) N(all) N(any) N(ballot) N(up) N(down) N(bfly) N(idx)              \
  N(proxy) N(alias) N(async) N(mbarrier_init) S(tensormap_generic, "tensormap::generic")                               \
  S(async_generic, "async::generic") S(sync_restrict_shared_cta, "sync_restrict::shared::cta")                         \
  S(sync_restrict_shared_cluster, "sync_restrict::shared::cluster")                                                    \
  N(launch_dependents) N(expect_tx) N(noComplete) N(noinc) N(parity) N(mask)                                           \
  /* Textures and surfaces. */                                                                                         \
  S(geom_1d, "1d") S(geom_2d, "2d") S(geom_3d, "3d") S(geom_a1d, "a1d") S(geom_a2d, "a2d") S(geom_cube, "cube")        \
  S(geom_acube, "acube") S(geom_2dms, "2dms") S(geom_a2dms, "a2dms") N(base) N(level) N(grad) N(g) N(p) N(trap)        \
  N(zero) N(width) N(height) N(depth) N(channel_data_type) N(channel_order) N(normalized_coords) N(array_size)         \
  N(num_mipmap_levels) N(num_samples) N(force_unnormalized_coords) N(filter_mode) N(addr_mode_0) N(addr_mode_1)        \
  N(addr_mode_2) N(memory_layout)                                                                                      \
  /* Matrices. */                                                                                                      \
  N(a) N(b) N(c) N(d) N(row) N(col) N(trans) N(x1) N(x2) N(x4) N(sp) S(sp_ordered_metadata, "sp::ordered_metadata")    \
  N(block_scale) S(kind_f8f6f4, "kind::f8f6f4") S(kind_mxf4, "kind::mxf4") S(kind_mxf4nvf4, "kind::mxf4nvf4")          \
  S(kind_mxf8f6f4, "kind::mxf8f6f4") S(scale_vec_1X, "scale_vec::1X") S(scale_vec_2X, "scale_vec::2X")                 \
  S(scale_vec_4X, "scale_vec::4X")                                                                                     \
  N(m8n8) N(m8n16) N(m16n8) N(m16n16) N(m8n8k4) N(m8n8k16) N(m8n8k32) N(m8n8k128) N(m16n8k4) N(m16n8k8) N(m16n8k16)    \
  N(m16n8k32) N(m16n8k64) N(m16n8k128) N(m16n8k256) N(m16n16k8) N(m16n16k16) N(m8n32k16) N(m32n8k16)

// R(name, type, count). With a count of 4 it is a vector, and with another count above 1 its names end in a number.
#define CUVEE_PTX_SPECIALS(R)                                                                                          \
  R(tid, u32, 4) R(ntid, u32, 4) R(ctaid, u32, 4) R(nctaid, u32, 4) R(laneid, u32, 1) R(warpid, u32, 1)                \
  R(nwarpid, u32, 1) R(smid, u32, 1) R(nsmid, u32, 1) R(gridid, u64, 1) R(is_explicit_cluster, pred, 1)                \
  R(clusterid, u32, 4) R(nclusterid, u32, 4) R(cluster_ctaid, u32, 4) R(cluster_nctaid, u32, 4)                        \
  R(cluster_ctarank, u32, 1) R(cluster_nctarank, u32, 1) R(lanemask_eq, u32, 1) R(lanemask_le, u32, 1)                 \
  R(lanemask_lt, u32, 1) R(lanemask_ge, u32, 1) R(lanemask_gt, u32, 1) R(clock, u32, 1) R(clock_hi, u32, 1)            \
  R(clock64, u64, 1) R(pm, u32, 8) R(pm_64, u64, 8) R(envreg, b32, 32) R(globaltimer, u64, 1)                          \
  R(globaltimer_lo, u32, 1) R(globaltimer_hi, u32, 1) R(reserved_smem_offset_begin, b32, 1)                            \
  R(reserved_smem_offset_end, b32, 1) R(reserved_smem_offset_cap, b32, 1) R(reserved_smem_offset_, b32, 2)             \
  R(total_smem_size, u32, 1) R(aggr_smem_size, u32, 1) R(dynamic_smem_size, u32, 1) R(current_graph_exec, u64, 1)

// clang-format on

#define CUVEE_PTX_ENUMERATOR(name, ...) name,
enum class Type : uint8_t { none, CUVEE_PTX_TYPES(CUVEE_PTX_ENUMERATOR) };
enum class Opcode : uint8_t { CUVEE_PTX_OPCODES(CUVEE_PTX_ENUMERATOR, CUVEE_PTX_ENUMERATOR) };
enum class Mod : uint8_t { CUVEE_PTX_MODS(CUVEE_PTX_ENUMERATOR, CUVEE_PTX_ENUMERATOR) };
enum class Special : uint8_t { CUVEE_PTX_SPECIALS(CUVEE_PTX_ENUMERATOR) };
#undef CUVEE_PTX_ENUMERATOR

#define CUVEE_PTX_ONE(...) +1  // NOLINT(bugprone-macro-parentheses)
constexpr unsigned kTypeCount = 1 CUVEE_PTX_TYPES(CUVEE_PTX_ONE);
constexpr unsigned kOpcodeCount = CUVEE_PTX_OPCODES(CUVEE_PTX_ONE, CUVEE_PTX_ONE);
constexpr unsigned kModCount = CUVEE_PTX_MODS(CUVEE_PTX_ONE, CUVEE_PTX_ONE);
constexpr unsigned kSpecialCount = CUVEE_PTX_SPECIALS(CUVEE_PTX_ONE);
#undef CUVEE_PTX_ONE

// .shared::cta and .shared::cluster are `shared`, .param::entry and .param::func are `param`; a Mod tells them apart.
enum class Space : uint8_t { generic, reg, constant, global, local, param, shared };

enum class TypeClass : uint8_t { none, predicate, bits, unsigned_int, signed_int, floating, opaque };

struct TypeInfo {
  std::string_view name;
  unsigned bits = 0;
  TypeClass type_class = TypeClass::none;
};

#define CUVEE_PTX_INFO(name, bits, type_class) {#name, bits, TypeClass::type_class},
inline constexpr TypeInfo kTypes[] = {{"none"}, CUVEE_PTX_TYPES(CUVEE_PTX_INFO)};
#undef CUVEE_PTX_INFO

// The size of the whole type: 32 for .f16x2, 1 for .pred. A packed type has the class of its elements.
constexpr unsigned bit_size(Type type) { return kTypes[static_cast<unsigned>(type)].bits; }
constexpr unsigned byte_size(Type type) { return (bit_size(type) + 7) / 8; }
constexpr TypeClass type_class(Type type) { return kTypes[static_cast<unsigned>(type)].type_class; }
constexpr bool is_bits(Type type) { return type_class(type) == TypeClass::bits; }
constexpr bool is_signed(Type type) { return type_class(type) == TypeClass::signed_int; }
constexpr bool is_unsigned(Type type) { return type_class(type) == TypeClass::unsigned_int; }
constexpr bool is_integer(Type type) { return is_signed(type) || is_unsigned(type); }
constexpr bool is_float(Type type) { return type_class(type) == TypeClass::floating; }
constexpr bool is_opaque(Type type) { return type_class(type) == TypeClass::opaque; }

// .b8 to .b128 by size, or none.
constexpr Type bits_type(unsigned bits) {
  switch (bits) {
    case 8: return Type::b8;
    case 16: return Type::b16;
    case 32: return Type::b32;
    case 64: return Type::b64;
    case 128: return Type::b128;
    default: return Type::none;
  }
}

// Spellings, without a leading dot or percent sign.
constexpr std::string_view name_of(Type type) { return kTypes[static_cast<unsigned>(type)].name; }
std::string_view name_of(Space space);
std::string_view name_of(Opcode opcode);
std::string_view name_of(Mod mod);
std::string_view name_of(Special special);

Type type_of(Special special);

}  // namespace cuvee::ptx
