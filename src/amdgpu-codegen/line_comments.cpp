#include "amdgpu-codegen/line_comments.h"

#include <llvm/CodeGen/AsmPrinter.h>
#include <llvm/CodeGen/AsmPrinterHandler.h>
#include <llvm/CodeGen/MachineInstr.h>
#include <llvm/IR/AssemblyAnnotationWriter.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/MCStreamer.h>
#include <llvm/Support/FormattedStream.h>
#include <llvm/Transforms/Utils/Cloning.h>

namespace cuvee::codegen {
namespace {

// Names a line once for each run of instructions that came from it.
class Runs {
 public:
  explicit Runs(Listing listing) : listing_(listing) {}

  const std::string* comment_before(const llvm::DebugLoc& location) {
    const unsigned line = location ? location.getLine() : 0;
    if (line == 0 || line > listing_.size() || std::exchange(last_, line) == line) return nullptr;
    return &listing_[line - 1];
  }

 private:
  Listing listing_;
  unsigned last_ = 0;
};

struct IrComments : llvm::AssemblyAnnotationWriter {
  llvm::DenseMap<const llvm::Instruction*, const std::string*> comments;

  void emitInstructionAnnot(const llvm::Instruction* instruction, llvm::formatted_raw_ostream& stream) override {
    if (const std::string* comment = comments.lookup(instruction)) stream << "; " << *comment << '\n';
  }
};

class AssemblyComments : public llvm::AsmPrinterHandler {
 public:
  AssemblyComments(llvm::AsmPrinter& printer, Listing listing) : printer_(printer), runs_(listing) {}

  void beginInstruction(const llvm::MachineInstr* instruction) override {
    if (instruction->isMetaInstruction()) return;
    const std::string* comment = runs_.comment_before(instruction->getDebugLoc());
    if (comment != nullptr) printer_.OutStreamer->emitRawComment(" " + *comment, /*TabPrefix=*/false);
  }
  void beginFunction(const llvm::MachineFunction* /*function*/) override {}
  void endFunction(const llvm::MachineFunction* /*function*/) override {}
  void endModule() override {}

 private:
  llvm::AsmPrinter& printer_;
  Runs runs_;
};

}  // namespace

std::string print_ir(const llvm::Module& module, Listing listing) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  if (listing.empty()) {
    module.print(stream, nullptr);
    return text;
  }
  const std::unique_ptr<llvm::Module> copy = llvm::CloneModule(module);
  IrComments writer;
  Runs runs(listing);
  for (const llvm::Function& function : *copy) {
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
      writer.comments[&instruction] = runs.comment_before(instruction.getDebugLoc());
    }
  }
  llvm::StripDebugInfo(*copy);
  copy->print(stream, &writer);
  return text;
}

void add_line_comments(llvm::Pass& printer, Listing listing) {
  auto& asm_printer = static_cast<llvm::AsmPrinter&>(printer);
  asm_printer.addAsmPrinterHandler(std::make_unique<AssemblyComments>(asm_printer, listing));
}

}  // namespace cuvee::codegen
