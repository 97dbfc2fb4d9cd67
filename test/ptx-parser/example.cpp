#include "ptx-parser/example.h"

#include "support/format.h"

namespace cuvee::ptx {
namespace {

using Shape = OperandRule::Shape;

// Bit types suit every type of their size. The registers are named b32_0, b32_1...
std::string register_of(Type type, unsigned number) {
  return cuvee::format("{}_{}", name_of(type == Type::pred ? type : bits_type(bit_size(type))), number);
}

std::string value_of(const OperandRule& rule) {
  if (rule.constant) return std::to_string(rule.values.empty() ? 0 : rule.values[0]);
  std::string text = register_of(rule.type, 0);
  for (unsigned number = 1; number < rule.count; ++number) text += ", " + register_of(rule.type, number);
  return rule.count > 0 ? "{" + text + "}" : text;
}

std::string operand_of(const Form& form, const OperandRule& rule, bool with_optional) {
  switch (rule.shape) {
    case Shape::address: return "[b64_1]";
    case Shape::image: return "[b64_1, " + value_of(rule) + "]";
    case Shape::label: return "end";
    case Shape::branch_targets: return "targets";
    default: break;
  }
  // The state of another block's mbarrier cannot be had.
  const bool is_arrival = form.opcode == Opcode::mbarrier_arrive || form.opcode == Opcode::mbarrier_arrive_drop;
  if (is_arrival && rule.written && form.has(Mod::shared_cluster)) return "_";
  if (form.opcode == Opcode::setmaxnreg) return "64";
  if (form.opcode == Opcode::alloca && rule.constant) return "8";
  const bool has_second = rule.needs_second || (with_optional && rule.second != Type::none);
  return value_of(rule) + (rule.needs_selector ? ".h0" : "") + (has_second ? "|pred_1" : "");
}

}  // namespace

std::string example_instruction(const Form& form, bool with_optional_operands) {
  if (form.opcode == Opcode::call) return form.spelling + " callee;";
  // Which textures can have an offset or a depth reference is not in the table.
  const bool is_texture = form.opcode == Opcode::tex || form.opcode == Opcode::tld4;
  const bool with_optional =
      with_optional_operands && (!is_texture || (form.has(Mod::geom_2d) && form.type(1) == Type::f32));
  std::string text = form.spelling;
  const char* separator = " ";
  for (const OperandRule& rule : form.operands) {
    if (rule.shape == Shape::absent || (rule.optional && !with_optional)) continue;
    text += separator + operand_of(form, rule, with_optional);
    separator = ", ";
  }
  return text + ";";
}

std::string example_kernel(std::string_view name, std::string_view statements) {
  return cuvee::format(
      ".entry {}() {{ .reg .pred pred_<8>; .reg .b8 b8_<8>; .reg .b16 b16_<8>; .reg .b32 b32_<8>; "
      ".reg .b64 b64_<8>; .reg .b128 b128_<8>; targets: .branchtargets end;\n{}\nend: ret;\n}}\n",
      name, statements);
}

std::string example_module(std::string_view statements, std::string_view target) {
  return cuvee::format(".version 9.0\n.target {}\n.address_size 64\n{}{}", target, kExampleCallee,
                       example_kernel("example", statements));
}

}  // namespace cuvee::ptx
