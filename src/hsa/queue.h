#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "hsa/memory.h"
#include "hsa/signal.h"

namespace cuvee::hsa {

struct Dispatch {
  std::uint64_t kernel_object = 0;
  const std::byte* kernargs = nullptr;  // from the same queue's latest allocate_kernargs()
  std::array<std::uint32_t, 3> grid{};  // in work-items
  std::array<std::uint16_t, 3> workgroup{};
  std::uint32_t group_segment_size = 0;
  std::uint32_t private_segment_size = 0;
  // Needed to see device memory that a copy engine or another GPU wrote.
  bool system_acquire = false;
  hsa_signal_t completion{};  // an armed signal, to be stamped with the kernel's start and end
};

// A hardware queue that runs its packets one after the other. One thread at a time may use it.
// Writing a packet makes no allocation, and no system call unless the queue is full.
class Queue {
 public:
  static constexpr std::uint32_t kPackets = 4096;
  static constexpr std::size_t kMaxKernargSize = std::size_t{256} << 10;

  // Runs on a thread of ROCr's, and must not throw. The queue has stopped, and will complete no more signals.
  using ErrorHandler = std::function<void(Queue&, hsa_status_t)>;

  // Once `abandoned` is set, packets are dropped, so that no writer waits for room that will never come.
  Queue(const Gpu& gpu, bool high_priority, const std::atomic<bool>& abandoned, ErrorHandler on_error);
  ~Queue();
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  // Room for the next dispatch's arguments, which stays intact until that kernel has finished.
  // `alignment` is a power of two, at most a page.
  std::byte* allocate_kernargs(std::size_t size, std::size_t alignment);
  void dispatch(const Dispatch& dispatch);

  // Waits for `dependency`, exchanges all writes with the rest of the system, then stamps and completes the armed
  // signal `completion`. Either may be null.
  void barrier(const Signal* dependency, const Signal* completion);

  // Whether a few more packets, with as many arguments as CUDA allows a kernel, can be written without waiting.
  bool has_room();

  // How many packets have been written, and how many the GPU has taken. One that it has taken may still be running.
  std::uint64_t position() const { return written_; }
  std::uint64_t packets_taken() const { return rocr().hsa_queue_load_read_index_scacquire(queue_); }

  // The kernel that the GPU is at or has just left, or zero.
  std::uint64_t current_kernel_object() const;

  // Ends what is running, for good.
  void stop();

  // What the hidden arguments of a kernel on this queue hold.
  std::uint64_t address() const { return reinterpret_cast<std::uint64_t>(queue_); }
  std::uint32_t shared_aperture() const;
  std::uint32_t private_aperture() const;

 private:
  static constexpr std::size_t kKernargChunks = 4;

  template <class Packet>
  Packet* next_packet();
  bool wait_for_room();
  void publish(void* packet, std::uint32_t header_and_setup);
  void next_kernarg_chunk();

  const std::atomic<bool>& abandoned_;
  const bool always_acquires_system_;
  ErrorHandler on_error_;
  Buffer kernargs_;
  std::array<Signal, kKernargChunks> chunk_unused_;
  std::size_t chunk_ = 0;
  std::size_t chunk_used_ = 0;
  hsa_queue_t* queue_ = nullptr;
  std::uint64_t written_ = 0;
  std::uint64_t room_until_ = 0;
};

}  // namespace cuvee::hsa
