// The host's side of a benchmark: it makes a kernel's inputs, launches it once, and says what must come out.
#pragma once

#include <cuda.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <span>
#include <string>
#include <vector>

namespace bench {

void check(CUresult result, const char* what);

struct Size {
  unsigned x = 1, y = 1, z = 1;
};

struct Shape {
  Size grid, block;
  unsigned dynamic_shared = 0;
};

// A thread for each of `count` items.
inline Shape covering(unsigned count, unsigned block = 256) { return {{(count + block - 1) / block}, {block}}; }

// Passes to a kernel as a pointer. The case owns the memory.
template <class T>
struct Buffer {
  CUdeviceptr address = 0;
};

class Case {
 public:
  Case(CUmodule module, CUfunction function, int scale, int repeats);
  Case(const Case&) = delete;
  ~Case();

  // What to multiply the size of the problem by: 1 suits the simulator.
  int scale() const { return scale_; }

  template <class T>
  std::vector<T> random(std::size_t count, double low = -1, double high = 1) {
    std::vector<T> values(count);
    for (T& value : values) {
      const double number = low + (high - low) * std::ldexp(generator_(), -32);
      value = static_cast<T>(std::is_integral_v<T> ? std::floor(number) : number);
    }
    return values;
  }

  template <class T>
  Buffer<T> upload(const std::vector<T>& values) {
    return {allocate(std::as_bytes(std::span(values)))};
  }

  template <class T>
  Buffer<T> zeros(std::size_t count) {
    return upload(std::vector<T>(count));
  }

  void set_variable(const char* name, std::span<const std::byte> bytes);

  template <class... Arguments>
  void launch(const Shape& shape, Arguments... arguments) {
    void* pointers[] = {&arguments...};
    launch_and_time(shape, pointers);
  }

  template <class T>
  std::vector<T> download(Buffer<T> buffer, std::size_t count) {
    std::vector<T> values(count);
    check(cuMemcpyDtoH(values.data(), buffer.address, count * sizeof(T)), "reading a result");
    return values;
  }

  // `tolerance` is relative to the expected value, or to the root mean square of all of them if that is more.
  template <class T, class Expected>
  void expect(const std::vector<T>& values, const std::vector<Expected>& expected, double tolerance = 0) {
    long double squares = 0;
    for (const long double value : expected) squares += value * value;
    const long double typical = std::sqrt(squares / expected.size());
    compared_ += expected.size();
    for (std::size_t i = 0; i < expected.size(); ++i) {
      const long double wanted = expected[i];
      wrong_ += !(std::abs(static_cast<long double>(values.at(i)) - wanted) <=
                  tolerance * std::max(std::abs(wanted), typical));
    }
  }

  template <class T, class Expected>
  void expect(Buffer<T> buffer, const std::vector<Expected>& expected, double tolerance = 0) {
    expect(download(buffer, expected.size()), expected, tolerance);
  }

  std::size_t compared() const { return compared_; }
  std::size_t wrong() const { return wrong_; }
  const Shape& shape() const { return shape_; }
  const std::vector<float>& milliseconds() const { return milliseconds_; }

 private:
  struct Allocation {
    CUdeviceptr address;
    std::vector<std::byte> initial;
  };

  CUdeviceptr allocate(std::span<const std::byte> contents);
  void launch_and_time(const Shape& shape, void** arguments);

  CUmodule module_;
  CUfunction function_;
  int scale_;
  int repeats_;
  std::mt19937 generator_{1};  // NOLINT(bugprone-random-generator-seed): both sides must get the same inputs
  std::vector<Allocation> allocations_;
  Shape shape_;
  std::vector<float> milliseconds_;
  std::size_t compared_ = 0;
  std::size_t wrong_ = 0;
};

// The vector whose element i is `element(i)`.
template <class Function>
auto tabulate(int count, Function element) {
  std::vector<decltype(element(0))> values;
  values.reserve(count);
  for (int i = 0; i < count; ++i) values.push_back(element(i));
  return values;
}

template <class Function>
double sum_over(int count, Function term) {
  double sum = 0;
  for (int i = 0; i < count; ++i) sum += term(i);
  return sum;
}

struct Benchmark {
  const char* kernel;
  const char* file;  // the kernel is in the .cu file of the same name
  void (*run)(Case&);
};

std::vector<Benchmark>& benchmarks();

}  // namespace bench

#define BENCHMARK(kernel)                                                       \
  static void run_##kernel(bench::Case&);                                       \
  [[maybe_unused]] static const bool listed_##kernel =                          \
      (bench::benchmarks().push_back({#kernel, __FILE__, run_##kernel}), true); \
  static void run_##kernel(bench::Case& c)
