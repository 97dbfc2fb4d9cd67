#pragma once

// Runs code objects on the simulated GPUs through plain HSA calls, with nothing of cuvee's driver in between.
//
//   TestGpu& gpu = TestGpu::named("gfx1100");
//   const Program program(gpu, read_file("kernels.co"));
//   const DeviceArray<float> in(gpu, values), out(gpu, values.size());
//   const Outcome outcome = run(program.kernel("scale"), {.groups = {4}, .group_size = {64}}, out, in, 2.0F);
//   REQUIRE(outcome.completed);
//   CHECK(out.read() == expected);
//
// A memory fault stops its GPU for the rest of the process, so a test that causes one uses in_own_process.

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cuvee::sim::test {

// Throws unless the call succeeded.
void check(hsa_status_t status);

class TestGpu {
 public:
  // The first call attaches one GPU of each target and starts ROCr.
  static TestGpu& named(std::string_view target);

  std::string name;
  hsa_agent_t agent = {}, cpu = {};
  hsa_amd_memory_pool_t device_pool = {}, host_pool = {};

  std::shared_ptr<void> allocate_device(std::size_t size) const;
  std::shared_ptr<void> allocate_host(std::size_t size) const;  // which this GPU can reach too

  // With the copy engine, so no instruction is executed.
  void write(void* device, const void* host, std::size_t size) const;
  void read(void* host, const void* device, std::size_t size) const;
};

// The file that the simulator writes its statistics to.
std::string stats_path();

template <class T>
class DeviceArray {
 public:
  DeviceArray(const TestGpu& gpu, std::size_t count)
      : gpu_(gpu), count_(count), memory_(gpu.allocate_device(count * sizeof(T))) {}
  DeviceArray(const TestGpu& gpu, const std::vector<T>& values) : DeviceArray(gpu, values.size()) {
    gpu.write(data(), values.data(), count_ * sizeof(T));
  }

  T* data() const { return static_cast<T*>(memory_.get()); }

  std::vector<T> read() const {
    std::vector<T> values(count_);
    gpu_.read(values.data(), data(), count_ * sizeof(T));
    return values;
  }

 private:
  const TestGpu& gpu_;
  std::size_t count_;
  std::shared_ptr<void> memory_;
};

struct Kernel {
  const TestGpu* gpu = nullptr;
  std::uint64_t descriptor = 0;
  std::uint32_t kernarg_size = 0, group_segment_size = 0, private_segment_size = 0;
};

// A loaded code object.
class Program {
 public:
  Program(const TestGpu& gpu, std::string_view code_object);
  Program(const Program&) = delete;
  ~Program();

  Kernel kernel(const std::string& name) const;

 private:
  const TestGpu& gpu_;
  hsa_executable_t executable_ = {};
};

struct Extent {
  std::uint32_t x = 1, y = 1, z = 1;
};

struct Shape {
  Extent groups, group_size;
  std::uint32_t dynamic_lds = 0;    // bytes
  std::uint32_t dynamic_stack = 0;  // bytes per lane
};

// A kernel's explicit arguments, each at its natural alignment. A DeviceArray goes as its address.
class Arguments {
 public:
  template <class... Values>
  explicit Arguments(const Values&... values) {
    (add(values), ...);
  }

  const std::vector<std::byte>& bytes() const { return bytes_; }

 private:
  template <class T>
  void add(const T& value) {
    append(static_cast<const void*>(&value), sizeof(T), alignof(T));
  }
  template <class T>
  void add(const DeviceArray<T>& array) {
    add(array.data());
  }
  void append(const void* value, std::size_t size, std::size_t alignment);

  std::vector<std::byte> bytes_;
};

class TestSignal {
 public:
  explicit TestSignal(hsa_signal_value_t value = 1) { check(hsa_signal_create(value, 0, nullptr, &handle)); }
  TestSignal(const TestSignal&) = delete;
  ~TestSignal() { hsa_signal_destroy(handle); }

  hsa_signal_value_t value() const { return hsa_signal_load_scacquire(handle); }

  hsa_signal_t handle = {};
};

struct Outcome {
  bool completed = false;
  hsa_status_t queue_error = HSA_STATUS_SUCCESS;
  std::optional<hsa_amd_gpu_memory_fault_info_t> memory_fault;
  std::string message;  // what the simulator has written to standard error since the last outcome
};

// Waits until the signal is 0, the GPU faults, or `queue_error` is set.
Outcome wait_for(const TestSignal& signal, const std::atomic<hsa_status_t>* queue_error = nullptr);

class TestQueue {
 public:
  explicit TestQueue(const TestGpu& gpu, std::uint32_t size = 64);
  TestQueue(const TestQueue&) = delete;
  ~TestQueue();

  // A packet with the barrier bit. Its arguments, with the hidden ones of code object v5, live as long as the queue.
  hsa_kernel_dispatch_packet_t packet(const Kernel& kernel, const Shape& shape, const Arguments& arguments);

  void submit(const hsa_kernel_dispatch_packet_t& packet) { write(&packet); }
  void submit(const hsa_barrier_and_packet_t& packet) { write(&packet); }

  // Puts a packet in the ring without ringing the doorbell, and returns its index.
  std::uint64_t place(const void* packet);

  Outcome wait(const TestSignal& signal) const { return wait_for(signal, &error_); }
  Outcome run(hsa_kernel_dispatch_packet_t packet);

  hsa_queue_t* handle = nullptr;

 private:
  void write(const void* packet) { hsa_signal_store_screlease(handle->doorbell_signal, place(packet)); }

  std::atomic<hsa_status_t> error_ = HSA_STATUS_SUCCESS;
  std::vector<std::shared_ptr<void>> arguments_;
};

std::uint16_t packet_header(hsa_packet_type_t type, bool barrier_bit);

// On a queue of its own, because an error stops a queue for good.
Outcome run(const Kernel& kernel, const Shape& shape, const Arguments& arguments);

template <class... Values>
Outcome run(const Kernel& kernel, const Shape& shape, const Values&... values) {
  return run(kernel, shape, Arguments(values...));
}

// Runs `body`, with its assertions, in a new process that repeats the current test case up to this call. `key` tells
// this call from the case's others, such as those for another GPU.
void in_own_process(const std::string& key, const std::function<void()>& body);

}  // namespace cuvee::sim::test
