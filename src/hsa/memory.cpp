#include "hsa/memory.h"

#include <algorithm>

#include "support/error.h"
#include "support/log.h"

namespace cuvee::hsa {

Buffer::Buffer(hsa_amd_memory_pool_t pool, std::size_t size) : size_(size) {
  void* data = nullptr;
  // ROCr has one status for a size beyond the pool's and another for a pool that is full.
  if (rocr().hsa_amd_memory_pool_allocate(pool, size, 0, &data) != HSA_STATUS_SUCCESS) {
    fail(ErrorKind::out_of_memory, "cannot allocate {} bytes", size);
  }
  data_.reset(static_cast<std::byte*>(data));
}

void Buffer::Free::operator()(std::byte* data) const {
  rocr().hsa_amd_memory_pool_free(data);
  if (counted_in != nullptr) counted_in->in_use -= size;
}

Buffer Buffer::on_device(const Gpu& gpu, std::size_t size) {
  return gpu.unified ? on_apu(gpu, size) : Buffer(gpu.memory, size);
}

Buffer Buffer::on_apu(const Gpu& gpu, std::size_t size) {
  // Scratch and code can be nowhere but in the pool.
  constexpr std::uint64_t kReserve = std::uint64_t{256} << 20;
  UnifiedMemory& memory = *gpu.unified;
  if (size > gpu.memory_size - std::min(memory.in_use.load(), gpu.memory_size)) {
    fail(ErrorKind::out_of_memory, "cannot allocate {} bytes", size);
  }
  const std::uint64_t available =
      gpu.available_in_pool().value_or(memory.pool_size - std::min(memory.in_use.load(), memory.pool_size));
  Buffer buffer;
  if (size + kReserve <= available) {
    try {
      buffer = {gpu.memory, size};
      buffer.host_access_ = memory.host_maps_pool ? HostAccess::write : HostAccess::none;
    } catch (const Error& error) {
      log::debug("{} in the APU's own pool", error.what());
    }
  }
  if (buffer.data() == nullptr) {
    buffer = {memory.overflow, size};
    buffer.share_with({&gpu.agent, 1});
    buffer.host_access_ = HostAccess::read_write;
  }
  memory.in_use += size;
  buffer.data_.get_deleter() = {&memory, size};
  return buffer;
}

Buffer Buffer::on_host(std::size_t size) {
  Buffer buffer(system().host_memory, size);
  buffer.share_with(system().gpu_agents);
  return buffer;
}

Buffer Buffer::for_kernargs(std::size_t size) {
  Buffer buffer(system().kernarg_memory, size);
  buffer.share_with(system().gpu_agents);
  return buffer;
}

void Buffer::zero_from(std::size_t offset) const {
  if (offset >= size_) return;
  check(rocr().hsa_amd_memory_fill(data() + offset, 0, (size_ - offset + 3) / 4), "clear memory");
}

void Buffer::share_with(std::span<const hsa_agent_t> agents) const {
  check(rocr().hsa_amd_agents_allow_access(agents.size(), agents.data(), nullptr, data()), "map memory to a GPU");
}

LockedMemory::LockedMemory(void* host, std::size_t size) : host_(host) {
  // Plain hsa_amd_memory_lock would let the GPU cache the memory while a kernel runs.
  std::vector<hsa_agent_t> agents = system().gpu_agents;
  const hsa_status_t status = rocr().hsa_amd_memory_lock_to_pool(
      host, size, agents.data(), static_cast<int>(agents.size()), system().host_memory, 0, &mapped_);
  if (status == HSA_STATUS_ERROR) {
    fail(ErrorKind::invalid_argument, "cannot pin host memory: all of it must be mapped and writable.");
  }
  check(status, "pin host memory");
}

void start_copy(CopyEnd to, CopyEnd from, std::size_t size, const Signal* after, const Signal& done) {
  const auto agent = [](CopyEnd end) { return end.gpu != nullptr ? end.gpu->agent : system().cpu; };
  const hsa_signal_t dependency = after != nullptr ? after->handle() : hsa_signal_t{};
  check(rocr().hsa_amd_memory_async_copy(
            reinterpret_cast<void*>(to.address), agent(to), reinterpret_cast<const void*>(from.address), agent(from),
            size, after != nullptr ? 1 : 0, after != nullptr ? &dependency : nullptr, done.handle()),
        "start a copy");
}

}  // namespace cuvee::hsa
