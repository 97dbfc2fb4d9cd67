#pragma once

namespace cuvee::jit {

// How many this process may keep busy: those that it may run on, or fewer if its container has a quota.
unsigned available_cores();

// Whether the machine has more cores than threads that want one, at this moment and apart from the caller.
bool has_idle_core();

}  // namespace cuvee::jit
