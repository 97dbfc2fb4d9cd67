#include "ptx-to-llvm/instruction_case.h"

#include <algorithm>

#include "ptx-to-llvm/harness.h"
#include "ptx-to-llvm/host_floats.h"
#include "ptx-to-llvm/samples.h"
#include "support/format.h"

namespace cuvee::test {
namespace {

using ptx::Mod;
using ptx::Opcode;
using ptx::Type;
using Selectors = ptx::OperandRule::Selectors;

ptx::Selector choose_selector(const ptx::OperandRule& rule, std::mt19937_64& random) {
  ptx::Selector selector;
  if (rule.selectors == Selectors::none || (!rule.needs_selector && random() % 3 == 0)) return selector;
  const bool bytes = rule.selectors == Selectors::bytes || (rule.selectors == Selectors::part && random() % 2);
  const unsigned lanes = bytes ? 4 : 2;
  selector.bits = 32 / lanes;
  if (rule.selectors == Selectors::part) {
    selector.parts[selector.count++] = random() % lanes;
  } else if (rule.written) {
    const unsigned mask = 1 + random() % low_bits(lanes);
    for (unsigned lane = 0; lane < lanes; ++lane) {
      if (mask >> lane & 1) selector.parts[selector.count++] = lane;
    }
  } else {
    while (selector.count < lanes) selector.parts[selector.count++] = random() % (2 * lanes);
  }
  return selector;
}

std::uint64_t choose_constant(const Case& use, std::size_t index, std::mt19937_64& random) {
  const Type type = use.operands[index].type, element = element_of(type);
  if (use.form.opcode == Opcode::lop3 && index == 4) return random() % 256;
  const std::uint64_t any = samples_of(type)[random() % kSampleCount][0];
  if (random() % 3 == 0 || (element != type && ptx::bit_size(element) <= 8)) return any;
  const std::vector<std::uint64_t>& edges = edge_values(element);
  const std::uint64_t edge = edges[random() % edges.size()];
  return element == type ? edge : edge | edge << ptx::bit_size(element);
}

std::string decorate(const OperandChoice& operand, std::string name) {
  if (operand.negated) name.insert(0, operand.type == Type::pred ? "!" : "-");
  const ptx::Selector& selector = operand.selector;
  if (selector.bits) name += selector.bits == 8 ? ".b" : ".h";
  for (unsigned digit = selector.count; digit-- > 0;) name += static_cast<char>('0' + selector.parts[digit]);
  return name;
}

unsigned register_bits(Type type) { return std::max(8U, ptx::bit_size(type)); }

// The carry flag comes from a column of predicates that no instruction has a source in.
constexpr unsigned kCarrySource = 0;

class BatchWriter {
 public:
  void add(const Case& use, std::size_t index) {
    const Type type = use.operands[0].type;
    const std::string result = declare(type), flag = use.second_result ? declare(Type::pred) : "";
    std::string text =
        cuvee::format("{} {}{}{}", use.form.spelling, decorate(use.operands[0], result), flag.empty() ? "" : "|", flag);
    for (std::size_t i = 1; i < use.operands.size(); ++i) text += ", " + decorate(use.operands[i], source(use, i));
    if (use.reads_carry()) {
      const bool borrows = use.form.opcode == Opcode::subc;
      line(cuvee::format("selp.b32 %word, 1, 0, {}", column(Type::pred, kCarrySource)));
      line(borrows ? "sub.cc.u32 %word, 0, %word" : "add.cc.u32 %word, %word, 0xffffffff");
    }
    line(text);
    store(type, result, 16 * index);
    if (use.second_result) store(Type::pred, flag, 16 * index + 8);
    if (use.has(Mod::cc)) {
      const bool borrows = use.form.opcode == Opcode::sub || use.form.opcode == Opcode::subc;
      line(borrows ? "subc.u32 %word, 0, 0;\nneg.s32 %word, %word" : "addc.u32 %word, 0, 0");
      store(Type::b32, "%word", 16 * index + 8);
    }
  }

