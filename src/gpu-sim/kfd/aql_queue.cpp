#include "gpu-sim/kfd/aql_queue.h"

#include <hsakmt/hsakmttypes.h>

#include <algorithm>
#include <cstddef>
#include <exception>
#include <limits>

#include "gpu-sim/kfd/gpu_signal.h"
#include "gpu-sim/kfd/kernel_name.h"
#include "gpu-sim/kfd/source_line.h"
#include "support/log.h"

namespace cuvee::sim {
namespace {

// The first packet rings with 0, so a doorbell that has never rung must hold something else.
constexpr std::uint64_t kNeverRung = ~std::uint64_t{0};

// What the packet processor puts in a queue's inactive signal, for ROCr to act on and set back to 0.
constexpr std::int64_t kNeedsWave64Scratch = 0x1, kReturnsScratch = 0x200, kNeedsWave32Scratch = 0x400;

// AMD's packet that calls a buffer of PM4 commands. ROCr uses it to invalidate caches after loading code.
struct Pm4Packet {
  std::uint16_t header;
  std::uint16_t format;
  std::uint32_t jump, buffer_low, buffer_high, buffer_words;
  std::uint32_t reserved[9];
  hsa_signal_t completion_signal;
};
constexpr std::uint16_t kPm4Format = 1;
constexpr std::uint32_t kPm4AcquireMem = 0x58;

struct ScratchGrant {
  std::uint32_t bytes_per_wave;
  std::uint32_t waves;
};

ScratchGrant scratch_grant(const Gpu& gpu, const amd_queue_t& queue) {
  const std::uint32_t waves = queue.compute_tmpring_size & 0xfff;
  const std::uint32_t units = queue.compute_tmpring_size >> 12;
  if (gpu.target().major >= 11) return {units * 256, waves * gpu.card().shader_engines};
  return {units * 1024, waves * compute_dies(gpu.target())};
}

QueueException exception_for(const Fault& fault) {
  constexpr std::uint32_t kAbortTrap = 2;
  switch (fault.kind) {
    case FaultKind::aperture: return QueueException::aperture_violation;
    case FaultKind::trap: return fault.trap_id == kAbortTrap ? QueueException::wave_abort : QueueException::wave_trap;
    default: return QueueException::illegal_instruction;
  }
}

// ROCr 5.2 gives a queue no word for exceptions, and gets these in its inactive signal.
std::int64_t old_code_for(QueueException exception) {
  switch (exception) {
    case QueueException::invalid_dimensions: return 0x2;
    case QueueException::invalid_group_segment: return 0x4;
    case QueueException::invalid_code: return 0x8;
    case QueueException::unsupported_packet: return 0x20;
    case QueueException::invalid_workgroup_size: return 0x40;
    case QueueException::unsupported_vendor_packet: return 0x100;
    case QueueException::aperture_violation: return 0x2000'0000;
    case QueueException::illegal_instruction: return 0x4000'0000;
    default: return 0x8000'0000;
  }
}

}  // namespace

union AqlQueue::Packet {
  std::uint16_t header;
  hsa_kernel_dispatch_packet_t dispatch;
  hsa_barrier_and_packet_t barrier;
  Pm4Packet pm4;
};

AqlQueue::AqlQueue(Gpu& gpu, const kfd_ioctl_create_queue_args& args, std::uint64_t& doorbell, std::size_t threads,
                   const StatsFile& stats)
    : gpu_(gpu),
      stats_(stats),
      threads_(threads),
      queue_address_(args.read_pointer_address - offsetof(amd_queue_t, read_dispatch_id)),
      queue_(gpu.memory().at<amd_queue_t>(queue_address_, Access::write)),
      ring_address_(args.ring_base_address),
      ring_packets_(args.ring_size / sizeof(Packet)),
      save_area_address_(args.ctx_save_restore_address),
      doorbell_(doorbell),
      last_ring_(kNeverRung) {
  doorbell_ = kNeverRung;
}

bool AqlQueue::poll(Tasks& spawned) noexcept {
  if (stopped_ || gpu_.halted()) return false;
  try {
    // Several producers may ring out of order, so the value says only that there is news.
    if (const std::uint64_t ring = shared(doorbell_).load(); ring != last_ring_) {
      last_ring_ = ring;
      announced_ = shared(queue_.write_dispatch_id).load();
    }
    bool changed = complete_packets();
    while (start_next_packet(spawned)) changed = true;
    return changed;
  } catch (const PageFault& fault) {
    gpu_.report_page_fault(fault, cuvee::format("a packet refers to {:#x}, which the GPU cannot use", fault.address));
  } catch (const QueueError& error) {
    report(error);
  } catch (const std::exception& error) {
    report({QueueException::wave_abort, cuvee::format("cannot simulate a packet: {}", error.what())});
  }
  return true;
}

void AqlQueue::cancel() {
  stopped_ = true;
  for (const Started& started : started_) {
    if (started.run) started.run->cancel();
  }
}

bool AqlQueue::start_next_packet(Tasks& spawned) {
  // A packet keeps its header while it runs, so a producer that waits for room must not be mistaken for its writer.
  if (next_ >= announced_ || started_.size() == ring_packets_) return false;
  if (suspended_ || gpu_.halted() || !scratch_is_settled()) return false;
  const Packet& packet = gpu_.memory().at<Packet>(packet_address(next_), Access::write);
  const std::uint16_t header = shared(packet.header).load();
  const std::uint32_t type = header & 0xff;
  const bool barrier_bit = (header >> HSA_PACKET_HEADER_BARRIER & 1) != 0;
  if (type == HSA_PACKET_TYPE_INVALID || (barrier_bit && !started_.empty())) return false;

  Started started{.completion_signal = packet.dispatch.completion_signal, .start_time = Gpu::clock()};
  switch (type) {
    case HSA_PACKET_TYPE_KERNEL_DISPATCH:
      if (!start_dispatch(packet.dispatch, started, spawned)) return false;
      break;
    case HSA_PACKET_TYPE_BARRIER_AND:
    case HSA_PACKET_TYPE_BARRIER_OR:
      if (!dependencies_met(packet.barrier, type == HSA_PACKET_TYPE_BARRIER_AND)) return false;
      break;
    case HSA_PACKET_TYPE_VENDOR_SPECIFIC: run_vendor_packet(packet); break;
    default:
      throw QueueError{QueueException::unsupported_packet, cuvee::format("a GPU takes no packet of type {}", type)};
  }
  started_.push_back(std::move(started));
  ++next_;
  return true;
}

bool AqlQueue::start_dispatch(const hsa_kernel_dispatch_packet_t& packet, Started& started, Tasks& spawned) {
  DispatchInfo info{
      .kernel_name = kernel_name(gpu_.memory(), packet.kernel_object),
      .descriptor_address = packet.kernel_object,
      .packet_address = packet_address(next_),
      .kernarg_address = reinterpret_cast<std::uint64_t>(packet.kernarg_address),
      .queue_address = queue_address_,
      .dispatch_id = next_,
      .grid_size = {packet.grid_size_x, packet.grid_size_y, packet.grid_size_z},
      .workgroup_size = {packet.workgroup_size_x, packet.workgroup_size_y, packet.workgroup_size_z},
      .group_segment_size = packet.group_segment_size,
      .private_segment_size = packet.private_segment_size,
  };
  check_dispatch(gpu_.target(), packet, info.kernel_name);
  const std::uint32_t acquire = packet.header >> HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE & 3;
  // HIP's runtime asks no less. Caches are not simulated, so a stale argument would not show otherwise.
  if (acquire < (gpu_.target().family == GpuFamily::rdna4 ? HSA_FENCE_SCOPE_SYSTEM : HSA_FENCE_SCOPE_AGENT)) {
    throw QueueError{QueueException::unsupported_packet,
                     cuvee::format("cannot dispatch kernel {}: its acquire fence is too narrow for this GPU's caches",
                                   info.kernel_name)};
  }
  const auto& descriptor = gpu_.memory().at<KernelDescriptor>(packet.kernel_object, Access::read);
  std::uint64_t resident = resident_workgroups(gpu_, packet, descriptor);
  if (resident == 0) {
    throw QueueError{QueueException::invalid_workgroup_size,
                     cuvee::format("cannot dispatch kernel {}: one workgroup needs more registers than a workgroup "
                                   "processor has",
                                   info.kernel_name)};
  }

  if (packet.private_segment_size != 0) {
    const std::uint64_t wave_size = descriptor_wave_size(descriptor);
    const ScratchGrant grant = scratch_grant(gpu_, queue_);
    if (packet.private_segment_size * wave_size > grant.bytes_per_wave) {
      // ROCr looks for the packet at the read index, and takes away the scratch that earlier ones use.
      if (started_.empty()) {
        scratch_ = Scratch::requested;
        Signal(gpu_, queue_.queue_inactive_signal).store(wave_size == 32 ? kNeedsWave32Scratch : kNeedsWave64Scratch);
      }
      return false;
    }
    info.scratch_address = queue_.scratch_backing_memory_location;
    info.scratch_bytes_per_wave = grant.bytes_per_wave;
    std::ranges::copy(queue_.scratch_resource_descriptor, info.scratch_descriptor.begin());
    resident = std::clamp<std::uint64_t>(grant.waves / waves_per_workgroup(packet, descriptor), 1, resident);
    started.returns_scratch = has_property(AMD_QUEUE_PROPERTIES_USE_SCRATCH_ONCE);
    if (started.returns_scratch) scratch_ = Scratch::in_single_use;
  }

  started.run = std::make_shared<KernelRun>(gpu_, info, resident);
  started.run->start(threads_, spawned);
  return true;
}

bool AqlQueue::dependencies_met(const hsa_barrier_and_packet_t& packet, bool needs_all) {
  const auto is_met = [&](hsa_signal_t signal) {
    return signal.handle == 0 ? needs_all : Signal(gpu_, signal).load() == 0;
  };
  return needs_all ? std::ranges::all_of(packet.dep_signal, is_met) : std::ranges::any_of(packet.dep_signal, is_met);
}

void AqlQueue::run_vendor_packet(const Packet& packet) {
  const Pm4Packet& pm4 = packet.pm4;
  if (pm4.format != kPm4Format) {
    throw QueueError{QueueException::unsupported_vendor_packet,
                     cuvee::format("this GPU takes no vendor packet of format {}", pm4.format)};
  }
  const std::uint64_t buffer = std::uint64_t{pm4.buffer_high & 0xffff} << 32 | (pm4.buffer_low & ~3U);
  for (std::uint32_t word = 0; word < (pm4.buffer_words & 0xfffff);) {
    const std::uint32_t header = gpu_.memory().at<std::uint32_t>(buffer + word * 4, Access::read);
    const std::uint32_t opcode = header >> 8 & 0xff;
    if (opcode != kPm4AcquireMem) {
      throw QueueError{QueueException::unsupported_vendor_packet,
                       cuvee::format("the simulator does not implement PM4 command {:#x}", opcode)};
    }
    gpu_.interpreter().invalidate_code(0, std::numeric_limits<std::uint64_t>::max());
    word += (header >> 16 & 0x3fff) + 2;
  }
}

bool AqlQueue::scratch_is_settled() {
  if (scratch_ == Scratch::settled) return true;
  if (scratch_ == Scratch::in_single_use || Signal(gpu_, queue_.queue_inactive_signal).load() != 0) return false;
  // ROCr answers first, and clears the property after that.
  if (scratch_ == Scratch::returning && has_property(AMD_QUEUE_PROPERTIES_USE_SCRATCH_ONCE)) return false;
  scratch_ = Scratch::settled;
  return true;
}

bool AqlQueue::complete_packets() {
  std::vector<Started> completed;
  for (Started& started : started_) {
    if (started.completed || (started.run && !started.run->ended())) continue;
    if (started.run) check_outcome(*started.run);
    if (gpu_.halted()) return false;
    started.completed = true;
    completed.push_back(started);
  }
  // Whoever sees a signal must find the packet's place free.
  retire_completed_packets();

  for (const Started& started : completed) {
    if (started.run) {
      stats_.record(started.run->name(), gpu_.target().name, started.run->statistics(),
                    started.completion_signal.handle);
    }
    if (started.returns_scratch) {
      scratch_ = Scratch::returning;
      Signal(gpu_, queue_.queue_inactive_signal).store(kReturnsScratch);
    }
    if (started.completion_signal.handle == 0) continue;
    Signal signal(gpu_, started.completion_signal);
    if (has_property(AMD_QUEUE_PROPERTIES_ENABLE_PROFILING)) signal.set_times(started.start_time, Gpu::clock());
    signal.decrement();
  }
  return !completed.empty();
}

void AqlQueue::check_outcome(const KernelRun& run) {
  const std::optional<Fault>& fault = run.fault();
  if (!fault) return;
  std::string message = fault->message;
  if (const std::optional<std::string> line = source_line(fault->pc)) message += ", from " + *line;
  if (fault->kind != FaultKind::memory) throw QueueError{exception_for(*fault), message};
  gpu_.report_page_fault({fault->address, fault->mapped, fault->execute},
                         cuvee::format("{}. {}.", message, gpu_.memory().describe(fault->address)));
}

// Only now, and in order, because a kernel may read its own packet until it ends.
void AqlQueue::retire_completed_packets() {
  while (!started_.empty() && started_.front().completed) {
    const std::uint64_t index = next_ - started_.size();
    shared(gpu_.memory().at<Packet>(packet_address(index), Access::write).header).store(HSA_PACKET_TYPE_INVALID);
    shared(queue_.read_dispatch_id).store(index + 1);
    started_.pop_front();
  }
}

// The failed packet's signal is left as it is, as on hardware.
void AqlQueue::report(const QueueError& error) {
  cancel();
  log::error("simulated {}: {}", gpu_.target().name, error.message);
  try {
    const auto& area = gpu_.memory().at<HsaUserContextSaveAreaHeader>(save_area_address_, Access::read);
    if (area.ErrorReason == nullptr)
      return Signal(gpu_, queue_.queue_inactive_signal).store(old_code_for(error.exception));
    auto& reasons = gpu_.memory().at<std::uint64_t>(reinterpret_cast<std::uint64_t>(area.ErrorReason), Access::write);
    shared(reasons).fetch_or(std::uint64_t{1} << (static_cast<int>(error.exception) - 1));
    gpu_.interrupt(area.ErrorEventId);
  } catch (const PageFault& fault) {
    gpu_.report_page_fault(fault, "the queue has no place to report that");
  }
}

std::uint64_t AqlQueue::packet_address(std::uint64_t index) const {
  static_assert(sizeof(Packet) == 64);
  return ring_address_ + index % ring_packets_ * sizeof(Packet);
}

bool AqlQueue::has_property(std::uint32_t property) const {
  return (shared(queue_.queue_properties).load() & property) != 0;
}

}  // namespace cuvee::sim
