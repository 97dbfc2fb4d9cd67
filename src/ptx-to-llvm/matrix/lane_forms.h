#pragma once

#include <array>
#include <map>
#include <unordered_map>

#include "ptx-to-llvm/matrix/whole_warps.h"
#include "ptx-to-llvm/warp.h"
#include "support/launch_facts.h"

namespace cuvee::translate {

// Enough for a wave of two warps. Where the lanes of only one work together, the second half repeats the first.
constexpr unsigned kTableLanes = 2 * Warp::kSize;
using LaneTable = std::array<std::uint64_t, kTableLanes>;

template <class Entry>
LaneTable tabulate(Entry entry) {
  LaneTable table;
  for (unsigned lane = 0; lane < kTableLanes; ++lane) table[lane] = entry(lane);
  return table;
}

// How a value differs between the lanes that work together: in each it is a known offset plus an unknown rest. Sets of
// the bits of a lane's number say what something may depend on.
struct LaneForm {
  static constexpr unsigned kAnyBit = kTableLanes - 1;

  LaneTable offsets{};
  unsigned bits = 0;        // the low bits of the value that this is about, or 0 if it is no integer or pointer
  unsigned rest_zeros = 0;  // at the low end
  unsigned rest_varies = kAnyBit;
  unsigned varies = kAnyBit;  // all of the value

  bool is_exact() const { return bits != 0 && rest_zeros >= bits; }
  bool operator==(const LaneForm&) const = default;
};

// The forms of a function's values, for their low `bits` bits. Addresses of shared memory are often computed in 64 bits
// from indices that could overflow, and only their low 32 have a useful form.
class LaneForms {
 public:
  LaneForms(llvm::Function& function, const WholeWarps& whole, unsigned bits);

  LaneForm of(const llvm::Value* value) const;
  unsigned varies(const llvm::Value* value) const;

  // The lanes that a deferred pick reads.
  LaneTable sources_of(const llvm::Value& pick) const;

  // Values whose rests have the same number have the same rest, wherever both can be used. That of 0 is 0.
  unsigned number_rest(const llvm::Value* value, unsigned depth = 0);

 private:
  unsigned bits_of(const llvm::Value& value) const;
  LaneForm unknown(const llvm::Value& value, unsigned varies) const;
  LaneForm of_phi(const llvm::PHINode& phi) const;
  LaneForm of_thread_index(const llvm::CallInst& call) const;
  LaneForm of_call(const llvm::CallInst& call) const;
  LaneForm of_arithmetic(const llvm::Instruction& instruction) const;
  LaneForm compute(const llvm::Instruction& instruction) const;

  const llvm::DataLayout& layout_;
  const WholeWarps& whole_;
  std::optional<BlockSize> block_;
  unsigned bits_;
  bool is_kernel_;
  std::unordered_map<const llvm::Value*, LaneForm> forms_;  // they are too large to be moved as a table grows
  llvm::DenseMap<const llvm::Value*, unsigned> rest_numbers_;
  std::map<std::vector<std::uint64_t>, unsigned> rests_;  // by how they are made
};

}  // namespace cuvee::translate
