// Kernels for the tests of the packet processor. They are built without HIP's headers.

#define KERNEL extern "C" __attribute__((global)) void
#define DEVICE __attribute__((device)) static inline
#define SHARED __attribute__((shared))

using u32 = unsigned;
using u64 = unsigned long;

DEVICE u32 item() { return __builtin_amdgcn_workitem_id_x(); }
DEVICE u32 group() { return __builtin_amdgcn_workgroup_id_x(); }
DEVICE u32 group_size() { return __builtin_amdgcn_workgroup_size_x(); }
DEVICE u32 global_item() { return group() * group_size() + item(); }

DEVICE void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

KERNEL saxpy(float* y, const float* x, float a, u32 count) {
  const u32 index = global_item();
  if (index < count) y[index] = __builtin_fmaf(a, x[index], y[index]);
}

// Writes each work-item's position, ten bits to an axis. It takes the grid's size from the packet.
KERNEL positions(u32* out) {
  const u32 x = global_item();
  const u32 y =
      __builtin_amdgcn_workgroup_id_y() * __builtin_amdgcn_workgroup_size_y() + __builtin_amdgcn_workitem_id_y();
  const u32 z =
      __builtin_amdgcn_workgroup_id_z() * __builtin_amdgcn_workgroup_size_z() + __builtin_amdgcn_workitem_id_z();
  out[(z * __builtin_amdgcn_grid_size_y() + y) * __builtin_amdgcn_grid_size_x() + x] = z << 20 | y << 10 | x;
}

KERNEL sum(u32* total, const u32* values) {
  extern SHARED u32 partial[];
  partial[item()] = values[global_item()];
  for (u32 half = group_size() / 2; half > 0; half /= 2) {
    barrier();
    if (item() < half) partial[item()] += partial[item() + half];
  }
  if (item() == 0) __atomic_fetch_add(total, partial[0], __ATOMIC_RELAXED);
}

// Looks up squares in a table in scratch, of which only the ends are filled.
template <u32 size>
DEVICE void look_up(u32* values) {
  volatile u32 table[size];
  for (u32 index = 0; index < 16; ++index) {
    table[index] = index * index;
    table[size - 1 - index] = global_item();
  }
  const u32 key = values[global_item()] % 16;
  values[global_item()] = table[key] + table[size - 1 - key];
}
KERNEL small_table(u32* values) { look_up<32>(values); }
KERNEL medium_table(u32* values) { look_up<128>(values); }
KERNEL huge_table(u32* values) { look_up<4096>(values); }

KERNEL store(u32* to, u32 value) { __atomic_store_n(to, value, __ATOMIC_RELEASE); }
KERNEL set_bits(u32* to, u32 bits) {
  [[clang::atomic(no_remote_memory, no_fine_grained_memory)]] {
    __hip_atomic_fetch_or(to, bits, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  }
}
KERNEL load(u32* to, const u32* from) { *to = *from; }
KERNEL multiply_add(u32* value, u32 factor, u32 addend) { *value = *value * factor + addend; }

__attribute__((device)) u32 counter = 40;
KERNEL count(u32* to) { *to = ++counter; }

KERNEL await(const u32* flag) {
  while (__atomic_load_n(flag, __ATOMIC_ACQUIRE) == 0) __builtin_amdgcn_s_sleep(1);
}

// No workgroup ends before all have started.
KERNEL meet(u32* arrived, u32 groups) {
  if (item() != 0) return;
  __atomic_fetch_add(arrived, 1, __ATOMIC_RELAXED);
  while (__atomic_load_n(arrived, __ATOMIC_ACQUIRE) < groups) __builtin_amdgcn_s_sleep(1);
}

// The workgroups take turns at adding to a counter, and sleep between their turns.
KERNEL take_turns(u32* counter, u32 groups, u32 rounds) {
  for (u32 turn = group(); turn < groups * rounds; turn += groups) {
    while (__atomic_load_n(counter, __ATOMIC_ACQUIRE) != turn) __builtin_amdgcn_s_sleep(1);
    __atomic_store_n(counter, turn + 1, __ATOMIC_RELEASE);
  }
}

KERNEL meet_without_sleeping(u32* arrived, u32 groups) {
  __atomic_fetch_add(arrived, 1, __ATOMIC_RELAXED);
  while (__atomic_load_n(arrived, __ATOMIC_ACQUIRE) < groups) {
  }
}

KERNEL trap() { __builtin_trap(); }
KERNEL nothing() {}