  std::string kernel(std::size_t case_count, std::string_view extra) const {
    return cuvee::format(R"(.entry batch(.param .u64 inputs, .param .u64 outputs) .maxntid 256 {{
.reg .b32 %word, %thread;
.reg .b64 %in, %out;
mov.u32 %word, %ctaid.x;
mov.u32 %thread, %tid.x;
mad.lo.u32 %thread, %word, 256, %thread;
ld.param.u64 %in, [inputs];
ld.param.u64 %out, [outputs];
mad.wide.u32 %in, %thread, {}, %in;
mad.wide.u32 %out, %thread, {}, %out;
{}{}{}
ret;
}})",
                         8 * columns_.size(), 16 * case_count, loads_, body_, extra);
  }

  std::vector<std::uint64_t> inputs() const {
    std::vector<std::uint64_t> values(std::max<std::size_t>(1, kSampleCount * columns_.size()));
    for (std::size_t index = 0; index < columns_.size(); ++index) {
      const auto [type, source] = columns_[index];
      const std::vector<Sample>& samples = samples_of(type);
      for (std::size_t row = 0; row < kSampleCount; ++row) values[row * columns_.size() + index] = samples[row][source];
    }
    return values;
  }

 private:
  void line(const std::string& text) { body_ += text + ";\n"; }

  std::string declare(Type type) {
    const std::string name = cuvee::format("%r{}", register_count_++);
    line(type == Type::pred ? ".reg .pred " + name : cuvee::format(".reg .b{} {}", register_bits(type), name));
    return name;
  }

  void store(Type type, const std::string& name, std::size_t offset) {
    if (type != Type::pred)
      return line(cuvee::format("st.global.b{} [%out+{}], {}", register_bits(type), offset, name));
    line("selp.b32 %word, 1, 0, " + name);
    store(Type::b32, "%word", offset);
  }

  std::string column(Type type, unsigned source) {
    const std::size_t index = std::ranges::find(columns_, std::pair(type, source)) - columns_.begin();
    const std::string name = cuvee::format("%c{}", index);
    if (index < columns_.size()) return name;
    columns_.emplace_back(type, source);
    loads_ +=
        type == Type::pred
            ? cuvee::format(".reg .pred {0};\nld.global.b32 %word, [%in+{1}];\nsetp.ne.b32 {0}, %word, 0;\n", name,
                            8 * index)
            : cuvee::format(".reg .b{0} {1};\nld.global.b{0} {1}, [%in+{2}];\n", register_bits(type), name, 8 * index);
    return name;
  }

  // A constant is written in the instruction where PTX has a literal for it, and otherwise moved to a register.
  std::string source(const Case& use, std::size_t index) {
    const auto& [type, constant, negated, selector] = use.operands[index];
    if (!constant) return column(type, index - 1);
    const ptx::OperandRule& rule = use.form.operands[index];
    const bool is_bit_field = use.form.opcode == Opcode::bfe || use.form.opcode == Opcode::bfi;
    if (type == Type::f32) return cuvee::format("0f{:08x}", *constant);
    if (type == Type::f64) return cuvee::format("0d{:016x}", *constant);
    const bool has_literal =
        !ptx::is_float(type) && type != Type::pred && element_of(type) == type && !(is_bit_field && *constant > 255);
    if (rule.constant || (has_literal && use.form.row->family != "Video")) return cuvee::format("{:#x}", *constant);
    const std::string name = declare(type);
    if (type == Type::pred) {
      line(cuvee::format("mov.pred {}, {}", name, *constant));
    } else if (register_bits(type) == 8) {
      line(cuvee::format("cvt.u8.u16 {}, {}", name, *constant));
    } else {
      line(cuvee::format("mov.b{} {}, {:#x}", register_bits(type), name, *constant));
    }
    return name;
  }

  std::vector<std::pair<Type, unsigned>> columns_;
  std::string loads_, body_;
  unsigned register_count_ = 0;
};

}  // namespace

bool Case::reads_carry() const {
  return form.opcode == Opcode::addc || form.opcode == Opcode::subc || form.opcode == Opcode::madc;
}

std::string Case::describe() const {
  std::string text = form.spelling + " " + decorate(operands[0], "result") + (second_result ? "|flag" : "");
  for (std::size_t i = 1; i < operands.size(); ++i) {
    const auto& constant = operands[i].constant;
    text += ", " + decorate(operands[i], constant ? cuvee::format("{:#x}", *constant) : std::string(1, 'a' + i - 1));
  }
  return text;
}

Case make_case(const ptx::Form& form, bool with_constants, std::mt19937_64& random) {
  Case use{form};
  std::erase_if(use.form.operands, [](const auto& rule) { return rule.shape == ptx::OperandRule::Shape::absent; });
  const std::size_t sources = use.form.operands.size() - 1;
  const std::uint64_t constants = with_constants ? (1 + random() % low_bits(sources)) << 1 : 0;
  for (const ptx::OperandRule& rule : use.form.operands) {
    const std::size_t index = use.operands.size();
    use.operands.push_back({.type = rule.type, .selector = choose_selector(rule, random)});
    if (rule.constant || constants >> index & 1) use.operands[index].constant = choose_constant(use, index, random);
    use.operands[index].negated = rule.negatable && !rule.written && !form.has(Mod::po) && random() % 3 == 0;
  }
  // vmad negates the product or the addend, not both.
  if (form.opcode == Opcode::vmad && use.operands[1].negated != use.operands[2].negated)
    use.operands[3].negated = false;
  const ptx::OperandRule& result = form.operands[0];
  const bool compares_pairs = form.opcode == Opcode::setp && element_of(form.type()) != form.type();
  use.second_result = result.second != Type::none && (result.needs_second || compares_pairs || random() % 2);
  return use;
}

std::vector<Sources> sources_of(const Case& use) {
  std::vector<Sources> rows(kSampleCount);
  for (std::size_t index = 0; index < use.operands.size(); ++index) {
    const OperandChoice& operand = use.operands[index];
    const Sample* sample = samples_of(index == 0 ? Type::pred : operand.type).data();
    const bool inverts = index > 0 && operand.type == Type::pred && operand.negated;
    for (Sources& row : rows) {
      row[index] = operand.constant.value_or((*sample++)[index == 0 ? kCarrySource : index - 1]) ^ inverts;
    }
  }
  return rows;
}

Batch::Batch(std::span<const Case* const> cases, std::string_view extra) {
  BatchWriter writer;
  for (std::size_t i = 0; i < cases.size(); ++i) writer.add(*cases[i], i);
  ptx = module_text(writer.kernel(cases.size(), extra));
  inputs = writer.inputs();
}

}  // namespace cuvee::test
