// A code object that clang made, for the tests that read one.

#include "../fatbin/sample.h"

__attribute__((device)) int counter = 7;
__attribute__((constant)) double weights[3] = {0.5, 1.5, 2.5};

extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, 128))) void padded(char first, Mixed mixed,
                                                                                    short third, double* result) {
  __attribute__((shared)) int tile[96];
  const unsigned thread = __builtin_amdgcn_workitem_id_x();
  tile[thread] = counter + __builtin_amdgcn_workgroup_size_x();
  __builtin_amdgcn_s_barrier();
  *result = first + mixed.small + mixed.large + third + weights[thread] + tile[95 - thread];
}
