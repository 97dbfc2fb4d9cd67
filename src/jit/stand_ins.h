#pragma once

#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "jit/answer_cache.h"

namespace cuvee::jit {

// `cuvee precompile` cannot know how a kernel will be launched. So it compiles a stand-in, which suits every launch and
// every mode of the GPU. A launch that finds no variant of its own takes that, and notes in the cache which variant it
// wanted. The next `cuvee precompile` compiles those. `cuvee bench` takes no stand-in. Thread-safe.
//
// Stand-ins have keys of their own, so without that command nothing depends on what the cache holds.
class StandIns {
 public:
  explicit StandIns(AnswerCache& cache) : cache_(cache) {}

  // The request whose answer stands in for that of `request`, and where that is kept.
  static Request general(Request request);
  Hash key(const Request& request, const Image& image);

  // For a request that the cache has no answer to.
  std::optional<std::string> take(const Request& request, const Image& image);

  // The requests that took the same stand-in as `request` would.
  std::vector<Request> wanted(const Request& request, const Image& image);

 private:
  void note(const Request& request, const Hash& stand_in);

  AnswerCache& cache_;
  std::mutex mutex_;
  std::set<Hash> noted_;  // by this process
  bool has_warned_ = false;
};

}  // namespace cuvee::jit
