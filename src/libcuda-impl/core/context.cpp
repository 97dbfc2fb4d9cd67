#include "libcuda-impl/core/context.h"

#include <algorithm>

#include "libcuda-impl/core/address_space.h"
#include "libcuda-impl/core/driver.h"
#include "libcuda-impl/core/error_log.h"
#include "libcuda-impl/core/memory_pool.h"
#include "libcuda-impl/core/module.h"
#include "libcuda-impl/core/stream.h"
#include "libcuda-impl/core/thread_state.h"
#include "support/log.h"

namespace cuvee::driver {
namespace {

constexpr std::size_t kMaxStackSize = 128 << 10;

struct Diagnosis {
  CUresult error;
  const char* what;
};

constexpr Diagnosis kMissedMeeting = {
    CUDA_ERROR_LAUNCH_FAILED,
    "has lanes that wait for each other in different .sync instructions, and its results are wrong.\n"
    "       Run the program with CUVEE_LANES=independent"};

constexpr Diagnosis kStackOverflow = {CUDA_ERROR_HARDWARE_STACK_ERROR,
                                      "ran out of stack. The program can ask for more with cudaLimitStackSize"};

Diagnosis diagnose(hsa_status_t status, abi::Failure found) {
  if (found == abi::Failure::missed_meeting) return kMissedMeeting;
  if (found == abi::Failure::stack_overflow) return kStackOverflow;
  switch (static_cast<int>(status)) {
    case HSA_STATUS_ERROR_EXCEPTION: return {CUDA_ERROR_LAUNCH_FAILED, "trapped"};
    case HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION: return {CUDA_ERROR_ILLEGAL_INSTRUCTION, "ran an illegal instruction"};
    case HSA_STATUS_ERROR_MEMORY_FAULT:
    case HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION: return {CUDA_ERROR_ILLEGAL_ADDRESS, "touched an invalid address"};
    case HSA_STATUS_ERROR_OUT_OF_RESOURCES:
      return {CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "needs more local memory than the GPU has free"};
    default: return {CUDA_ERROR_LAUNCH_FAILED, "was refused by the GPU"};
  }
}

std::shared_ptr<Stream> live_stream(const std::weak_ptr<Stream>& stream) {
  std::shared_ptr<Stream> live = stream.lock();
  require(live != nullptr, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  return live;
}

}  // namespace

void ContextStorage::put(void* key, void* value, Destructor destructor) {
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [&](const Entry& entry) { return entry.key == key; });
  entries_.push_back({key, value, destructor});
}

void ContextStorage::remove(void* key) {
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [&](const Entry& entry) { return entry.key == key; });
}

bool ContextStorage::fetch(void* key, void** value) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(entries_, key, &Entry::key);
  *value = found != entries_.end() ? found->value : nullptr;
  return found != entries_.end();
}

void ContextStorage::destroy_all(CUcontext context) {
  std::vector<Entry> entries;
  {
    const std::lock_guard lock(mutex_);
    entries.swap(entries_);
  }
  for (const Entry& entry : entries) {
    if (entry.destructor != nullptr) entry.destructor(context, entry.key, entry.value);
  }
}

std::shared_ptr<Context> Context::create(Device& device, unsigned flags) {
  auto context = std::make_shared<Context>(device, flags);
  context->legacy_stream_ = Stream::create(context, Stream::Kind::legacy);
  context->service_stream_ = Stream::create(context, Stream::Kind::service);
  add_context(context);
  return context;
}

Context::Context(Device& device, unsigned flags)
    : flags(flags),
      device_(device),
      scheduler_(device.gpu(), [this](hsa::Queue& queue, hsa_status_t status) { on_queue_error(queue, status); }),
      services_(*this) {
  limits_[CU_LIMIT_STACK_SIZE] = 1024;
  limits_[CU_LIMIT_PRINTF_FIFO_SIZE] = 1 << 20;
  limits_[CU_LIMIT_MALLOC_HEAP_SIZE] = 8 << 20;
  limits_[CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH] = 2;
  limits_[CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT] = 2048;
  limits_[CU_LIMIT_MAX_L2_FETCH_GRANULARITY] = 64;
}

void Context::destroy() {
  finish();
  storage_.destroy_all(handle());
  std::unordered_set<std::shared_ptr<Module>> modules;
  {
    const std::lock_guard lock(mutex_);
    modules.swap(modules_);
  }
  for (const auto& module : modules) module->release();
  scheduler_.close(shared_from_this());
  services_.release();
  address_space().remove_context(*this);
  handles::retire_owned_by(this);
  retire();
}

