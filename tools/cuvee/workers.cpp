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

AdoptWorkers::AdoptWorkers() { prctl(PR_SET_CHILD_SUBREAPER, 1); }

AdoptWorkers::~AdoptWorkers() {
  while (wait(nullptr) > 0 || errno == EINTR) {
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
