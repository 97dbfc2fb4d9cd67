#include "libcuda-impl/api/arguments.h"
#include "libcuda-impl/core/capture.h"
#include "libcuda-impl/core/event.h"
#include "libcuda-impl/core/ipc_event.h"

namespace cuvee::api {
namespace {

std::shared_ptr<Event> uncaptured(CUevent handle) {
  std::shared_ptr<Event> event = Event::get(handle);
  capture::forbid(*event);
  return event;
}

}  // namespace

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

void cuStreamGetAttribute(CUstream handle, CUstreamAttrID id, CUstreamAttrValue* value) {
  const auto stream = stream_from(handle);
  out(value) = stream->hints().get(id);
  if (id == CU_STREAM_ATTRIBUTE_PRIORITY) value->priority = stream->priority();
}

void cuStreamSetAttribute(CUstream handle, CUstreamAttrID id, const CUstreamAttrValue* value) {
  const auto stream = stream_from(handle);
  LaunchHints hints = stream->hints();
  hints.set(id, deref(value));
  stream->set_hints(std::move(hints));
}

void cuStreamCopyAttributes(CUstream to, CUstream from) { stream_from(to)->set_hints(stream_from(from)->hints()); }

CUresult cuStreamQuery(CUstream handle) {
  const auto stream = stream_from(handle);
  capture::forbid(*stream);
  const FencePtr fence = stream->fence();
  if (fence && !fence->done()) return CUDA_ERROR_NOT_READY;
  stream->context().wait(nullptr);
  return CUDA_SUCCESS;
}

void cuStreamSynchronize(CUstream handle) {
  const auto stream = stream_from(handle);
  capture::forbid(*stream);
  stream->synchronize();
}

void cuStreamWaitEvent(CUstream handle, CUevent event_handle, unsigned flags) {
  const auto stream = stream_from(handle);
  const auto event = Event::get(event_handle);
  require(flags <= CU_EVENT_WAIT_EXTERNAL);
  if (flags == CU_EVENT_WAIT_EXTERNAL) return capture::add(*stream, WaitWork{event});
  if (!capture::wait(*stream, *event)) event->hold_up(*stream);
}

void cuStreamAddCallback(CUstream handle, CUstreamCallback callback, void* data, unsigned flags) {
  require(callback != nullptr && flags == 0);
  const auto stream = stream_from(handle);
  capture::forbid(*stream);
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
  const auto made = (flags & CU_EVENT_INTERPROCESS) != 0
                        ? std::make_shared<Event>(context, std::make_shared<ipc::EventRecords>())
                        : std::make_shared<Event>(context, timed);
  result = made->publish(context.get());
}

void cuEventDestroy_v2(CUevent event) { Event::get(event)->retire(); }

void cuEventRecordWithFlags(CUevent handle, CUstream stream_handle, unsigned flags) {
  const auto event = Event::get(handle);
  const auto stream = stream_from(stream_handle);
  require(flags <= CU_EVENT_RECORD_EXTERNAL);
  if (flags == CU_EVENT_RECORD_EXTERNAL) return capture::add(*stream, RecordWork{event});
  if (!capture::record(*stream, *event)) event->record(*stream);
}

void cuEventRecord(CUevent event, CUstream stream) { api::cuEventRecordWithFlags(event, stream, 0); }

CUresult cuEventQuery(CUevent event) { return uncaptured(event)->done() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY; }

void cuEventSynchronize(CUevent event) { uncaptured(event)->synchronize(); }

void cuEventElapsedTime_v2(float* milliseconds, CUevent start, CUevent end) {
  out(milliseconds) = uncaptured(end)->milliseconds_since(*uncaptured(start));
}

}  // namespace cuvee::api
