// Starts the driver in a process that has no shared C++ runtime, and lists the libraries that it then has.

#include <cuda.h>
#include <link.h>

#include <cstdio>

int main() {
  if (cuInit(0) != CUDA_SUCCESS) return 1;
  return dl_iterate_phdr([](dl_phdr_info* library, size_t, void*) { return std::puts(library->dlpi_name) < 0 ? 1 : 0; },
                         nullptr);
}
