#include "support/format.h"

namespace cuvee {

std::string vformat(std::string_view pattern, std::format_args args) { return std::vformat(pattern, args); }

}  // namespace cuvee
