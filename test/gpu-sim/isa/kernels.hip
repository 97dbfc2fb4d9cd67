// Ordinary kernels, for compiled_test.cpp.

#include "expressions.h"
#include "routines.h"

KERNEL evaluate_per_lane(const u64* __restrict inputs, u64* __restrict results, u32 count) {
  if (global_item() < count) evaluate(inputs + 3 * global_item(), results + global_item(), count);
}

// The same for all lanes, so the compiler uses the scalar unit where it can.
KERNEL evaluate_per_wave(const u64* __restrict inputs, u64* __restrict results, u32 count) {
  evaluate(inputs + 3 * group(), results + group(), count);
}

KERNEL divide(const float* floats, float* float_results, const double* doubles, double* double_results) {
  const u32 i = global_item();
  float_results[2 * i] = floats[2 * i] / floats[2 * i + 1];
  float_results[2 * i + 1] = __builtin_sqrtf(floats[2 * i]);
  double_results[2 * i] = doubles[2 * i] / doubles[2 * i + 1];
  double_results[2 * i + 1] = __builtin_sqrt(doubles[2 * i]);
}

KERNEL run_routines(const u32* inputs, u32* results) {
  const u32 seed = inputs[global_item()];
  u32* out = results + kRoutineCount * global_item();
  for (u32 routine = 0; routine < kRoutineCount; ++routine) out[routine] = run_routine(routine, seed);
}

KERNEL multiply_matrices(const float* a, const float* b, float* c, u32 size) {
  constexpr u32 kTile = 16;
  SHARED float a_tile[kTile][kTile], b_tile[kTile][kTile];
  const u32 x = item(), y = __builtin_amdgcn_workitem_id_y();
  const u32 column = group() * kTile + x, row = __builtin_amdgcn_workgroup_id_y() * kTile + y;
  float sum = 0;
  for (u32 first = 0; first < size; first += kTile) {
    a_tile[y][x] = a[row * size + first + x];
    b_tile[y][x] = b[(first + y) * size + column];
    barrier();
    for (u32 k = 0; k < kTile; ++k) sum = __builtin_fmaf(a_tile[y][k], b_tile[k][x], sum);
    barrier();
  }
  c[row * size + column] = sum;
}

// The compiler turns an atomic on one address into a scan across the wave, with DPP and permlane.
KERNEL claim_ranges(const u32* lengths, u32* starts, u32* next) {
  const u32 length = lengths[global_item()];
  if (length != 0) starts[global_item()] = __atomic_fetch_add(next, length, __ATOMIC_RELAXED);
}

KERNEL apply_atomics(const u32* inputs, Cells* in_memory, Cells* from_lds) {
  SHARED Cells in_lds[kCellSets];
  if (item() < kCellSets) in_lds[item()] = from_lds[item()];
  barrier();
  const u32 input = inputs[global_item()];
  update_cells(in_memory[input % kCellSets], input);
  if (group() == 0) update_cells(in_lds[input % kCellSets], input);
  barrier();
  if (group() == 0 && item() < kCellSets) from_lds[item()] = in_lds[item()];
}

DEVICE __attribute__((noinline)) void add_through(u32* pointer, u32 value) { *pointer += value; }

// Neighbouring lanes of one FLAT instruction go to global memory, LDS and scratch.
KERNEL generic_pointers(u32* out) {
  SHARED u32 in_lds[128];
  u32 in_scratch = 2000;
  out[item()] = 0;
  in_lds[item()] = 1000;
  u32* const places[] = {out + item(), in_lds + item(), &in_scratch};
  add_through(places[item() % 3], item());
  out[item()] = out[item()] + 3 * in_lds[item()] + 5 * in_scratch;
}

// Each work-item reads what one of another wave has written to global memory.
KERNEL reverse_through_memory(u32* values) {
  values[item()] = 3 * item();
  barrier();
  const u32 other = values[__builtin_amdgcn_workgroup_size_x() - 1 - item()];
  barrier();
  values[item()] = other;
}

KERNEL copy_records(const Record* in, Record* out) {
  SHARED Record records[64];
  records[item()] = in[item()];
  barrier();
  out[item()] = transform(records[63 - item()]);
}

// Arithmetic and little else, for measuring speed.
KERNEL attract(const float* __restrict bodies, float* __restrict forces, u32 count) {
  const float* own = bodies + 4 * global_item();
  float force[3] = {};
  for (u32 other = 0; other < count; ++other) add_attraction(own, bodies + 4 * other, force);
  for (u32 axis = 0; axis < 3; ++axis) forces[3 * global_item() + axis] = force[axis];
}

KERNEL scramble(u32* values, u32 rounds) { values[global_item()] = scrambled(values[global_item()], rounds); }

KERNEL iterate_halves(u32* values, u32 rounds) { values[global_item()] = logistic(values[global_item()], rounds); }
