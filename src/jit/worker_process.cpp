#include "jit/worker_process.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstring>
#include <sstream>

#include "support/error.h"
#include "support/log.h"
#include "support/process.h"

namespace cuvee::jit {
namespace {

[[noreturn]] void cannot_start(const std::filesystem::path& program, int cause) {
  fail(ErrorKind::system, "cannot start the compile worker {}: {}", program.string(), std::strerror(cause));
}

}  // namespace

WorkerProcess::WorkerProcess(const std::filesystem::path& program, std::chrono::milliseconds time_limit,
                             Priority priority)
    : time_limit_(time_limit) {
  log::debug("starting a compile worker: {}", program.string());
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) cannot_start(program, errno);
  socket_ = Descriptor(ends[0]);
  const Descriptor far_end(ends[1]);
  output_ = Descriptor(memfd_create("cuvee-worker-output", MFD_CLOEXEC));
  if (!socket_ || !far_end || !output_) cannot_start(program, errno);
  // The program's LD_LIBRARY_PATH and LD_PRELOAD may hold another LLVM or libstdc++. The child forks and ends at once.
  wait_for_exit(start_helper(program, std::string(priority == Priority::idle ? kServeWhenIdle : kServe), {"LD_"},
                             {{far_end, STDIN_FILENO}, {output_, STDOUT_FILENO}, {output_, STDERR_FILENO}}));
}

std::optional<Reply> WorkerProcess::ask(const Request& request, const Image* image) {
  std::optional<Reply> reply = exchange(encode(request));
  if (image == nullptr) return reply;
  last_image_ = image->hash();
  if (!reply || reply->status != Reply::Status::needs_image) return reply;
  const std::span<const Image::Part> parts = image->parts();
  return exchange(encode(ImageContents{image->kind(), image->is_text(), {parts.begin(), parts.end()}}));
}

std::optional<Reply> WorkerProcess::exchange(std::string_view message) const {
  if (!send_frame(socket_, message)) return {};
  wait_for_answer();
  const std::optional<std::string> answer = receive_frame(socket_);
  if (!answer) return {};
  // The worker sees the same CUVEE_LOG, but has no standard error of ours to write to.
  std::istringstream output(take_output());
  for (std::string line; std::getline(output, line);) {
    constexpr std::string_view kPrefix = "cuvee: ";
    log::info("{}", line.starts_with(kPrefix) ? line.substr(kPrefix.size()) : line);
  }
  return decode<Reply>(*answer);
}

void WorkerProcess::wait_for_answer() const {
  using namespace std::chrono;
  const auto deadline = steady_clock::now() + time_limit_;
  pollfd socket{.fd = socket_.get(), .events = POLLIN};
  for (;;) {
    const auto left = std::max(ceil<milliseconds>(deadline - steady_clock::now()), milliseconds(0));
    const int ready = poll(&socket, 1, static_cast<int>(std::min<std::int64_t>(left.count(), INT_MAX)));
    if (ready == 0) {
      fail(ErrorKind::internal, "the compile worker gave no answer in {} s, the limit of CUVEE_WORKER_SECONDS.",
           ceil<seconds>(time_limit_).count());
    }
    if (ready > 0 || errno != EINTR) return;
  }
}

// Only the end of it, and only while the worker is not writing.
std::string WorkerProcess::take_output() const {
  constexpr off_t kEnough = 2000;
  const off_t size = lseek(output_.get(), 0, SEEK_CUR);
  if (size <= 0) return {};
  std::string text(kEnough, '\0');
  text.resize(std::max<ssize_t>(pread(output_.get(), text.data(), kEnough, std::max<off_t>(size - kEnough, 0)), 0));
  if (ftruncate(output_.get(), 0) == 0) lseek(output_.get(), 0, SEEK_SET);
  text.resize(text.find_last_not_of('\n') + 1);
  return text;
}

std::string WorkerProcess::last_words() const {
  const std::string text = take_output();
  return text.empty() ? "it was killed, perhaps for lack of memory" : text;
}

}  // namespace cuvee::jit
