// Parses and checks one body: statements in body_parser.cpp, instructions in instruction_parser.cpp, the syntax of
// their operands in operand_parser.cpp, and whether those suit the form in operand_checker.cpp.
#pragma once

#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "ptx-parser/constant.h"
#include "ptx-parser/declaration.h"
#include "ptx-parser/module_state.h"
#include "ptx-parser/scanner.h"
#include "ptx-parser/scopes.h"

namespace cuvee::ptx {

class BodyParser {
 public:
  BodyParser(Module::State& module, const Function& function);
  std::unique_ptr<Body> parse();

 private:
  // An operand as it was written, before the form gives it a type. An immediate has its constant's type.
  struct Parsed {
    Operand operand;
    Place place;
    bool has_minus = false;
    bool is_indexed = false;                  // array[i], which is an address to ld and st and a value to mov
    uint32_t first_part = 0, part_count = 0;  // in parts_
  };

  struct LabelUse {
    std::string_view name;
    Place place;
    uint32_t* index;
  };

  // Statements.
  void declare_parameters();
  void declare(std::string_view name, Place place, Meaning meaning);
  void open_scope();
  void close_scope();
  void parse_directive();
  void parse_variables(Linkage linkage);
  void parse_variable(const Declarator& declarator, Variable variable);
  void parse_labelled(std::string_view name, Place place);
  void parse_branch_targets();
  void parse_call_targets();

  // Instructions.
  std::optional<Guard> parse_guard();
  void parse_instruction(Place place, std::optional<Guard> guard);
  const std::vector<Form>& parse_spelling();
  const std::vector<Form>& forms_spelt(std::string_view spelling, Place place);
  const Form& choose_form(const std::vector<Form>& forms, Place place) const;
  std::span<Operand> parse_branch();
  std::span<Operand> parse_call();
  const Signature& parse_call_targets_operand(Operand& operand);
  void skip_operands();
  std::span<Operand> allocate(size_t count);
  Operand emit(std::string_view spelling, Type result, std::initializer_list<Operand> sources);

  // The syntax of operands.
  Parsed parse_operand();
  Parsed parse_value();
  Parsed parse_name();
  Parsed parse_list(OperandKind kind, char close);
  Parsed parse_brackets();
  void parse_suffix(Parsed& parsed, uint32_t vector_width);
  void parse_index(Parsed& parsed);
  void add_offset(Parsed& parsed, int64_t offset);
  Operand in_register(const Parsed& parsed);
  Parsed group(OperandKind kind, Place place, size_t first_pending);
  std::span<const Parsed> parts_of(const Parsed& parsed) const;

  // Their fit to a form.
  std::span<Operand> check_operands();
  Operand check(const Parsed& parsed, const OperandRule& rule);
  Operand check_value(const Parsed& parsed, const OperandRule& rule);
  Operand check_scalar(const Parsed& parsed, const OperandRule& rule, bool in_vector);
  Operand check_vector(const Parsed& parsed, const OperandRule& rule);
  Operand check_address(const Parsed& parsed);
  Operand check_image(const Parsed& parsed, const OperandRule& rule);
  Operand check_arguments(const Parsed& list, const std::vector<Variable>& formals, bool written);
  void check_special(const Parsed& parsed, const OperandRule& rule, bool in_vector) const;
  void check_symbol(const Parsed& parsed, const OperandRule& rule) const;
  uint64_t check_constant(const Parsed& parsed, const OperandRule& rule) const;

  Module::State& module_;
  const Function& function_;
  Scanner scanner_;
  std::unique_ptr<Body> body_ = std::make_unique<Body>();
  Scopes scopes_{body_->registers};
  uint64_t declared_registers_ = 0;
  uint64_t generated_names_ = 0;
  uint32_t lasting_variables_ = 0;  // in .global and .const

  // A label can be used before it is defined, so uses wait until a scope that defines it closes.
  std::vector<LabelUse> label_uses_;
  std::vector<size_t> first_label_use_;  // of each open scope

  // Of the instruction being parsed.
  Place place_;
  const Form* form_ = nullptr;
  std::vector<Parsed> operands_;
  std::vector<Parsed> parts_;
  std::vector<Parsed> pending_parts_;  // of the groups that are still open
  size_t address_count_ = 0;
};

}  // namespace cuvee::ptx
