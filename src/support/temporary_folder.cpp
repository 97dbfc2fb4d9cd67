#include "support/temporary_folder.h"

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "support/error.h"

namespace cuvee {

TemporaryFolder::TemporaryFolder(std::string_view command) {
  const char* parent = std::getenv("TMPDIR");
  if (parent == nullptr || *parent == '\0') parent = "/tmp";
  std::string name = std::filesystem::absolute(parent) / cuvee::format("cuvee-{}-XXXXXX", command);
  if (mkdtemp(name.data()) == nullptr) {
    fail(ErrorKind::system, "cannot make a folder in {}: {}. Set TMPDIR to another.", parent, std::strerror(errno));
  }
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  remove_all(path_, ignored);
}

}  // namespace cuvee
