// A wave's lanes form rows of 16. DPP reads within a row, and LLVM merges it into the instruction that uses the value.
// v_permlanex16 reads the other row of the warp. No value passes through a third lane, which might be inactive.
// Vega and CDNA have no v_permlane and fewer kinds of DPP, and use ds_swizzle for the rest.

#include "ptx-to-llvm/permutations.h"

#include <llvm/IR/IntrinsicsAMDGPU.h>

#include <optional>

#include "ptx-to-llvm/pair_warps.h"

namespace cuvee::translate {
namespace {

using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

constexpr int kLanes = Warp::kSize;
constexpr int kRow = 16;

// DPP's controls. Each but the first takes a number from 0 to 15.
constexpr unsigned kQuadPermute = 0;
constexpr unsigned kRowShiftLeft = 0x100;
constexpr unsigned kRowShiftRight = 0x110;
constexpr unsigned kRowRotateRight = 0x120;
constexpr unsigned kRowShare = 0x150;
constexpr unsigned kRowXor = 0x160;
// These take none.
constexpr unsigned kRowMirror = 0x140;
constexpr unsigned kHalfRowMirror = 0x141;

// The lanes that need a value and would get the wrong one from `source(lane)`.
template <class Source>
std::uint32_t misses(const LaneSources& sources, Source source) {
  std::uint32_t lanes = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    if (sources[lane] != kAnyLane && sources[lane] != source(lane)) lanes |= 1U << lane;
  }
  return lanes;
}

// If each lane reads within its group of `size` with the bits of `flip` flipped, and all groups read alike: the place
// that each place of a group reads, packed with the first lowest.
std::optional<std::uint64_t> selector(const LaneSources& sources, int size, int flip = 0) {
  std::uint64_t packed = 0;
  for (int place = size - 1; place >= 0; --place) {
    std::optional<int> chosen;
    for (int lane = place; lane < kLanes; lane += size) {
      if (sources[lane] == kAnyLane) continue;
      const int wanted = sources[lane] - ((lane ^ flip) - place);
      if (wanted < 0 || wanted >= size || chosen.value_or(wanted) != wanted) return std::nullopt;
      chosen = wanted;
    }
    packed = packed * size + chosen.value_or(0);
  }
  return packed;
}

// A lane whose source is outside its row gets `otherwise`. Without one it gets zero, and LLVM can merge the move.
Value* dpp(Builder& b, Value* word, unsigned control, Value* otherwise = nullptr) {
  return b.CreateIntrinsic(word->getType(), Intrinsic::amdgcn_update_dpp,
                           {otherwise != nullptr ? otherwise : llvm::PoisonValue::get(word->getType()), word,
                            b.getInt32(control), b.getInt32(15), b.getInt32(15), b.getInt1(otherwise == nullptr)});
}

WordMove by_dpp(unsigned control) {
  return [=](Builder& b, Value* word) { return dpp(b, word, control); };
}

WordMove by_permlane(Intrinsic::ID id, std::uint64_t places) {
  return [=](Builder& b, Value* word) {
    return b.CreateIntrinsic(word->getType(), id,
                             {llvm::PoisonValue::get(word->getType()), word, b.getInt32(places & UINT32_MAX),
                              b.getInt32(places >> 32), b.getFalse(), b.getTrue()});
  };
}

// Lanes read `distance` above themselves, within their row.
struct Shift {
  int distance;

