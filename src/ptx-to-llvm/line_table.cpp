#include "ptx-to-llvm/line_table.h"

#include <algorithm>

#include "support/format.h"

namespace cuvee::translate {
namespace {

const ptx::SourceLine* source_line(const ptx::Body& body, std::size_t position) {
  const auto next = std::ranges::upper_bound(body.lines, position, {}, &ptx::SourceLine::position);
  return next == body.lines.begin() ? nullptr : &next[-1];
}

// With its guard, on one line.
std::string spell(const ptx::Module& module, const ptx::Instruction& instruction) {
  constexpr std::size_t kMaxLength = 200;
  const std::string_view text = module.text();
  const std::size_t start = text.find_last_of(";{}:\n", instruction.place.offset) + 1;
  const std::string_view rest = text.substr(start, 10 * kMaxLength);
  std::string spelling;
  for (const char letter : rest.substr(0, rest.find(';'))) {
    const bool is_visible = letter > ' ' && letter <= '~';
    if (is_visible || (!spelling.empty() && spelling.back() != ' ')) spelling += is_visible ? letter : ' ';
  }
  return spelling.substr(0, kMaxLength);
}

}  // namespace

LineTable::LineTable(const Unit& unit, std::vector<std::string>* listing)
    : unit_(unit), listing_(listing), builder_(unit.ir()) {
  const auto has_lines = [&](const ptx::Function* function) { return !unit.source().body(*function).lines.empty(); };
  if (listing == nullptr && llvm::none_of(unit.calls().functions(), has_lines)) return;

  unit.ir().addModuleFlag(llvm::Module::Max, "Dwarf Version", 4);
  unit.ir().addModuleFlag(llvm::Module::Warning, "Debug Info Version", llvm::DEBUG_METADATA_VERSION);
  llvm::DIFile* ptx = builder_.createFile("ptx", "");
  builder_.createCompileUnit(llvm::DISourceLanguageName(llvm::dwarf::DW_LANG_C_plus_plus), ptx, "cuvee", true, "", 0,
                             "",
                             listing == nullptr ? llvm::DICompileUnit::LineTablesOnly : llvm::DICompileUnit::NoDebug);
  llvm::DISubroutineType* type = builder_.createSubroutineType(builder_.getOrCreateTypeArray({}));
  for (const ptx::Function* function : unit.calls().functions()) {
    unit.function(*function)->setSubprogram(
        builder_.createFunction(ptx, function->name, "", ptx, 0, type, 0, llvm::DINode::FlagZero,
                                llvm::DISubprogram::SPFlagDefinition | llvm::DISubprogram::SPFlagOptimized));
  }
  builder_.finalize();
}

llvm::DILocation* LineTable::location(const ptx::Function& function, std::size_t position) {
  llvm::DISubprogram* scope = unit_.function(function)->getSubprogram();
  if (scope == nullptr) return nullptr;
  llvm::LLVMContext& context = scope->getContext();
  const ptx::Body& body = unit_.source().body(function);
  const ptx::SourceLine* source = source_line(body, position);
  if (listing_ != nullptr) {
    std::string& text = listing_->emplace_back(spell(unit_.source(), body.instructions[position]));
    if (source != nullptr && source->line != 0) {
      const std::string_view path = unit_.source().file_name(source->file);
      text += cuvee::format("  // {}:{}", path.substr(path.find_last_of("/\\") + 1), source->line);
    }
    return llvm::DILocation::get(context, listing_->size(), 0, scope);
  }
  if (source == nullptr) return llvm::DILocation::get(context, 0, 0, scope);
  return llvm::DILocation::get(context, source->line, 0, builder_.createLexicalBlockFile(scope, file(source->file)));
}

llvm::DIFile* LineTable::file(std::uint32_t number) {
  llvm::DIFile*& known = files_[number];
  if (known == nullptr) {
    const std::string_view name = unit_.source().file_name(number);
    known = builder_.createFile(name.empty() || name.find('\0') != std::string_view::npos ? "?" : name, "");
  }
  return known;
}

}  // namespace cuvee::translate
