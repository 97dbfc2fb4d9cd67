#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "support/temporary_folder.h"

namespace cuvee::doctor {

struct Outcome {
  enum class End { exited, crashed, hung, interrupted };

  End end = End::exited;
  int code = 0;  // the exit status, or else the signal
  double seconds = 0;
  std::vector<std::string> lines;  // of both standard streams, less the middle of a long output

  bool succeeded() const { return end == End::exited && code == 0; }
  // Such as "crashed: Segmentation fault".
  std::string describe() const;
};

// Runs programs as `cuvee run` does, and outlives whatever they do. While it exists, Ctrl-C ends only the program.
class Runner {
 public:
  Runner();
  Runner(const Runner&) = delete;
  ~Runner();

  // The program gets a scratch folder and cache, and no variable that would change its behaviour but the choice of GPU.
  Outcome run(const std::vector<std::string>& command, unsigned timeout_seconds,
              const std::vector<std::string>& variables = {});

  // After that, it starts nothing.
  int interruption() const { return interruption_; }

 private:
  bool wait_for(pid_t process, unsigned seconds);

  std::optional<TemporaryFolder> scratch_;
  int interruption_ = 0;
};

// The cuvee command.
std::filesystem::path own_program();

}  // namespace cuvee::doctor
