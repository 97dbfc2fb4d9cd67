#include "gpu-sim/kfd/sdma_queue.h"

#include <algorithm>
#include <cstring>
#include <exception>

#include "support/error.h"

namespace cuvee::sim {
namespace {

enum Opcode : std::uint32_t {
  kNop = 0,
  kCopy = 1,
  kFence = 5,
  kTrap = 6,
  kPoll = 8,
  kAtomic = 10,
  kFill = 11,
  kTimestamp = 13,
  kCacheControl = 17,
};
constexpr std::uint32_t kCopyLinear = 0, kCopyBox = 4;
constexpr std::uint32_t kAtomicAdd64 = 47;
constexpr std::uint32_t kCompareEqual = 3;

constexpr std::uint64_t kBytesPerSlice = 4 << 20;

constexpr std::uint32_t bits(std::uint32_t word, int first, int count) { return word >> first & ((1U << count) - 1); }

[[noreturn]] void unsupported(std::uint32_t header) {
  fail(ErrorKind::unsupported, "the simulator does not implement the command with header {:#010x}", header);
}

}  // namespace

// The commands that can run now, up to a time slice of them.
class SdmaQueue::Burst final : public Task {
 public:
  explicit Burst(std::shared_ptr<SdmaQueue> queue) : queue_(std::move(queue)) {}

  State run_slice(Tasks&) noexcept override {
    queue_->run_commands();
    queue_->has_task_ = false;
    return State::done;
  }

