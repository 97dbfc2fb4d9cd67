#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>

#include "jit/image.h"
#include "jit/protocol.h"
#include "support/descriptor.h"

namespace cuvee::jit {

// A running cuvee-worker, which ends when this object does. It is no child of the program, which may wait for all of
// its children, or ignore them. tools/cuvee-worker/detach.cpp is the other half of that.
class WorkerProcess {
 public:
  WorkerProcess(const std::filesystem::path& program, std::chrono::milliseconds time_limit,
                Priority priority = Priority::normal);

  // Empty if the worker ended first. Throws if it takes longer than its limit. `image` is null for a task without one.
  std::optional<Reply> ask(const Request& request, const Image* image);

  // Why it ended, as far as it could say.
  std::string last_words() const;

  const Hash& last_image() const { return last_image_; }

 private:
  std::optional<Reply> exchange(std::string_view message) const;
  void wait_for_answer() const;
  std::string take_output() const;

  Descriptor socket_;
  Descriptor output_;
  std::chrono::milliseconds time_limit_;
  Hash last_image_;
};

}  // namespace cuvee::jit
