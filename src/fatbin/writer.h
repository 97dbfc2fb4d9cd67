#pragma once

#include <string>
#include <string_view>

namespace cuvee::fatbin {

// A fatbinary that holds this PTX alone, and that NVIDIA's driver and tools also read. A few zeros follow it, because
// some programs drop what they take for a final NUL. Throws ErrorKind::invalid_ptx without .version and .target.
std::string wrap_ptx(std::string_view ptx);

}  // namespace cuvee::fatbin
