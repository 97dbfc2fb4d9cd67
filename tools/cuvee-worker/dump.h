#pragma once

#include <string>
#include <string_view>

#include "cuvee-worker/unit.h"

namespace cuvee::worker {

// The module's text, less its other kernels.
std::string ptx_of_kernel(const ptx::Module& module, std::string_view kernel);

// Each writes the request's dump from that stage on, if it asks for one.
void dump_from_ptx(const ptx::Module& module, const jit::Request& request);
void dump_from_ir(const llvm::Module& unit, const std::vector<std::uint32_t>& atomic_pointers,
                  const jit::Request& request);

}  // namespace cuvee::worker
