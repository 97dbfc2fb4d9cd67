#pragma once

// What the programs in this folder share. They are plain CUDA, and pass on NVIDIA's driver too.
// Each ends with `return check::summary();`, which prints the last line that the runner looks for.

#include <cmath>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define CHECK(...) check::record(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)

// For a call to the runtime or the driver. REQUIRE_OK ends the program if the call fails.
#define CHECK_STATUS(call, expected) check::status(call, expected, #call, __FILE__, __LINE__)
#define CHECK_OK(call) CHECK_STATUS(call, 0)
#define REQUIRE_OK(call) (CHECK_OK(call) ? void() : std::exit(check::summary()))

namespace check {

inline int passed = 0, failed = 0;

inline bool record(bool holds, const char* what, const char* file, int line) {
  if (!holds) std::printf("%s:%d: failed: %s\n", file, line, what);
  // Threads may check at once. A stronger order would hide their races from ThreadSanitizer.
  __atomic_fetch_add(holds ? &passed : &failed, 1, __ATOMIC_RELAXED);
  return holds;
}

inline bool status(int actual, int expected, const char* call, const char* file, int line) {
  if (actual != expected) std::printf("status %d, expected %d\n", actual, expected);
  return record(actual == expected, call, file, line);
}

inline int summary() {
  std::printf("%d passed, %d failed\n", passed, failed);
  return failed == 0 && passed > 0 ? 0 : 1;
}

// Whether every element is within `tolerance` of the expected one. It prints the first that is not.
template <class T>
bool same(const std::vector<T>& actual, const std::vector<T>& expected, double tolerance = 0) {
  if (actual.size() != expected.size()) return false;
  for (std::size_t index = 0; index < actual.size(); ++index) {
    const long double got = actual[index], wanted = expected[index];
    if (got == wanted || std::fabs(got - wanted) <= tolerance) continue;
    std::printf("element %zu is %.20Lg, expected %.20Lg\n", index, got, wanted);
    return false;
  }
  return true;
}

// The same values on every run: whole numbers for an integer type.
template <class T>
std::vector<T> random_values(std::size_t count, double low, double high) {
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(low + (high - low) * drand48());
  return values;
}

#ifdef __CUDA_RUNTIME_H__

// Device memory, which a kernel takes as a pointer.
template <class T>
class DeviceArray {
 public:
  explicit DeviceArray(std::size_t count) : count_(count) { REQUIRE_OK(cudaMalloc(&data_, count * sizeof(T))); }
  explicit DeviceArray(const std::vector<T>& values) : DeviceArray(values.size()) {
    REQUIRE_OK(cudaMemcpy(data_, values.data(), count_ * sizeof(T), cudaMemcpyHostToDevice));
  }
  DeviceArray(const DeviceArray&) = delete;
  ~DeviceArray() { cudaFree(data_); }

  T* get() const { return data_; }
  operator T*() const { return data_; }

  // Waits for the kernels before it, and ends the program if one of them failed.
  std::vector<T> read() const {
    std::vector<T> values(count_);
    REQUIRE_OK(cudaGetLastError());
    REQUIRE_OK(cudaMemcpy(values.data(), data_, count_ * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
  }

 private:
  T* data_ = nullptr;
  std::size_t count_;
};

#endif

template <class Value>
std::vector<int> for_each_thread(int threads, Value value) {
  std::vector<int> values(threads);
  for (int thread = 0; thread < threads; ++thread) values[thread] = value(thread);
  return values;
}

}  // namespace check
