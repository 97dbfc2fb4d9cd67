// Seeded edits of valid inputs. EDITS sets how many of each kind; `./dev fuzz` searches the same code by coverage.
#include <catch2/catch_test_macros.hpp>
#include <llvm/IR/Module.h>

#include <cstdlib>
#include <random>
#include <regex>

#include "amdgpu-codegen/codegen.h"
#include "fuzz/seeds.h"
#include "fuzz/targets.h"
#include "ptx-parser/ptxas.h"
#include "ptx-to-llvm/translate.h"
#include "support/helpers.h"

namespace cuvee::test {
namespace {

constexpr std::string_view kTargets[] = {"fatbin", "elf", "ptx", "cache", "protocol"};

unsigned edits_wanted(unsigned usually) {
  const char* wanted = std::getenv("EDITS");
  return wanted != nullptr ? std::stoul(wanted) : usually;
}

// Headers are at the start, and an ELF file's sections are listed at the end.
std::string with_damage(std::string bytes, std::mt19937& random) {
  constexpr std::size_t kEnd = 2048;
  for (unsigned count = 1 + random() % 3; count > 0; --count) {
    const std::size_t distance = random() % (random() % 2 == 0 ? bytes.size() : std::min(bytes.size(), kEnd));
    char& byte = bytes[random() % 2 == 0 ? distance : bytes.size() - 1 - distance];
    byte = static_cast<char>(random() % 2 == 0 ? byte ^ 1 << random() % 8 : -(random() % 2));
  }
  if (random() % 8 == 0) bytes.resize(random() % bytes.size());
  return bytes;
}

TEST_CASE("each reader accepts its seeds, and survives their damage") {
  const ScratchFolder folder;
  for (const std::string_view target : kTargets) {
    CAPTURE(target);
    const std::vector<std::string> seeds = seeds_for(target);
    for (const std::string& seed : seeds) CHECK(fuzz(target, seed, folder.path()));
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
    unsigned refused = 0;
    for (unsigned edit = edits_wanted(500); edit > 0; --edit) {
      refused += !fuzz(target, with_damage(seeds[random() % seeds.size()], random), folder.path());
    }
    CHECK(refused > 0);
  }
}

// One word, sign or space after another.
std::vector<std::string> pieces_of(const std::string& text) {
  static const std::regex piece(R"([.%$]?\w+|[^])");
  return {std::sregex_token_iterator(text.begin(), text.end(), piece), {}};
}

// As a person slips: a word lost, doubled, or replaced by another that starts alike.
std::string with_slip(std::vector<std::string> pieces, std::mt19937& random) {
  // Statements are at the end of a small module, behind many declarations.
  const std::size_t reach = random() % 3 == 0 ? pieces.size() : std::min<std::size_t>(pieces.size(), 80);
  std::string& piece = pieces[pieces.size() - 1 - random() % reach];
  constexpr const char* kNumbers[] = {"0", "1", "-1", "3", "33", "4294967296", "0f7fc00000", "1.5"};
  switch (random() % 5) {
    case 0: piece.clear(); break;
    case 1: piece += piece; break;
    case 2: piece = kNumbers[random() % std::size(kNumbers)]; break;
    default:
      for (std::size_t index = random(), tries = 0; tries < pieces.size(); ++tries) {
        const std::string& other = pieces[(index + tries) % pieces.size()];
        if (other == piece || (other[0] != piece[0] && !(std::isalpha(other[0]) && std::isalpha(piece[0])))) continue;
        piece = other;
        break;
      }
  }
  std::string text;
  for (const std::string& each : pieces) text += each;
  return text;
}

// Throws invalid_ptx, or unsupported with the reason.
void compile(const std::string& text, codegen::CodeGenerator& generator) {
  const ptx::Module module(text);
  module.check();
  for (const ptx::Function& kernel : module.functions()) {
    if (!kernel.is_kernel || !kernel.has_body) continue;
    llvm::LLVMContext context;
    const auto ir =
        translate::translate_kernel(context, generator.machine(), module, kernel.name, {generator.target()});
    generator.optimize(*ir);
    generator.emit_relocatable(*ir);
  }
}

// ptxas lets these pass, though the manual gives them no meaning. cuvee's message names each.
bool is_beyond_the_manual(const std::string& message) {
  static const std::regex kinds(
      R"((\.\w+)\1[. ].*is not a form|testp\.f\d+ is not a form|unknown target sm_90a\d|)"
      R"(takes no address here|(mma|suld|sust|tex)\S* expects \S+ here, which this constant)");
  return std::regex_search(message, kinds);
}

TEST_CASE("edited PTX that ptxas accepts is compiled, or refused by name") {
  codegen::CodeGenerator generator(gpu_target("gfx1100"));
  const std::vector<std::string> seeds = seeds_for("ptx");
  unsigned compiled = 0, invalid = 0;
  for (unsigned edit = 0; edit < edits_wanted(300); ++edit) {
    std::mt19937 random(edit);
    const std::string text = with_slip(pieces_of(seeds[random() % seeds.size()]), random);
    try {
      compile(text, generator);
      ++compiled;
    } catch (const Error& error) {
      CAPTURE(edit, error.what());
      if (error.kind() == ErrorKind::unsupported) continue;
      CHECK(error.kind() == ErrorKind::invalid_ptx);
      CHECK((is_beyond_the_manual(error.what()) || !ptx::ask_ptxas(text, "sm_90a").is_valid));
      ++invalid;
    }
  }
  CHECK(compiled > 0);
  CHECK(invalid > 0);
}

TEST_CASE("the seeds are written for libFuzzer", "[.seeds]") {
  for (const std::string_view target : kTargets) {
    const std::filesystem::path folder = std::filesystem::path("fuzz") / target;
    std::filesystem::create_directories(folder);
    const std::vector<std::string> seeds = seeds_for(target);
    REQUIRE_FALSE(seeds.empty());
    for (std::size_t index = 0; index < seeds.size(); ++index)
      write_file(folder / cuvee::format("seed-{}", index), seeds[index]);
  }
}

}  // namespace
}  // namespace cuvee::test
