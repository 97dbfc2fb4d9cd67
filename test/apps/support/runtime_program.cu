// What ../runtimes.py builds for each version of CUDA's runtime. Each function returns the number of failed checks.

#include <stdio.h>
#include <stdlib.h>

// Its state is its own, so that several builds can share a process.
static int failures = 0;
#define CHECK(condition) ((condition) ? 0 : (++failures, printf("line %d failed: %s\n", __LINE__, #condition)))
#define CHECK_OK(call) CHECK((call) == cudaSuccess)

constexpr int kCount = 64;

static __constant__ int step;

static __global__ void add_sample(int* values, cudaTextureObject_t texture) {
  values[threadIdx.x] += step * static_cast<int>(tex1D<float>(texture, 1.0F)) + static_cast<int>(threadIdx.x);
}

#if CUDART_VERSION < 12000
texture<float, 1> reference;

static __global__ void add_reference(float* result) { *result += tex1D(reference, 0.75F); }

static void read_through_reference(cudaArray_t array) {
  float* result = nullptr;
  CHECK_OK(cudaMallocManaged(&result, sizeof *result));
  *result = 0;
  reference.filterMode = cudaFilterModeLinear;
  CHECK_OK(cudaBindTextureToArray(reference, array));
  add_reference<<<1, 1>>>(result);
  CHECK_OK(cudaDeviceSynchronize());
  CHECK(*result == 15);
  CHECK_OK(cudaUnbindTexture(reference));
}
#endif

extern "C" {

int start(int** values, cudaStream_t* stream) {
  CHECK_OK(cudaStreamCreate(stream));
  CHECK_OK(cudaMallocAsync(values, kCount * sizeof(int), *stream));
  CHECK_OK(cudaMemsetAsync(*values, 0, kCount * sizeof(int), *stream));
  return failures;
}

// Adds 60 and its index to each value, twice: directly, and from a graph.
int work(int expected_version, int* values, cudaStream_t stream) {
  int version = 0;
  cudaDeviceProp device{};
  cudaFuncAttributes kernel{};
  CHECK(cudaRuntimeGetVersion(&version) == cudaSuccess && version == expected_version && version == CUDART_VERSION);
  CHECK(cudaGetDeviceProperties(&device, 0) == cudaSuccess && device.warpSize == 32);
  CHECK(cudaFuncGetAttributes(&kernel, add_sample) == cudaSuccess && kernel.ptxVersion == 75);

  const int three = 3;
  const float texels[] = {10, 30};
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaResourceDesc resource{};
  cudaTextureDesc sampler{};
  sampler.filterMode = cudaFilterModeLinear;
  cudaTextureObject_t texture = 0;
  CHECK_OK(cudaMemcpyToSymbol(step, &three, sizeof three));
  CHECK_OK(cudaMallocArray(&resource.res.array.array, &format, 2));
  CHECK_OK(cudaMemcpy2DToArray(resource.res.array.array, 0, 0, texels, 8, 8, 1, cudaMemcpyHostToDevice));
  CHECK_OK(cudaCreateTextureObject(&texture, &resource, &sampler, nullptr));
#if CUDART_VERSION < 12000
  read_through_reference(resource.res.array.array);
#endif

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t exec = nullptr;
  add_sample<<<1, kCount, 0, stream>>>(values, texture);
  CHECK_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  add_sample<<<1, kCount, 0, stream>>>(values, texture);
  CHECK_OK(cudaStreamEndCapture(stream, &graph));
  CHECK_OK(cudaGraphInstantiateWithFlags(&exec, graph, 0));
  CHECK_OK(cudaGraphLaunch(exec, stream));
  CHECK_OK(cudaGetLastError());
  return failures;
}

int read_back(int* to, const int* values) {
  CHECK_OK(cudaMemcpy(to, values, kCount * sizeof(int), cudaMemcpyDeviceToHost));
  return failures;
}

int finish(const int* values, cudaStream_t stream, int rounds) {
  int results[kCount] = {};
  CHECK_OK(cudaStreamSynchronize(stream));
  CHECK_OK(cudaStreamDestroy(stream));
  read_back(results, values);
  for (int index = 0; index < kCount; ++index) CHECK(results[index] == rounds * 2 * (60 + index));
  return failures;
}
}

// The argument is the runtime's version.
int main(int, char** argv) {
  for (int round = 0; round < 2; ++round) {
    int* values = nullptr;
    cudaStream_t stream = nullptr;
    start(&values, &stream);
    work(atoi(argv[1]), values, stream);
    finish(values, stream, 1);
    CHECK_OK(cudaDeviceReset());
  }
  return failures != 0;
}
