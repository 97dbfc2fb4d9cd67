// Addresses at the edges of what fits in 32 bits, and other shapes that a compiler is tempted to shorten.

#include <cstdint>
#include <numeric>

#include "check.h"

namespace {

constexpr int kThreads = 64;
constexpr std::size_t kFourGiB = std::size_t{1} << 32;
constexpr unsigned kEdge = 4096;

// The index passes 2^32 and starts again from 0.
__global__ void sum_around_ring(const unsigned char* ring, unsigned step, int rounds, int* sums) {
  unsigned index = 0U - kEdge + threadIdx.x;
  int sum = 0;
#pragma unroll 1
  for (int round = 0; round < rounds; ++round, index += step) sum += ring[index];
  sums[threadIdx.x] = sum;
}

// The same with a bound, which a step that is no power of two can jump over.
__global__ void sum_past_bound(const unsigned char* ring, unsigned bound, int* sums) {
  int sum = 0;
#pragma unroll 1
  for (unsigned index = 0U - 3 * threadIdx.x - 3; index != bound; index += 3) sum += ring[index];
  sums[threadIdx.x] = sum;
}

// A lane's offset starts small, and ends beyond 4 GiB.
__global__ void sum_far_apart(const unsigned char* bytes, int rounds, int* sums) {
  int sum = 0;
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) sum += bytes[threadIdx.x + round * kFourGiB];
  sums[threadIdx.x] = sum;
}

// Lanes are 4 GiB apart, or on both sides of their base.
__global__ void read_spread(const unsigned char* bytes, const int* middle, int* out) {
  const int lane = threadIdx.x;
  out[lane] = bytes[lane % 2 * kFourGiB + lane] + middle[lane - 32] + middle[31 - lane];
}

void check_far_addresses() {
  const check::DeviceArray<unsigned char> ring(kFourGiB + kEdge);
  const auto edges = check::random_values<unsigned char>(3 * kEdge, 0, 256);
  REQUIRE_OK(cudaMemcpy(ring, edges.data(), kEdge, cudaMemcpyHostToDevice));
  REQUIRE_OK(cudaMemcpy(ring + kFourGiB - kEdge, &edges[kEdge], 2 * kEdge, cudaMemcpyHostToDevice));
  const auto at = [&](std::size_t index) { return edges[index < kEdge ? index : index - kFourGiB + 2 * kEdge]; };
  const check::DeviceArray<int> out(kThreads);
  const auto expect = [&](auto of_thread) {
    std::vector<int> expected(kThreads);
    for (unsigned thread = 0; thread < kThreads; ++thread) expected[thread] = of_thread(thread);
    return check::same(out.read(), expected);
  };

  sum_around_ring<<<1, kThreads>>>(ring, 64, 100, out);
  CHECK(expect([&](unsigned thread) {
    int sum = 0;
    for (unsigned round = 0; round < 100; ++round) sum += at(0U - kEdge + thread + 64 * round);
    return sum;
  }));
  sum_past_bound<<<1, kThreads>>>(ring, 300, out);
  CHECK(expect([&](unsigned thread) {
    int sum = 0;
    for (unsigned index = 0U - 3 * thread - 3; index != 300; index += 3) sum += at(index);
    return sum;
  }));
  sum_far_apart<<<1, kThreads>>>(ring, 2, out);
  CHECK(expect([&](unsigned thread) { return at(thread) + at(kFourGiB + thread); }));

  const auto numbers = check::random_values<int>(kThreads, 0, 1000);
  const check::DeviceArray<int> middle(numbers);
  read_spread<<<1, kThreads>>>(ring, middle + 32, out);
  CHECK(expect([&](unsigned t) { return at(t % 2 * kFourGiB + t) + numbers[t] + numbers[63 - t]; }));
}

// Past the first 2^27 threads, the offset needs more than 32 bits.
__global__ void mark_last_block(std::uintptr_t first) {
  if (blockIdx.x != gridDim.x - 1) return;
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  struct Wide {
    int value, rest[7];
  };
  reinterpret_cast<Wide*>(first)[thread].value = blockIdx.x;
}

