#pragma once

#include "jit/protocol.h"

namespace cuvee::worker {

// All but the id, which takes reading the whole program.
jit::Build own_files();

Hash own_id(const jit::Build& files);

}  // namespace cuvee::worker
