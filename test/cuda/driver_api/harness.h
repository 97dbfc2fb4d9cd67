#pragma once

#define CUDA_ENABLE_DEPRECATED
#include <cuda.h>
#include <cudaTypedefs.h>

#include <atomic>
#include <string>
#include <vector>

#include "../check.h"

// `driver_api GROUP` runs the tests of one group, each in a new context. Expected values are the driver API manual's.
#define TEST(group, behaviour) TEST_AT(group, behaviour, __LINE__)
#define TEST_AT(group, behaviour, line) TEST_NAMED(group, behaviour, line)
#define TEST_NAMED(group, behaviour, line)                                       \
  static void test_##line();                                                     \
  static const bool registered_##line = add_test(group, behaviour, test_##line); \
  static void test_##line()

bool add_test(const char* group, const char* behaviour, void (*body)());

void* look_up(const char* name, int version, cuuint64_t flags = 0, CUdriverProcAddressQueryResult* status = nullptr);

// A function as it was in an older version of CUDA.
#define OLD(name, version) reinterpret_cast<PFN_##name##_v##version>(look_up(#name, version))

// A file that the build made for these tests.
std::string built_file(const char* name);
// native.hip, for the first GPU of CUVEE_SIM or for another.
std::string native_file(bool is_for_this_gpu = true);
std::string contents_of(const std::string& path);

// kernels.cu, loaded in the test's context.
CUmodule kernels();
CUfunction kernel(const char* name);

struct Shape {
  unsigned blocks = 1, threads = 1, shared = 0;
};

template <class... Arguments>
CUresult launch(CUfunction function, Shape shape, CUstream stream, Arguments... arguments) {
  void* pointers[] = {&arguments..., nullptr};
  return cuLaunchKernel(function, shape.blocks, 1, 1, shape.threads, 1, 1, shape.shared, stream, pointers, nullptr);
}

// One thread.
template <class... Arguments>
CUresult launch(const char* name, CUstream stream, Arguments... arguments) {
  return launch(kernel(name), {}, stream, arguments...);
}

// These end the program if they fail. What they make lasts as long as the context.
using Bytes = std::vector<unsigned char>;
CUdeviceptr allocate(std::size_t size);
CUdeviceptr device_bytes(const Bytes& bytes);
CUdeviceptr device_int(int value = 0);
int* pinned_int(int value = 0);
Bytes read_bytes(CUdeviceptr address, std::size_t size);
int read_int(CUdeviceptr address);
CUstream new_stream(unsigned flags = CU_STREAM_NON_BLOCKING);
CUevent new_event(unsigned flags = CU_EVENT_DEFAULT);
CUcontext current_context();
int device_attribute(CUdevice_attribute attribute);

inline Bytes random_bytes(std::size_t size) { return check::random_values<unsigned char>(size, 0, 256); }
inline CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

// Holds a stream up with a kernel until it is opened.
class KernelGate {
 public:
  explicit KernelGate(CUstream stream) { REQUIRE_OK(launch("wait_for", stream, flag_)); }
  void open() { __atomic_store_n(flag_, 1, __ATOMIC_SEQ_CST); }

 private:
  int* flag_ = pinned_int();
};

// The same with a host function. The stream must have passed it before it is destroyed.
class HostGate {
 public:
  explicit HostGate(CUstream stream) {
    REQUIRE_OK(cuLaunchHostFunc(stream, [](void* gate) { static_cast<HostGate*>(gate)->open_.wait(false); }, this));
  }
  void open() {
    open_ = true;
    open_.notify_all();
  }

 private:
  std::atomic<bool> open_{false};
};
