#include "amdgpu-codegen/codegen.h"

#include <llvm-c/Target.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/DiagnosticHandler.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Target/TargetMachine.h>

#include "amdgpu-codegen/back_end.h"
#include "amdgpu-codegen/carry_fold.h"
#include "amdgpu-codegen/fatal_errors.h"
#include "amdgpu-codegen/late_passes.h"
#include "amdgpu-codegen/link.h"
#include "amdgpu-codegen/llvm_options.h"
#include "amdgpu-codegen/pipeline.h"
#include "amdgpu-codegen/uniformity.h"
#include "support/error.h"

namespace cuvee::codegen {
namespace {

constexpr unsigned kCodeObjectVersion = 500;

// Without a handler, LLVM prints an error and exits.
struct DiagnosticCollector : llvm::DiagnosticHandler {
  std::string errors;
  bool only_limits = true;

  bool handleDiagnostics(const llvm::DiagnosticInfo& info) override {
    if (info.getSeverity() != llvm::DS_Error) return true;
    llvm::raw_string_ostream stream(errors);
    llvm::DiagnosticPrinterRawOStream printer(stream);
    if (!errors.empty()) stream << '\n';
    info.print(printer);
    only_limits &= llvm::isa<llvm::DiagnosticInfoResourceLimit>(info) || info.getKind() == llvm::DK_Unsupported;
    return true;
  }
};

void run_llvm(llvm::LLVMContext& context, const std::function<void()>& work) {
  std::unique_ptr<llvm::DiagnosticHandler> previous = context.getDiagnosticHandler();
  context.setDiagnosticHandler(std::make_unique<DiagnosticCollector>());
  catch_fatal_errors(work);
  const std::unique_ptr<llvm::DiagnosticHandler> ours = context.getDiagnosticHandler();
  context.setDiagnosticHandler(std::move(previous));
  const auto& collector = static_cast<const DiagnosticCollector&>(*ours);
  const std::string errors = llvm::StringRef(collector.errors).rtrim().str();
  if (errors.empty()) return;
  if (collector.only_limits) fail(ErrorKind::unsupported, "it is beyond what the GPU can do: {}", errors);
  fail(ErrorKind::internal, "LLVM reported: {}", errors);
}

void initialize_llvm() {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTarget();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUAsmPrinter();
  LLVMInitializeAMDGPUAsmParser();
  LLVMInitializeAMDGPUDisassembler();
  set_llvm_options();
}

std::unique_ptr<llvm::TargetMachine> make_machine(const GpuTarget& target) {
  [[maybe_unused]] static const bool initialized = (initialize_llvm(), true);
  const llvm::Triple triple("amdgcn-amd-amdhsa");
  std::string error;
  const llvm::Target* backend = llvm::TargetRegistry::lookupTarget(triple, error);
  if (backend == nullptr) fail(ErrorKind::system, "this LLVM has no AMDGPU back end: {}", error);
  llvm::TargetOptions options;
  options.MCOptions.AsmVerbose = true;
  std::string features = cuvee::format("+wavefrontsize{}", target.wave_size);
  for (const auto& [name, mode] : {std::pair("sramecc", target.sramecc), std::pair("xnack", target.xnack)}) {
    if (mode >= GpuMode::off) features += cuvee::format(",{}{}", mode == GpuMode::on ? '+' : '-', name);
  }
  return std::unique_ptr<llvm::TargetMachine>(backend->createTargetMachine(
      triple, target.processor, features, options, llvm::Reloc::PIC_, {}, llvm::CodeGenOptLevel::Aggressive));
}

std::string emit(llvm::TargetMachine& machine, llvm::Module& module, llvm::CodeGenFileType type, Listing listing = {}) {
  llvm::SmallString<0> bytes;
  run_llvm(module.getContext(), [&] {
    llvm::raw_svector_ostream stream(bytes);
    for (const llvm::Function& function : module) {
      if (!function.isDeclaration()) disable_carry_fold(machine, function);
    }
    run_back_end(machine, module, type, stream, listing);
  });
  return std::string(bytes);
}

}  // namespace

CodeGenerator::CodeGenerator(const GpuTarget& target) : target_(target), machine_(make_machine(target)) {}
CodeGenerator::~CodeGenerator() = default;

void CodeGenerator::adopt(llvm::Module& module) {
  module.setTargetTriple(machine_->getTargetTriple());
  module.setDataLayout(machine_->createDataLayout());
  module.setModuleFlag(llvm::Module::Error, "amdhsa_code_object_version", kCodeObjectVersion);
}

void CodeGenerator::optimize(llvm::Module& module) {
  adopt(module);
  std::string findings;
  llvm::raw_string_ostream stream(findings);
  bool lines_are_broken = false;
  if (llvm::verifyModule(module, &stream, &lines_are_broken)) {
    constexpr std::size_t kEnough = 2000;
    fail(ErrorKind::internal, "the LLVM IR is not valid: {}",
         llvm::StringRef(findings).take_front(kEnough).rtrim().str());
  }
  // They are not worth a kernel.
  if (lines_are_broken) llvm::StripDebugInfo(module);
  run_llvm(module.getContext(), [&] { run_pipeline(*machine_, module); });
  place_dynamic_shared(module);
  for (llvm::Function& function : module) {
    if (function.isDeclaration()) continue;
    std::optional<Uniformity> uniformity(std::in_place, function, *machine_);
    if (share_warp_numbers(function, *uniformity, target_.wave_size)) uniformity.emplace(function, *machine_);
    advance_addresses(function, *uniformity);
    split_addresses(function, *uniformity);
    split_wide_rotates(function, *uniformity);
    align_shared_accesses(function);
    shorten_table_lookups(function);
    share_reciprocals(function);
    narrow_comparisons(function);
    index_local_arrays(function);
    pad_traps(function);
    select_saturating_conversions(function);
    drop_repeated_flushes(function);
    limit_contraction(function);
    mix_precisions(function, *uniformity);
    if (target_.dot_products == DotProducts::none) emulate_dot_products(function);
    hide_sign_bytes(function);
    avoid_wrong_folds(function, *machine_);
  }
}

std::string CodeGenerator::emit_code_object(llvm::Module& module) {
  const std::string relocatable = emit_relocatable(module);
  return link({&relocatable, 1});
}

std::string CodeGenerator::emit_relocatable(llvm::Module& module) {
  return emit(*machine_, module, llvm::CodeGenFileType::ObjectFile);
}

std::string CodeGenerator::emit_assembly(llvm::Module& module, Listing listing) {
  return emit(*machine_, module, llvm::CodeGenFileType::AssemblyFile, listing);
}

}  // namespace cuvee::codegen
