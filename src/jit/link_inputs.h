#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "jit/image.h"

namespace cuvee::jit {

// The relocatable device code in a host's object file or archive. Throws ErrorKind::invalid_image.
std::vector<Image> images_in_host_object(std::string_view bytes, const std::string& origin, int compute_capability);

}  // namespace cuvee::jit
