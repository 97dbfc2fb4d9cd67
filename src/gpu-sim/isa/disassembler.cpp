#include "gpu-sim/isa/disassembler.h"

#include <llvm-c/Disassembler.h>
#include <llvm-c/Target.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>

#include "support/error.h"

namespace cuvee::sim::isa {

Disassembler::Disassembler(const GpuTarget& target, u32 wave_size) {
  static std::once_flag registered;
  std::call_once(registered, [] {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUDisassembler();
  });
  const char* features = wave_size == 64 ? "+wavefrontsize64" : "+wavefrontsize32";
  context_ = LLVMCreateDisasmCPUFeatures("amdgcn-amd-amdhsa", std::string(target.processor).c_str(), features, nullptr,
                                         0, nullptr, nullptr);
  if (context_ == nullptr) fail(ErrorKind::internal, "LLVM has no disassembler for {}", target.name);
}

Disassembler::~Disassembler() { LLVMDisasmDispose(context_); }

Disassembly Disassembler::first_instruction(std::span<const std::byte> code) {
  std::array<u8, 20> bytes = {};
  const std::size_t available = std::min(code.size(), bytes.size());
  std::memcpy(bytes.data(), code.data(), available);

  Disassembly result{.size = 4};
  std::memcpy(&result.first_word, bytes.data(), sizeof result.first_word);
  std::array<char, 512> text;
  if (const std::size_t size = LLVMDisasmInstruction(context_, bytes.data(), available, 0, text.data(), text.size())) {
    result.size = size;
    result.text = text.data() + std::strspn(text.data(), " \t");
    result.text.erase(result.text.find_last_not_of(" \n") + 1);
  }
  return result;
}

}  // namespace cuvee::sim::isa
