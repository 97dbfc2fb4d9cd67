extern "C" {

__attribute__((device)) int offset = 100;

__attribute__((global)) void number_threads(int* to) {
  const unsigned index =
      __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() + __builtin_amdgcn_workitem_id_x();
  to[index] = offset + index;
}

__attribute__((global)) void run_nonsense() { asm volatile(".long 0xffffffff"); }
}
