// Makes a kernel from a file in CUVEE_REPLACE_DIR, and checks that it fits where the program's own kernel would be.
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>

#include <algorithm>

#include "amdgpu-codegen/link.h"
#include "cuvee-worker/dump.h"
#include "cuvee-worker/tasks.h"
#include "jit/dump_file.h"
#include "ptx-to-llvm/translate.h"
#include "support/error.h"

namespace cuvee::worker {
namespace {

bool can_stand_for(const ptx::Variable& known, const ptx::Variable& edited) {
  const auto same = [](const ptx::Relocation& x, const ptx::Relocation& y) {
    return x.offset == y.offset && x.addend == y.addend && x.target->name == y.target->name;
  };
  return known.space == edited.space && known.size == edited.size && known.alignment >= edited.alignment &&
         known.initializer == edited.initializer && std::ranges::equal(known.relocations, edited.relocations, same);
}

class Replacement {
 public:
  Replacement(const ptx::Module& original, const jit::Request& request)
      : original_(original),
        request_(request),
        generator_(generator_for(request.target)),
        file_(jit::read_dump_file(request.replacement)) {}

  jit::CompiledKernel compile() {
    const std::string_view name = request_.replacement;
    jit::CompiledKernel kernel = name.ends_with(".ptx")  ? from_ptx()
                                 : name.ends_with(".ll") ? from_ir()
                                                         : from_assembly();
    const codegen::CodeObjectInfo info = codegen::read_code_object(kernel.code_object);
    const auto layout = std::ranges::find(info.kernels, request_.kernel, &KernelLayout::name);
    if (layout == info.kernels.end()) {
      refuse("it has no kernel of that name{}", name.ends_with(".s") ? " in its .amdgpu_metadata" : "");
    }
    check_parameters(*layout);
    check_atomic_pointers(*layout, kernel.atomic_pointers);
    check_shape(*layout);
    check_symbols(info);
    kernel.layout = *layout;
    kernel.variables = info.undefined_symbols;
    return kernel;
  }

 private:
  template <class... Args>
  [[noreturn]] void refuse(std::format_string<const Args&...> pattern, const Args&... args) const {
    fail(ErrorKind::invalid_image, "{} cannot replace it: {}.", request_.replacement, cuvee::format(pattern, args...));
  }

  jit::CompiledKernel from_ptx() {
    ptx::Module module(file_.text, request_.replacement);
    if (!original_.address_taken().empty()) module = ptx::Module(with_other_kernels(module), request_.replacement);
    check_module(module);
    dump_from_ptx(module, request_);
    const auto unit = translate_unit(context_, generator_, module, request_);
    generator_.optimize(*unit);
    return {.code_object = generator_.emit_code_object(*unit), .atomic_pointers = translate::atomic_pointers(*unit)};
  }

  // A call through a pointer can reach the functions whose addresses they take.
  std::string with_other_kernels(const ptx::Module& module) const {
    std::string text(module.text());
    for (const ptx::Function& function : original_.functions()) {
      const ptx::Function* own = module.find_function(function.name);
      if (function.is_kernel && function.name != request_.kernel && (own == nullptr || !own->has_body)) {
        text.append("\n").append(function.text);
      }
    }
    return text;
  }

  // The program's module has made the variables, and its other kernels hand out the addresses of functions.
  void check_module(const ptx::Module& module) const {
    for (const ptx::Variable& variable : module.variables()) {
      if (!is_defined_in_memory(variable)) continue;
      const ptx::Variable* known = original_.find_variable(variable.name);
      if (known == nullptr || !can_stand_for(*known, variable)) {
        refuse("it adds or changes the variable {}, and all kernels share the program's own", variable.name);
      }
    }
    for (const ptx::Function* known : original_.address_taken()) {
      const ptx::Function* function = module.find_function(known->name);
      if (function == nullptr || function->address != known->address) {
        refuse("it moves or drops {}, to which the program has pointers. Put new functions after the others",
               known->name);
      }
    }
  }

  jit::CompiledKernel from_ir() {
    const auto unit = generator_.read_ir(context_, file_.text, request_.replacement);
    jit::CompiledKernel kernel{.atomic_pointers = atomic_pointers()};
    dump_from_ir(*unit, kernel.atomic_pointers, request_);
    kernel.code_object = generator_.emit_code_object(*unit);
    return kernel;
  }

