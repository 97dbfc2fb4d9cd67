#pragma once

#include <stdexcept>
#include <string>

#include "support/format.h"

namespace cuvee {

// What went wrong, in terms that every layer shares. libcuda maps each to a CUresult.
enum class ErrorKind {
  invalid_argument,
  invalid_image,  // not a fatbinary, PTX or code object, or a damaged one
  no_ptx,         // only NVIDIA's machine code
  invalid_ptx,
  unsupported,  // valid, but cuvee does not implement it
  not_found,
  out_of_memory,
  system,    // the operating system or ROCr refused
  internal,  // a fault in cuvee or LLVM
};

// The message is for the user: what happened, where, and what to do.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, std::format_string<const Args&...> pattern, const Args&... args) {
  throw Error(kind, cuvee::format(pattern, args...));
}

}  // namespace cuvee