std::shared_ptr<Stream> Context::legacy_stream() const { return live_stream(legacy_stream_); }

std::shared_ptr<Stream> Context::service_stream() const { return live_stream(service_stream_); }

std::size_t Context::limit(CUlimit limit) const {
  require(limit >= 0 && limit < CU_LIMIT_MAX);
  // cuBLAS asks whether the context is shared with graphics, and reads junk if that fails.
  if (limit == CU_LIMIT_PERSISTING_L2_CACHE_SIZE || limit == CU_LIMIT_CIG_ENABLED) return 0;
  require(static_cast<std::size_t>(limit) < limits_.size(), CUDA_ERROR_UNSUPPORTED_LIMIT);
  return limits_[limit].load(std::memory_order_relaxed);
}

void Context::set_limit(CUlimit limit, std::size_t value) {
  require(limit >= 0 && limit < CU_LIMIT_MAX);
  require(static_cast<std::size_t>(limit) < limits_.size(), CUDA_ERROR_UNSUPPORTED_LIMIT);
  if (limit == CU_LIMIT_STACK_SIZE) require(value <= kMaxStackSize);
  if (limit == CU_LIMIT_PRINTF_FIFO_SIZE) require(!services_.has_message_ring());
  if (limit == CU_LIMIT_MALLOC_HEAP_SIZE) require(!services_.has_heap());
  if (limit == CU_LIMIT_MALLOC_HEAP_SIZE) require(value <= device_.gpu().memory_size, CUDA_ERROR_OUT_OF_MEMORY);
  if (limit == CU_LIMIT_MAX_L2_FETCH_GRANULARITY) require(value <= 128);
  limits_[limit] = value;
}

void Context::wait(const FencePtr& fence) {
  if (fence) fence->wait();
  check();
  services_.deliver_messages();
  MemoryPool::trim_all_to_threshold();
}

void Context::synchronize() {
  for (const FencePtr& fence : scheduler_.fence_all_streams()) fence->wait();
  wait(nullptr);
}

void Context::finish() {
  try {
    synchronize();
  } catch (const Failure& failure) {
    log::debug("context {} ends its work with error {}", id_, static_cast<int>(failure.result));
  }
}

// NVIDIA's driver runs them on one thread, and programs have come to rely on that.
void Context::run_host_function(const std::function<void()>& function) {
  services_.deliver_messages();
  const std::lock_guard lock(host_function_mutex_);
  const HostFunctionScope scope;
  function();
}

std::vector<std::string> Context::abandon(const hsa::Queue* queue) {
  const std::vector<std::uint64_t> running = scheduler_.abandon(queue);
  services_.deliver_messages();
  std::vector<std::string> names;
  const std::lock_guard lock(mutex_);
  for (const std::uint64_t kernel_object : running) {
    const auto found = kernel_names_.find(kernel_object);
    if (found != kernel_names_.end() && std::ranges::find(names, found->second) == names.end()) {
      names.push_back(found->second);
    }
  }
  return names;
}

void Context::set_failed(CUresult error) { scheduler_.set_failed(error); }

void Context::on_queue_error(const hsa::Queue& queue, hsa_status_t status) {
  if (scheduler_.health().error != CUDA_SUCCESS) return;
  const std::vector<std::string> names = abandon(&queue);
  // A failed assertion has already been printed, with its place.
  if (services_.assertion_failed()) return set_failed(CUDA_ERROR_ASSERT);
  const Diagnosis diagnosis = diagnose(status, services_.failure());
  const std::string message =
      cuvee::format("{} {}.", names.empty() ? "a kernel" : "kernel " + names.front(), diagnosis.what);
  log::error("{}", message);
  error_log::record(message);
  set_failed(diagnosis.error);
}

void Context::add_module(std::shared_ptr<Module> module) {
  const std::lock_guard lock(mutex_);
  modules_.insert(std::move(module));
}

void Context::remove_module(const std::shared_ptr<Module>& module) {
  const std::lock_guard lock(mutex_);
  modules_.erase(module);
}

void Context::name_kernel(std::uint64_t kernel_object, const std::string& name) {
  const std::lock_guard lock(mutex_);
  kernel_names_[kernel_object] = name;
}

void Context::forget_kernel(std::uint64_t kernel_object) {
  const std::lock_guard lock(mutex_);
  kernel_names_.erase(kernel_object);
}

}  // namespace cuvee::driver
