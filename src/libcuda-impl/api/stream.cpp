#include "libcuda-impl/api/arguments.h"
#include "libcuda-impl/core/event.h"

namespace cuvee::api {

void cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int priority) {
  CUstream& result = out(stream);
  require(flags <= CU_STREAM_NON_BLOCKING);
  const auto context = current_context();
  const auto kind = flags == CU_STREAM_NON_BLOCKING ? Stream::Kind::non_blocking : Stream::Kind::blocking;
  result = Stream::create(context, kind, priority)->publish(context.get());
}

void cuStreamCreate(CUstream* stream, unsigned flags) { api::cuStreamCreateWithPriority(stream, flags, 0); }

void cuStreamDestroy_v2(CUstream stream) { Stream::get(stream)->destroy(); }

void cuStreamGetPriority(CUstream stream, int* priority) { out(priority) = stream_from(stream)->priority(); }

void cuStreamGetFlags(CUstream stream, unsigned* flags) {
  out(flags) = stream_from(stream)->kind() == Stream::Kind::non_blocking ? CU_STREAM_NON_BLOCKING : CU_STREAM_DEFAULT;
}

void cuStreamGetId(CUstream stream, unsigned long long* id) { out(id) = stream_from(stream)->id(); }

void cuStreamGetDevice(CUstream stream, CUdevice* device) {
  out(device) = stream_from(stream)->context().device().ordinal();
}

void cuStreamGetCtx(CUstream stream, CUcontext* context) { out(context) = stream_from(stream)->context().handle(); }

void cuStreamGetCtx_v2(CUstream stream, CUcontext* context, CUgreenCtx* green_context) {
  store_if_wanted(context, stream_from(stream)->context().handle());
  store_if_wanted(green_context, nullptr);
}

CUresult cuStreamQuery(CUstream handle) {
  const auto stream = stream_from(handle);
  const FencePtr fence = stream->fence();
  if (fence && !fence->done()) return CUDA_ERROR_NOT_READY;
  stream->context().wait(nullptr);
  return CUDA_SUCCESS;
}

void cuStreamSynchronize(CUstream stream) { stream_from(stream)->synchronize(); }

void cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  require(flags == CU_EVENT_WAIT_DEFAULT);
  Event::get(event)->hold_up(*stream_from(stream));
}

void cuStreamAddCallback(CUstream handle, CUstreamCallback callback, void* data, unsigned flags) {
  require(callback != nullptr && flags == 0);
  const auto stream = stream_from(handle);
  stream->enqueue(HostTask{[=, &context = stream->context()](CUresult status) {
    context.run_host_function([&] { callback(handle, status, data); });
  }});
}

void cuEventCreate(CUevent* event, unsigned flags) {
  CUevent& result = out(event);
  const bool timed = (flags & CU_EVENT_DISABLE_TIMING) == 0;
  require((flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS)) == 0);
  require(!timed || (flags & CU_EVENT_INTERPROCESS) == 0);
  const auto context = current_context();
  result = std::make_shared<Event>(context, timed)->publish(context.get());
}

void cuEventDestroy_v2(CUevent event) { Event::get(event)->retire(); }

void cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags) {
  require(flags == CU_EVENT_RECORD_DEFAULT);
  Event::get(event)->record(*stream_from(stream));
}

void cuEventRecord(CUevent event, CUstream stream) { api::cuEventRecordWithFlags(event, stream, 0); }

CUresult cuEventQuery(CUevent event) { return Event::get(event)->done() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY; }

void cuEventSynchronize(CUevent event) { Event::get(event)->synchronize(); }

void cuEventElapsedTime_v2(float* milliseconds, CUevent start, CUevent end) {
  out(milliseconds) = Event::get(end)->milliseconds_since(*Event::get(start));
}

}  // namespace cuvee::api
