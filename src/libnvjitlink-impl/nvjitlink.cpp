// nvJitLink's entry points. A handle without a Link, as when the program asked for PTX itself, is left to NVIDIA's.

#include <algorithm>

#include "libnvjitlink-impl/link.h"
#include "support/error.h"
#include "support/files.h"
#include "support/handle_table.h"
#include "support/log.h"

namespace cuvee::nvjitlink {
namespace {

using loader::LayeredLibrary;
using Links = HandleTable<Link>;

// Only the codes that every release of the library has.
nvJitLinkResult result_for(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::invalid_ptx: return NVJITLINK_ERROR_PTX_COMPILE;
    case ErrorKind::out_of_memory:
    case ErrorKind::system:
    case ErrorKind::internal: return NVJITLINK_ERROR_INTERNAL;
    default: return NVJITLINK_ERROR_INVALID_INPUT;
  }
}

template <class Action>
nvJitLinkResult guarded(Link* link, const Action& action) try {
  try {
    return action();
  } catch (const Error& error) {
    // The program's own mistakes are for its log. What works with NVIDIA's library but not here is also for the user.
    if (error.kind() == ErrorKind::no_ptx || error.kind() == ErrorKind::unsupported) log::error("{}", error.what());
    if (link != nullptr) link->log_error(error.what());
    return result_for(error.kind());
  }
} catch (const std::exception&) {
  return NVJITLINK_ERROR_INTERNAL;
}

bool is_known(nvJitLinkInputType type) {
  return (type > NVJITLINK_INPUT_NONE && type <= NVJITLINK_INPUT_INDEX) || type == NVJITLINK_INPUT_ANY;
}

}  // namespace

CUVEE_REPLACEMENT nvJitLinkResult cuvee_nvJitLinkCreate(const LayeredLibrary& library, nvJitLinkHandle* handle,
                                                        std::uint32_t count, const char** given) {
  const std::span options(given, given != nullptr ? count : 0);
  const auto needs_no_layer = [](const char* option) {
    return option == nullptr || option == std::string_view("-ptx");
  };
  if (handle == nullptr || options.empty() || std::ranges::any_of(options, needs_no_layer)) {
    return CUVEE_ORIGINAL(library, nvJitLinkCreate)(handle, count, given);
  }
  return guarded(nullptr, [&] {
    const auto link = std::make_shared<Link>(library, options);
    const nvJitLinkResult result = link->create(handle);
    if (result == NVJITLINK_SUCCESS) Links::set(*handle, link);
    return result;
  });
}

CUVEE_REPLACEMENT nvJitLinkResult cuvee_nvJitLinkDestroy(const LayeredLibrary& library, nvJitLinkHandle* handle) {
  // Its inputs outlive the handle that was given them.
  const auto link = handle != nullptr ? Links::find(*handle) : nullptr;
  if (link) Links::erase(*handle);
  return CUVEE_ORIGINAL(library, nvJitLinkDestroy)(handle);
}

CUVEE_REPLACEMENT nvJitLinkResult cuvee_nvJitLinkAddData(const LayeredLibrary& library, nvJitLinkHandle handle,
                                                         nvJitLinkInputType type, const char* data, std::size_t size,
                                                         const char* name) {
  const auto link = Links::find(handle);
  if (!link || data == nullptr || !is_known(type)) {
    return CUVEE_ORIGINAL(library, nvJitLinkAddData)(handle, type, data, size, name);
  }
  return guarded(link.get(), [&] { return link->add(type, {data, size}, name != nullptr ? name : "a linker input"); });
}

CUVEE_REPLACEMENT nvJitLinkResult cuvee_nvJitLinkAddFile(const LayeredLibrary& library, nvJitLinkHandle handle,
                                                         nvJitLinkInputType type, const char* path) {
  const auto link = Links::find(handle);
  if (!link || path == nullptr || !is_known(type)) return CUVEE_ORIGINAL(library, nvJitLinkAddFile)(handle, type, path);
  return guarded(link.get(), [&] { return link->add(type, jit::read_module_file(path), path); });
}

CUVEE_REPLACEMENT nvJitLinkResult cuvee_nvJitLinkComplete(const LayeredLibrary& library, nvJitLinkHandle handle) {
  const auto link = Links::find(handle);
  if (!link) return CUVEE_ORIGINAL(library, nvJitLinkComplete)(handle);
  return guarded(link.get(), [&] { return link->complete(); });
}

CUVEE_REPLACEMENT nvJitLinkResult cuvee_nvJitLinkGetLinkedCubinSize(const LayeredLibrary& library,
                                                                    nvJitLinkHandle handle, std::size_t* size) {
  const auto link = Links::find(handle);
  if (!link || size == nullptr) return CUVEE_ORIGINAL(library, nvJitLinkGetLinkedCubinSize)(handle, size);
  *size = link->cubin().size();
  return link->cubin().empty() ? NVJITLINK_ERROR_INTERNAL : NVJITLINK_SUCCESS;
}

CUVEE_REPLACEMENT nvJitLinkResult cuvee_nvJitLinkGetLinkedCubin(const LayeredLibrary& library, nvJitLinkHandle handle,
                                                                char* bytes) {
  const auto link = Links::find(handle);
  if (!link || bytes == nullptr) return CUVEE_ORIGINAL(library, nvJitLinkGetLinkedCubin)(handle, bytes);
  std::ranges::copy(link->cubin(), bytes);
  return link->cubin().empty() ? NVJITLINK_ERROR_INTERNAL : NVJITLINK_SUCCESS;
}

// A program that did not ask for PTX gets none, though NVIDIA's library may have made some for the layer.
CUVEE_REPLACEMENT nvJitLinkResult cuvee_nvJitLinkGetLinkedPtxSize(const LayeredLibrary& library, nvJitLinkHandle handle,
                                                                  std::size_t* size) {
  if (Links::find(handle)) return NVJITLINK_ERROR_INVALID_INPUT;
  return CUVEE_ORIGINAL(library, nvJitLinkGetLinkedPtxSize)(handle, size);
}

CUVEE_REPLACEMENT nvJitLinkResult cuvee_nvJitLinkGetLinkedPtx(const LayeredLibrary& library, nvJitLinkHandle handle,
                                                              char* ptx) {
  if (Links::find(handle)) return NVJITLINK_ERROR_INVALID_INPUT;
  return CUVEE_ORIGINAL(library, nvJitLinkGetLinkedPtx)(handle, ptx);
}

CUVEE_REPLACEMENT nvJitLinkResult cuvee_nvJitLinkGetErrorLogSize(const LayeredLibrary& library, nvJitLinkHandle handle,
                                                                 std::size_t* size) {
  const auto link = Links::find(handle);
  if (!link || size == nullptr) return CUVEE_ORIGINAL(library, nvJitLinkGetErrorLogSize)(handle, size);
  return guarded(nullptr, [&] {
    *size = link->error_log().size();
    return NVJITLINK_SUCCESS;
  });
}

CUVEE_REPLACEMENT nvJitLinkResult cuvee_nvJitLinkGetErrorLog(const LayeredLibrary& library, nvJitLinkHandle handle,
                                                             char* log) {
  const auto link = Links::find(handle);
  if (!link || log == nullptr) return CUVEE_ORIGINAL(library, nvJitLinkGetErrorLog)(handle, log);
  return guarded(nullptr, [&] {
    std::ranges::copy(link->error_log(), log);
    return NVJITLINK_SUCCESS;
  });
}

}  // namespace cuvee::nvjitlink
