#pragma once

#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <type_traits>

#include "libcuda-impl/cuda_api.h"

// What every exported function does around its implementation.
namespace cuvee::api {

enum class Mode {
  before_init,  // works at any time
  legacy,
  per_thread,  // the null stream is the thread's own default stream
};

// Of the call that this thread is in.
inline constinit thread_local bool per_thread_default_stream = false;

// An argument, as the trace shows it.
struct Traced {
  enum class Form { number, pointer, text, other };

  template <class T>
  explicit Traced(const T& argument) {
    if constexpr (std::is_pointer_v<T>) {
      form = std::is_same_v<T, const char*> ? Form::text : Form::pointer;
      value = reinterpret_cast<std::uint64_t>(argument);
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      form = std::is_same_v<T, CUdeviceptr> ? Form::pointer : Form::number;
      value = static_cast<std::uint64_t>(argument);
    } else if constexpr (sizeof argument <= sizeof value) {
      std::memcpy(&value, &argument, sizeof argument);
    }
  }

  Form form = Form::other;
  std::uint64_t value = 0;
};

extern const bool tracing;
// Writes a call to the trace if that is on, and to the error log if it failed.
void report(const char* name, std::initializer_list<Traced> arguments, CUresult result, bool failed) noexcept;

// The error that forbids a call now, if there is one.
CUresult admit(Mode mode);

// For a catch block. Tells the user, once, of what they must act on.
CUresult current_error(const char* name) noexcept;

CUresult unsupported(const char* name) noexcept;

// Not inlined, so that functions with the same parameters share one copy.
template <class Result, class... Arguments>
[[gnu::noinline]] CUresult call(const char* name, Mode mode, Result (*function)(Arguments...),
                                std::type_identity_t<Arguments>... arguments) noexcept {
  CUresult result = admit(mode);
  // A result that is returned, such as "not ready", is an answer.
  bool failed = result != CUDA_SUCCESS;
  try {
    if (!failed) {
      if constexpr (std::is_void_v<Result>) {
        function(arguments...);
      } else {
        result = function(arguments...);
      }
    }
  } catch (...) {
    result = current_error(name);
    failed = true;
  }
  if (tracing || failed) report(name, {Traced(arguments)...}, result, failed);
  return result;
}

}  // namespace cuvee::api
