// What a program is told when it cannot run. The argument names the situation that it has been put in.

#include <cstdint>
#include <string>

#include "check.h"

__global__ void store_answer(int* place) { *place = 42; }

void without_a_gpu_there_is_no_device() {
  int count = -1;
  int* memory = nullptr;
  CHECK_STATUS(cudaGetDeviceCount(&count), cudaErrorNoDevice);
  CHECK_STATUS(cudaMalloc(&memory, sizeof(int)), cudaErrorNoDevice);
}

// For a build with only the machine code of some other GPU.
void a_kernel_without_ptx_does_not_launch() {
  const check::DeviceArray<int> answer(std::vector<int>{0});
  store_answer<<<1, 1>>>(answer);
  CHECK_STATUS(cudaGetLastError(), cudaErrorNoKernelImageForDevice);
  CHECK(answer.read()[0] == 0);
}

void a_wild_pointer_is_an_error_that_stays(std::uintptr_t address) {
  const check::DeviceArray<int> answer(1);
  store_answer<<<1, 1>>>(answer);
  CHECK(answer.read()[0] == 42);
  store_answer<<<4, 64>>>(reinterpret_cast<int*>(address));
  store_answer<<<1, 1>>>(answer);
  CHECK_STATUS(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
  int value = 0;
  CHECK_STATUS(cudaMemcpy(&value, answer, sizeof value, cudaMemcpyDeviceToHost), cudaErrorIllegalAddress);
}

__global__ void store_row(char* rows, int pitch) { rows[blockIdx.x * pitch + threadIdx.x] = 1; }

// Of four blocks, the last has one thread too many.
void a_bad_access_is_an_error(bool is_freed) {
  constexpr int kSize = 1 << 21;
  char* rows = nullptr;
  CHECK_STATUS(cudaMalloc(&rows, kSize), cudaSuccess);
  store_row<<<1, 1>>>(rows, 0);
  std::printf("%p\n", static_cast<void*>(rows));
  if (is_freed) CHECK_STATUS(cudaFree(rows), cudaSuccess);
  store_row<<<is_freed ? 1 : 4, is_freed ? 1 : 6>>>(rows + (is_freed ? 40 : kSize - 305), 100);
  CHECK_STATUS(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
}

int main(int argc, char** argv) {
  const std::string situation = argc > 1 ? argv[1] : "";
  if (situation == "no-gpu") without_a_gpu_there_is_no_device();
  if (situation == "no-ptx") a_kernel_without_ptx_does_not_launch();
  if (situation == "wild-pointer" && argc > 2) a_wild_pointer_is_an_error_that_stays(std::stoull(argv[2], nullptr, 0));
  if (situation == "overrun" || situation == "freed") a_bad_access_is_an_error(situation == "freed");
  return check::summary();
}
