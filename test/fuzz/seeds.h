#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cuvee::test {

// Valid inputs for a target of targets.h, from what the other tests build. To be called in the build folder.
std::vector<std::string> seeds_for(std::string_view target);

}  // namespace cuvee::test
