#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "libcuda-impl/cuda_api.h"

namespace cuvee::api {

// A call's CUjit_option list. The options that tune NVIDIA's compiler change no result, and are ignored.
class JitOptions {
 public:
  JitOptions(unsigned count, const CUjit_option* options, void** values);

  // Runs a load or link step, and writes the logs and the time into the list.
  void run(const std::function<void()>& step) const;

 private:
  struct Log {
    char* buffer = nullptr;
    std::size_t capacity = 0;
    void** size = nullptr;

    void write(std::string_view text) const;
  };

  Log info_, errors_;
  void** wall_time_ = nullptr;
};

}  // namespace cuvee::api
