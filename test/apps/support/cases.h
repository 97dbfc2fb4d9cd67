#pragma once

// The programs that use this call NVIDIA's libraries and compare with the host. They are written to pass on NVIDIA's
// driver too. Their arguments are shell patterns that choose cases by name, and without any they run all.

#include <cuda_runtime.h>
#include <fnmatch.h>

#include <algorithm>
#include <string>

#include "../../cuda/check.h"

namespace cases {

inline std::vector<const char*> patterns;

inline void choose(int argc, char** argv) {
  patterns.assign(argv + 1, argv + argc);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
}

template <class Body>
void run(const std::string& name, const Body& body) {
  const auto matches = [&](const char* pattern) { return fnmatch(pattern, name.c_str(), 0) == 0; };
  if (!patterns.empty() && std::none_of(patterns.begin(), patterns.end(), matches)) return;
  const int failed_before = check::failed;
  body();
  std::printf("%s %s\n", check::failed == failed_before ? "ok    " : "FAILED", name.c_str());
}

}  // namespace cases
