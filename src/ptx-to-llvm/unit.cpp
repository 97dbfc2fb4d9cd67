#include "ptx-to-llvm/unit.h"

#include <llvm/IR/Constants.h>

#include "ptx-to-llvm/denormals.h"
#include "ptx-to-llvm/translate.h"
#include "support/texture_abi.h"

namespace cuvee::translate {
namespace {

llvm::Type* bytes_type(llvm::LLVMContext& context, std::uint64_t size) {
  return llvm::ArrayType::get(llvm::Type::getInt8Ty(context), size);
}

llvm::GlobalVariable* add_variable(llvm::Module& ir, const llvm::Twine& name, std::uint64_t size, unsigned alignment,
                                   unsigned space, bool defined) {
  llvm::Type* type = bytes_type(ir.getContext(), size);
  auto* variable = new llvm::GlobalVariable(
      ir, type, false, defined ? llvm::GlobalValue::InternalLinkage : llvm::GlobalValue::ExternalLinkage,
      defined ? llvm::PoisonValue::get(type) : nullptr, name, nullptr, llvm::GlobalValue::NotThreadLocal, space);
  variable->setAlignment(llvm::Align(alignment));
  return variable;
}

}  // namespace

Unit::Unit(llvm::Module& ir, const ptx::Module& source, const ptx::Function& kernel, const GpuTarget& target)
    : ir_(ir), source_(source), kernel_(kernel), target_(target), calls_(source, kernel) {
  survey();
  for (const ptx::Function* function : calls_.functions()) {
    llvm::Function* declared = function == &kernel ? declare_kernel() : declare_device_function(*function);
    declared->setConvergent();
    declared->setDoesNotThrow();
    // Without this, LLVM would delete a store through a null pointer, which has to fault.
    declared->addFnAttr(llvm::Attribute::NullPointerIsValid);
    declared->addFnAttr("target-cpu", target.processor);
    declared->addFnAttr("uniform-work-group-size", "true");
    // Outside IEEE mode the GPU's min and max treat every NaN as PTX does, with no instructions to quieten it first.
    declared->addFnAttr("amdgpu-ieee", "false");
    if (flushes_f32_denormals_) declared->addFnAttr("denormal-fp-math-f32", "preserve-sign,preserve-sign");
    functions_[function] = declared;
  }
}

void Unit::survey() {
  bool flush = false;
  bool keep = false;
  for (const ptx::Function* function : calls_.functions()) {
    for (const ptx::Instruction& instruction : source_.body(*function).instructions) {
      const Denormals wish = f32_denormals(instruction);
      flush = flush || wish == Denormals::flush;
      keep = keep || wish == Denormals::keep;
      uses_alloca_ = uses_alloca_ || instruction.opcode == ptx::Opcode::alloca;

      if (instruction.opcode != ptx::Opcode::bar && instruction.opcode != ptx::Opcode::barrier) continue;
      const auto operands = instruction.operands.subspan(instruction.has(ptx::Mod::red) ? 1 : 0);
      if (operands[0].is(ptx::OperandKind::immediate) && operands.size() > 1 && operands[1]) {
        counted_barriers_.set(operands[0].bits % kBarriers);
      }
    }
  }
  flushes_f32_denormals_ = flush && !keep;
}

llvm::Function* Unit::declare_kernel() {
  llvm::LLVMContext& context = ir_.getContext();
  const std::vector<llvm::Type*> params(kernel_.params.size(), llvm::PointerType::get(context, kConstant));
  auto* kernel = llvm::Function::Create(llvm::FunctionType::get(llvm::Type::getVoidTy(context), params, false),
                                        llvm::GlobalValue::ExternalLinkage, kernel_.name, ir_);
  kernel->setCallingConv(llvm::CallingConv::AMDGPU_KERNEL);
  kernel->setVisibility(llvm::GlobalValue::ProtectedVisibility);
  for (const ptx::Variable& param : kernel_.params) {
    llvm::AttrBuilder attributes(context);
    attributes.addByRefAttr(bytes_type(context, param.size)).addAlignmentAttr(param.alignment);
    kernel->addParamAttrs(param.index, attributes);
  }
  return kernel;
}

llvm::Function* Unit::declare_device_function(const ptx::Function& function) {
  llvm::SmallVector<llvm::Type*> params;
  llvm::SmallVector<llvm::Type*> results;
  for (const ptx::Variable& param : function.params) params.push_back(passed_type(param));
  for (const ptx::Variable& result : function.returns) results.push_back(passed_type(result));
  if (uses_alloca_) params.push_back(llvm::Type::getInt32Ty(ir_.getContext()));
  if (calls_.may_exit(function)) results.push_back(llvm::Type::getInt1Ty(ir_.getContext()));
  // No PTX name has a dot, so the prefix keeps this one apart from LLVM's built-in functions and the device library's.
  return llvm::Function::Create(
      llvm::FunctionType::get(llvm::StructType::get(ir_.getContext(), results), params, false),
      llvm::GlobalValue::InternalLinkage, "func." + llvm::Twine(function.name), ir_);
}

llvm::Type* Unit::passed_type(const ptx::Variable& variable) const {
  const std::uint64_t size = passed_size(variable);
  const unsigned piece = size % 8 == 0 ? 8 : 4;
  llvm::Type* type = llvm::Type::getIntNTy(ir_.getContext(), piece * 8);
  return size == piece ? type : llvm::ArrayType::get(type, size / piece);
}

llvm::GlobalVariable* Unit::variable(const ptx::Variable& variable) {
  const bool shared = variable.space == ptx::Space::shared;
  if (shared && variable.is_extern()) return dynamic_shared(variable.alignment);
  llvm::GlobalVariable*& known = variables_[&variable];
  if (known == nullptr) {
    const unsigned space = shared ? kShared : variable.space == ptx::Space::constant ? kConstant : kGlobal;
    known = add_variable(ir_, (shared ? "shared." : "") + llvm::Twine(variable.name), size_in_memory(variable),
                         variable.alignment, space, shared);
  }
  return known;
}

// All .extern .shared arrays start at one address, and LLVM would take two variables for two objects.
llvm::GlobalVariable* Unit::dynamic_shared(unsigned alignment) {
  constexpr llvm::StringLiteral kName = "cuvee.dynamic_shared";
  llvm::GlobalVariable* variable = ir_.getNamedGlobal(kName);
  // Programs declare it as bytes and then use it for vectors, which NVIDIA's placement allows.
  if (variable == nullptr) variable = add_variable(ir_, kName, 0, 16, kShared, false);
  variable->setAlignment(std::max(*variable->getAlign(), llvm::Align(alignment)));
  return variable;
}

std::uint64_t size_in_memory(const ptx::Variable& variable) {
  return ptx::is_opaque(variable.type) ? sizeof(abi::Image) : variable.size;
}

llvm::GlobalVariable* own_shared(llvm::Module& ir, llvm::StringRef name, std::uint64_t bytes, unsigned alignment) {
  llvm::GlobalVariable* variable = ir.getNamedGlobal(name);
  return variable != nullptr ? variable : add_variable(ir, name, bytes, alignment, kShared, true);
}

}  // namespace cuvee::translate
