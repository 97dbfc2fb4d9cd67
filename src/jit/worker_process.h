#pragma once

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
  explicit WorkerProcess(const std::filesystem::path& program);

  // Empty if the worker ended first. `image` is null for the tasks that have none.
  std::optional<Reply> ask(const Request& request, const Image* image);

  // Why it ended, as far as it could say.
  std::string last_words() const;

  const Hash& last_image() const { return last_image_; }

 private:
  std::optional<Reply> exchange(std::string_view message) const;

  Descriptor socket_;
  Descriptor output_;
  Hash last_image_;
};

}  // namespace cuvee::jit