  jit::CompiledKernel from_assembly() {
    return {.code_object = generator_.assemble(file_.text, request_.replacement), .atomic_pointers = atomic_pointers()};
  }

  std::vector<std::uint32_t> atomic_pointers() {
    if (file_.atomic_pointers) return *file_.atomic_pointers;
    try {
      return translate::atomic_pointers(*translate_unit(context_, generator_, original_, request_));
    } catch (const Error& error) {
      // Then the file is not made from a dump, and relies on nothing that cuvee would have to check.
      if (error.kind() == ErrorKind::unsupported) return {};
      throw;
    }
  }

  void check_parameters(const KernelLayout& layout) const {
    const std::vector<ptx::Variable>& wanted = original_.find_function(request_.kernel)->params;
    std::vector<KernelArgument> given = layout.arguments;
    std::erase_if(given, [](const KernelArgument& argument) { return argument.kind != ArgumentKind::parameter; });
    if (given.size() != wanted.size()) {
      refuse("it has {} parameters, and the program passes {}", given.size(), wanted.size());
    }
    for (const ptx::Variable& parameter : wanted) {
      const KernelArgument& argument = given[parameter.index];
      if (argument.offset == parameter.offset && argument.size == parameter.size) continue;
      refuse("its parameter {} has {} bytes at offset {}, and the program passes {} at offset {}", parameter.index,
             argument.size, argument.offset, parameter.size, parameter.offset);
    }
  }

  // A launch would look up no pointer for such an offset, and run the atomics on any memory.
  void check_atomic_pointers(const KernelLayout& layout, const std::vector<std::uint32_t>& offsets) const {
    for (const std::uint64_t offset : offsets) {
      const auto holds_it = [&](const KernelArgument& argument) {
        return argument.kind == ArgumentKind::parameter && offset >= argument.offset &&
               offset + sizeof(std::uint64_t) <= std::uint64_t{argument.offset} + argument.size;
      };
      if (std::ranges::none_of(layout.arguments, holds_it)) {
        refuse("its atomic-pointers has the offset {}, where no parameter has room for a pointer", offset);
      }
    }
  }

  void check_shape(const KernelLayout& layout) const {
    if (layout.wave_size != generator_.target().wave_size) {
      refuse("its waves have {} lanes, and those of a {} have {}", layout.wave_size, request_.target,
             generator_.target().wave_size);
    }
    // The driver checks launches against the program's own kernel, so the file must suit all that this variant gets.
    const jit::KernelDescription own = describe_kernel(original_, *original_.find_function(request_.kernel));
    const BlockSize block = request_.facts.knows_block() ? request_.facts.block : own.required_block;
    if (block[0] == 0) {
      if (layout.max_block_size >= own.most_threads() && layout.required_block[0] == 0) return;
      refuse("its variant is for any block of up to {} threads, and it is not", own.most_threads());
    }
    if (threads_in(block) > layout.max_block_size ||
        (layout.required_block[0] != 0 && layout.required_block != block)) {
      refuse("it is not for blocks of {}x{}x{} threads", block[0], block[1], block[2]);
    }
  }

  void check_symbols(const codegen::CodeObjectInfo& info) const {
    for (const std::string& symbol : info.undefined_symbols) {
      const ptx::Variable* variable = original_.find_variable(symbol);
      if (variable == nullptr || !is_defined_in_memory(*variable)) refuse("nothing defines {}", symbol);
    }
    for (const codegen::CodeObjectInfo::Variable& variable : info.variables) {
      if (original_.find_variable(variable.name) != nullptr) {
        refuse("it has its own copy of the program's variable {}. Remove that definition", variable.name);
      }
    }
  }

  const ptx::Module& original_;
  const jit::Request& request_;
  codegen::CodeGenerator& generator_;
  const jit::DumpFile file_;
  llvm::LLVMContext context_;
};

}  // namespace

jit::CompiledKernel compile_replacement(const ptx::Module& original, const jit::Request& request) {
  const ptx::Function* kernel = original.find_function(request.kernel);
  if (kernel == nullptr || !kernel->is_kernel) fail(ErrorKind::not_found, "the module has no such kernel.");
  return Replacement(original, request).compile();
}

}  // namespace cuvee::worker
