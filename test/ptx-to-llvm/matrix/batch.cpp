#include "ptx-to-llvm/matrix/batch.h"

#include <utility>

#include "ptx-parser/form_table.h"
#include "ptx-to-llvm/harness.h"
#include "support/format.h"

namespace cuvee::test::matrix {
namespace {

// A batch ends with the case that takes it past this. LLVM's time grows faster than the length of a block.
constexpr std::size_t kBatchBytes = 8192;

constexpr std::string_view kKernel = R"(
.extern .shared .align 32 .b8 copy[];
.entry k(.param .u64 memory, .param .u64 shared_out, .param .u32 size) .reqntid 64 {{
  .reg .b64 global, generic, generic_row, out, at; .reg .b32 shared, lane, index, end, word; .reg .pred more;
  ld.param.u64 global, [memory]; ld.param.u64 out, [shared_out]; ld.param.u32 end, [size];
  mov.u32 shared, copy; cvta.shared.u64 generic, copy; mov.u32 lane, %laneid;
  {}
  mul.lo.u32 index, lane, 4;
fill:
  .pragma "nounroll";
  cvt.u64.u32 at, index; add.u64 at, at, global; ld.global.u32 word, [at]; st.shared.u32 copy[index], word;
  add.u32 index, index, 128; setp.lt.u32 more, index, end; @more bra fill;
  bar.warp.sync -1;
{}
  bar.warp.sync -1;
  mul.lo.u32 index, lane, 4;
drain:
  .pragma "nounroll";
  cvt.u64.u32 at, index; add.u64 at, at, out; ld.shared.u32 word, copy[index]; st.global.u32 [at], word;
  add.u32 index, index, 128; setp.lt.u32 more, index, end; @more bra drain;
}}
)";

}  // namespace

unsigned Batch::place(const Words& words) {
  const unsigned offset = memory_.size() * 4;
  memory_.insert(memory_.end(), words.begin(), words.end());
  memory_.resize((memory_.size() + kLanes - 1) / kLanes * kLanes);
  return offset;
}

std::string Batch::registers(unsigned count, unsigned bits) {
  std::string list;
  for (unsigned index = 0; index < count; ++index) list += cuvee::format("{}b{}_{}", index ? "," : "", bits, names_++);
  add(cuvee::format(".reg .b{} {};", bits, list));
  return "{" + list + "}";
}

void Batch::load(const std::string& registers, unsigned offset) { transfer(registers, offset, true); }
void Batch::store(const std::string& registers, unsigned offset) { transfer(registers, offset, false); }

void Batch::transfer(const std::string& registers, unsigned offset, bool is_load) {
  const auto names = ptx::split(std::string_view(registers).substr(1, registers.size() - 2), ',');
  const unsigned bytes = names[0].starts_with("b64") ? 8 : 4;
  add(cuvee::format("mad.wide.u32 at, lane, {}, global;", bytes * names.size()));
  for (const std::string_view name : names) {
    add(is_load ? cuvee::format("ld.global.b{} {}, [at+{}];", bytes * 8, name, offset)
                : cuvee::format("st.global.b{} [at+{}], {};", bytes * 8, offset, name));
    offset += bytes;
  }
}

void Batch::expect(Check check) {
  checks_.push_back(std::move(check));
  if (memory_.size() * 4 > kBatchBytes) errors_ = finish();
}

std::string Batch::module() const {
  const char* start = in_both_warps_ ? "" : "mov.u32 index, %tid.x; setp.lt.u32 more, index, 32; @more exit;";
  return module_text(cuvee::format(kKernel, start, statements_));
}

std::string Batch::finish() {
  if (checks_.empty()) return errors_;
  Words shared(memory_.size());
  const unsigned size = memory_.size() * 4;
  Program(gpu_, module()).run("k", {.block = {2 * kLanes}, .dynamic_shared_bytes = size}, {memory_, shared, size});
  for (const Check& check : std::exchange(checks_, {})) {
    if (const std::string error = check(memory_, shared); !error.empty()) errors_ += error + "\n";
  }
  memory_.clear();
  statements_.clear();
  return errors_;
}

std::vector<ptx::Form> forms_of(ptx::Opcode opcode) {
  std::vector<ptx::Form> forms;
  for (const ptx::FormRow& row : ptx::form_table()) {
    if (row.opcode != opcode || row.min_target > 90) continue;
    for (ptx::Form& form : ptx::enumerate_forms(row)) forms.push_back(std::move(form));
  }
  return forms;
}

std::size_t count(std::string_view text, std::string_view word) {
  std::size_t found = 0;
  for (std::size_t at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1)) ++found;
  return found;
}

}  // namespace cuvee::test::matrix
