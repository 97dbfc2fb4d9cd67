// `cuvee compile` writes one file for many kernels, with their variables defined, so that it can be loaded as it is.
// Each kernel is still compiled alone, as it is for libcuda, into a piece: a relocatable object if the output is a code
// object, and otherwise bitcode. The pieces are then joined.

#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/Bitcode/BitcodeWriter.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Support/AMDGPUAddrSpace.h>

#include <map>

#include "amdgpu-codegen/link.h"
#include "cuvee-worker/tasks.h"
#include "cuvee-worker/unit.h"
#include "ptx-to-llvm/translate.h"
#include "support/error.h"

namespace cuvee::worker {
namespace {

using jit::Output;

// Defines module variables in an LLVM module, each with those whose address it holds.
class VariableWriter {
 public:
  explicit VariableWriter(llvm::Module& output) : output_(output), context_(output.getContext()) {}

  void define(const ptx::Variable& first) {
    address_of(first);
    while (!pending_.empty()) {
      const ptx::Variable& variable = *pending_.back();
      pending_.pop_back();
      // It is never constant, because the host may write even to .const.
      llvm::GlobalVariable* global = globals_[&variable];
      global->replaceInitializer(initial_value(variable));
      global->setAlignment(llvm::Align(variable.alignment));
      global->setExternallyInitialized(true);
    }
  }

 private:
  llvm::Constant* address_of(const ptx::Variable& variable) {
    llvm::GlobalVariable*& global = globals_[&variable];
    if (global == nullptr) {
      global = new llvm::GlobalVariable(output_, byte(), /*isConstant=*/false, llvm::GlobalValue::ExternalLinkage,
                                        nullptr, variable.name, nullptr, llvm::GlobalValue::NotThreadLocal,
                                        llvm::AMDGPUAS::GLOBAL_ADDRESS);
      pending_.push_back(&variable);
    }
    return global;
  }

  llvm::Constant* initial_value(const ptx::Variable& variable) {
    std::vector<llvm::Constant*> fields;
    std::uint64_t next = 0;
    const auto add_bytes_until = [&](std::uint64_t end) {
      const llvm::StringRef given = llvm::StringRef(variable.initializer).slice(next, end);
      if (!given.empty()) fields.push_back(llvm::ConstantDataArray::getString(context_, given, /*AddNull=*/false));
      if (const std::uint64_t zeros = end - next - given.size()) {
        fields.push_back(llvm::Constant::getNullValue(llvm::ArrayType::get(byte(), zeros)));
      }
      next = end;
    };
    for (const ptx::Relocation& relocation : variable.relocations) {
      if (relocation.offset < next) continue;
      if (!starts_whole_address(variable, relocation)) {
        fail(ErrorKind::unsupported, "{} holds a part of an address, which a code object cannot.", variable.name);
      }
      add_bytes_until(relocation.offset);
      fields.push_back(llvm::ConstantExpr::getGetElementPtr(
          byte(), address_of(*relocation.target),
          llvm::ConstantInt::getSigned(llvm::Type::getInt64Ty(context_), relocation.addend)));
      next += kAddressSize;
    }
    add_bytes_until(translate::size_in_memory(variable));
    return llvm::ConstantStruct::getAnon(context_, fields, /*Packed=*/true);
  }

  // In a packed struct, nvcc spells an address byte by byte.
  static bool starts_whole_address(const ptx::Variable& variable, const ptx::Relocation& first) {
    const ptx::Relocation* end = variable.relocations.data() + variable.relocations.size();
    unsigned covered = 0;
    for (const ptx::Relocation* part = &first; part != end && covered < kAddressSize; covered += part++->size) {
      if (part->offset != first.offset + covered || part->first_byte != covered || part->target != first.target ||
          part->addend != first.addend) {
        return false;
      }
    }
    return covered == kAddressSize;
  }

  llvm::Type* byte() const { return llvm::Type::getInt8Ty(context_); }

  static constexpr unsigned kAddressSize = 8;
  llvm::Module& output_;
  llvm::LLVMContext& context_;
  std::map<const ptx::Variable*, llvm::GlobalVariable*> globals_;
  std::vector<const ptx::Variable*> pending_;
};

void link_bitcode(llvm::Linker& linker, llvm::LLVMContext& context, const std::string& bitcode) {
  auto piece = llvm::parseBitcodeFile(llvm::MemoryBufferRef(bitcode, "piece"), context);
  if (!piece) fail(ErrorKind::internal, "cannot read a compiled kernel: {}", toString(piece.takeError()));
  if (linker.linkInModule(std::move(*piece))) fail(ErrorKind::internal, "cannot join the compiled kernels.");
}

}  // namespace

std::string compile_piece(const LoadedModule& module, const jit::Request& request) {
  codegen::CodeGenerator& generator = generator_for(request.target);
  llvm::LLVMContext context;
  context.setDiscardValueNames(request.output == Output::code_object);
  const auto unit = translate_unit(context, generator, module.ptx.value(), request);
  if (request.output != Output::unoptimized_ir) generator.optimize(*unit);

  jit::CompiledKernel piece;
  if (request.output == Output::code_object) {
    piece.code_object = generator.emit_relocatable(*unit);
    piece.variables = finish_unit(piece.code_object, *module.ptx, request.kernel).variables;
  } else {
    for (const llvm::GlobalVariable& global : unit->globals()) piece.variables.emplace_back(global.getName());
    llvm::raw_string_ostream stream(piece.code_object);
    llvm::WriteBitcodeToFile(*unit, stream, /*ShouldPreserveUseListOrder=*/true);
  }
  return jit::encode(piece);
}

std::string join(const LoadedModule& module, const jit::Request& request) {
  const ptx::Module& source = module.ptx.value();
  codegen::CodeGenerator& generator = generator_for(request.target);
  llvm::LLVMContext context;
  llvm::Module joined(source.name(), context);
  generator.adopt(joined);

  VariableWriter writer(joined);
  const auto define = [&](const ptx::Variable* variable) {
    if (variable != nullptr && is_defined_in_memory(*variable)) writer.define(*variable);
  };
  if (request.kernel.empty()) {
    for (const ptx::Variable& variable : source.variables()) define(&variable);
  }
  std::vector<std::string> pieces;
  for (const std::string& input : request.inputs) {
    auto piece = jit::decode<jit::CompiledKernel>(input);
    for (const std::string& name : piece.variables) define(source.find_variable(name));
    pieces.push_back(std::move(piece.code_object));
  }

  if (request.output == Output::code_object) {
    if (!joined.global_empty() || pieces.empty()) pieces.push_back(generator.emit_relocatable(joined));
    return codegen::link(pieces);
  }
  llvm::Linker linker(joined);
  for (const std::string& piece : pieces) link_bitcode(linker, context, piece);
  return request.output == Output::assembly ? generator.emit_assembly(joined) : codegen::print_ir(joined);
}

std::string assemble(const jit::Request& request) {
  return generator_for(request.target).assemble(request.inputs.at(0), request.origin);
}

}  // namespace cuvee::worker
