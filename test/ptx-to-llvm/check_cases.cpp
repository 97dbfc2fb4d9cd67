#include "ptx-to-llvm/check_cases.h"

#include <catch2/catch_test_macros.hpp>

#include <algorithm>

#include "ptx-to-llvm/denormals.h"
#include "ptx-to-llvm/harness.h"
#include "support/format.h"

namespace cuvee::test {
namespace {

constexpr std::size_t kCasesPerKernel = 96;

using Outputs = std::vector<std::vector<std::uint64_t>>;  // of each GPU

// Whether the translator would let a kernel with these cases flush, and that could matter.
bool may_run_flushed(const Sequence& sequence) {
  const auto has_floats = [](const Case& use) { return std::ranges::any_of(use.form.types, ptx::is_float); };
  if (std::ranges::none_of(sequence, has_floats)) return false;
  const ptx::Module module(Batch(sequence, Threads::divergent).ptx);
  return std::ranges::none_of(module.body(*module.find_function("batch")).instructions, [](const auto& instruction) {
    return translate::f32_denormals(instruction) == translate::Denormals::keep;
  });
}

std::string describe(std::span<const Case> sequence) {
  std::string text;
  for (std::size_t i = 0; i < sequence.size(); ++i) text += (i ? "; " : "") + sequence[i].describe(i);
  return text;
}

// What a later instruction reads. Bits that the manual leaves open make its result unknown too, except that any NaN
// is as good as another to an instruction that reads it as a float and ignores its sign.
std::optional<std::uint64_t> passed_on(const Expected& expected, const Case& producer, const Case& user,
                                       ptx::Type read_as) {
  const ptx::Type type = producer.operands[0].type;
  const bool only_moves_bits = user.form.opcode == ptx::Opcode::copysign || user.form.opcode == ptx::Opcode::selp ||
                               user.form.opcode == ptx::Opcode::slct || user.has(ptx::Mod::xorsign);
  const unsigned width = ptx::bit_size(type) / expected.count;
  std::uint64_t bits = 0;
  for (unsigned i = 0; i < expected.count; ++i) {
    const Allowed& allowed = expected.elements[i];
    const bool is_nan = allowed.kind == Allowed::Kind::any_nan && read_as == type && !only_moves_bits;
    if (!is_nan && (allowed.kind != Allowed::Kind::bits || allowed.first != allowed.second)) return std::nullopt;
    bits |= (is_nan ? low_bits(width - 1) : allowed.first & low_bits(width)) << i * width;
  }
  return bits;
}

// The first wrong result of a sequence whose cases begin at `first` in the batch, or nothing.
std::string find_fault(const Sequence& sequence, std::size_t first, const Batch& batch, const Outputs& outputs) {
  std::vector<SourceReader> readers(sequence.begin(), sequence.end());
  std::vector<Reference> references;
  for (const Case& use : sequence)
    references.push_back(std::ranges::find(kFamilies, use.form.row->family, &Family::name)->reference);
  std::vector<Expected> results(sequence.size(), Allowed{});

  const std::size_t row_size = outputs[0].size() / batch.samples.size();
  for (std::size_t row = 0; row < batch.samples.size(); ++row) {
    for (std::size_t index = 0; index < sequence.size(); ++index) {
      const Case& use = sequence[index];
      Sources in = readers[index].read(batch.samples[row]);
      bool known = true;
      for (std::size_t i = 1; i < use.operands.size(); ++i) {
        const OperandChoice& operand = use.operands[i];
        if (operand.steps_back == 0) continue;
        const std::size_t producer = index - operand.steps_back;
        const auto bits = passed_on(results[producer], sequence[producer], use, operand.type);
        known = known && bits;
        in[i] = bits.value_or(0) ^ (operand.negated && operand.type == ptx::Type::pred);
      }
      const Expected& expected = results[index] = known ? references[index](use, in) : Allowed{};
      for (std::size_t gpu = 0; gpu < kGpus.size() && known && use.stored; ++gpu) {
        const std::uint64_t* result = &outputs[gpu][row * row_size + 2 * (first + index)];
        if (expected.accepts(use.operands[0].type, result[0]) && (!use.has_flag() || result[1] == expected.flag))
          continue;
        return cuvee::format("{} on {}: from {:#x}, {:#x}, {:#x}, {:#x} and carry {} came {:#x} with flag {}, not {}",
                             describe(std::span(sequence).first(index + 1)), kGpus[gpu], in[1], in[2], in[3], in[4],
                             in[0], result[0], result[1], expected.describe());
      }
    }
  }
  return "";
}

void check_kernel(std::span<const Sequence* const> sequences, Threads threads, bool flushing) {
  std::vector<Case> cases;
  for (const Sequence* sequence : sequences) cases.insert(cases.end(), sequence->begin(), sequence->end());
  // One instruction, even with an unused result, decides the kernel's mode.
  const Batch batch(cases, threads, flushing ? "add.ftz.f32 %word, %word, %word;" : "add.f32 %word, %word, %word;");
  INFO("in the kernel from " << cases.front().form.spelling << " to " << cases.back().form.spelling);
  Outputs outputs(kGpus.size());
  for (std::size_t gpu = 0; gpu < kGpus.size(); ++gpu) {
    outputs[gpu].resize(batch.samples.size() * 2 * cases.size());
    REQUIRE_NOTHROW(Program(kGpus[gpu], batch.ptx).run("batch", batch.launch, {batch.inputs, outputs[gpu]}));
  }
  std::string faults;
  std::size_t first = 0;
  for (const Sequence* sequence : sequences) {
    const std::string fault = find_fault(*sequence, first, batch, outputs);
    if (!fault.empty()) faults += (flushing ? "flushing: " : "keeping: ") + fault + "\n";
    first += sequence->size();
  }
  INFO(faults);
  CHECK(faults.empty());
}

}  // namespace

void check(std::span<const Sequence> sequences, Threads threads) {
  for (const bool flushing : {false, true}) {
    std::vector<const Sequence*> group;
    std::size_t size = 0;
    for (const Sequence& sequence : sequences) {
      if (!takes_next_case() || (flushing && !may_run_flushed(sequence))) continue;
      group.push_back(&sequence);
      size += sequence.size();
      if (size < kCasesPerKernel) continue;
      check_kernel(group, threads, flushing);
      group.clear();
      size = 0;
    }
    if (!group.empty()) check_kernel(group, threads, flushing);
  }
}

void check_each(const std::vector<Case>& cases, Threads threads) {
  std::vector<Sequence> sequences;
  sequences.reserve(cases.size());
  for (const Case& use : cases) sequences.push_back({use});
  check(sequences, threads);
}

}  // namespace cuvee::test
