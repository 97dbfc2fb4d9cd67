#pragma once

#include <system_error>

namespace cuvee::sim {

// Makes the current ioctl fail with this errno.
[[noreturn]] inline void refuse(int error) { throw std::system_error(error, std::generic_category()); }

}  // namespace cuvee::sim
