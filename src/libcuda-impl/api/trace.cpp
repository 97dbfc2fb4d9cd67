#include "libcuda-impl/api/trace.h"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <optional>

#include "libcuda-impl/api/signatures.h"
#include "libcuda-impl/api/tables.h"
#include "libcuda-impl/core/driver.h"
#include "libcuda-impl/core/function.h"
#include "support/format.h"

namespace cuvee::api {
namespace {

using namespace signatures;

std::string hex(std::uint64_t value) { return cuvee::format("{:#x}", value); }

std::string quoted_text(std::uint64_t address) {
  if (address == 0) return hex(address);
  std::string text = reinterpret_cast<const char*>(address);
  std::ranges::replace_if(text, [](unsigned char letter) { return letter < ' '; }, '?');
  return '"' + text + '"';
}

void append_item(std::string& list, const std::string& item) { list.append(list.empty() ? "" : ", ").append(item); }

std::uint64_t word_at(std::string_view bytes) {
  std::uint64_t word = 0;
  bytes.copy(reinterpret_cast<char*>(&word), sizeof word);
  return word;
}

// Through the kernel, so that a wild pointer which the call refused or never needed cannot crash the trace.
std::optional<std::string> peek(std::uint64_t address, std::size_t size) {
  if (!tracing || address == 0) return {};
  std::string bytes(size, '\0');
  const iovec to{bytes.data(), size}, from{reinterpret_cast<void*>(address), size};
  const int programs_errno = errno;
  const bool whole = process_vm_readv(getpid(), &to, 1, &from, 1, 0) == std::ssize(bytes);
  errno = programs_errno;
  return whole ? std::optional(bytes) : std::nullopt;
}

std::span<const Member> members_of(const auto& owner) { return {kMembers + owner.first, owner.count}; }

class Describer {
 public:
  explicit Describer(bool succeeded) : succeeded_(succeeded) {}

  std::string parameter(const Member& member, std::uint64_t value) {
    const Type& type = kTypes[member.type];
    const std::string name = kNames + member.name;
    if (type.form == Form::input || (type.form == Form::output && succeeded_)) {
      const Type& target = kTypes[type.first];
      const std::optional<std::string> bytes = target.form != Form::opaque ? peek(value, target.size) : std::nullopt;
      if (bytes) return "*" + name + "=" + describe(target, *bytes);
    }
    if (type.size > sizeof value) return name + "={...}";
    return name + "=" + describe(type, {reinterpret_cast<const char*>(&value), type.size});
  }

 private:
  std::string describe(const Type& type, std::string_view bytes) {
    const std::uint64_t word = word_at(bytes);
    switch (type.form) {
      case Form::number: return std::to_string(word);
      case Form::signed_number:
        return std::to_string(type.size == 4 ? static_cast<std::int32_t>(word) : static_cast<std::int64_t>(word));
      case Form::real: return cuvee::format("{}", std::bit_cast<float>(static_cast<std::uint32_t>(word)));
      case Form::text: return quoted_text(word);
      case Form::text_output: return succeeded_ ? quoted_text(word) : hex(word);
      case Form::kernel: return kernel(word);
      case Form::kernel_arguments: return kernel_arguments(word);
      case Form::enumeration: return enumerator(type, static_cast<std::int32_t>(word));
      case Form::structure: return structure(type, bytes);
      case Form::opaque: return "{...}";
      default: return hex(word);
    }
  }

  static std::string enumerator(const Type& type, std::int32_t value) {
    const auto found = std::ranges::find(members_of(type), value, &Member::value);
    return found != members_of(type).end() ? kNames + found->name : std::to_string(value);
  }

  // Most fields of most structures are zero, and are left out.
  std::string structure(const Type& type, std::string_view bytes) {
    std::string list;
    for (const Member& field : members_of(type)) {
      const Type& inner = kTypes[field.type];
      const std::string_view own = bytes.substr(field.value, inner.size);
      if (inner.form != Form::opaque && own.find_first_not_of('\0') == std::string_view::npos) continue;
      append_item(list, cuvee::format("{}={}", kNames + field.name, describe(inner, own)));
    }
    return "{" + list + "}";
  }

  std::string kernel(std::uint64_t handle) {
    // In a child of fork, a thread that is gone may hold the handles' lock.
    if (driver::process_status() != CUDA_SUCCESS) return hex(handle);
    kernel_ = driver::Kernel::find(reinterpret_cast<const void*>(handle));
    if (const auto function = driver::Function::find(reinterpret_cast<const void*>(handle))) {
      kernel_ = function->kernel().shared_from_this();
    }
    return kernel_ ? cuvee::format("{} <{}>", hex(handle), kernel_->description().name) : hex(handle);
  }

  // The driver knows their sizes and not their types.
  std::string kernel_arguments(std::uint64_t address) const {
    if (!kernel_) return hex(address);
    const std::vector<jit::Parameter>& parameters = kernel_->description().parameters;
    const std::optional<std::string> pointers = peek(address, parameters.size() * sizeof(void*));
    if (!pointers) return hex(address);
    std::string list;
    for (std::size_t index = 0; index < parameters.size(); ++index) {
      const std::uint32_t size = parameters[index].size;
      const std::uint64_t pointer = word_at(std::string_view(*pointers).substr(index * sizeof(void*)));
      const std::optional<std::string> bytes = peek(pointer, size);
      append_item(list, !bytes ? "?" : size <= 8 ? hex(word_at(*bytes)) : cuvee::format("{{{} bytes}}", size));
    }
    return "[" + list + "]";
  }

  const bool succeeded_;
  std::shared_ptr<driver::Kernel> kernel_;
};

// For a function of the export tables, which no header describes.
std::string unnamed(const Traced& argument) {
  switch (argument.form) {
    case Traced::Form::number: return std::to_string(static_cast<std::int64_t>(argument.value));
    case Traced::Form::pointer: return hex(argument.value);
    case Traced::Form::text: return quoted_text(argument.value);
    default: return "{...}";
  }
}

}  // namespace

std::string describe_call(const char* name, std::span<const Traced> arguments, CUresult result) {
  const auto signature = std::ranges::find_if(
      functions(), [&](const Signature& known) { return std::strcmp(kNames + known.name, name) == 0; });
  Describer describer(result == CUDA_SUCCESS);
  std::string list;
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    append_item(list, signature != functions().end()
                          ? describer.parameter(members_of(*signature)[index], arguments[index].value)
                          : unnamed(arguments[index]));
  }
  const auto known = std::ranges::find(error_names(), result, &ErrorName::result);
  return cuvee::format("{}({}) = {}", name, list, known != error_names().end() ? known->name : "?");
}

}  // namespace cuvee::api
