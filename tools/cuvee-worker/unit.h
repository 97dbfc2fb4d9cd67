#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "amdgpu-codegen/codegen.h"
#include "jit/protocol.h"
#include "ptx-parser/module.h"

namespace llvm {
class LLVMContext;
}

namespace cuvee::worker {

// Made once for each GPU.
codegen::CodeGenerator& generator_for(std::string_view target);

std::unique_ptr<llvm::Module> translate_unit(llvm::LLVMContext& context, codegen::CodeGenerator& generator,
                                             const ptx::Module& module, const jit::Request& request,
                                             std::vector<std::string>* listing = nullptr);

// Links a unit, reads its layout, and checks that libcuda can supply every symbol that it lacks.
jit::CompiledKernel finish_unit(const std::string& relocatable, const ptx::Module& module, std::string_view kernel);

}  // namespace cuvee::worker