 private:
  std::shared_ptr<SdmaQueue> queue_;
};

SdmaQueue::SdmaQueue(Gpu& gpu, const kfd_ioctl_create_queue_args& args, std::uint64_t& doorbell)
    : gpu_(gpu),
      ring_address_(args.ring_base_address),
      ring_size_(args.ring_size),
      doorbell_(doorbell),
      read_pointer_(gpu.memory().at<std::uint64_t>(args.read_pointer_address, Access::write)) {
  doorbell_ = 0;
}

void SdmaQueue::guarded(const auto& work) noexcept {
  try {
    work();
  } catch (const PageFault& fault) {
    gpu_.report_page_fault(fault, cuvee::format("a copy reached {:#x}, which is {}", fault.address,
                                                fault.mapped ? "read-only" : "not mapped to this GPU"));
  } catch (const std::exception& error) {
    // A copy engine has no way to report an error of its own.
    gpu_.report_page_fault({ring_address_}, cuvee::format("a copy engine stopped: {}", error.what()));
  }
}

bool SdmaQueue::poll(Tasks& spawned) noexcept {
  if (has_task_) return false;
  guarded([&] {
    if (!has_runnable_command()) return;
    spawned.push_back(std::make_unique<Burst>(shared_from_this()));
    has_task_ = true;
  });
  return has_task_;
}

bool SdmaQueue::has_runnable_command() {
  if (stopped_ || suspended_ || gpu_.halted() || position_ >= shared(doorbell_).load()) return false;
  return bits(word(0), 0, 8) != kPoll || condition_holds();
}

bool SdmaQueue::condition_holds() {
  // The form that polls a register is a flush of the host's write buffer.
  const bool polls_memory = bits(word(0), 31, 1) != 0;
  if (!polls_memory) return true;
  if (bits(word(0), 28, 3) != kCompareEqual) unsupported(word(0));
  return (shared(gpu_.memory().at<std::uint32_t>(quadword(1), Access::read)).load() & word(4)) == word(3);
}

void SdmaQueue::run_commands() {
  guarded([&] {
    for (bytes_moved_ = 0; bytes_moved_ < kBytesPerSlice && has_runnable_command();) {
      position_ += run_command() * sizeof(std::uint32_t);
      shared(read_pointer_).store(position_);
    }
  });
}

std::uint32_t SdmaQueue::run_command() {
  const std::uint32_t header = word(0);
  const PageTable& memory = gpu_.memory();
  switch (bits(header, 0, 8)) {
    case kNop: return 1 + bits(header, 16, 14);
    case kCopy:
      if (bits(header, 8, 8) == kCopyLinear) {
        copy(quadword(5), quadword(3), bits(word(1), 0, 30) + 1);
        return 7;
      }
      if (bits(header, 8, 8) != kCopyBox) unsupported(header);
      copy_box();
      return 13;
    case kFence: shared(memory.at<std::uint32_t>(quadword(1), Access::write)).store(word(3)); return 4;
    case kTrap: gpu_.interrupt(bits(word(1), 0, 28)); return 2;
    case kPoll: return 6;
    case kAtomic:
      if (bits(header, 25, 7) != kAtomicAdd64) unsupported(header);
      shared(memory.at<std::uint64_t>(quadword(1), Access::write)).fetch_add(quadword(3));
      return 8;
    case kFill: fill(); return 5;
    case kTimestamp: shared(memory.at<std::uint64_t>(quadword(1), Access::write)).store(Gpu::clock()); return 3;
    case kCacheControl: return 5;
    default: unsupported(header);
  }
}

void SdmaQueue::copy(std::uint64_t to, std::uint64_t from, std::uint64_t size) {
  for (std::uint64_t done = 0; done < size;) {
    const std::span source = gpu_.memory().prefix(from + done, size - done, Access::read);
    const std::span target = gpu_.memory().prefix(to + done, source.size(), Access::write);
    std::memmove(target.data(), source.data(), target.size());
    done += target.size();
  }
  bytes_moved_ += size;
}

// Positions, pitches and the width count elements, and every pitch and extent is stored less one.
void SdmaQueue::copy_box() {
  const std::uint64_t element_size = 1U << bits(word(0), 29, 3);
  const auto row_address = [&](std::uint32_t side, std::uint64_t row, std::uint64_t slice) {
    const std::uint64_t x = bits(word(side + 2), 0, 14);
    const std::uint64_t y = bits(word(side + 2), 16, 14) + row;
    const std::uint64_t z = bits(word(side + 3), 0, 11) + slice;
    const std::uint64_t row_pitch = bits(word(side + 3), 13, 19) + 1;
    const std::uint64_t slice_pitch = bits(word(side + 4), 0, 28) + 1;
    return quadword(side) + (x + y * row_pitch + z * slice_pitch) * element_size;
  };
  constexpr std::uint32_t kSource = 1, kTarget = 6;
  const std::uint64_t row_bytes = (bits(word(11), 0, 14) + 1) * element_size;
  const std::uint32_t rows = bits(word(11), 16, 14) + 1;
  const std::uint32_t slices = bits(word(12), 0, 11) + 1;
  for (std::uint32_t slice = 0; slice < slices; ++slice) {
    for (std::uint32_t row = 0; row < rows; ++row) {
      copy(row_address(kTarget, row, slice), row_address(kSource, row, slice), row_bytes);
    }
  }
}

void SdmaQueue::fill() {
  constexpr std::uint32_t kWholeWords = 2;
  if (bits(word(0), 30, 2) != kWholeWords) unsupported(word(0));
  const std::uint64_t address = quadword(1) & ~std::uint64_t{3};
  const std::uint32_t value = word(3);
  const std::uint64_t size = (bits(word(4), 0, 22) & ~3U) + sizeof value;
  for (std::uint64_t done = 0; done < size;) {
    const std::span target = gpu_.memory().prefix(address + done, size - done, Access::write);
    std::fill_n(reinterpret_cast<std::uint32_t*>(target.data()), target.size() / sizeof value, value);
    done += target.size();
  }
  bytes_moved_ += size;
}

std::uint32_t SdmaQueue::word(std::uint32_t index) const {
  const std::uint64_t offset = (position_ + index * sizeof(std::uint32_t)) % ring_size_;
  return gpu_.memory().at<std::uint32_t>(ring_address_ + offset, Access::read);
}

std::uint64_t SdmaQueue::quadword(std::uint32_t index) const {
  return std::uint64_t{word(index + 1)} << 32 | word(index);
}

}  // namespace cuvee::sim