  unsigned control() const { return distance > 0 ? kRowShiftLeft + distance : kRowShiftRight - distance; }
  int operator()(int lane) const {
    return (lane + distance + kRow) / kRow == lane / kRow + 1 ? lane + distance : kAnyLane;
  }
};

// If each bit of the source's number is that of the lane's own, its opposite, or the same for all.
std::optional<Swizzle> as_swizzle(const LaneSources& sources) {
  Swizzle bits;
  for (unsigned bit = 1; bit < kLanes; bit *= 2) {
    const auto fits = [&](Swizzle choice) {
      return misses(sources, [&](int lane) {
               return static_cast<int>((sources[lane] & ~bit) | ((lane & choice.keep) ^ choice.flip));
             }) == 0;
    };
    const Swizzle choices[] = {{.keep = bit}, {.keep = bit, .flip = bit}, {}, {.flip = bit}};
    const Swizzle* choice = llvm::find_if(choices, fits);
    if (choice == std::end(choices)) return std::nullopt;
    bits.keep |= choice->keep;
    bits.flip |= choice->flip;
  }
  return bits;
}

WordMove in_one_step_before_rdna(const LaneSources& sources, const GpuTarget& target) {
  if (misses(sources, [](int lane) { return lane ^ 15; }) == 0) return by_dpp(kRowMirror);
  if (misses(sources, [](int lane) { return lane ^ 7; }) == 0) return by_dpp(kHalfRowMirror);
  for (int n = 0; n < kRow; ++n) {
    const auto rotated = [&](int lane) { return lane / kRow * kRow + (lane + kRow - n) % kRow; };
    if (misses(sources, rotated) == 0) return by_dpp(kRowRotateRight + n);
    for (const Shift shift : {Shift{n}, Shift{-n}}) {
      if (misses(sources, shift) == 0) return by_dpp(shift.control());
    }
    const bool can_share = target.matrix_unit >= MatrixUnit::cdna2_mfma;
    if (can_share && misses(sources, [&](int lane) { return lane / kRow * kRow + n; }) == 0)
      return by_dpp(kRowShare + n);
  }
  const std::optional<Swizzle> bits = as_swizzle(sources);
  if (!bits) return {};
  return [=](Builder& b, Value* word) { return swizzle(b, word, *bits); };
}

WordMove in_one_step(const LaneSources& sources, const GpuTarget& target) {
  if (misses(sources, std::identity()) == 0) return [](Builder&, Value* word) { return word; };
  // Where one lane reads, LLVM would lose more by the scalar result than DPP costs.
  const bool has_several_readers = llvm::count(sources, kAnyLane) < kLanes - 1;
  if (const auto only = *llvm::max_element(sources);
      has_several_readers && misses(sources, [&](int) { return only; }) == 0) {
    return [=](Builder& b, Value* word) { return Warp(b).broadcast(word, b.getInt32(only)); };
  }
  if (const auto places = selector(sources, 4)) return by_dpp(kQuadPermute + *places);
  if (!target.is_rdna()) return in_one_step_before_rdna(sources, target);
  for (int n = 0; n < kRow; ++n) {
    if (misses(sources, [&](int lane) { return lane ^ n; }) == 0) return by_dpp(kRowXor + n);
    if (misses(sources, [&](int lane) { return lane / kRow * kRow + n; }) == 0) return by_dpp(kRowShare + n);
    for (const Shift shift : {Shift{n}, Shift{-n}}) {
      if (misses(sources, shift) == 0) return by_dpp(shift.control());
    }
  }
  if (const auto places = selector(sources, 8)) {
    return [=](Builder& b, Value* word) {
      return b.CreateIntrinsic(word->getType(), Intrinsic::amdgcn_mov_dpp8, {word, b.getInt32(*places)});
    };
  }
  if (const auto places = selector(sources, kRow)) return by_permlane(Intrinsic::amdgcn_permlane16, *places);
  if (const auto places = selector(sources, kRow, kRow)) return by_permlane(Intrinsic::amdgcn_permlanex16, *places);
  return {};
}

// Some lanes may keep their own value.
WordMove in_one_step_or_none(const LaneSources& sources, const GpuTarget& target) {
  if (WordMove move = in_one_step(sources, target)) return move;
  const std::uint32_t moved = misses(sources, std::identity());
  const WordMove move = in_one_step(only_in(moved, sources), target);
  if (!move) return {};
  return [=](Builder& b, Value* word) {
    Value* is_moved = b.CreateIntrinsic(b.getInt1Ty(), Intrinsic::amdgcn_inverse_ballot, {b.getInt32(moved)});
    return b.CreateSelect(is_moved, move(b, word), word);
  };
}

}  // namespace

WordMove plan_permutation(const LaneSources& sources, const GpuTarget& target) {
  if (WordMove move = in_one_step_or_none(sources, target)) return move;
  // A shift over the whole warp is one within rows, and something else at their ends.
  for (int distance = 1 - kRow; distance < kRow; ++distance) {
    const Shift shift{distance};
    std::uint32_t ends = 0;
    for (int lane = 0; lane < kLanes; ++lane) ends |= std::uint32_t{shift(lane) == kAnyLane} << lane;
    if ((misses(sources, shift) & ~ends) != 0) continue;
    if (const WordMove at_ends = in_one_step_or_none(only_in(ends, sources), target)) {
      return [=](Builder& b, Value* word) { return dpp(b, word, shift.control(), at_ends(b, word)); };
    }
  }
  return {};
}

}  // namespace cuvee::translate