void check_long_grid() {
  constexpr unsigned kBlock = 1024, kWords = 8;
  for (const unsigned blocks : {3U, (1U << 17) + 1}) {
    const check::DeviceArray<int> out{std::vector<int>(kBlock * kWords)};
    mark_last_block<<<blocks, kBlock>>>(reinterpret_cast<std::uintptr_t>(out.get()) -
                                        (blocks - 1ULL) * kBlock * kWords * 4);
    std::vector<int> expected(kBlock * kWords);
    for (unsigned thread = 0; thread < kBlock; ++thread) expected[thread * kWords] = blocks - 1;
    CHECK(check::same(out.read(), expected));
  }
}

// Each warp sums a row, if the block's size lets every warp have one.
__global__ void sum_rows(const int* starts, const int* values, int* sums) {
  const int thread = blockIdx.x * blockDim.x + threadIdx.x, row = thread / 32;
  int sum = 0;
  for (int i = starts[row] + thread % 32; i < starts[row + 1]; i += 32) sum += values[i];
  sums[thread] = sum;
}

void check_rows(int block) {
  constexpr int kRows = 6;
  auto starts = check::random_values<int>(kRows + 1, 0, 200);
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  const auto values = check::random_values<int>(starts.back(), 0, 1000);
  const check::DeviceArray<int> on_gpu(starts), values_on_gpu(values), sums(kRows * 32);
  sum_rows<<<kRows * 32 / block, block>>>(on_gpu, values_on_gpu, sums);
  std::vector<int> expected(kRows * 32);
  for (int row = 0; row < kRows; ++row) {
    for (int i = starts[row]; i < starts[row + 1]; ++i) expected[row * 32 + (i - starts[row]) % 32] += values[i];
  }
  CHECK(check::same(sums.read(), expected));
}

// The pointer is aligned to 16 bytes in the first round, and in the others only if the step is.
template <int step>
__global__ void walk_shared(int rounds, const int* in, int* out) {
  __shared__ int tile[kThreads * 8];
  for (int i = threadIdx.x; i < kThreads * 8; i += kThreads) tile[i] = in[i];
  __syncthreads();
  int sum = 0;
  const int* at = tile + 4 * threadIdx.x;
#pragma unroll 1
  for (int round = 0; round < rounds; ++round, at += step) sum += at[0] + 2 * at[1] + 3 * at[2] + 4 * at[3];
  out[threadIdx.x] = sum;
}

template <int step>
void check_shared_walk() {
  const auto in = check::random_values<int>(kThreads * 8, 0, 1000);
  const check::DeviceArray<int> input(in), out(kThreads);
  walk_shared<step><<<1, kThreads>>>(9, input, out);
  std::vector<int> expected(kThreads);
  for (int i = 0; i < kThreads * 9 * 4; ++i)
    expected[i / 36] += (i % 4 + 1) * in[i / 36 * 4 + i / 4 % 9 * step + i % 4];
  CHECK(check::same(out.read(), expected));
}

// nvcc copies a struct of this size with a loop.
struct Record {
  int words[65];
};

__global__ void edit_copies(Record* records) {
  Record copy = records[threadIdx.x];
  copy.words[threadIdx.x] += copy.words[64];
  __syncthreads();
  records[kThreads - 1 - threadIdx.x] = copy;
}

void check_struct_copies() {
  const auto words = check::random_values<int>(kThreads * 65, 0, 1000);
  const check::DeviceArray<int> on_gpu(words);
  edit_copies<<<1, kThreads>>>(reinterpret_cast<Record*>(on_gpu.get()));
  std::vector<int> expected;
  for (int thread = kThreads - 1; thread >= 0; --thread) {
    for (int i = 0; i < 65; ++i)
      expected.push_back(words[thread * 65 + i] + (i == thread ? words[thread * 65 + 64] : 0));
  }
  CHECK(check::same(on_gpu.read(), expected));
}

