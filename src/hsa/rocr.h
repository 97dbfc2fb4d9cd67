#pragma once

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <string>
#include <string_view>
#include <vector>

// Every ROCr that cuvee supports has these.
#define CUVEE_ROCR_REQUIRED(X)                   \
  X(hsa_agent_get_info)                          \
  X(hsa_amd_agent_iterate_memory_pools)          \
  X(hsa_amd_agent_memory_pool_get_info)          \
  X(hsa_amd_agents_allow_access)                 \
  X(hsa_amd_interop_map_buffer)                  \
  X(hsa_amd_interop_unmap_buffer)                \
  X(hsa_amd_memory_async_copy)                   \
  X(hsa_amd_memory_fill)                         \
  X(hsa_amd_memory_lock_to_pool)                 \
  X(hsa_amd_memory_pool_allocate)                \
  X(hsa_amd_memory_pool_free)                    \
  X(hsa_amd_memory_pool_get_info)                \
  X(hsa_amd_memory_unlock)                       \
  X(hsa_amd_profiling_get_dispatch_time)         \
  X(hsa_amd_profiling_set_profiler_enabled)      \
  X(hsa_amd_queue_set_priority)                  \
  X(hsa_amd_register_system_event_handler)       \
  X(hsa_code_object_reader_create_from_memory)   \
  X(hsa_code_object_reader_destroy)              \
  X(hsa_executable_agent_global_variable_define) \
  X(hsa_executable_create_alt)                   \
  X(hsa_executable_destroy)                      \
  X(hsa_executable_freeze)                       \
  X(hsa_executable_get_symbol_by_name)           \
  X(hsa_executable_load_agent_code_object)       \
  X(hsa_executable_symbol_get_info)              \
  X(hsa_init)                                    \
  X(hsa_isa_from_name)                           \
  X(hsa_isa_get_info_alt)                        \
  X(hsa_iterate_agents)                          \
  X(hsa_queue_create)                            \
  X(hsa_queue_destroy)                           \
  X(hsa_queue_inactivate)                        \
  X(hsa_queue_load_read_index_scacquire)         \
  X(hsa_queue_store_write_index_screlease)       \
  X(hsa_shut_down)                               \
  X(hsa_signal_create)                           \
  X(hsa_signal_destroy)                          \
  X(hsa_signal_load_scacquire)                   \
  X(hsa_signal_silent_store_screlease)           \
  X(hsa_signal_store_screlease)                  \
  X(hsa_signal_wait_scacquire)                   \
  X(hsa_status_string)                           \
  X(hsa_system_get_info)

// An older ROCr lacks these, and then cuvee lacks virtual memory, or sharing between processes.
#define CUVEE_ROCR_OPTIONAL(X)                     \
  X(hsa_amd_portable_export_dmabuf)                \
  X(hsa_amd_vmem_address_free)                     \
  X(hsa_amd_vmem_address_reserve_align)            \
  X(hsa_amd_vmem_export_shareable_handle)          \
  X(hsa_amd_vmem_get_alloc_properties_from_handle) \
  X(hsa_amd_vmem_handle_create)                    \
  X(hsa_amd_vmem_handle_release)                   \
  X(hsa_amd_vmem_import_shareable_handle)          \
  X(hsa_amd_vmem_map)                              \
  X(hsa_amd_vmem_set_access)                       \
  X(hsa_amd_vmem_unmap)

namespace cuvee::hsa {

// AMD's HSA runtime, opened with dlopen.
struct Rocr {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument names a member.
#define CUVEE_ROCR_MEMBER(name) decltype(&::name) name = nullptr;
  CUVEE_ROCR_REQUIRED(CUVEE_ROCR_MEMBER)
  CUVEE_ROCR_OPTIONAL(CUVEE_ROCR_MEMBER)
#undef CUVEE_ROCR_MEMBER
};

namespace detail {
extern Rocr loaded_rocr;
}

// The one that open_rocr() opened last.
inline const Rocr& rocr() { return detail::loaded_rocr; }

// The GPUs that the kernel driver has, whether or not ROCr knows them.
std::vector<std::string> installed_processors();

// Where to look for ROCr, best first. The machine's own matches its kernel driver, but may be too old for its GPUs.
std::vector<std::string> rocr_candidates();

// Opens and initialises one of them, on the simulated GPUs if CUVEE_SIM names any. Throws not_found if the library
// cannot be loaded, and another Error if it cannot start.
void open_rocr(const std::string& path);

// The line for a user whose GPUs did not start because of `problem`, with what to try.
std::string explain_failed_start(std::string_view problem);

// Throws an Error that says "cannot <action>", and why.
void check(hsa_status_t status, std::string_view action);

}  // namespace cuvee::hsa
