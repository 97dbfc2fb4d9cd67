#include "libcuda-impl/core/transfer.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <mutex>

#include "libcuda-impl/core/address_space.h"
#include "libcuda-impl/core/context.h"
#include "libcuda-impl/core/stream.h"
#include "libcuda-impl/core/transfer_kernels.h"

namespace cuvee::driver {
namespace {

// Pageable memory goes through pinned blocks. A copy that fits a small one does not wait for the stream.
constexpr std::size_t kSmallBlock = std::size_t{64} << 10;
constexpr std::size_t kLargeBlock = std::size_t{4} << 20;
constexpr std::size_t kSpareBytes = std::size_t{32} << 20;  // of each size

std::shared_ptr<hsa::Buffer> staging_block(std::size_t size) {
  struct Spares {
    std::mutex mutex;
    std::vector<std::unique_ptr<hsa::Buffer>> blocks;
  };
  static auto* const all_spares = new Spares[2];
  Spares& spares = all_spares[size <= kSmallBlock ? 0 : 1];
  std::unique_ptr<hsa::Buffer> block;
  if (const std::lock_guard lock(spares.mutex); !spares.blocks.empty()) {
    block = std::move(spares.blocks.back());
    spares.blocks.pop_back();
  }
  if (!block)
    block = std::make_unique<hsa::Buffer>(hsa::Buffer::on_host(size <= kSmallBlock ? kSmallBlock : kLargeBlock));
  return {block.release(), [&spares](hsa::Buffer* used) {
            std::unique_ptr<hsa::Buffer> owned(used);
            const std::lock_guard lock(spares.mutex);
            if (spares.blocks.size() * used->size() < kSpareBytes) spares.blocks.push_back(std::move(owned));
          }};
}

// A region, and the memory that it turned out to be in.
struct Place {
  std::uint64_t gpu_address = 0;  // zero for pageable memory
  std::byte* host = nullptr;      // null for device memory
  std::size_t pitch = 0;
  std::size_t slice_pitch = 0;
  const hsa::Gpu* gpu = nullptr;  // whose memory it is
  bool reachable = false;         // by the stream's kernels
  bool managed = false;
  bool always_synchronous = false;
  hsa::HostAccess host_access = hsa::HostAccess::none;  // to device memory, at the GPU's address

