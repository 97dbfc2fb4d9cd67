#include <llvm/ADT/StringExtras.h>
#include <llvm/MC/MCAsmInfo.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCDisassembler/MCDisassembler.h>
#include <llvm/MC/MCInstPrinter.h>
#include <llvm/MC/MCObjectFileInfo.h>
#include <llvm/MC/MCParser/MCAsmParser.h>
#include <llvm/MC/MCParser/MCTargetAsmParser.h>
#include <llvm/MC/MCStreamer.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Target/TargetMachine.h>

#include "amdgpu-codegen/code_object.h"
#include "amdgpu-codegen/codegen.h"
#include "amdgpu-codegen/fatal_errors.h"
#include "amdgpu-codegen/link.h"
#include "support/error.h"

namespace cuvee::codegen {
namespace {

void collect_error(const llvm::SMDiagnostic& diagnostic, void* errors) {
  llvm::raw_string_ostream stream(*static_cast<std::string*>(errors));
  if (diagnostic.getKind() == llvm::SourceMgr::DK_Error) diagnostic.print(nullptr, stream, /*ShowColors=*/false);
}

std::string assemble_relocatable(llvm::TargetMachine& machine, std::string_view assembly, std::string_view file_name) {
  const llvm::Target& backend = machine.getTarget();
  const llvm::MCSubtargetInfo& subtarget = *machine.getMCSubtargetInfo();
  const llvm::MCTargetOptions& options = machine.Options.MCOptions;

  std::string errors;
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(assembly, file_name), {});
  sources.setDiagHandler(collect_error, &errors);
  llvm::MCContext context(machine.getTargetTriple(), machine.getMCAsmInfo(), machine.getMCRegisterInfo(), &subtarget,
                          &sources, &options);
  context.setDiagnosticHandler(
      [&](const llvm::SMDiagnostic& diagnostic, auto&&...) { collect_error(diagnostic, &errors); });
  const std::unique_ptr<llvm::MCObjectFileInfo> file_info(backend.createMCObjectFileInfo(context, /*PIC=*/true));
  context.setObjectFileInfo(file_info.get());

  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  auto streamer = machine.createMCStreamer(stream, nullptr, llvm::CodeGenFileType::ObjectFile, context);
  if (!streamer) fail(ErrorKind::internal, "LLVM has no assembler: {}", toString(streamer.takeError()));
  const std::unique_ptr<llvm::MCAsmParser> parser(
      llvm::createMCAsmParser(sources, context, **streamer, *machine.getMCAsmInfo()));
  const std::unique_ptr<llvm::MCTargetAsmParser> target_parser(
      backend.createMCAsmParser(subtarget, *parser, *machine.getMCInstrInfo(), options));
  parser->setTargetParser(*target_parser);
  if (parser->Run(/*NoInitialTextSection=*/false) || !errors.empty()) {
    fail(ErrorKind::invalid_image, "{}", llvm::StringRef(errors).rtrim().str());
  }
  return std::string(bytes);
}

}  // namespace

std::string CodeGenerator::assemble(std::string_view assembly, std::string_view file_name) {
  std::string relocatable;
  catch_fatal_errors([&] { relocatable = assemble_relocatable(*machine_, assembly, file_name); });
  return link({&relocatable, 1});
}

std::string CodeGenerator::disassemble(std::string_view code_object) {
  const llvm::Target& backend = machine_->getTarget();
  const llvm::MCSubtargetInfo& subtarget = *machine_->getMCSubtargetInfo();
  llvm::MCContext context(machine_->getTargetTriple(), machine_->getMCAsmInfo(), machine_->getMCRegisterInfo(),
                          &subtarget);
  const std::unique_ptr<llvm::MCDisassembler> decoder(backend.createMCDisassembler(subtarget, context));
  const std::unique_ptr<llvm::MCInstPrinter> printer(
      backend.createMCInstPrinter(machine_->getTargetTriple(), 0, *machine_->getMCAsmInfo(),
                                  *machine_->getMCInstrInfo(), *machine_->getMCRegisterInfo()));

  std::string text;
  llvm::raw_string_ostream stream(text);
  for (const FunctionCode& function : read_functions(code_object)) {
    stream << function.name << ":\n";
    const llvm::ArrayRef<std::uint8_t> bytes = llvm::arrayRefFromStringRef(function.bytes);
    for (std::uint64_t offset = 0, size = 0; offset < bytes.size(); offset += size) {
      llvm::MCInst instruction;
      if (decoder->getInstruction(instruction, size, bytes.drop_front(offset), offset, llvm::nulls()) !=
          llvm::MCDisassembler::Success) {
        fail(ErrorKind::invalid_image, "{}+{:#x} is not an instruction of {}.", function.name, offset, target_.name);
      }
      printer->printInst(&instruction, offset, "", subtarget, stream);
      stream << '\n';
    }
  }
  return text;
}

}  // namespace cuvee::codegen
