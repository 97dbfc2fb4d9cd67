#include "cuvee/workers.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "jit/cores.h"

namespace cuvee::commands {

// A command can start with children: after `> >(tee log)` the tee is one, and it ends only when the command has.
AdoptWorkers::AdoptWorkers() {
  siginfo_t child{};
  const bool is_childless = waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) != 0;
  prctl(PR_SET_CHILD_SUBREAPER, is_childless ? 1 : 0);
}

AdoptWorkers::~AdoptWorkers() {
  int has_adopted = 0;
  prctl(PR_GET_CHILD_SUBREAPER, &has_adopted);
  while (has_adopted != 0 && (wait(nullptr) > 0 || errno == EINTR)) {
  }
}

void on_all_cores(std::size_t count, const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  std::once_flag once;
  std::exception_ptr failure;
  const auto serve = [&] {
    try {
      for (std::size_t index = next++; index < count; index = next++) work(index);
    } catch (...) {
      next = count;
      std::call_once(once, [&] { failure = std::current_exception(); });
    }
  };
  std::vector<std::jthread> threads;
  while (threads.size() < std::min<std::size_t>(jit::available_cores(), count)) threads.emplace_back(serve);
  threads.clear();
  if (failure) std::rethrow_exception(failure);
}

}  // namespace cuvee::commands
