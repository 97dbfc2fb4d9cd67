#include "ptx-to-llvm/instruction_case.h"

#include <algorithm>
#include <sstream>

#include "ptx-to-llvm/host_floats.h"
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

std::string decorate(const OperandChoice& operand, std::string name) {
  if (operand.negated) name.insert(0, operand.type == Type::pred ? "!" : "-");
  const ptx::Selector& selector = operand.selector;
  if (selector.bits) name += selector.bits == 8 ? ".b" : ".h";
  for (unsigned digit = selector.count; digit-- > 0;) name += static_cast<char>('0' + selector.parts[digit]);
  return name;
}

unsigned register_bits(Type type) { return std::max(8U, ptx::bit_size(type)); }

// The column of predicates that the carry flag comes from.
constexpr unsigned kCarrySource = 4;

class BatchWriter {
 public:
  void add(const Case& use) {
    const std::size_t index = results_.size();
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
    results_.push_back(result);
    if (!use.stored) return;
    store(type, result, 16 * index);
    if (use.second_result) store(Type::pred, flag, 16 * index + 8);
    if (use.has(Mod::cc)) {
      const bool borrows = use.form.opcode == Opcode::sub || use.form.opcode == Opcode::subc;
      line(borrows ? "subc.u32 %word, 0, 0;\nneg.s32 %word, %word" : "addc.u32 %word, 0, 0");
      store(Type::b32, "%word", 16 * index + 8);
    }
  }

  std::string kernel(unsigned block_size, std::string_view extra) const {
    return cuvee::format(R"(.entry batch(.param .u64 inputs, .param .u64 outputs) .reqntid {0} {{
.reg .b32 %word, %thread;
.reg .b64 %in, %out;
mov.u32 %word, %ctaid.x;
mov.u32 %thread, %tid.x;
mad.lo.u32 %thread, %word, {0}, %thread;
ld.param.u64 %in, [inputs];
ld.param.u64 %out, [outputs];
mad.wide.u32 %in, %thread, {1}, %in;
mad.wide.u32 %out, %thread, {2}, %out;
{3}{4}{5}
ret;
}})",
                         block_size, 8 * columns_.size(), 16 * results_.size(), loads_, body_, extra);
  }

  std::vector<std::uint64_t> inputs(const std::vector<unsigned>& rows) const {
    std::vector<std::uint64_t> values(std::max<std::size_t>(1, rows.size() * columns_.size()));
    for (std::size_t index = 0; index < columns_.size(); ++index) {
      const auto [type, source] = columns_[index];
      const std::vector<Sample>& samples = samples_of(type);
      for (std::size_t row = 0; row < rows.size(); ++row) {
        values[row * columns_.size() + index] = samples[rows[row]][source];
      }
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
    // Integers of one size have the same samples.
    if (ptx::is_integer(type) && element_of(type) == type) type = ptx::bits_type(ptx::bit_size(type));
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
    const auto& [type, constant, steps_back, sample_column, negated, selector] = use.operands[index];
    if (steps_back > 0) return results_[results_.size() - steps_back];
    if (!constant) return column(type, sample_column);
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
  std::vector<std::string> results_;
  std::string loads_, body_;
  unsigned register_count_ = 0;
};

}  // namespace

bool Case::reads_carry() const {
  return form.opcode == Opcode::addc || form.opcode == Opcode::subc || form.opcode == Opcode::madc;
}

std::string Case::describe(std::size_t position) const {
  std::string text = form.spelling + (operands[0].selector.bits ? decorate(operands[0], " result") : "");
  for (const OperandChoice& source : std::span(operands).subspan(1)) {
    text += " " + decorate(source, source.constant     ? cuvee::format("{:#x}", *source.constant)
                                   : source.steps_back ? cuvee::format("t{}", position - source.steps_back)
                                                       : std::string(1, 'a' + source.column));
  }
  return text;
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

Case make_case(const ptx::Form& form, bool with_constants, std::mt19937_64& random) {
  Case use{form};
  std::erase_if(use.form.operands, [](const auto& rule) { return rule.shape == ptx::OperandRule::Shape::absent; });
  const std::size_t sources = use.form.operands.size() - 1;
  const std::uint64_t constants = with_constants ? (1 + random() % low_bits(sources)) << 1 : 0;
  for (const ptx::OperandRule& rule : use.form.operands) {
    const std::size_t index = use.operands.size();
    use.operands.push_back(
        {.type = rule.type, .column = static_cast<unsigned>(index - 1), .selector = choose_selector(rule, random)});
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

std::vector<Case> parse_sequence(std::string_view text) {
  std::vector<Case> cases;
  std::istringstream statements{std::string(text)};
  for (std::string statement; std::getline(statements, statement, ';');) {
    std::istringstream words(statement);
    std::string word;
    words >> word;
    Case use{ptx::find_forms(word).at(0)};
    use.operands.push_back({.type = use.form.operands[0].type});
    while (words >> word) {
      OperandChoice operand{.type = use.form.operands.at(use.operands.size()).type};
      if (word[0] == 't') {
        const std::size_t producer = std::stoul(word.substr(1));
        cases.at(producer).stored = false;
        operand.steps_back = cases.size() - producer;
      } else if (word[0] >= 'a') {
        operand.column = word[0] - 'a';
      } else {
        operand.constant = std::stoull(word, nullptr, 0);
      }
      use.operands.push_back(operand);
    }
    cases.push_back(std::move(use));
  }
  return cases;
}

SourceReader::SourceReader(const Case& use) : use_(use) {
  samples_[0] = samples_of(Type::pred).data();
  for (std::size_t i = 1; i < use.operands.size(); ++i) samples_[i] = samples_of(use.operands[i].type).data();
}

Sources SourceReader::read(unsigned sample) const {
  Sources in{samples_[0][sample][kCarrySource]};
  for (std::size_t i = 1; i < use_.operands.size(); ++i) {
    const OperandChoice& operand = use_.operands[i];
    in[i] = operand.constant.value_or(samples_[i][sample][operand.column]) ^
            (operand.negated && operand.type == Type::pred);
  }
  return in;
}

Batch::Batch(std::span<const Case> cases, Threads threads, std::string_view extra) {
  constexpr unsigned kUniformStride = 13;
  const bool uniform = threads == Threads::uniform;
  for (unsigned sample = 0; sample < kSampleCount; sample += uniform ? kUniformStride : 1) samples.push_back(sample);
  launch.block = {uniform ? 1U : 256U};
  launch.grid = {static_cast<unsigned>(samples.size()) / launch.block.x};

  BatchWriter writer;
  for (const Case& use : cases) writer.add(use);
  ptx = module_text(writer.kernel(launch.block.x, extra));
  inputs = writer.inputs(samples);
}

}  // namespace cuvee::test
