#include "ptx-parser/ptxas.h"

#include <unistd.h>

#include <cstdlib>

#include "support/files.h"
#include "support/format.h"

namespace cuvee::ptx {

Verdict ask_ptxas(const std::string& text, std::string_view architecture) {
  const auto stem = std::filesystem::temp_directory_path() / cuvee::format("cuvee-parser-test-{}", getpid());
  const std::string input = stem.string() + ".ptx", log = stem.string() + ".log";
  write_file(input, text);
  const char* ptxas = std::getenv("PTXAS");
  const std::string command =
      cuvee::format("'{}' -c -O0 -arch={} '{}' -o /dev/null 2>'{}'", ptxas ? ptxas : "ptxas", architecture, input, log);
  const bool is_valid = std::system(command.c_str()) == 0;  // NOLINT(bugprone-command-processor)
  Verdict verdict{is_valid, read_file(log)};
  std::filesystem::remove(input);
  std::filesystem::remove(log);
  return verdict;
}

}  // namespace cuvee::ptx
