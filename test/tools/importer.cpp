// A program with no kernels but in strings, which imports calls that cuvee lacks. It leaves a file if it is ever run.

#include <cuda.h>

#include <cstdio>

extern "C" int cudaImportExternalMemory();

const char* const kPtx = "// A comment\n.version 8.0\n.target sm_75\n.address_size 64\n.entry in_a_string() { ret; }\n";

// Rust's strings lie side by side, with no NUL between them.
extern const char kCrowded[] = "before//\n.version 8.0\n.target sm_75\n.address_size 64\n.entry crowded() {\n}\nafter";

[[gnu::constructor]] static void leave_a_file() { std::fopen("it ran", "w"); }

int main() {
  CUmodule module = nullptr;
  CUmemGenericAllocationHandle handle = 0;
  return cuModuleLoadData(&module, kPtx) + cuMulticastCreate(&handle, nullptr) + cudaImportExternalMemory();
}
