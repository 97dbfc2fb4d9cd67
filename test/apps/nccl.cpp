// /// app
// conda = ["nccl=2.29.3", "cuda-version=13.0"]
// nvcc = ["-lnccl"]
// kernels = ["nccl|Reduce"]
// minutes = 10
// ///
//
// NCCL's all-reduce over all the GPUs of one process.

#include <nccl.h>

#include <deque>

#include "support/cases.h"

int main() {
  // The ranks find each other through sockets, which are to stay on this machine.
  setenv("NCCL_SOCKET_IFNAME", "lo", 1);
  setenv("NCCL_NET_PLUGIN", "none", 1);
  setenv("NCCL_IB_DISABLE", "1", 1);
  setenv("NCCL_RAS_ENABLE", "0", 1);

  constexpr int kCount = 1000;
  int gpus = 0;
  REQUIRE_OK(cudaGetDeviceCount(&gpus));
  std::vector<ncclComm_t> ranks(gpus);
  REQUIRE_OK(ncclCommInitAll(ranks.data(), gpus, nullptr));

  std::deque<check::DeviceArray<float>> arrays;
  std::vector<float> mean(kCount);
  for (int gpu = 0; gpu < gpus; ++gpu) {
    CHECK_OK(cudaSetDevice(gpu));
    const auto values = check::random_values<float>(kCount, -1, 1);
    for (int index = 0; index < kCount; ++index) mean[index] += values[index] / gpus;
    arrays.emplace_back(values);
  }
  CHECK_OK(ncclGroupStart());
  for (int gpu = 0; gpu < gpus; ++gpu) {
    CHECK_OK(ncclAllReduce(arrays[gpu], arrays[gpu], kCount, ncclFloat, ncclAvg, ranks[gpu], nullptr));
  }
  REQUIRE_OK(ncclGroupEnd());
  for (int gpu = 0; gpu < gpus; ++gpu) {
    CHECK_OK(cudaSetDevice(gpu));
    CHECK(check::same(arrays[gpu].read(), mean, 1e-6));
  }
  for (ncclComm_t rank : ranks) CHECK_OK(ncclCommDestroy(rank));
  return check::summary();
}
