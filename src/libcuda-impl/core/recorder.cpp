#include "libcuda-impl/core/recorder.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "libcuda-impl/core/context.h"
#include "libcuda-impl/core/driver.h"
#include "libcuda-impl/core/kernel_code.h"
#include "libcuda-impl/core/module.h"
#include "libcuda-impl/core/occupancy.h"
#include "libcuda-impl/core/stream.h"
#include "support/error.h"
#include "support/log.h"
#include "support/settings.h"

namespace cuvee::driver {
namespace {

constinit thread_local std::uint64_t waiting_since = 0;

std::uint64_t nanoseconds(std::uint64_t ticks) {
  constexpr std::uint64_t kPerSecond = 1'000'000'000;
  const std::uint64_t rate = hsa::system().ticks_per_second;
  return ticks / rate * kPerSecond + ticks % rate * kPerSecond / rate;
}

std::uint64_t now() {
  std::uint64_t ticks = 0;
  hsa::rocr().hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &ticks);
  return nanoseconds(ticks);
}

// Only the report differs on the simulator, whose times must not pass for a GPU's.
launch_log::Process this_process() {
  launch_log::Process process{.id = getpid(), .simulated = !settings().simulated_gpus.empty()};
  std::string_view(program_invocation_short_name).copy(process.name.data(), process.name.size() - 1);
  return process;
}

launch_log::StreamKind kind_of(const Stream& stream) {
  if (stream.kind() == Stream::Kind::service) return launch_log::StreamKind::drivers_own;
  return stream.kind() == Stream::Kind::legacy ? launch_log::StreamKind::legacy : launch_log::StreamKind::created;
}

// The share of a multiprocessor's places for waves that the kernel can fill.
float occupancy(const Context& context, const KernelLayout& kernel, const LaunchShape& shape) {
  const GpuTarget& target = *context.device().gpu().target;
  const Multiprocessor& multiprocessor = context.device().multiprocessor();
  const std::uint32_t threads = threads_in(shape.block);
  const std::uint32_t blocks =
      resident_blocks(target, multiprocessor, kernel, threads, shape.dynamic_shared, dynamic_stack(kernel, context));
  return static_cast<float>(blocks * waves_in_block(kernel, threads)) /
         static_cast<float>(multiprocessor.simds * target.max_waves_per_simd);
}

void give_up(const Error& error) { log::error("cannot measure this process any further: {}", error.what()); }

}  // namespace

void Recorder::start_if_asked(const std::vector<const hsa::Gpu*>& gpus) {
  const char* folder = std::getenv(launch_log::kFolderVariable);
  if (folder == nullptr || *folder == '\0') return;
  try {
    active_ = new Recorder(folder, gpus);
  } catch (const Error& error) {
    give_up(error);
  }
}

Recorder::Recorder(const std::filesystem::path& folder, std::vector<const hsa::Gpu*> gpus)
    : gpus_(std::move(gpus)), log_(folder, this_process()) {}

void Recorder::begin_wait() { waiting_since = now(); }

void Recorder::add_code(const KernelCode& code, Module& module) {
  const hsa::Gpu& gpu = module.context().device().gpu();
  launch_log::Code record{.module = module.library().image().hash(),
                          .ready_at = now(),
                          .thread = static_cast<std::int32_t>(syscall(SYS_gettid)),
                          .device = static_cast<std::uint32_t>(std::ranges::find(gpus_, &gpu) - gpus_.begin()),
                          .vgprs = code.layout().vgprs,
                          .sgprs = code.layout().sgprs,
                          .static_lds = code.layout().group_segment_size};
  record.asked_at = waiting_since != 0 ? waiting_since : record.ready_at;
  waiting_since = record.ready_at;
  gpu.target->processor.copy(record.gpu.data(), record.gpu.size() - 1);

  const std::lock_guard lock(mutex_);
  if (log_.is_full()) return;
  try {
    code_numbers_[&code] = log_.add(record, code.layout().name);
  } catch (const Error& error) {
    give_up(error);
  }
}

void Recorder::add_launch(const Stream& stream, const KernelCode& code, const LaunchShape& shape,
                          hsa::Dispatch& packet) {
  const hsa::Gpu& gpu = stream.context().device().gpu();
  const std::lock_guard lock(mutex_);
  if (log_.is_full()) return;
  std::deque<Running>& launches = running_[stream.id()];
  collect(launches);
  if (spare_signals_.empty()) spare_signals_.push_back(std::make_unique<hsa::Signal>(gpu));
  try {
    launch_log::Launch& record = log_.add({.code = code_numbers_.at(&code),
                                           .stream_kind = kind_of(stream),
                                           .stream = stream.id(),
                                           .grid = shape.grid,
                                           .block = shape.block,
                                           .lds = packet.group_segment_size,
                                           .scratch = packet.private_segment_size,
                                           .occupancy = occupancy(stream.context(), code.layout(), shape),
                                           .signal = spare_signals_.back()->handle().handle,
                                           .sent_at = now()});
    hsa::Signal& signal = *launches.emplace_back(&gpu, std::move(spare_signals_.back()), &record).signal;
    spare_signals_.pop_back();
    signal.arm();
    packet.completion = signal.handle();
  } catch (const Error& error) {
    give_up(error);
  }
}

void Recorder::collect_all() {
  // Not in a child of fork, which shares the log, nor once ROCr may be gone.
  if (process_status() != CUDA_SUCCESS) return;
  const std::lock_guard lock(mutex_);
  for (auto stream = running_.begin(); stream != running_.end();) {
    collect(stream->second);
    stream = stream->second.empty() ? running_.erase(stream) : std::next(stream);
  }
}

void Recorder::collect(std::deque<Running>& launches) {
  for (; !launches.empty() && launches.front().signal->done(); launches.pop_front()) {
    auto& [gpu, signal, record] = launches.front();
    const hsa::Signal::Times times = signal->times(*gpu);
    record->start = nanoseconds(times.start);
    __atomic_store_n(&record->end, nanoseconds(times.end), __ATOMIC_RELEASE);
    spare_signals_.push_back(std::move(signal));
  }
}

}  // namespace cuvee::driver
