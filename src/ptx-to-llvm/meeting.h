#pragma once

#include <optional>

#include "ptx-to-llvm/types.h"

// A meeting is an operation for which lanes wait for each other. It stays a call to an undefined function until
// expand_meetings, so that interleave_lanes can bring together lanes that reach the same kind at different places.
namespace cuvee::translate {

// Operands and results are i32. The member mask follows the operands.
enum class Meeting {
  converge,   // ()
  sync_warp,  // ()
  // (value, lane or distance, clamp and segment mask) -> value
  shuffle_up,
  shuffle_down,
  shuffle_butterfly,
  shuffle_index,
  ballot,  // (0 or 1) -> the members that gave 1
  match,   // (value) -> the members that gave the same
  // (value) -> that of all members combined
  reduce_add,
  reduce_and,
  reduce_or,
  reduce_xor,
  reduce_smin,
  reduce_smax,
  reduce_umin,
  reduce_umax,
  // These wait for other warps too.
  block_sync,    // ()
  block_count,   // (0 or 1) -> the number of threads that gave 1
  named_arrive,  // (barrier, threads, 0 or 1) -> the generation that it joined
  named_sync,    // (barrier, threads, 0 or 1) -> the number of threads that gave 1
  named_test,    // (barrier, generation) -> that number, or -1 until all have arrived
};
constexpr unsigned kMeetingOperands = 3;  // at most

llvm::Value* meet(Builder& builder, Meeting kind, llvm::ArrayRef<llvm::Value*> operands, llvm::Value* members);

// A meeting of the whole warp. PTX's .aligned promises that all its lanes come to it at this very place.
llvm::Value* meet_all(Builder& builder, Meeting kind, llvm::ArrayRef<llvm::Value*> operands, bool aligned);
bool is_aligned_meeting(const llvm::Instruction& instruction);
void set_aligned(llvm::Instruction& meeting, bool aligned);

std::optional<Meeting> meeting_of(const llvm::Instruction& instruction);
llvm::Value* members_of(const llvm::Instruction& meeting);

// Whether lane `own` of a shuffle takes another's value, and from which lane.
struct ShuffleSource {
  llvm::Value* in_range;
  llvm::Value* lane;
};
ShuffleSource shuffle_source(Builder& builder, Meeting kind, llvm::Value* own, llvm::Value* distance,
                             llvm::Value* bounds);

}  // namespace cuvee::translate
