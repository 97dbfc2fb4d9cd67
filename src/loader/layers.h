#pragma once

#include <link.h>

namespace cuvee::loader {

// Sends some calls of one of NVIDIA's libraries, which has been mapped but not yet bound to, to its layer.
void put_layer_over(const link_map& library);

// For any library that is being unloaded.
void forget(const link_map& library);

}  // namespace cuvee::loader
