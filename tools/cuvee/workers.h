#pragma once

#include <cstddef>
#include <functional>

namespace cuvee::commands {

// Workers detach themselves. Adopting them, and waiting for them, makes `time` count their work. It has to outlive
// their pool, so that it waits only after the pool has hung up.
struct AdoptWorkers {
  AdoptWorkers();
  AdoptWorkers(const AdoptWorkers&) = delete;
  ~AdoptWorkers();
};

// Calls `work` with each number below `count`, in that order as far as several threads have one. After an exception it
// starts no more, and throws the first.
void on_all_cores(std::size_t count, const std::function<void(std::size_t)>& work);

}  // namespace cuvee::commands