// Feeds each result back as the next index, as a cipher does, and keeps a key of 18 words.
__host__ __device__ unsigned substitute(const unsigned* table, unsigned thread, unsigned word, int rounds) {
  unsigned key[18];
  for (int i = 0; i < 18; ++i) key[i] = word * (i + 1);
  for (int round = 0; round < rounds; ++round) {
    word =
        table[(word >> 24) * 4 | thread] + (table[(word >> 9 & 255) * 4 | thread] ^ table[(word & 255) * 4 | thread]);
    word ^= table[(word >> 1 & 0x3fc) | thread] + key[word % 18];
    key[round % 18] += word;
  }
  return word;
}

__global__ void substitute_all(const unsigned* in, int rounds, unsigned* out) {
  extern __shared__ unsigned table[];
  for (int i = threadIdx.x; i < 1024; i += kThreads) table[i] = in[i];
  __syncthreads();
  out[threadIdx.x] = substitute(table, threadIdx.x % 4, in[threadIdx.x], rounds);
}

void check_table_lookups() {
  const auto table = check::random_values<unsigned>(1024, 0, 0x1p32);
  const check::DeviceArray<unsigned> on_gpu(table), out(kThreads);
  substitute_all<<<1, kThreads, 4096>>>(on_gpu, 40, out);
  std::vector<unsigned> expected(kThreads);
  for (int thread = 0; thread < kThreads; ++thread)
    expected[thread] = substitute(table.data(), thread % 4, table[thread], 40);
  CHECK(out.read() == expected);
}

// nvcc gives each 64-bit division a branch for numbers of 32 bits.
__global__ void divide_thrice(const std::uint64_t* numbers, std::uint64_t* out) {
  const std::uint64_t divisor = numbers[blockIdx.x], number = numbers[threadIdx.x];
  out += 3 * (blockIdx.x * kThreads + threadIdx.x);
  out[0] = number / divisor;
  out[1] = (number - 1) % divisor;
  out[2] = (number ^ 0xffffffff) / divisor;
}

void check_divisions() {
  std::vector<std::uint64_t> numbers = {1,          2,          3,           7,          0xffffff,
                                        0x1000001,  0x7fffffff, 0x80000000,  0x80000001, 0xfffffffe,
                                        0xffffffff, kFourGiB,   kFourGiB + 1};
  while (numbers.size() < kThreads) numbers.push_back(1 + std::exp2(33 * drand48()));
  const check::DeviceArray<std::uint64_t> on_gpu(numbers), out(3 * kThreads * kThreads);
  divide_thrice<<<kThreads, kThreads>>>(on_gpu, out);
  std::vector<std::uint64_t> expected;
  for (const std::uint64_t divisor : numbers) {
    for (const std::uint64_t n : numbers)
      expected.insert(expected.end(), {n / divisor, (n - 1) % divisor, (n ^ 0xffffffff) / divisor});
  }
  CHECK(out.read() == expected);
}

template <int bits>
__host__ __device__ std::uint64_t mix(std::uint64_t x, std::uint64_t y) {
  x ^= (x << bits | x >> (64 - bits)) & ~(y << bits | x >> (64 - bits));
  if constexpr (bits < 63) return mix<bits + 1>(x + y, y * 3);
  return x;
}

__global__ void mix_all(std::uint64_t* values) {
  values[threadIdx.x] = mix<1>(values[threadIdx.x], ~values[threadIdx.x] * 77);
}

void check_rotates() {
  auto values = check::random_values<std::uint64_t>(kThreads, 0, 0x1p64);
  const check::DeviceArray<std::uint64_t> on_gpu(values);
  mix_all<<<1, kThreads>>>(on_gpu);
  for (std::uint64_t& value : values) value = mix<1>(value, ~value * 77);
  CHECK(on_gpu.read() == values);
}

}  // namespace

int main() {
  check_far_addresses();
  check_long_grid();
  check_rows(64);
  check_rows(48);
  check_shared_walk<4>();
  check_shared_walk<1>();
  check_struct_copies();
  check_table_lookups();
  check_divisions();
  check_rotates();
  return check::summary();
}
