#include "libcuda-impl/api/jit_options.h"

#include <chrono>
#include <cstring>

#include "libcuda-impl/core/failure.h"
#include "support/error.h"

namespace cuvee::api {

using driver::require;

JitOptions::JitOptions(unsigned count, const CUjit_option* options, void** values) {
  require(count == 0 || (options != nullptr && values != nullptr));
  for (unsigned i = 0; i < count; ++i) {
    require(options[i] >= 0 && options[i] < CU_JIT_NUM_OPTIONS);
    // An integer is passed in place of the pointer.
    const auto number = static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(values[i]));
    switch (options[i]) {
      case CU_JIT_WALL_TIME: wall_time_ = &values[i]; break;
      case CU_JIT_INFO_LOG_BUFFER: info_.buffer = static_cast<char*>(values[i]); break;
      case CU_JIT_ERROR_LOG_BUFFER: errors_.buffer = static_cast<char*>(values[i]); break;
      case CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES: info_ = {info_.buffer, number, &values[i]}; break;
      case CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES: errors_ = {errors_.buffer, number, &values[i]}; break;
      case CU_JIT_LOG_VERBOSE: verbose_ = number != 0; break;
      case CU_JIT_GLOBAL_SYMBOL_COUNT:
        if (number != 0) fail(ErrorKind::unsupported, "cuvee does not support CU_JIT_GLOBAL_SYMBOL_NAMES");
        break;
      default: break;
    }
  }
}

void JitOptions::Log::write(std::string_view text) const {
  const bool has_room = buffer != nullptr && capacity != 0;
  const std::size_t length = has_room ? text.copy(buffer, capacity - 1) : 0;
  if (has_room) buffer[length] = '\0';
  if (size != nullptr) *size = reinterpret_cast<void*>(length);
}

// It cannot tell of registers, because no kernel has been compiled yet.
std::string JitOptions::summary(const jit::Image& image, const jit::ModuleDescription& description) const {
  if (!wants_info()) return "";
  std::string text = cuvee::format("{}: ", image.origin());
  if (const unsigned version = description.ptx_version; version != 0)
    text += cuvee::format("PTX {}.{} for sm_{}, ", version / 10, version % 10, description.ptx_target);
  text += cuvee::format("kernels: {}, variables: {}\n", description.kernels.size(), description.variables.size());
  if (!verbose_) return text;
  for (const jit::KernelDescription& kernel : description.kernels)
    text += cuvee::format("kernel {}, parameters: {}\n", kernel.name, kernel.parameters.size());
  for (const jit::VariableDescription& variable : description.variables)
    text += cuvee::format("variable {}, bytes: {}\n", variable.name, variable.size);
  return text;
}

void JitOptions::run(const std::function<std::string()>& step) const {
  const auto start = std::chrono::steady_clock::now();
  info_.write("");
  errors_.write("");
  try {
    info_.write(step());
  } catch (const Error& error) {
    errors_.write(error.what());
    throw;
  }
  const float milliseconds = std::chrono::duration<float, std::milli>(std::chrono::steady_clock::now() - start).count();
  if (wall_time_ != nullptr) std::memcpy(static_cast<void*>(wall_time_), &milliseconds, sizeof milliseconds);
}

}  // namespace cuvee::api
