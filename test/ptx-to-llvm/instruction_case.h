// One use of an instruction form, and the kernel that runs many of them on every sample.
#pragma once

#include <optional>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "ptx-parser/module.h"
#include "ptx-to-llvm/harness.h"
#include "ptx-to-llvm/samples.h"

namespace cuvee::test {

// A source is a constant, the result of an earlier case, or else a column of its type's samples.
struct OperandChoice {
  ptx::Type type = ptx::Type::none;
  std::optional<std::uint64_t> constant;
  std::size_t steps_back = 0;
  unsigned column = 0;
  bool negated = false;
  ptx::Selector selector;
};

struct Case {
  ptx::Form form;
  std::vector<OperandChoice> operands;  // the destination first
  bool second_result = false;           // d|p
  bool stored = true;                   // if not, only later cases see the result

  bool has(ptx::Mod mod) const { return form.has(mod); }
  bool reads_carry() const;
  bool has_flag() const { return second_result || has(ptx::Mod::cc); }

  // As parse_sequence takes it, for a case at this place in its sequence.
  std::string describe(std::size_t position) const;
};

// Chooses negations and selectors at random and, if asked, makes one or more sources constants.
Case make_case(const ptx::Form& form, bool with_constants, std::mt19937_64& random);
std::uint64_t choose_constant(const Case& use, std::size_t index, std::mt19937_64& random);

// "mul.lo.s32 a b; add.s32 t0 0x10": each case is a form and its sources. A letter is a column of samples, tN is the
// result of case N, and a number is a constant's bits. The last case is stored, and so is any that no other uses.
std::vector<Case> parse_sequence(std::string_view text);

// The sources of a case for one sample, at their operands' positions. Position 0 holds the carry flag.
using Sources = std::array<std::uint64_t, 6>;

// Gives the sources that are constants or samples.
class SourceReader {
 public:
  explicit SourceReader(const Case& use);
  Sources read(unsigned sample) const;

 private:
  const Case& use_;
  std::array<const Sample*, std::tuple_size_v<Sources>> samples_{};
};

// A thread for each sample, or a block for every few. LLVM gives the latter to the scalar unit where it can.
enum class Threads { divergent, uniform };

// The kernel `batch(inputs, outputs)`. For each of its samples, the output has a row with a result and a flag for each
// case. `extra` is PTX to put at the end.
struct Batch {
  Batch(std::span<const Case> cases, Threads threads, std::string_view extra = "");

  std::string ptx;
  Launch launch;
  std::vector<unsigned> samples;
  std::vector<std::uint64_t> inputs;
};

}  // namespace cuvee::test
