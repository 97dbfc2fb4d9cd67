#include "support/installation.h"

#include "support/files.h"

namespace cuvee {

std::filesystem::path installed_file(std::string_view name) {
  std::filesystem::path beside = own_folder() / name;
  std::filesystem::path under_prefix = (own_folder() / CUVEE_PRIVATE_DIR_FROM_BIN / name).lexically_normal();
  std::error_code error;
  return !exists(beside, error) && exists(under_prefix, error) ? std::move(under_prefix) : std::move(beside);
}

}  // namespace cuvee
