#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "hsa/system.h"

namespace cuvee::hsa {

// A code object, loaded on one GPU.
class Executable {
 public:
  struct Variable {
    std::string name;
    std::uint64_t address = 0;
  };

  // `variables` defines the code object's external symbols. Throws invalid_image if the loader refuses it.
  Executable(const Gpu& gpu, std::string code_object, std::span<const Variable> variables);
  ~Executable();
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  // Both throw not_found.
  std::uint64_t kernel_object(const std::string& descriptor_symbol) const;
  std::uint64_t variable_address(const std::string& name) const;

 private:
  void load(std::span<const Variable> variables);
  void destroy();
  std::uint64_t symbol_info(const std::string& name, hsa_executable_symbol_info_t attribute) const;

  hsa_agent_t agent_;
  std::string code_object_;  // the loader, and debuggers, read it for as long as it is loaded
  hsa_code_object_reader_t reader_{};
  hsa_executable_t executable_{};
};

}  // namespace cuvee::hsa
