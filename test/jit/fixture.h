#pragma once

#include "jit/compiler.h"
#include "support/helpers.h"

namespace cuvee::jit {

// A cache of its own, and a script in the worker's place that notes each start.
class Fixture {
 public:
  Fixture() { write_worker(""); }

  // `prelude` is shell text that runs before the real worker does.
  void write_worker(std::string_view prelude) const {
    write_file(options.worker, cuvee::format("#!/bin/sh\necho >>'{}'\n{}\nexec '{}' \"$@\"\n",
                                             (folder / "starts").string(), prelude, real_worker().string()));
    std::filesystem::permissions(options.worker, std::filesystem::perms::owner_all);
  }

  std::size_t starts() const { return exists(folder / "starts") ? file_size(folder / "starts") : 0; }

  // Tells this test's workers from any other process.
  std::string mark() const { return "STARTED_FOR=" + folder.path().string(); }

  pid_t find_worker() const {
    for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
      std::error_code not_ours;
      if (std::filesystem::read_symlink(entry.path() / "exe", not_ours) != real_worker()) continue;
      try {
        if (read_file(entry.path() / "environ").find(mark()) == std::string::npos) continue;
      } catch (const Error&) {
        continue;
      }
      return std::stoi(entry.path().filename());
    }
    FAIL("no worker is running");
    return 0;
  }

  static std::filesystem::path real_worker() { return canonical(test::built_file("../cuvee-worker")); }
  static Image image(std::string_view name) { return Image::from_file(test::built_file(name), 86); }

  const test::ScratchFolder folder;
  Compiler::Options options{.worker = folder / "worker", .cache_dir = folder / "cache", .cache_size = 1 << 30};
  const GpuTarget& gfx1100 = gpu_target("gfx1100");
};

}  // namespace cuvee::jit
