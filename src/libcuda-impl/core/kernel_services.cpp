#include "libcuda-impl/core/kernel_services.h"

#include <algorithm>
#include <cstdio>

#include "libcuda-impl/core/context.h"
#include "libcuda-impl/core/transfer.h"
#include "support/device_services.h"
#include "support/log.h"

namespace cuvee::driver {
namespace {

void write(std::FILE* file, const std::string& text) {
  if (text.empty()) return;
  std::fwrite(text.data(), 1, text.size(), file);
  std::fflush(file);
}

}  // namespace

std::uint64_t KernelServices::message_ring() {
  const std::lock_guard lock(ring_mutex_);
  if (ring_ == nullptr) {
    context_.device().warn_unless_host_atomics();
    ring_memory_ = hsa::Buffer::on_host(abi::message_ring_size(context_.limit(CU_LIMIT_PRINTF_FIFO_SIZE)));
    ring_ = &abi::make_message_ring({ring_memory_.data(), ring_memory_.size()});
  }
  return ring_memory_.address();
}

std::uint64_t KernelServices::heap() {
  const std::lock_guard lock(device_mutex_);
  if (!has_heap_) {
    const abi::Heap header = abi::make_heap(context_.limit(CU_LIMIT_MALLOC_HEAP_SIZE));
    heap_ = hsa::Buffer::on_device(context_.device().gpu(), header.data_offset + header.granules * abi::kHeapGranule);
    std::vector<std::byte> start(header.data_offset);
    std::memcpy(start.data(), &header, sizeof header);
    upload(context_, heap_.address(), start);
    has_heap_ = true;
  }
  return heap_.address();
}

// Cooperative groups read a size and then a counter, which each barrier leaves fit for the next.
std::uint64_t KernelServices::grid_workspace() {
  const std::lock_guard lock(device_mutex_);
  if (workspace_.data() == nullptr) {
    const std::uint32_t contents[] = {8, 0};
    hsa::Buffer workspace = hsa::Buffer::on_device(context_.device().gpu(), sizeof contents);
    upload(context_, workspace.address(), std::as_bytes(std::span(contents)));
    workspace_ = std::move(workspace);
  }
  return workspace_.address();
}

void KernelServices::deliver_messages() {
  if (ring_ == nullptr) return;
  const std::lock_guard lock(ring_mutex_);
  if (ring_ == nullptr) return;
  const abi::Messages messages = abi::drain(*ring_);
  write(stdout, messages.printed);
  write(stderr, messages.assertions);
  assertion_failed_ = messages.assert_failed;
  failure_ = messages.failure;
  if (messages.dropped > 0 && !messages.assert_failed) {
    log::warn("{} printf calls in kernels were lost. Raise cudaLimitPrintfFifoSize, or synchronise more often.",
              messages.dropped);
  }
}

void KernelServices::release() {
  const std::scoped_lock lock(ring_mutex_, device_mutex_);
  ring_ = nullptr;
  ring_memory_ = {};
  heap_ = {};
  workspace_ = {};
}

}  // namespace cuvee::driver
