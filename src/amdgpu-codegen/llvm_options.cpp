#include "amdgpu-codegen/llvm_options.h"

#include <llvm/Support/CommandLine.h>

namespace cuvee::codegen {
namespace {

void set(llvm::StringRef name, llvm::StringRef value) {
  llvm::cl::Option* option = llvm::cl::getRegisteredOptions().lookup(name);
  if (option == nullptr || option->addOccurrence(0, name, value)) {
    llvm::reportFatalInternalError("it has no option " + name);
  }
}

}  // namespace

void set_llvm_options() {
  // See keep_spill_lanes.cpp. It is an upper limit: LLVM sets aside only as many registers as the function needs.
  set("amdgpu-num-vgprs-for-wwm-alloc", "256");
  // Programs count on all the shared memory that a kernel does not declare.
  set("disable-promote-alloca-to-lds", "true");
  // PTX's producers have put a 32-bit division beside each 64-bit one already.
  set("amdgpu-bypass-slow-div", "false");
  // They have moved stores out of loops too, and LLVM walks the rest of the function for each one that it moves.
  set("disable-licm-promotion", "true");
  // They have also merged the loads that repeat each other, so a longer search finds almost nothing.
  set("memdep-block-scan-limit", "30");
  // The GPU has no vector that a long sum could be added up in, and the search for one is slow.
  set("slp-vectorize-hor", "false");
}

}  // namespace cuvee::codegen
