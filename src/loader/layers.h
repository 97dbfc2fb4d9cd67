#pragma once

#include <link.h>

#include <string_view>

namespace cuvee::loader {

// Sends some calls of one of NVIDIA's libraries to its layer, where they are bound from now on. Returns false if there
// are none, or if that was done before.
bool put_layer_over(const link_map& library);

// Whether a layer replaces the function of this name, and with what in this library: null if it has no layer, or
// does not define the function.
bool is_replaced(std::string_view symbol);
void* stub_for(const link_map& library, std::string_view symbol);

// For any library that is being unloaded.
void forget(const link_map& library);

}  // namespace cuvee::loader
