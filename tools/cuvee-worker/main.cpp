// Does what needs the PTX parser or LLVM, for libcuda and the cuvee command. jit/protocol.h says how it is asked.

#include <poll.h>
#include <sched.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "amdgpu-codegen/fatal_errors.h"
#include "cuvee-worker/detach.h"
#include "cuvee-worker/dump.h"
#include "cuvee-worker/loaded_module.h"
#include "cuvee-worker/own_build.h"
#include "cuvee-worker/tasks.h"
#include "jit/protocol.h"

namespace cuvee::worker {
namespace {

using jit::Reply;
using jit::Task;

// A program that has stopped meeting new kernels gets the memory back.
constexpr int kIdleMilliseconds = 60'000;

void run_only_when_idle() {
  const sched_param none{};
  if (sched_setscheduler(0, SCHED_IDLE, &none) != 0) fail(ErrorKind::system, "it cannot lower its priority");
}

class Server {
 public:
  explicit Server(Descriptor socket) : socket_(std::move(socket)) {}

  [[noreturn]] void run() {
    for (;;) {
      const auto request = jit::decode<jit::Request>(receive());
      const std::clock_t start = std::clock();
      Reply reply = answer(request);
      reply.stamps = build_.stamps;
      reply.process = getpid();
      reply.cpu_microseconds = std::clock() - start;
      reply.peak_memory = peak_memory();
      jit::send_frame(socket_, jit::encode(reply));
      if (reply.is_last) leave();
      // A kernel that is surveyed is mostly compiled next.
      if (request.task != Task::survey) modules_.forget_bodies();
    }
  }

 private:
  // Without LLVM's static destructors, which only take time.
  [[noreturn]] static void leave() { std::_Exit(EXIT_SUCCESS); }

  std::string receive() {
    pollfd socket{.fd = socket_.get(), .events = POLLIN};
    if (poll(&socket, 1, kIdleMilliseconds) == 0) leave();
    std::optional<std::string> frame = jit::receive_frame(socket_);
    if (!frame) leave();
    return std::move(*frame);
  }

  Reply answer(const jit::Request& request) {
    const auto failure = [](ErrorKind kind, std::string message) {
      const bool is_last = kind == ErrorKind::internal || kind == ErrorKind::out_of_memory;
      return Reply{.status = Reply::Status::failed, .body = std::move(message), .error = kind, .is_last = is_last};
    };
    try {
      Reply reply;
      codegen::catch_fatal_errors([&] { reply.body = perform(request); });
      return reply;
    } catch (const Error& error) {
      return failure(error.kind(), error.what());
    } catch (const std::bad_alloc&) {
      return failure(ErrorKind::out_of_memory, "the compile worker ran out of memory.");
    } catch (const std::exception& error) {
      return failure(ErrorKind::internal, error.what());
    }
  }

  std::string perform(const jit::Request& request) {
    switch (request.task) {
      case Task::identify: build_.id = own_id(build_); return jit::encode(build_);
      case Task::describe: return jit::encode(describe(module_of(request)));
      case Task::compile: return jit::encode(compile(module_of(request), request));
      case Task::compile_piece: return compile_piece(module_of(request), request);
      case Task::join: return join(module_of(request), request);
      case Task::assemble: return assemble(request);
      case Task::survey: return jit::encode(survey(module_of(request), request));
      case Task::excerpt: return ptx_of_kernel(module_of(request).ptx.value(), request.kernel);
      case Task::link: return linked_text(module_of(request));
    }
    fail(ErrorKind::internal, "the compile worker was given an unknown task.");
  }

  const LoadedModule& module_of(const jit::Request& request) {
    if (const LoadedModule* known = modules_.find(request.image)) return *known;
    jit::send_frame(socket_, jit::encode(Reply{.status = Reply::Status::needs_image}));
    const std::string frame = receive();
    return modules_.add(request.image, request.origin, jit::decode<jit::ImageContents>(frame));
  }

  const Descriptor socket_;
  jit::Build build_ = own_files();
  RecentModules modules_;
};

}  // namespace
}  // namespace cuvee::worker

int main(int argc, char** argv) {
  const std::string_view mode = argc == 2 ? argv[1] : "";
  if (mode != cuvee::jit::kServe && mode != cuvee::jit::kServeWhenIdle) {
    std::fputs("cuvee-worker is started by cuvee. To compile a file, use `cuvee compile`.\n", stderr);
    return 2;
  }
  try {
    cuvee::Descriptor socket = cuvee::worker::detach();
    if (mode == cuvee::jit::kServeWhenIdle) cuvee::worker::run_only_when_idle();
    cuvee::worker::Server(std::move(socket)).run();
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
}
