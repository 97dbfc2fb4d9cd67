#include "gpu-sim/kfd/libdrm.h"

#include <amdgpu.h>
#include <amdgpu_drm.h>
#include <unistd.h>

#include <cerrno>
#include <map>
#include <mutex>

#include "gpu-sim/kfd/refusal.h"

namespace cuvee::sim::libdrm {
namespace {

// What ROCr holds as an amdgpu_device_handle.
struct Device {
  Gpu* gpu = nullptr;
  int file = -1;
};

// What ROCr holds as an amdgpu_bo_handle.
struct Buffer {
  Gpu& gpu;
  Mapping memory;
  bool is_peers;
};

struct State {
  Driver& driver;
  std::mutex mutex;
  std::map<int, Gpu*> gpu_of_file;
  std::map<const Gpu*, Device> devices;
};

// Never destroyed, because ROCr still calls in at exit.
State* state = nullptr;

int negative_errno_of(const auto& action) {
  try {
    action();
    return 0;
  } catch (const std::system_error& error) {
    return -error.code().value();
  }
}

int initialize_device(int file, std::uint32_t* major, std::uint32_t* minor, Device** handle) {
  const std::lock_guard lock(state->mutex);
  const auto found = state->gpu_of_file.find(file);
  if (found == state->gpu_of_file.end()) return -EBADF;
  Device& device = state->devices[found->second];
  if (device.gpu == nullptr) device = {found->second, state->driver.allocations().open_device()};
  *major = 3;
  *minor = 57;
  *handle = &device;
  return 0;
}

int deinitialize_device(Device*) { return 0; }
int device_file(Device* device) { return device->file; }
const char* product_name(Device* device) { return device->gpu->card().product_name; }

int describe_device(Device* device, amdgpu_gpu_info* info) {
  *info = {};
  info->asic_id = device->gpu->card().device_id;
  info->family_id = device->gpu->card().family_id;
  info->ids_flags = device->gpu->target().integrated ? AMDGPU_IDS_FLAGS_FUSION : 0;
  info->gpu_counter_freq = kRealtimeClockHz / 1000;
  return 0;
}

int import_buffer(Device* device, amdgpu_bo_handle_type type, std::uint32_t file, amdgpu_bo_import_result* result) {
  return negative_errno_of([&] {
    if (type != amdgpu_bo_handle_type_dma_buf_fd) refuse(EINVAL);
    const BufferFile source(static_cast<int>(file));
    const Gpu& owner = state->driver.gpu(source.gpu_id());
    if (!device->gpu->reaches(owner)) refuse(EINVAL);
    const Pages pages = source.map();
    auto* buffer =
        new Buffer{*device->gpu, {.size = source.size(), .host = pages.get(), .owner = pages}, &owner != device->gpu};
    *result = {reinterpret_cast<amdgpu_bo_handle>(buffer), buffer->memory.size};
  });
}

int free_buffer(Buffer* buffer) {
  delete buffer;
  return 0;
}

int map_or_unmap(Buffer* buffer, std::uint64_t offset, std::uint64_t size, std::uint64_t address, std::uint64_t flags,
                 std::uint32_t operation) {
  return negative_errno_of([&] {
    const Mapping& memory = buffer->memory;
    if ((offset | size | address) % kPageSize != 0 || offset > memory.size || size > memory.size - offset) {
      refuse(EINVAL);
    }
    const Mapping mapping{.address = address,
                          .size = size,
                          .host = memory.host + offset,
                          .writable = (flags & AMDGPU_VM_PAGE_WRITEABLE) != 0,
                          .executable = (flags & AMDGPU_VM_PAGE_EXECUTABLE) != 0,
                          .owner = memory.owner};
    const bool accessible = (flags & (AMDGPU_VM_PAGE_READABLE | AMDGPU_VM_PAGE_WRITEABLE)) != 0;
    if (operation == AMDGPU_VA_OP_UNMAP) {
      state->driver.allocations().unmap_buffer(mapping, buffer->gpu);
    } else if (operation != AMDGPU_VA_OP_MAP) {
      refuse(EINVAL);
    } else if (accessible) {
      state->driver.allocations().map_buffer(mapping, buffer->gpu, buffer->is_peers);
    }
  });
}

// ROCr asks every buffer for a name, and with that for the offset at which the host would map it. Nothing here maps
// them to the host, so one name and one offset serve for all.
int name_buffer(Buffer*, amdgpu_bo_handle_type type, std::uint32_t* name) {
  *name = 1;
  return type == amdgpu_bo_handle_type_kms ? 0 : -EINVAL;
}

int run_command(int, unsigned long command, void* args, unsigned long) {
  if (command != DRM_AMDGPU_GEM_MMAP) return -EINVAL;
  static_cast<drm_amdgpu_gem_mmap*>(args)->out.addr_ptr = Storage::kUnreachableOffset;
  return 0;
}

int map_buffer_to_host(Buffer*, void**) { return -EPERM; }

}  // namespace

void use(Driver& driver) { state = new State{.driver = driver}; }

std::span<const Redirection> redirections() {
  static const Redirection table[] = {
      redirect("drmOpenRender", open_render_node),
      redirect("drmClose", close),
      redirect("drmCommandWriteRead", run_command),
      redirect("amdgpu_device_initialize", initialize_device),
      redirect("amdgpu_device_deinitialize", deinitialize_device),
      redirect("amdgpu_device_get_fd", device_file),
      redirect("amdgpu_get_marketing_name", product_name),
      redirect("amdgpu_query_gpu_info", describe_device),
      redirect("amdgpu_bo_import", import_buffer),
      redirect("amdgpu_bo_export", name_buffer),
      redirect("amdgpu_bo_free", free_buffer),
      redirect("amdgpu_bo_va_op", map_or_unmap),
      redirect("amdgpu_bo_cpu_map", map_buffer_to_host),
  };
  return table;
}

int open_render_node(int minor) {
  const std::size_t index = minor - render_minor_of(0);
  if (index >= state->driver.gpu_count()) {
    errno = ENOENT;
    return -1;
  }
  const int file = state->driver.allocations().open_device();
  const std::lock_guard lock(state->mutex);
  state->gpu_of_file[file] = &state->driver.gpu_at(index);
  return file;
}

}  // namespace cuvee::sim::libdrm
