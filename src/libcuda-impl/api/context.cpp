#include "libcuda-impl/api/arguments.h"
#include "libcuda-impl/core/address_space.h"
#include "libcuda-impl/core/capture.h"
#include "libcuda-impl/core/event.h"

namespace cuvee::api {
namespace {

unsigned checked_flags(unsigned flags) {
  require((flags & ~CU_CTX_FLAGS_MASK) == 0 && std::popcount(flags & CU_CTX_SCHED_MASK) <= 1);
  return flags;
}

}  // namespace

void cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  out(context) = device_at(device).primary_handle();
  device_at(device).retain_primary();
}

void cuDevicePrimaryCtxRelease_v2(CUdevice device) { device_at(device).release_primary(); }

void cuDevicePrimaryCtxReset_v2(CUdevice device) { device_at(device).reset_primary(); }

void cuDevicePrimaryCtxSetFlags_v2(CUdevice device, unsigned flags) {
  device_at(device).primary()->flags = checked_flags(flags);
}

void cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  const auto context = device_at(device).primary();
  out(flags) = context->flags;
  out(active) = context->active() ? 1 : 0;
}

void cuCtxCreate_v2(CUcontext* context, unsigned flags, CUdevice device) {
  CUcontext& result = out(context);
  result = Context::create(device_at(device), checked_flags(flags))->publish();
  context_stack().push_back(result);
}

void cuCtxCreate_v3(CUcontext* context, CUexecAffinityParam*, int affinity_count, unsigned flags, CUdevice device) {
  require(affinity_count == 0, CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY);
  api::cuCtxCreate_v2(context, flags, device);
}

void cuCtxCreate_v4(CUcontext* context, CUctxCreateParams* parameters, unsigned flags, CUdevice device) {
  const CUctxCreateParams given = parameters != nullptr ? *parameters : CUctxCreateParams{};
  require(given.cigParams == nullptr, CUDA_ERROR_NOT_SUPPORTED);
  api::cuCtxCreate_v3(context, given.execAffinityParams, given.numExecAffinityParams, flags, device);
}

void cuCtxDestroy_v2(CUcontext handle) {
  require(handle != nullptr);
  const auto context = Context::get(handle);
  require(!context->is_primary(), CUDA_ERROR_INVALID_CONTEXT);
  context->destroy();
  if (current_handle() == handle) context_stack().pop_back();
}

void cuCtxAttach(CUcontext* context, unsigned flags) {
  CUcontext& result = out(context);
  require(flags == 0);
  ++current_context_unchecked()->attachments;
  result = current_handle();
}

// Creating a context counts as its first use. The primary context has a count of its own.
void cuCtxDetach(CUcontext handle) {
  require(handle != nullptr && handle == current_handle(), CUDA_ERROR_INVALID_CONTEXT);
  const auto context = Context::get(handle);
  if (context->attachments-- > 0) return;
  context->attachments = 0;
  api::cuCtxDestroy_v2(handle);
}

// No context is limited to a part of the GPU.
void cuCtxGetExecAffinity(CUexecAffinityParam* affinity, CUexecAffinityType type) {
  require(type == CU_EXEC_AFFINITY_TYPE_SM_COUNT, CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY);
  out(affinity) = {type, {{current_context()->device().multiprocessor().count}}};
}

void cuCtxPushCurrent_v2(CUcontext context) {
  require(context != nullptr);
  context_stack().push_back(Context::get(context)->handle());
}

void cuCtxPopCurrent_v2(CUcontext* context) {
  store_if_wanted(context, current_handle());
  require(!context_stack().empty(), CUDA_ERROR_INVALID_CONTEXT);
  context_stack().pop_back();
}

void cuCtxSetCurrent(CUcontext context) {
  if (context != nullptr) Context::get(context);
  if (!context_stack().empty()) context_stack().pop_back();
  if (context != nullptr) context_stack().push_back(context);
}

void cuCtxGetCurrent(CUcontext* context) { out(context) = current_handle(); }

void cuCtxGetDevice_v2(CUdevice* device, CUcontext context) { out(device) = context_from(context)->device().ordinal(); }

void cuCtxGetDevice(CUdevice* device) { api::cuCtxGetDevice_v2(device, nullptr); }

void cuCtxGetId(CUcontext context, unsigned long long* id) { out(id) = context_from(context)->id(); }

void cuCtxGetApiVersion(CUcontext context, unsigned* version) {
  context_from(context);
  // The last version that changed what a context is.
  out(version) = 3020;
}

void cuCtxGetFlags(unsigned* flags) { out(flags) = current_context_unchecked()->flags; }

void cuCtxSetFlags(unsigned flags) { current_context()->flags = checked_flags(flags); }

void cuCtxSynchronize_v2(CUcontext handle) {
  const auto context = context_from(handle);
  capture::forbid(*context);
  context->synchronize();
}

void cuCtxSynchronize() { api::cuCtxSynchronize_v2(nullptr); }

void cuCtxRecordEvent(CUcontext handle, CUevent event_handle) {
  const auto context = context_from(handle);
  const auto event = Event::get(event_handle);
  require(&event->context() == context.get(), CUDA_ERROR_INVALID_HANDLE);
  capture::forbid(*context);
  event->record_whole_context();
}

void cuCtxWaitEvent(CUcontext handle, CUevent event) {
  const auto context = context_from(handle);
  capture::forbid(*context);
  Event::get(event)->hold_up(*context);
}

void cuCtxGetLimit(size_t* value, CUlimit limit) { out(value) = current_context()->limit(limit); }

void cuCtxSetLimit(CUlimit limit, size_t value) { current_context()->set_limit(limit, value); }

// A preference, which CUDA is free to ignore: AMD's LDS and L1 cache are separate.
void cuCtxSetCacheConfig(CUfunc_cache config) {
  require(config >= CU_FUNC_CACHE_PREFER_NONE && config <= CU_FUNC_CACHE_PREFER_EQUAL);
  current_context()->cache_config = config;
}

void cuCtxGetCacheConfig(CUfunc_cache* config) { out(config) = current_context()->cache_config; }

// The manual has it do nothing where the bank size is fixed.
void cuCtxSetSharedMemConfig(CUsharedconfig config) {
  current_context();
  require(config >= CU_SHARED_MEM_CONFIG_DEFAULT_BANK_SIZE && config <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE);
}

void cuCtxGetSharedMemConfig(CUsharedconfig* config) {
  current_context();
  out(config) = CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE;
}

void cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  current_context();
  store_if_wanted(least, 0);
  store_if_wanted(greatest, kHighestPriority);
}

// No cache line is ever set aside, so there is none to give back.
void cuCtxResetPersistingL2Cache() { current_context(); }

void cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  const auto user = current_context();
  const auto owner = Context::get(peer);
  require(flags == 0);
  require(user != owner, CUDA_ERROR_INVALID_CONTEXT);
  require(&user->device() != &owner->device() && user->device().gpu().can_access(owner->device().gpu()),
          CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
  address_space().enable_peer(*user, *owner);
}

void cuCtxDisablePeerAccess(CUcontext peer) { address_space().disable_peer(*current_context(), *Context::get(peer)); }

}  // namespace cuvee::api
