// The forms that work across a warp or a block, asynchronous copies and control flow, against the manual's formulas.

#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <bit>

#include "ptx-to-llvm/snippet.h"
#include "support/format.h"

namespace cuvee::test {
namespace {

using ptx::Form;
using ptx::Mod;
using ptx::Opcode;
using ptx::Space;
using ptx::Type;
using Cells = std::span<Cell>;

const auto kNoChange = [](Cells) {};
constexpr std::string_view kStoreResult = "selp.b32 %r1, 1, 0, %p; st.global.v2.b32 [%cell+96], {%r0, %r1};";

// A snippet whose results are %r0 and %p.
Snippet with_result(const std::string& code, std::function<std::pair<std::uint32_t, bool>(Cells, unsigned)> model) {
  return {"mov.b32 %r0, 0; mov.pred %p, 0;" + code + std::string(kStoreResult),
          [model = std::move(model)](Cells cells) {
            for (unsigned thread = 0; thread < cells.size(); ++thread) {
              const auto [value, predicate] = model(cells, thread);
              cells[thread].result.set(8, 0, value | std::uint64_t{predicate} << 32);
            }
          }};
}

// The member mask of a lane: all lanes, though the second warp lacks half of them, or groups that meet side by side.
std::uint32_t mask_of(unsigned variant, unsigned thread) {
  return variant % 2 == 0 ? ~0U : variant % 4 == 1 ? 0xffU << (thread & 24) : 0x11111111U << (thread & 3);
}

std::string mask_operand(const Form& form, unsigned variant) {
  if (!form.has(Mod::sync)) return ";";
  return variant % 2 == 0 ? ", -1;" : ", %r7;";
}

// Loads the operands that `prepare` made: %r2, or %d2 and %q, from `b`, and %r5, %r6 and the mask %r7 from `c`.
const std::string kLoadWarpOperands =
    load_field(32, 4, 1, 2) + load_field(32, 8, 1, 2) + load_field(64, 4, 3, 5) + "setp.lt.s32 %q, %r2, 0;";

// The threads that meet with this one.
std::vector<unsigned> members(Cells cells, unsigned thread) {
  std::vector<unsigned> found;
  for (unsigned other = thread & ~31U; other < std::min<std::size_t>((thread | 31) + 1, cells.size()); ++other) {
    if ((cells[thread].c.get(4, 2) >> other % 32 & 1) != 0) found.push_back(other);
  }
  return found;
}

std::uint32_t bits_of(const std::vector<unsigned>& threads, const std::function<bool(unsigned)>& holds) {
  std::uint32_t bits = 0;
  for (const unsigned thread : threads) bits |= std::uint32_t{holds(thread)} << thread % 32;
  return bits;
}

// Only the first warp is whole, so only there can every lane be read.
Snippet shuffle(const Form& form, unsigned variant) {
  const bool constant = variant >= 2;
  constexpr std::uint32_t kDistances[] = {1, 16, 0xffffffe5, 27, 2, 8}, kBounds[] = {31, 31, 31, 31, 0x181f, 0x1000};
  const std::uint32_t distance = kDistances[variant % 6], bounds = kBounds[variant % 6];
  const std::string code = "setp.lt.u32 %q, %t, 32; @%q " + form.spelling + " %r0|%p, %r2, " +
                           (constant ? cuvee::format("{:#x}, {:#x}", distance, bounds) : "%r5, %r6") +
                           mask_operand(form, 0);
  return with_result(kLoadWarpOperands + code, [=](Cells cells, int lane) -> std::pair<std::uint32_t, bool> {
    if (lane >= 32) return {0, false};
    const int b = static_cast<int>(constant ? distance : cells[lane].c.get(4, 0)) & 31;
    const int c = static_cast<int>(constant ? bounds : cells[lane].c.get(4, 1));
    const int segment = c >> 8 & 31, min_lane = lane & segment, max_lane = min_lane | (c & 31 & ~segment);
    const int j = form.has(Mod::up)     ? lane - b
                  : form.has(Mod::down) ? lane + b
                  : form.has(Mod::bfly) ? lane ^ b
                                        : min_lane | (b & ~segment);
    const bool valid = form.has(Mod::up) ? j >= max_lane : j <= max_lane;
    return {cells[valid ? j : lane].b.get(4), valid};
  });
}

std::pair<std::uint32_t, bool> model_meeting(const Form& form, Cells cells, unsigned thread) {
  const std::vector<unsigned> group = members(cells, thread);
  const std::uint32_t all = bits_of(group, [](unsigned) { return true; });
  const unsigned size = form.type() == Type::b64 ? 8 : 4;
  const std::uint32_t same =
      bits_of(group, [&](unsigned other) { return cells[other].b.get(size) == cells[thread].b.get(size); });
  const std::uint32_t votes = bits_of(group, [&](unsigned other) { return cells[other].b.get(4) >> 31 == 0; });
  switch (form.opcode) {
    case Opcode::activemask: return {all, false};
    case Opcode::elect: return {group[0] % 32, group[0] == thread};
    case Opcode::match:
      return form.has(Mod::any) ? std::pair{same, false} : std::pair{same == all ? all : 0, same == all};
    case Opcode::vote:
      if (form.has(Mod::ballot)) return {votes, false};
      return {0, form.has(Mod::any) ? votes != 0 : votes == all || (form.has(Mod::uni) && votes == 0)};
    default: break;
  }
  std::int64_t total = 0;
  for (const unsigned other : group) {
    const std::uint32_t bits = cells[other].b.get(4);
    const std::int64_t value = ptx::is_signed(form.type()) ? std::int64_t{static_cast<std::int32_t>(bits)} : bits;
    total = other == group[0]     ? value
            : form.has(Mod::add)  ? total + value
            : form.has(Mod::min)  ? std::min(total, value)
            : form.has(Mod::max)  ? std::max(total, value)
            : form.has(Mod::and_) ? total & value
            : form.has(Mod::or_)  ? total | value
                                  : total ^ value;
  }
  return {total, false};
}

std::optional<Snippet> across_warp(const Form& form, unsigned variant) {
  if (form.type() == Type::f32) return std::nullopt;
  if (form.opcode == Opcode::shfl) return shuffle(form, variant);
  const char* operands = form.opcode == Opcode::activemask ? " %r0"
                         : form.opcode == Opcode::elect    ? " %r0|%p"
                         : form.opcode == Opcode::vote     ? (form.has(Mod::ballot) ? " %r0, !%q" : " %p, !%q")
                         : form.has(Mod::all)              ? " %r0|%p, "
                                                           : " %r0, ";
  std::string code = form.spelling + operands;
  if (code.ends_with(' ')) code += form.type() == Type::b64 ? "%d2" : "%r2";
  Snippet snippet = with_result(kLoadWarpOperands + code + mask_operand(form, variant),
                                [=](Cells cells, unsigned thread) { return model_meeting(form, cells, thread); });
  snippet.prepare = [=](Cells cells) {
    for (unsigned thread = 0; thread < cells.size(); ++thread) {
      cells[thread].c.set(4, 2, mask_of(form.has(Mod::sync) ? variant : 0, thread));
      // Random values would never agree. These differ only in the high half, or only between groups of eight.
      if (variant / 2 == 1) cells[thread].b.set(8, 0, std::uint64_t{thread % 3} << 40 | 0x80000000);
      if (variant / 2 == 2) cells[thread].b.set(8, 0, (thread / 8 % 4 & (thread < 32 ? 3 : 0)) * 0x40000001ULL);
    }
  };
  return snippet;
}

// Each thread leaves its number in shared memory and, after `barrier`, takes that of the thread `distance` away.
Snippet exchange(const std::string& barrier, unsigned distance, unsigned variant) {
  const std::string code = cuvee::format(
      "bar.sync 15; add.u32 %r2, %t, {}; st.shared.u32 [%shared], %r2; {} add.u32 %r2, %t, {}; rem.u32 %r2, %r2, {};"
      "mov.u32 %r3, tile; mad.lo.u32 %r3, %r2, 32, %r3; ld.shared.u32 %r0, [%r3]; bar.sync 15;",
      variant * 100, barrier, distance, kSnippetThreads);
  return with_result(code, [=](Cells, unsigned thread) {
    return std::pair{(thread + distance) % kSnippetThreads + variant * 100, false};
  });
}

Snippet block_barrier(const Form& form, unsigned variant) {
  const std::string which = variant % 3 == 0 ? "0" : variant % 3 == 1 ? "4, 64" : "%r6, %r7";
  const std::string setup = "and.b32 %r6, %t, 64; add.u32 %r7, %r6, 64; add.u32 %r6, %r6, 7;";
  if (form.has(Mod::arrive)) {
    return exchange(
        cuvee::format("setp.lt.u32 %q, %t, 32; @%q {0} 1, 64; @!%q bar.sync 1, 64; @!%q {0} 2, 64; @%q bar.sync 2, 64;",
                      form.spelling),
        24, variant);
  }
  if (!form.has(Mod::red)) return exchange(setup + form.spelling + " " + which + ";", 24, variant);
  const unsigned limit = std::array{0U, 41U, kSnippetThreads}[variant / 3 % 3];
  return with_result(setup + cuvee::format("setp.ge.u32 %q, %t, {}; {} {}, {}, !%q;", limit, form.spelling,
                                           form.has(Mod::popc) ? "%r0" : "%p", which),
                     [=](Cells, unsigned) {
                       if (form.has(Mod::popc)) return std::pair{limit, false};
                       return std::pair{0U, form.has(Mod::and_) ? limit == kSnippetThreads : limit > 0};
                     });
}

// Each thread has an mbarrier of its own. `steps` are the instructions, each with whether phase 0 is complete after it.
Snippet with_mbarrier(const Form& form, unsigned count, std::initializer_list<std::pair<std::string, bool>> steps) {
  std::string code = cuvee::format("mbarrier.init.shared.b64 [%shared+16], {}; add.u64 %at, %shared, 16;", count);
  if (form.space() == Space::generic) code += "cvta.shared.u64 %at, %at;";
  std::uint32_t expected = 0;
  for (const auto& [step, complete] : steps) {
    code += step +
            "; mbarrier.test_wait.parity.shared.b64 %q, [%shared+16], 0; selp.b32 %r2, 1, 0, %q; mad.lo.u32 %r0, %r0, "
            "2, %r2;\n";
    expected = expected * 2 + (complete ? 1 : 0);
  }
  return with_result(code + "mbarrier.inval.shared.b64 [%shared+16];",
                     [=](Cells, unsigned) { return std::pair{expected, false}; });
}

const std::string kArrive = "mbarrier.arrive.shared.b64 %d0, [%shared+16]";
const std::string kExpect = "mbarrier.expect_tx.shared.b64 [%shared+16], 16";
const std::string kComplete = "mbarrier.complete_tx.shared.b64 [%shared+16], 16";

Snippet arrive(const Form& form) {
  const std::string use = form.spelling + " _, [%at]";
  // The last step completes phase 1, in which one that dropped out is no longer expected.
  const bool drops = form.opcode == Opcode::mbarrier_arrive_drop;
  if (form.has(Mod::expect_tx))
    return with_mbarrier(form, 2, {{kArrive, false}, {use + ", 16", false}, {kComplete, true}, {kArrive, !drops}});
  return with_mbarrier(form, 3, {{use + ", 2", false}, {kArrive, true}, {kArrive, !drops}});
}

// The waits' results decide whether the steps arrive.
Snippet wait(const Form& form) {
  const std::string use = form.spelling + " %q, [%at], " + (form.has(Mod::parity) ? "0" : "%d0");
  return with_mbarrier(form, 2,
                       {{kArrive, false},
                        {use + "; @%q " + kArrive, false},
                        {kArrive, true},
                        {use + "; @%q mbarrier.arrive.shared.b64 _, [%shared+16], 2", false}});
}

std::optional<Snippet> synchronise(const Form& form, unsigned variant) {
  if (form.opcode == Opcode::bar || form.opcode == Opcode::barrier) return block_barrier(form, variant);
  if (variant > 0 || form.has(Mod::tensormap_generic)) return std::nullopt;
  const std::string& use = form.spelling;
  switch (form.opcode) {
    case Opcode::bar_warp_sync: return exchange(use + " -1;", 0, variant);
    case Opcode::barrier_cluster:
      return exchange(form.has(Mod::arrive) ? use + "; fence.acq_rel.cluster; barrier.cluster.wait;"
                                            : "barrier.cluster.arrive;" + use + ";",
                      24, variant);
    case Opcode::membar:
    case Opcode::fence: return exchange(use + ";", 0, variant);
    case Opcode::mbarrier_init:
      return with_mbarrier(form, 9, {{use + " [%at], 2", false}, {kArrive, false}, {kArrive, true}});
    case Opcode::mbarrier_inval:
      return with_mbarrier(form, 9,
                           {{use + " [%at]; mbarrier.init.shared.b64 [%shared+16], 1", false}, {kArrive, true}});
    case Opcode::mbarrier_expect_tx:
      return with_mbarrier(form, 1, {{use + " [%at], 16", false}, {kArrive, false}, {kComplete, true}});
    case Opcode::mbarrier_complete_tx:
      return with_mbarrier(form, 1, {{kExpect, false}, {kArrive, false}, {use + " [%at], 16", true}});
    case Opcode::mbarrier_pending_count:
      return with_mbarrier(
          form, 9,
          {{"mbarrier.arrive.noComplete.shared.b64 %d0, [%shared+16], 4;" + use + " %r3, %d0; sub.u32 %r3, %r3, 5",
            false},
           {kArrive + ", %r3", false},
           {kArrive, true}});
    case Opcode::mbarrier_test_wait:
    case Opcode::mbarrier_try_wait: return wait(form);
    default: return arrive(form);
  }
}

std::string policy(const Form& form) { return form.has(Mod::L2_cache_hint) ? ", %d3" : ""; }
const std::string kPolicy = "createpolicy.fractional.L2::evict_last.b64 %d3;";

// Copies from the cell's `b` to its `memory`.
Snippet copy(const Form& form, unsigned variant) {
  const unsigned size = form.has(Mod::cg) ? 16 : 4 << variant % 3;
  const unsigned mode = variant / 3 % 4;
  const char* part = std::array{"", ", %r2", ", %q", ", %r3"}[mode];
  const std::string code =
      kPolicy + cuvee::format("rem.u32 %r2, %t, {}; setp.eq.u32 %q, %r2, 1; selp.b32 %r3, 0, {}, %q;", size + 1, size) +
      cuvee::format("{} [%at], [%cell+32], {}{}{}; cp.async.commit_group; cp.async.wait_group 0;", form.spelling, size,
                    part, policy(form));
  return {with_memory_in(Space::shared, false, code), [=](Cells cells) {
            for (unsigned thread = 0; thread < cells.size(); ++thread) {
              const unsigned choice = thread % (size + 1);
              const unsigned wanted = mode == 1 ? choice : mode > 1 && choice == 1 ? 0 : size;
              for (unsigned byte = 0; byte < size; ++byte)
                cells[thread].memory.bytes[byte] = byte < wanted ? cells[thread].b.bytes[byte] : 0;
            }
          }};
}

Snippet bulk_copy(const Form& form) {
  const auto first_half =
      each_cell([](Cell& cell) { std::copy_n(cell.b.bytes.begin(), 16, cell.memory.bytes.begin()); });
  const std::string stage = load_field(32, 8, 2) + "st.shared.v2.b64 [%shared], {%d0, %d1}; fence.proxy.async;";
  if (form.space(0) == Space::global) {
    return {kPolicy + stage + form.spelling + " [%cell], [%shared], 16" + policy(form) +
                "; cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;",
            first_half};
  }
  // Between shared addresses it copies onto itself, which shows only in the mbarrier.
  const bool from_shared = form.space(1) == Space::shared;
  Snippet snippet = with_mbarrier(
      form, 1,
      {{kExpect, false},
       {kArrive, false},
       {kPolicy + (from_shared ? stage : "") + form.spelling +
            (from_shared ? " [%at+-16], [%shared]" : " [%at+-16], [%cell+32]") + ", 16, [%at]" + policy(form),
        true}});
  snippet.ptx += "ld.shared.v2.b64 {%d0, %d1}, [%shared];" + store_field(0, 8, 2);
  snippet.model = [=, model = snippet.model](Cells cells) {
    model(cells);
    first_half(cells);
  };
  return snippet;
}

std::optional<Snippet> copy_asynchronously(const Form& form, unsigned variant) {
  if (form.opcode == Opcode::cp_async) return copy(form, variant);
  if (variant > 0 || form.has(Mod::multicast_cluster) || form.has(Mod::cp_mask)) return std::nullopt;
  switch (form.opcode) {
    case Opcode::cp_reduce_async_bulk: return std::nullopt;
    case Opcode::cp_async_bulk: return bulk_copy(form);
    case Opcode::cp_async_bulk_prefetch:
      return Snippet{kPolicy + form.spelling + " [%cell], 16" + policy(form) + ";", kNoChange};
    case Opcode::cp_async_mbarrier_arrive:
      return with_mbarrier(form, 2, {{form.spelling + " [%at]", false}, {kArrive, form.has(Mod::noinc)}});
    default: return Snippet{form.spelling + (form.operands.empty() ? ";" : " 0;"), kNoChange};
  }
}

// Exits and traps that are taken end the kernel, and have programs of their own in test/cuda.
std::optional<Snippet> control(const Form& form, unsigned) {
  const std::string& use = form.spelling;
  const std::string choice = form.has(Mod::uni) ? "shr.u32 %r2, %t, 5;" : "rem.u32 %r2, %t, 3;";
  const auto chosen = [uniform = form.has(Mod::uni)](unsigned thread) { return uniform ? thread / 32 : thread % 3; };
  switch (form.opcode) {
    case Opcode::bra:
      return with_result(choice + "setp.eq.u32 %q, %r2, 1; @!%q " + use + " skip; mov.b32 %r0, 5; skip:",
                         [=](Cells, unsigned thread) { return std::pair{chosen(thread) == 1 ? 5U : 0U, false}; });
    case Opcode::brx_idx:
      return with_result(choice + "table: .branchtargets zero, one, two;" + use +
                             " %r2, table; two: add.u32 %r0, %r0, 10; one: add.u32 %r0, %r0, 10; zero:",
                         [=](Cells, unsigned thread) { return std::pair{chosen(thread) * 10, false}; });
    case Opcode::call:
      return with_result(use + " (%r0), triple, (%t);",
                         [](Cells, unsigned thread) { return std::pair{thread * 3, false}; });
    case Opcode::ret:
    case Opcode::exit:
    case Opcode::trap:
    case Opcode::brkpt: return Snippet{"setp.gt.u32 %q, %t, 100; @%q " + use + ";", kNoChange};
    default:
      return Snippet{use + (form.operands.empty()               ? ";"
                            : form.opcode == Opcode::setmaxnreg ? " 64;"
                                                                : " 7;"),
                     kNoChange};
  }
}

}  // namespace

TEST_CASE("every form that works across a warp does as the manual says, or is refused by name") {
  check_family("Across a warp", across_warp, 8);
}

TEST_CASE("every barrier and fence does as the manual says, or is refused by name") {
  check_family("Barriers and fences", synchronise, 9);
}

TEST_CASE("every asynchronous copy does as the manual says, or is refused by name") {
  check_family("Asynchronous copies", copy_asynchronously, 12);
}

TEST_CASE("branches go where they say, and hints and guarded exits change nothing") {
  check_family("Control", control);
}

}  // namespace cuvee::test
