#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "libcuda-impl/cuda_api.h"

// What signatures.py reads from CUDA's headers, for the trace. The tables refer to each other by index, because each
// pointer in them would be a relocation at every start.
namespace cuvee::api::signatures {

enum class Form : std::uint8_t {
  number,
  signed_number,
  real,
  address,  // or flags
  text,
  text_output,
  kernel,            // a CUfunction or a CUkernel
  kernel_arguments,  // of the kernel that came before
  enumeration,
  structure,
  opaque,
  input,   // a pointer to one value, which the function reads
  output,  // a pointer to one value, which it writes if it succeeds
};

struct Type {
  Form form;
  std::uint16_t size;
  std::uint16_t first, count;  // its members; or for a pointer, `first` is the type that it points to
};

// A parameter, a field with its offset, or an enumerator with its value.
struct Member {
  std::uint32_t name;
  std::uint16_t type;
  std::int32_t value;
};

struct Signature {
  std::uint32_t name;  // as exported
  std::uint16_t first, count;
};

extern const char kNames[];
extern const Type kTypes[];
extern const Member kMembers[];
std::span<const Signature> functions();

}  // namespace cuvee::api::signatures
