#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "jit/description.h"
#include "jit/image.h"
#include "libcuda-impl/cuda_api.h"

namespace cuvee::api {

// A call's CUjit_option list. The options that tune NVIDIA's compiler change no result, and are ignored.
class JitOptions {
 public:
  JitOptions(unsigned count, const CUjit_option* options, void** values);

  // Runs a load or link step, and writes the logs and the time into the list. The step returns the info log.
  void run(const std::function<std::string()>& step) const;

  // For the info log: what a module holds. Nothing if the program has no such log.
  std::string summary(const jit::Image& image, const jit::ModuleDescription& description) const;
  bool wants_info() const { return info_.buffer != nullptr && info_.capacity != 0; }

 private:
  struct Log {
    char* buffer = nullptr;
    std::size_t capacity = 0;
    void** size = nullptr;

    void write(std::string_view text) const;
  };

  Log info_, errors_;
  void** wall_time_ = nullptr;
  bool verbose_ = false;
};

}  // namespace cuvee::api
