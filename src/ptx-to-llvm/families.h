#pragma once

#include "ptx-to-llvm/lowering.h"

// A function and a file for each family of instructions. Each lowers the instruction and returns true if it is one of
// its own, and otherwise returns false and emits nothing.
namespace cuvee::translate {

bool lower_move(Lowering& op);
bool lower_memory(Lowering& op);
bool lower_control(Lowering& op);
bool lower_call(Lowering& op);
bool lower_atomic(Lowering& op);
bool lower_barrier(Lowering& op);
bool lower_warp(Lowering& op);
bool lower_async(Lowering& op);

// The most used come first.
inline constexpr bool (*kFamilies[])(Lowering&) = {
    lower_move,     // mov, and conversions and tests of addresses
    lower_memory,   // ld, st and cache hints
    lower_control,  // branches, exits and the stack
    lower_call,     // direct and indirect
    lower_atomic,   // and fences
    lower_barrier,  // of a block
    lower_warp,     // shuffles, votes and reductions
    lower_async,    // asynchronous copies and mbarrier
};

}  // namespace cuvee::translate
