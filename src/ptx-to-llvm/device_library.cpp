#include "ptx-to-llvm/device_library.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/AttributeMask.h>
#include <llvm/IR/Module.h>
#include <llvm/Linker/Linker.h>

#include "support/error.h"

namespace cuvee::translate {
namespace {

constexpr unsigned char kBitcode[] = {
#include "device_library.inc"
};

// No PTX name has a dot, so a kernel cannot be taken for one of these.
constexpr llvm::StringLiteral kPrefix = "library.";
constexpr llvm::StringLiteral kPrefixInBitcode = "cuvee_";

// clang compiled the function for no GPU in particular, and noted which of the kernel's inputs it does without.
void adopt(llvm::Function& function, const llvm::Function& kernel) {
  llvm::AttributeMask notes;
  for (const llvm::Attribute attribute : function.getAttributes().getFnAttrs()) {
    if (attribute.isStringAttribute()) notes.addAttribute(attribute.getKindAsString());
  }
  function.removeFnAttrs(notes);
  function.setLinkage(llvm::GlobalValue::InternalLinkage);
  function.setDoesNotRecurse();
  function.addFnAttr(llvm::Attribute::NullPointerIsValid);
  for (const char* name : {"target-cpu", "uniform-work-group-size", "amdgpu-ieee", "denormal-fp-math-f32"}) {
    if (kernel.hasFnAttribute(name)) function.addFnAttr(kernel.getFnAttribute(name));
  }
}

}  // namespace

llvm::CallInst* call_device_library(Builder& builder, llvm::StringRef name, llvm::Type* result,
                                    llvm::ArrayRef<llvm::Value*> arguments) {
  const auto types = llvm::map_to_vector(arguments, [](llvm::Value* argument) { return argument->getType(); });
  llvm::FunctionCallee callee = builder.GetInsertBlock()->getModule()->getOrInsertFunction(
      (kPrefix + name).str(), llvm::FunctionType::get(result, types, false));
  llvm::cast<llvm::Function>(callee.getCallee())->setConvergent();
  return builder.CreateCall(callee, arguments);
}

// LLVM lists the hidden printf-buffer argument only for a module that has this.
void require_message_ring(llvm::Module& module) { module.getOrInsertNamedMetadata("llvm.printf.fmts"); }

bool is_device_library_function(const llvm::Function& function) { return function.getName().starts_with(kPrefix); }

bool only_tells_host(const llvm::Function& function) {
  llvm::StringRef name = function.getName();
  return name.consume_front(kPrefix) && (name == "vprintf" || name == "assertfail");
}

void link_device_library(llvm::Function& kernel) {
  llvm::Module& module = *kernel.getParent();
  if (llvm::none_of(module, is_device_library_function)) return;

  const llvm::StringRef bitcode(reinterpret_cast<const char*>(kBitcode), sizeof kBitcode);
  auto library = llvm::getLazyBitcodeModule({bitcode, "device library"}, module.getContext());
  if (!library) fail(ErrorKind::internal, "cannot read the device library: {}", llvm::toString(library.takeError()));
  for (llvm::Function& function : **library) {
    llvm::StringRef name = function.getName();
    if (name.consume_front(kPrefixInBitcode)) function.setName((kPrefix + name).str());
  }
  if (llvm::Linker::linkModules(module, std::move(*library), llvm::Linker::LinkOnlyNeeded)) {
    fail(ErrorKind::internal, "cannot link the device library");
  }
  for (llvm::Function& function : module) {
    if (!function.isDeclaration() && !function.hasFnAttribute("target-cpu")) adopt(function, kernel);
  }
}

}  // namespace cuvee::translate
