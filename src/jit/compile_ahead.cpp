// A guess holds no claim on its cache entry, and no place in the pool of those who wait. A process cannot take back
// the priority that it gave up, so whoever waited for a guess on a busy machine might wait for ever.

#include "jit/compile_ahead.h"

#include <algorithm>
#include <ctime>
#include <ranges>

#include "jit/cores.h"
#include "support/blocked_signals.h"
#include "support/log.h"

namespace cuvee::jit {
namespace {

using namespace std::chrono_literals;

// Several ticks of the kernel's clock, at which it counts another process's time.
constexpr auto kPatience = 30ms;
constexpr auto kBusyPause = 200ms;

Hash name_of(const Image& image, std::string_view kernel, std::string_view target) {
  return hash_fields({image.hash().bytes(), kernel, target});
}

// Zero if it is not known.
std::chrono::nanoseconds cpu_time(pid_t process) {
  clockid_t clock{};
  timespec time{};
  if (process == 0 || clock_getcpuclockid(process, &clock) != 0 || clock_gettime(clock, &time) != 0) return {};
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

// Programs tend to launch a module's kernels with the same block, unless a kernel shows that it is for another.
LaunchFacts guess_facts(const KernelDescription& kernel, const KernelSurvey& survey, const BlockSize& block) {
  LaunchFacts facts = likely_facts(kernel, survey);
  const bool has_rows = block[1] * block[2] > 1;
  if (block[0] != 0 && !kernel.has_bounds() && survey.has_rows == has_rows) facts.block = block;
  return facts;
}

}  // namespace

CompileAhead::CompileAhead(AnswerCache& cache, std::filesystem::path worker, unsigned max_workers,
                           bool waits_for_idle_core)
    : cache_(cache), worker_(std::move(worker)), max_workers_(max_workers), waits_for_idle_core_(waits_for_idle_core) {}

CompileAhead::~CompileAhead() {
  const std::lock_guard lock(mutex_);
  is_ending_ = true;
  changed_.notify_all();
}

void CompileAhead::guess(const Request& missed, const Image& image, const LikelyKernels& likely) {
  const std::lock_guard lock(mutex_);
  // The program may unload its module at any time.
  std::optional<Image> own;
  for (const KernelDescription* kernel : likely.kernels | std::views::take(kMaxWaiting) | std::views::reverse) {
    const Hash name = name_of(image, kernel->name, missed.target);
    if (needed_.contains(name) || !guessed_.insert(name).second) continue;
    if (!own) own = image.with_own_bytes();
    waiting_.push_front({missed, *own, *kernel, likely.block});
    waiting_.front().request.kernel = kernel->name;
  }
  for (; waiting_.size() > kMaxWaiting; waiting_.pop_back()) {
    guessed_.erase(name_of(waiting_.back().image, waiting_.back().kernel.name, waiting_.back().request.target));
  }
  changed_.notify_all();

  const BlockedSignals blocked;
  while (lanes_.size() < std::min<std::size_t>(max_workers_, waiting_.size())) {
    Lane& lane = lanes_.emplace_back();
    try {
      lane.thread = std::jthread([this, &lane] { serve(lane); });
    } catch (const std::system_error& error) {
      log::debug("cannot start a thread to compile ahead: {}", error.what());
    }
  }
}

void CompileAhead::give_way(const Request& needed, const Image& image, const Hash& key) {
  std::unique_lock lock(mutex_);
  needed_.insert(name_of(image, needed.kernel, needed.target));
  const auto lane = std::ranges::find(lanes_, key, &Lane::key);
  if (lane == lanes_.end()) return;
  for (auto before = cpu_time(lane->worker); before != 0ns;) {
    if (changed_.wait_for(lock, kPatience, [&] { return lane->key != key; })) return;
    const auto after = cpu_time(lane->worker);
    if (after - before < kPatience * 2 / 3) return;
    before = after;
  }
}

void CompileAhead::serve(Lane& lane) {
  WorkerPool pool(worker_, 1, WorkerPool::usual_time_limit(), Priority::idle);
  while (std::optional<Guess> guess = next_guess()) {
    try {
      compile(*guess, lane, pool);
    } catch (const std::exception& error) {
      // The program hears of it if it ever needs the kernel.
      log::debug("cannot compile {} ahead: {}", guess->kernel.name, error.what());
    }
    const std::lock_guard lock(mutex_);
    lane.key.reset();
    changed_.notify_all();
  }
}

std::optional<CompileAhead::Guess> CompileAhead::next_guess() {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [&] { return is_ending_ || !waiting_.empty(); });
    if (is_ending_) return {};
    if (waits_for_idle_core_ && !has_idle_core()) {
      changed_.wait_for(lock, kBusyPause);
      continue;
    }
    Guess guess = std::move(waiting_.front());
    waiting_.pop_front();
    if (!needed_.contains(name_of(guess.image, guess.kernel.name, guess.request.target))) return guess;
  }
}

void CompileAhead::compile(Guess& guess, Lane& lane, WorkerPool& pool) {
  const auto run = [&](const Request& request, const Hash& key) {
    Reply reply = pool.run(request, &guess.image);
    cache_.put(key, reply);
    const std::lock_guard lock(mutex_);
    lane.worker = reply.process;
    return reply;
  };

  const Request surveying{.task = Task::survey, .kernel = guess.kernel.name};
  const Hash survey_key = cache_.key(surveying, guess.image);
  const std::optional<std::string> known = cache_.get(survey_key);
  const auto survey = decode<KernelSurvey>(known ? *known : run(surveying, survey_key).body);
  if (survey.instructions > kMaxInstructions) return;

  guess.request.facts = guess_facts(guess.kernel, survey, guess.block);
  const Hash key = cache_.key(guess.request, guess.image);
  if (cache_.get(key)) return;
  {
    const std::lock_guard lock(mutex_);
    if (needed_.contains(name_of(guess.image, guess.kernel.name, guess.request.target))) return;
    lane.key = key;
  }
  const Reply reply = run(guess.request, key);
  log::debug("guessed at {}, and compiled it ahead in {} ms", guess.kernel.name, reply.cpu_microseconds / 1000);
}

}  // namespace cuvee::jit