  Place at(std::size_t x, std::size_t y, std::size_t z) const {
    const std::size_t offset = x + y * pitch + z * slice_pitch;
    Place moved = *this;
    if (gpu_address != 0) moved.gpu_address += offset;
    if (host != nullptr) moved.host += offset;
    return moved;
  }
  Region region() const { return {gpu_address, pitch, slice_pitch}; }
};

Place packed_in(const hsa::Buffer& block, const Extent& extent) {
  return {block.address(), block.data(), extent.width, extent.width * extent.height, nullptr, true};
}

// From a region's first byte to one past its last.
std::size_t span_of(const Region& region, const Extent& extent) {
  require(extent.height == 1 || region.pitch >= extent.width);
  std::size_t rows = 0;
  std::size_t slices = 0;
  std::size_t span = 0;
  require(!__builtin_mul_overflow(region.pitch, extent.height - 1, &rows) &&
          !__builtin_mul_overflow(region.slice_pitch, extent.depth - 1, &slices) &&
          !__builtin_add_overflow(rows, extent.width, &span) && (extent.depth == 1 || region.slice_pitch >= span) &&
          !__builtin_add_overflow(span, slices, &span) && region.address + span > region.address);
  return span;
}

enum class Use { read, write };

Place locate(const Region& region, const Extent& extent, Use use, const Device* user = nullptr) {
  require(region.address != 0);
  const std::size_t span = span_of(region, extent);
  Place place{.pitch = region.pitch, .slice_pitch = region.slice_pitch};
  const AllocationPtr allocation = address_space().find(region.address);
  const std::size_t offset = allocation ? allocation->offset_of(region.address) : 0;
  if (!allocation || !address_space().holds(allocation, offset, span, use == Use::write)) {
    // A program may register only the start of a buffer.
    const bool partly_registered = allocation && allocation->kind == MemoryKind::registered &&
                                   region.address == reinterpret_cast<std::uint64_t>(allocation->host) + offset;
    require(!region.must_be_allocated && (!allocation || partly_registered));
    place.host = reinterpret_cast<std::byte*>(region.address);
    return place;
  }
  place.gpu_address = allocation->address + offset;
  if (allocation->host != nullptr) place.host = allocation->host + offset;
  if (allocation->kind == MemoryKind::device) place.gpu = &allocation->device->gpu();
  place.reachable = user != nullptr && address_space().can_reach(*user, *allocation);
  if (!place.reachable) allocation->copied_from_afar = true;
  place.managed = allocation->kind == MemoryKind::managed;
  place.always_synchronous = allocation->sync_memops;
  if (allocation->buffer) place.host_access = allocation->buffer->host_access();
  return place;
}

// Joins slices, and then rows, that lie back to back on both sides.
Extent flatten(Extent extent, const Place& a, const Place& b) {
  const auto rows_fill_slice = [&](const Place& place) { return place.slice_pitch == place.pitch * extent.height; };
  if (extent.depth > 1 && rows_fill_slice(a) && rows_fill_slice(b))
    extent = {extent.width, extent.height * extent.depth};
  if (a.pitch == extent.width && b.pitch == extent.width) extent = {extent.width * extent.height, 1, extent.depth};
  return extent;
}

template <class Action>
void for_each_row(const Extent& extent, const Place& to, const Place& from, Action action) {
  for (std::size_t z = 0; z < extent.depth; ++z) {
    for (std::size_t y = 0; y < extent.height; ++y) action(to.at(0, y, z), from.at(0, y, z));
  }
}

// Cuts a box into parts that each fit a large staging block.
template <class Action>
void for_each_part(const Extent& extent, const Place& to, const Place& from, Action action) {
  const std::size_t width = std::min(extent.width, kLargeBlock);
  const std::size_t height = std::min(extent.height, kLargeBlock / width);
  const std::size_t depth = kLargeBlock / (width * height);
  for (std::size_t z = 0; z < extent.depth; z += depth) {
    for (std::size_t y = 0; y < extent.height; y += height) {
      for (std::size_t x = 0; x < extent.width; x += width) {
        action(Extent{std::min(width, extent.width - x), std::min(height, extent.height - y),
                      std::min(depth, extent.depth - z)},
               to.at(x, y, z), from.at(x, y, z));
      }
    }
  }
}

std::size_t bytes_in(const Extent& extent) { return extent.width * extent.height * extent.depth; }

void copy_on_host(const Extent& extent, const Place& to, const Place& from) {
  for_each_row(extent, to, from, [&](const Place& a, const Place& b) { std::memmove(a.host, b.host, extent.width); });
}

// Copy engines leave the shaders free and are fastest across the bus. Kernels are faster within a GPU, and on rows.
// Returns whether `staging` is kept until the copy is done; if not, the caller must wait before it lets go.
bool copy_on_gpu(Stream& stream, Extent extent, const Place& to, const Place& from,
                 const std::shared_ptr<hsa::Buffer>& staging = nullptr) {
  extent = flatten(extent, to, from);
  const bool one_row = extent.height == 1 && extent.depth == 1;
  const bool crosses_bus = (to.gpu == nullptr) != (from.gpu == nullptr);
  // A kernel would make the caller wait for a staged upload, and a blocking stream may yet have to wait for others.
  const bool may_overtake = !staging || to.gpu == nullptr || stream.kind() == Stream::Kind::non_blocking;
  if (to.reachable && from.reachable &&
      (!one_row || !crosses_bus || (may_overtake && stream.engine_is_in_the_way(to.gpu != nullptr)))) {
    launch_copy(stream, {to.region(), from.region(), extent});
    return false;
  }
  for_each_row(extent, to, from, [&](const Place& a, const Place& b) {
    stream.enqueue(EngineCopy{{a.gpu_address, a.gpu}, {b.gpu_address, b.gpu}, extent.width, staging});
  });
  return true;
}

// The host fills one block while the GPU empties the previous one.
void copy_from_pageable(Stream& stream, const Extent& extent, const Place& to, const Place& from) {
  std::shared_ptr<hsa::Buffer> previous_block;
  FencePtr previous;
  bool must_wait = bytes_in(extent) > kSmallBlock;
  for_each_part(extent, to, from, [&](const Extent& part, const Place& part_to, const Place& part_from) {
    std::shared_ptr<hsa::Buffer> block = staging_block(bytes_in(part));
    copy_on_host(part, packed_in(*block, part), part_from);
    must_wait |= !copy_on_gpu(stream, part, part_to, packed_in(*block, part), block);
    if (previous) previous->wait();
    previous = must_wait ? stream.fence() : nullptr;
    previous_block = std::move(block);
  });
  if (previous) previous->wait();
}

// The host empties one block while the GPU fills the next.
void copy_to_pageable(Stream& stream, const Extent& extent, const Place& to, const Place& from) {
  std::function<void()> finish_previous = [] {};
  for_each_part(extent, to, from, [&](const Extent& part, const Place& part_to, const Place& part_from) {
    std::shared_ptr<hsa::Buffer> block = staging_block(bytes_in(part));
    copy_on_gpu(stream, part, packed_in(*block, part), part_from, block);
    FencePtr filled = stream.fence();
    finish_previous();
    finish_previous = [=, &stream] {
      stream.context().wait(filled);
      copy_on_host(part, part_to, packed_in(*block, part));
    };
  });
  finish_previous();
}

// Between GPUs that cannot reach each other. One block serves all parts, because the stream keeps them in order.
void copy_through_host(Stream& stream, const Extent& extent, const Place& to, const Place& from) {
  const std::shared_ptr<hsa::Buffer> block = staging_block(bytes_in(extent));
  for_each_part(extent, to, from, [&](const Extent& part, const Place& part_to, const Place& part_from) {
    Place middle = packed_in(*block, part);
    middle.reachable = false;
    copy_on_gpu(stream, part, middle, part_from, block);
    copy_on_gpu(stream, part, part_to, middle, block);
  });
}

// On an APU the host's own copy into or out of a staging block may as well go the whole way. Returns whether it did.
bool copy_unstaged(Stream& stream, const Extent& extent, Place to, Place from) {
  if (to.host_access == hsa::HostAccess::none && from.host_access != hsa::HostAccess::read_write) return false;
  const FencePtr earlier = stream.ordered_fence();
  // A small upload does not wait for the stream.
  if (to.gpu != nullptr && bytes_in(extent) <= kSmallBlock && earlier && !earlier->done()) return false;
  stream.context().wait(earlier);
  Place& on_gpu = to.gpu != nullptr ? to : from;
  on_gpu.host = reinterpret_cast<std::byte*>(on_gpu.gpu_address);
  copy_on_host(extent, to, from);
  // The GPU's caches may hold the old bytes. The locked instruction also drains the write-combining buffers.
  ++completions_seen;
  return true;
}

void copy_now(Stream& stream, const Extent& extent, const Place& to, const Place& from) {
  if (copy_unstaged(stream, extent, to, from)) return;
  if (to.host != nullptr && from.host != nullptr) {
    stream.synchronize();
    copy_on_host(extent, to, from);
  } else if (to.gpu_address == 0) {
    copy_to_pageable(stream, extent, to, from);
  } else {
    copy_from_pageable(stream, extent, to, from);
  }
}

bool caller_waits(const Context& context, Blocking blocking, const Place& place) {
  return blocking == Blocking::yes &&
         (place.host != nullptr || place.always_synchronous || (context.flags & CU_CTX_SYNC_MEMOPS) != 0);
}

}  // namespace

void check(const Copy& copy) {
  if (copy.extent.empty()) return;
  locate(copy.to, copy.extent, Use::write);
  locate(copy.from, copy.extent, Use::read);
}

void check(const Fill& fill) {
  if (fill.extent.empty()) return;
  require((fill.to.address | (fill.extent.height > 1 ? fill.to.pitch : 0)) % fill.element_size == 0);
  require(locate(fill.to, fill.extent, Use::write).gpu_address != 0);
}

void run(Stream& stream, const Copy& copy, Blocking blocking) {
  Context& context = stream.context();
  context.check();
  if (copy.extent.empty()) return;
  const Place to = locate(copy.to, copy.extent, Use::write, &context.device());
  const Place from = locate(copy.from, copy.extent, Use::read, &context.device());
  const Extent extent = flatten(copy.extent, to, from);

  const bool pageable = to.gpu_address == 0 || from.gpu_address == 0;
  const bool within_host = to.host != nullptr && from.host != nullptr;
  const bool asynchronous_managed = (to.managed || from.managed) && blocking != Blocking::yes;
  const bool needs_host = pageable || (within_host && !asynchronous_managed);
  if (needs_host && blocking == Blocking::never) {
    return stream.enqueue(HostTask{[=, &context](CUresult status) {
      if (status != CUDA_SUCCESS) return;
      const std::shared_ptr<Stream> service = context.service_stream();
      copy_now(*service, extent, to, from);
      service->synchronize();
    }});
  }
  if (needs_host) {
    // The host's part must take its turn with the legacy stream too.
    if (within_host) stream.ordered_fence();
    copy_now(stream, extent, to, from);
  } else if (to.gpu != nullptr && from.gpu != nullptr && to.gpu != from.gpu && !(to.reachable && from.reachable)) {
    copy_through_host(stream, extent, to, from);
  } else {
    copy_on_gpu(stream, extent, to, from);
  }
  if (caller_waits(context, blocking, to) || caller_waits(context, blocking, from)) stream.synchronize();
}

void run(Stream& stream, const Fill& fill, Blocking blocking) {
  stream.context().check();
  check(fill);
  if (fill.extent.empty()) return;
  const Place to = locate(fill.to, fill.extent, Use::write, &stream.context().device());
  require(to.reachable);
  launch_fill(stream, {to.region(), flatten(fill.extent, to, to), fill.value, fill.element_size});
  if (caller_waits(stream.context(), blocking, to)) stream.synchronize();
}

void upload(Context& context, std::uint64_t address, std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  const std::shared_ptr<Stream> service = context.service_stream();
  copy_from_pageable(*service, {bytes.size()}, {.gpu_address = address, .gpu = &context.device().gpu()},
                     {.host = const_cast<std::byte*>(bytes.data())});
  service->synchronize();
}

}  // namespace cuvee::driver
