#pragma once

#include <filesystem>
#include <string_view>

namespace cuvee {

// A new folder under TMPDIR, which goes with all that it holds.
class TemporaryFolder {
 public:
  // Throws one line if it cannot be made.
  explicit TemporaryFolder(std::string_view command);
  TemporaryFolder(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace cuvee
