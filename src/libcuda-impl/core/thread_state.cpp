#include "libcuda-impl/core/thread_state.h"

#include <pthread.h>

#include "libcuda-impl/core/context.h"
#include "libcuda-impl/core/driver.h"
#include "libcuda-impl/core/stream.h"

namespace cuvee::driver {
namespace {

struct ThreadState {
  std::vector<CUcontext> contexts;
  std::vector<std::weak_ptr<Stream>> streams;
};

// A thread_local object would be destroyed before the main thread's static destructors have made their calls.
constinit thread_local ThreadState* own_state = nullptr;

void end_thread(void* data) {
  const std::unique_ptr<ThreadState> state(static_cast<ThreadState*>(data));
  own_state = nullptr;
  if (process_status() != CUDA_SUCCESS) return;
  for (const auto& known : state->streams) {
    if (const auto stream = known.lock()) stream->destroy();
  }
}

ThreadState& thread_state() {
  if (own_state != nullptr) return *own_state;
  static const pthread_key_t key = [] {
    pthread_key_t created{};
    require(pthread_key_create(&created, end_thread) == 0, CUDA_ERROR_OPERATING_SYSTEM);
    return created;
  }();
  own_state = new ThreadState;
  pthread_setspecific(key, own_state);
  return *own_state;
}

}  // namespace

std::vector<CUcontext>& context_stack() { return thread_state().contexts; }

CUcontext current_handle() {
  const std::vector<CUcontext>& stack = context_stack();
  return stack.empty() ? nullptr : stack.back();
}

std::shared_ptr<Context> current_context_unchecked() {
  CUcontext handle = current_handle();
  require(handle != nullptr, CUDA_ERROR_INVALID_CONTEXT);
  std::shared_ptr<Context> context = Context::find(handle);
  require(context != nullptr, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  return context;
}

std::shared_ptr<Context> current_context() {
  std::shared_ptr<Context> context = current_context_unchecked();
  context->check();
  context->set_active();
  return context;
}

std::shared_ptr<Stream> per_thread_stream(const std::shared_ptr<Context>& context) {
  std::vector<std::weak_ptr<Stream>>& streams = thread_state().streams;
  for (const auto& known : streams) {
    auto stream = known.lock();
    if (stream && &stream->context() == context.get()) return stream;
  }
  std::erase_if(streams, [](const auto& known) { return known.expired(); });
  std::shared_ptr<Stream> stream = Stream::create(context, Stream::Kind::blocking);
  streams.push_back(stream);
  return stream;
}

}  // namespace cuvee::driver
