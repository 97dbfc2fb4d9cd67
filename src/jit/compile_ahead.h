#pragma once

#include <condition_variable>
#include <deque>
#include <list>
#include <mutex>
#include <set>
#include <thread>

#include "jit/answer_cache.h"
#include "jit/description.h"

namespace cuvee::jit {

// Compiles kernels that a program is likely to want into the cache, in workers of its own that get only the CPU time
// which nothing else wants. It starts nothing until it is given a guess. Thread-safe.
class CompileAhead {
 public:
  static constexpr std::size_t kMaxWaiting = 32;
  // Beyond this many instructions of PTX, a wrong guess costs minutes and gigabytes.
  static constexpr std::uint64_t kMaxInstructions = 50'000;

  // With `waits_for_idle_core`, a guess does not even start on a busy machine.
  CompileAhead(AnswerCache& cache, std::filesystem::path worker, unsigned max_workers, bool waits_for_idle_core);
  ~CompileAhead();

  // The kernels are compiled as `missed` is, before those of earlier calls, of which the oldest are dropped.
  void guess(const Request& missed, const Image& image, const LikelyKernels& likely);

  // To be called before compiling a kernel that is needed now. No guess at that kernel starts any more. If the same
  // request is under way, this waits for it, but only for as long as it gets a core.
  void give_way(const Request& needed, const Image& image, const Hash& key);

 private:
  struct Guess {
    Request request;
    Image image;
    KernelDescription kernel;
    BlockSize block;
  };

  struct Lane {
    std::optional<Hash> key;  // of what it compiles
    pid_t worker = 0;
    std::jthread thread;
  };

  void serve(Lane& lane);
  std::optional<Guess> next_guess();
  void compile(Guess& guess, Lane& lane, WorkerPool& pool);

  AnswerCache& cache_;
  const std::filesystem::path worker_;
  const unsigned max_workers_;
  const bool waits_for_idle_core_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Guess> waiting_;
  std::set<Hash> guessed_;
  std::set<Hash> needed_;
  bool is_ending_ = false;
  std::list<Lane> lanes_;  // last, so that the threads end first
};

}  // namespace cuvee::jit
