#include "jit/description.h"

#include <algorithm>

namespace cuvee::jit {
namespace {

template <class Named>
const Named* find_sorted(const std::vector<Named>& items, std::string_view name) {
  const auto found = std::ranges::lower_bound(items, name, std::less<>(), &Named::name);
  return found != items.end() && found->name == name ? &*found : nullptr;
}

}  // namespace

const KernelDescription* ModuleDescription::find_kernel(std::string_view name) const {
  return find_sorted(kernels, name);
}

const VariableDescription* ModuleDescription::find_variable(std::string_view name) const {
  return find_sorted(variables, name);
}

}  // namespace cuvee::jit
