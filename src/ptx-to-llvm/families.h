#pragma once

#include "ptx-to-llvm/lowering.h"

// A function and a file for each family of instructions. Each lowers the instruction and returns true if it is one of
// its own, and otherwise returns false and emits nothing.
namespace cuvee::translate {

bool lower_move(Lowering& op);
bool lower_memory(Lowering& op);
bool lower_integer(Lowering& op);
bool lower_float(Lowering& op);
bool lower_compare(Lowering& op);
bool lower_logic(Lowering& op);
bool lower_convert(Lowering& op);
bool lower_bits(Lowering& op);
bool lower_permute(Lowering& op);
bool lower_approximate(Lowering& op);
bool lower_control(Lowering& op);
bool lower_call(Lowering& op);
bool lower_atomic(Lowering& op);
bool lower_barrier(Lowering& op);
bool lower_warp(Lowering& op);
bool lower_async(Lowering& op);
bool lower_image(Lowering& op);
bool lower_video(Lowering& op);
bool lower_matrix(Lowering& op);
bool lower_matrix_memory(Lowering& op);

// The most used come first.
inline constexpr bool (*kFamilies[])(Lowering&) = {
    lower_move,           // mov, and conversions and tests of addresses
    lower_memory,         // ld, st and cache hints
    lower_integer,        // arithmetic, carry chains and dot products
    lower_float,          // arithmetic with a defined result
    lower_compare,        // and selection
    lower_logic,          // and shifts
    lower_convert,        // cvt and cvt.pack
    lower_bits,           // counts and fields
    lower_permute,        // prmt
    lower_approximate,    // .approx and .full
    lower_control,        // branches, exits and the stack
    lower_call,           // direct and indirect
    lower_atomic,         // and fences
    lower_barrier,        // of a block
    lower_warp,           // shuffles, votes and reductions
    lower_async,          // asynchronous copies and mbarrier
    lower_image,          // textures and surfaces
    lower_video,          // scalar and SIMD
    lower_matrix,         // products
    lower_matrix_memory,  // loads, stores and transposition
};

}  // namespace cuvee::translate
