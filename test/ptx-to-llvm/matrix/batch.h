// Many cases in one kernel, because compiling a kernel costs more than running it.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "ptx-to-llvm/harness.h"
#include "ptx-to-llvm/matrix/reference.h"

namespace cuvee::test::matrix {

// One for each way of multiplying.
inline const std::vector<std::string_view> kMatrixGpus = card_or({"gfx1030", "gfx1100", "gfx1201", "gfx942"});

// The second warp of a block runs the statements. They find the memory at `global`, and a copy of it at `shared` (a
// 32-bit address) and `generic`. `lane` is their lane, and `word`, `at` and `generic_row` are spare.
class Batch {
 public:
  // With `in_both_warps`, the first does the same beside it, as CDNA needs for its matrix unit.
  explicit Batch(std::string_view gpu, bool in_both_warps = false) : gpu_(gpu), in_both_warps_(in_both_warps) {
    skip_without(gpu);
  }

  // Returns the offset in bytes.
  unsigned place(const Words& words);

  // Declares registers, and returns them in braces. In memory, the registers of one lane follow each other.
  std::string registers(unsigned count, unsigned bits);
  void load(const std::string& registers, unsigned offset);
  void store(const std::string& registers, unsigned offset);
  void add(const std::string& statement) { statements_ += statement + "\n"; }

  // Ends a case. `check` gets both memories after the kernel, and returns what is wrong.
  using Check = std::function<std::string(const Words& global, const Words& shared)>;
  void expect(Check check);

  // Runs the cases that are left, and returns what was wrong in any case.
  std::string finish();

  std::string module() const;

 private:
  void transfer(const std::string& registers, unsigned offset, bool is_load);

  std::string_view gpu_;
  bool in_both_warps_;
  Words memory_;
  std::string statements_, errors_;
  unsigned names_ = 0;
  std::vector<Check> checks_;
};

// The forms of cuvee's table that have this opcode and exist up to sm_90.
std::vector<ptx::Form> forms_of(ptx::Opcode opcode);

// How often `word` is in `text`.
std::size_t count(std::string_view text, std::string_view word);

}  // namespace cuvee::test::matrix
