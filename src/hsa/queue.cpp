#include "hsa/queue.h"

#include <hsa/amd_hsa_queue.h>
#include <xmmintrin.h>

#include <algorithm>
#include <limits>
#include <thread>

#include "support/blocked_signals.h"
#include "support/error.h"

namespace cuvee::hsa {
namespace {

using namespace std::chrono_literals;

// The read index can pass a packet whose kernel still runs and reads it, so its slot is not reused at once.
constexpr std::uint64_t kSlack = 2;

constexpr std::uint32_t header(hsa_packet_type_t type, hsa_fence_scope_t acquire, hsa_fence_scope_t release) {
  return type << HSA_PACKET_HEADER_TYPE | 1 << HSA_PACKET_HEADER_BARRIER |
         acquire << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE | release << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
}

const amd_queue_t& amd_queue(const hsa_queue_t* queue) { return *reinterpret_cast<const amd_queue_t*>(queue); }

hsa_signal_t handle_of(const Signal* signal) { return signal != nullptr ? signal->handle() : hsa_signal_t{}; }

}  // namespace

Queue::Queue(const Gpu& gpu, bool high_priority, const std::atomic<bool>& abandoned, ErrorHandler on_error)
    : abandoned_(abandoned),
      // HIP's runtime has this exception for the same chips.
      always_acquires_system_(gpu.target->family == GpuFamily::rdna4),
      on_error_(std::move(on_error)),
      kernargs_(Buffer::for_kernargs(kKernargChunks * kMaxKernargSize)) {
  const auto forward = [](hsa_status_t status, hsa_queue_t*, void* data) {
    auto& queue = *static_cast<Queue*>(data);
    queue.on_error_(queue, status);
  };
  constexpr auto kUnknownSize = std::numeric_limits<std::uint32_t>::max();
  // ROCr starts a thread with the first queue.
  const BlockedSignals blocked;
  check(rocr().hsa_queue_create(gpu.agent, kPackets, HSA_QUEUE_TYPE_MULTI, forward, this, kUnknownSize, kUnknownSize,
                                &queue_),
        "create a queue");
  rocr().hsa_amd_profiling_set_profiler_enabled(queue_, 1);
  if (high_priority) rocr().hsa_amd_queue_set_priority(queue_, HSA_AMD_QUEUE_PRIORITY_HIGH);
}

Queue::~Queue() { rocr().hsa_queue_destroy(queue_); }

std::byte* Queue::allocate_kernargs(std::size_t size, std::size_t alignment) {
  if (size > kMaxKernargSize) fail(ErrorKind::invalid_argument, "a kernel's arguments take {} bytes", size);
  // A cache line is never shared with the arguments of a kernel that may be running.
  alignment = std::max<std::size_t>(alignment, 128);
  std::size_t start = (chunk_used_ + alignment - 1) & -alignment;
  if (start + size > kMaxKernargSize) {
    next_kernarg_chunk();
    start = 0;
  }
  chunk_used_ = start + size;
  return kernargs_.data() + chunk_ * kMaxKernargSize + start;
}

void Queue::next_kernarg_chunk() {
  chunk_unused_[chunk_].arm();
  barrier(nullptr, &chunk_unused_[chunk_]);
  chunk_ = (chunk_ + 1) % kKernargChunks;
  while (!abandoned_.load() && !chunk_unused_[chunk_].done()) chunk_unused_[chunk_].wait(20ms);
}

bool Queue::has_room() {
  constexpr std::uint64_t kFewPackets = 16;
  constexpr std::size_t kCudaKernargSize = 40 << 10;
  if (written_ + kFewPackets > room_until_) room_until_ = packets_taken() + queue_->size - kSlack;
  const bool has_kernarg_room =
      chunk_used_ + kCudaKernargSize <= kMaxKernargSize || chunk_unused_[(chunk_ + 1) % kKernargChunks].done();
  return (written_ + kFewPackets <= room_until_ && has_kernarg_room) || abandoned_.load();
}

bool Queue::wait_for_room() {
  for (; !abandoned_.load(); std::this_thread::sleep_for(100us)) {
    room_until_ = packets_taken() + queue_->size - kSlack;
    if (written_ < room_until_) return true;
  }
  return false;
}

template <class Packet>
Packet* Queue::next_packet() {
  static_assert(sizeof(Packet) == 64);
  if (abandoned_.load(std::memory_order_relaxed) || (written_ >= room_until_ && !wait_for_room())) return nullptr;
  return static_cast<Packet*>(queue_->base_address) + (written_ & (queue_->size - 1));
}

// The GPU may read a packet as soon as its header is valid, doorbell or not, so the header comes last.
void Queue::publish(void* packet, std::uint32_t header_and_setup) {
  // HSA_ALLOCATE_QUEUE_DEV_MEM=1 puts the packets in write-combined memory, whose stores only this orders.
  _mm_sfence();
  rocr().hsa_queue_store_write_index_screlease(queue_, written_ + 1);
  __atomic_store_n(static_cast<std::uint32_t*>(packet), header_and_setup, __ATOMIC_RELEASE);
  rocr().hsa_signal_store_screlease(queue_->doorbell_signal, static_cast<hsa_signal_value_t>(written_++));
}

void Queue::dispatch(const Dispatch& dispatch) {
  auto* packet = next_packet<hsa_kernel_dispatch_packet_t>();
  if (packet == nullptr) return;
  packet->workgroup_size_x = dispatch.workgroup[0];
  packet->workgroup_size_y = dispatch.workgroup[1];
  packet->workgroup_size_z = dispatch.workgroup[2];
  packet->reserved0 = 0;
  packet->grid_size_x = dispatch.grid[0];
  packet->grid_size_y = dispatch.grid[1];
  packet->grid_size_z = dispatch.grid[2];
  packet->private_segment_size = dispatch.private_segment_size;
  packet->group_segment_size = dispatch.group_segment_size;
  packet->kernel_object = dispatch.kernel_object;
  packet->kernarg_address = const_cast<std::byte*>(dispatch.kernargs);
  packet->reserved2 = 0;
  packet->completion_signal = dispatch.completion;
  // Agent scope already drops the scalar cache, which may hold earlier arguments from the same address.
  const hsa_fence_scope_t acquire =
      dispatch.system_acquire || always_acquires_system_ ? HSA_FENCE_SCOPE_SYSTEM : HSA_FENCE_SCOPE_AGENT;
  constexpr std::uint32_t kSetup = 3 << HSA_KERNEL_DISPATCH_PACKET_SETUP_DIMENSIONS;
  publish(packet, header(HSA_PACKET_TYPE_KERNEL_DISPATCH, acquire, HSA_FENCE_SCOPE_AGENT) | kSetup << 16);
}

void Queue::barrier(const Signal* dependency, const Signal* completion) {
  auto* packet = next_packet<hsa_barrier_and_packet_t>();
  if (packet == nullptr) return;
  packet->reserved1 = 0;
  std::ranges::fill(packet->dep_signal, hsa_signal_t{});
  packet->dep_signal[0] = handle_of(dependency);
  packet->reserved2 = 0;
  packet->completion_signal = handle_of(completion);
  publish(packet, header(HSA_PACKET_TYPE_BARRIER_AND, HSA_FENCE_SCOPE_SYSTEM, HSA_FENCE_SCOPE_SYSTEM));
}

std::uint64_t Queue::current_kernel_object() const {
  const std::uint64_t read = packets_taken();
  if (read >= written_) return 0;
  // The GPU overwrites the header of a packet that it has taken. In a barrier packet, the place of the kernel object
  // holds an unused dependency, which is zero.
  const auto* packets = static_cast<const hsa_kernel_dispatch_packet_t*>(queue_->base_address);
  const std::uint64_t at_read = packets[read & (queue_->size - 1)].kernel_object;
  return at_read != 0 || read == 0 ? at_read : packets[(read - 1) & (queue_->size - 1)].kernel_object;
}

void Queue::stop() { rocr().hsa_queue_inactivate(queue_); }

std::uint32_t Queue::shared_aperture() const { return amd_queue(queue_).group_segment_aperture_base_hi; }

std::uint32_t Queue::private_aperture() const { return amd_queue(queue_).private_segment_aperture_base_hi; }

}  // namespace cuvee::hsa
