// Calls on the device: recursion, pointers to functions, virtual functions, structs by value, alloca, exit and the
// heap.

#include <alloca.h>

#include <cstdint>

#include "check.h"

namespace {

constexpr int kThreads = 70;

using check::DeviceArray;

template <class Function>
__global__ void apply(int* out, Function function) {
  out[threadIdx.x] = function(static_cast<int>(threadIdx.x));
}

// Runs the same source in each thread and on the host.
template <class Function>
bool matches_host(Function function) {
  DeviceArray<int> out(kThreads);
  apply<<<1, kThreads>>>(out, function);
  std::vector<int> expected(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) expected[thread] = function(thread);
  return check::same(out.read(), expected);
}

__host__ __device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

__host__ __device__ int odd_steps(int n, int* steps);
__host__ __device__ __noinline__ int even_steps(int n, int* steps) {
  int own = 0;
  const int rest = n <= 0 ? 1 : odd_steps(n - 1, &own);
  *steps += own + 1;
  return rest * 3 + own;
}
__host__ __device__ __noinline__ int odd_steps(int n, int* steps) { return even_steps(n - 2, steps) ^ n; }

struct Recursion {
  __host__ __device__ int operator()(int thread) const {
    int steps = 0;
    const int value = even_steps(thread % 11, &steps);
    return fibonacci(thread % 8) + 100 * value + 100000 * steps;
  }
};

struct Shape {
  __host__ __device__ virtual int area() const = 0;
};
struct Square : Shape {
  int side;
  __host__ __device__ explicit Square(int side) : side(side) {}
  __host__ __device__ int area() const override { return side * side; }
};
struct Triangle : Shape {
  int base, height;
  __host__ __device__ Triangle(int base, int height) : base(base), height(height) {}
  __host__ __device__ int area() const override { return base * height / 2; }
};
__host__ __device__ __noinline__ int area_of(const Shape& shape) { return shape.area(); }

struct VirtualCall {
  __host__ __device__ int operator()(int thread) const {
    const Square square(thread);
    const Triangle triangle(thread, 7);
    return area_of(thread % 3 == 0 ? static_cast<const Shape&>(square) : triangle);
  }
};

struct alignas(64) Aligned {
  char tag;
  double weight;
  short parts[5];
};
struct Odd {
  unsigned char bytes[7];
};

__host__ __device__ __noinline__ Aligned combine(char tag, Odd odd, float scale, Aligned other, long long wide) {
  other.tag = static_cast<char>(other.tag + tag);
  other.weight += scale * odd.bytes[tag % 7] + static_cast<double>(wide >> 33);
  for (int part = 0; part < 5; ++part) other.parts[part] = static_cast<short>(other.parts[part] - odd.bytes[part + 2]);
  return other;
}

struct StructsByValue {
  __host__ __device__ int operator()(int thread) const {
    Odd odd;
    for (int index = 0; index < 7; ++index) odd.bytes[index] = static_cast<unsigned char>(thread * index + 1);
    Aligned value{3, 0.5, {1, 2, 3, 4, 5}};
    value = combine(static_cast<char>(thread % 20), odd, 2.0F, value, thread * (1LL << 34));
    value = combine(1, odd, -0.5F, value, 0);
    return value.tag + static_cast<int>(value.weight * 8) * 64 + value.parts[thread % 5] * 7;
  }
};

__host__ __device__ __noinline__ int sum_backwards(const int* values, int count) {
  int sum = 0;
  while (count-- > 0) sum = sum * 3 + values[count];
  return sum;
}

struct StackBlock {
  __host__ __device__ int operator()(int thread) const {
    const int count = thread % 9 + 1;
    auto* values = static_cast<int*>(alloca(count * sizeof(int)));
    for (int index = 0; index < count; ++index) values[index] = thread + index;
    return sum_backwards(values, count);
  }
};

using Operation = int (*)(int, int);
__device__ int add(int a, int b) { return a + b; }
__device__ int multiply(int a, int b) { return a * b; }
__device__ int subtract(int a, int b) { return a - b; }
__device__ Operation initialised = subtract;

__global__ void choose_operations(Operation* chosen) { chosen[threadIdx.x] = threadIdx.x % 2 ? add : multiply; }

__global__ void call_operations(const Operation* chosen, int* out) {
  out[threadIdx.x] = chosen[threadIdx.x](threadIdx.x, 5) + 1000 * initialised(threadIdx.x, 3);
}

void a_function_pointer_from_one_kernel_works_in_another() {
  DeviceArray<Operation> chosen(kThreads);
  DeviceArray<int> out(kThreads);
  choose_operations<<<1, kThreads>>>(chosen);
  call_operations<<<1, kThreads>>>(chosen, out);
  std::vector<int> expected(kThreads);
  for (int thread = 0; thread < kThreads; ++thread)
    expected[thread] = (thread % 2 ? thread + 5 : thread * 5) + 1000 * (thread - 3);
  CHECK(check::same(out.read(), expected));
}

__device__ __noinline__ int descend(int depth, bool leave) {
  if (depth > 0) return 2 * descend(depth - 1, leave) + depth;
  if (leave) asm volatile("exit;");
  return 1;
}

__global__ void some_threads_exit(int* out) {
  out[threadIdx.x] = -1;
  out[threadIdx.x] = descend(threadIdx.x % 4, threadIdx.x % 3 == 0);
}

void exit_in_a_function_ends_only_its_thread() {
  DeviceArray<int> out(kThreads);
  some_threads_exit<<<1, kThreads>>>(out);
  const int by_depth[] = {1, 3, 8, 19};
  std::vector<int> expected(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) expected[thread] = thread % 3 == 0 ? -1 : by_depth[thread % 4];
  CHECK(check::same(out.read(), expected));
}

__host__ __device__ int block_length(int thread) { return 1 + thread * 37 % 300; }

__global__ void allocate_blocks(int** blocks) {
  const int thread = blockIdx.x * blockDim.x + threadIdx.x;
  int* block = blocks[thread] = static_cast<int*>(malloc(block_length(thread) * sizeof(int)));
  for (int index = 0; block != nullptr && index < block_length(thread); ++index) block[index] = thread;
}

__global__ void check_and_free_blocks(int** blocks, int* intact) {
  const int thread = blockIdx.x * blockDim.x + threadIdx.x;
  const int* block = blocks[thread];
  bool same = block != nullptr && reinterpret_cast<std::uintptr_t>(block) % 16 == 0;
  for (int index = 0; same && index < block_length(thread); ++index) same = block[index] == thread;
  intact[thread] = same;
  free(blocks[thread]);
}

__global__ void try_to_allocate(std::size_t bytes, int* succeeded) {
  void* block = malloc(bytes);
  *succeeded = block != nullptr;
  free(block);
}

void heap_blocks_are_separate_and_are_used_again(std::size_t heap_size) {
  constexpr int kBlocks = 3;
  DeviceArray<int*> blocks(kBlocks * kThreads);
  DeviceArray<int> intact(kBlocks * kThreads);
  // Together the rounds take more than the heap holds.
  for (int round = 0; round < 10; ++round) {
    allocate_blocks<<<kBlocks, kThreads>>>(blocks);
    check_and_free_blocks<<<kBlocks, kThreads>>>(blocks, intact);
    CHECK(check::same(intact.read(), std::vector<int>(kBlocks * kThreads, 1)));
  }
  DeviceArray<int> succeeded(1);
  try_to_allocate<<<1, 1>>>(heap_size / 2, succeeded);
  CHECK(succeeded.read()[0] == 1);
  try_to_allocate<<<1, 1>>>(heap_size * 64, succeeded);
  CHECK(succeeded.read()[0] == 0);
}

}  // namespace

int main() {
  constexpr std::size_t kHeapSize = 1 << 20;
  REQUIRE_OK(cudaDeviceSetLimit(cudaLimitMallocHeapSize, kHeapSize));
  CHECK(matches_host(Recursion{}));
  CHECK(matches_host(VirtualCall{}));
  CHECK(matches_host(StructsByValue{}));
  CHECK(matches_host(StackBlock{}));
  a_function_pointer_from_one_kernel_works_in_another();
  exit_in_a_function_ends_only_its_thread();
  heap_blocks_are_separate_and_are_used_again(kHeapSize);
  return check::summary();
}
