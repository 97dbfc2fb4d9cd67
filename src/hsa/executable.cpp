#include "hsa/executable.h"

#include "support/blocked_signals.h"
#include "support/error.h"

namespace cuvee::hsa {

Executable::Executable(const Gpu& gpu, std::string code_object, std::span<const Variable> variables)
    : agent_(gpu.agent), code_object_(std::move(code_object)) {
  try {
    load(variables);
  } catch (const Error& error) {
    destroy();
    throw Error(error.kind() == ErrorKind::system ? ErrorKind::invalid_image : error.kind(), error.what());
  }
}

Executable::~Executable() { destroy(); }

void Executable::load(std::span<const Variable> variables) {
  check(rocr().hsa_code_object_reader_create_from_memory(code_object_.data(), code_object_.size(), &reader_),
        "read a code object");
  check(rocr().hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr,
                                         &executable_),
        "create an executable");
  for (const Variable& variable : variables) {
    check(rocr().hsa_executable_agent_global_variable_define(executable_, agent_, variable.name.c_str(),
                                                             reinterpret_cast<void*>(variable.address)),
          "define a variable");
  }
  check(rocr().hsa_executable_load_agent_code_object(executable_, agent_, reader_, nullptr, nullptr),
        "load a code object");
  // ROCr may make its first queue here, and a thread with it.
  const BlockedSignals blocked;
  check(rocr().hsa_executable_freeze(executable_, nullptr), "copy code to the GPU");
}

void Executable::destroy() {
  if (executable_.handle != 0) rocr().hsa_executable_destroy(executable_);
  if (reader_.handle != 0) rocr().hsa_code_object_reader_destroy(reader_);
}

std::uint64_t Executable::kernel_object(const std::string& descriptor_symbol) const {
  return symbol_info(descriptor_symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT);
}

std::uint64_t Executable::variable_address(const std::string& name) const {
  return symbol_info(name, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS);
}

std::uint64_t Executable::symbol_info(const std::string& name, hsa_executable_symbol_info_t attribute) const {
  hsa_executable_symbol_t symbol{};
  std::uint64_t value = 0;
  if (rocr().hsa_executable_get_symbol_by_name(executable_, name.c_str(), &agent_, &symbol) != HSA_STATUS_SUCCESS ||
      rocr().hsa_executable_symbol_get_info(symbol, attribute, &value) != HSA_STATUS_SUCCESS) {
    fail(ErrorKind::not_found, "the code object has no symbol {}", name);
  }
  return value;
}

}  // namespace cuvee::hsa
