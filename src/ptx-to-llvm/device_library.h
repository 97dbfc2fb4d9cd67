#pragma once

#include "ptx-to-llvm/types.h"

// The functions under device/, which are written in C++ and come as bitcode.
namespace cuvee::translate {

// Calls cuvee_NAME, which must take exactly these types.
llvm::CallInst* call_device_library(Builder& builder, llvm::StringRef name, llvm::Type* result,
                                    llvm::ArrayRef<llvm::Value*> arguments);

// For a module that calls one which writes to abi::MessageRing.
void require_message_ring(llvm::Module& module);

// Whether this stands for one of them, before they are linked.
bool is_device_library_function(const llvm::Function& function);

// Whether it is printf or a failed assertion, which write nothing that a kernel can read.
bool only_tells_host(const llvm::Function& function);

// Defines the ones that were called, for the kernel's GPU and denormal mode.
void link_device_library(llvm::Function& kernel);

}  // namespace cuvee::translate
