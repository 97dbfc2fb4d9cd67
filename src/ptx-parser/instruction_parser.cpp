#include <algorithm>
#include <cstring>

#include "ptx-parser/body_parser.h"
#include "ptx-parser/lookup.h"

namespace cuvee::ptx {
namespace {

const char* end_of_spelling(const char* at) {
  while (continues_name(*at) || *at == '.' || (at[0] == ':' && at[1] == ':')) at += *at == ':' ? 2 : 1;
  return at;
}

bool takes(const Form& form, size_t count) {
  size_t least = 0, most = 0;
  for (const OperandRule& rule : form.operands) {
    least += !rule.optional;
    most += rule.shape != OperandRule::Shape::absent;
  }
  return count >= least && count <= most;
}

// What an instruction for sm_1x means on later targets: mad is fused, and single precision flushes denormals.
std::string modern_spelling(std::string_view old) {
  std::string spelling(old);
  if (spelling.starts_with("mad.") && find_forms(spelling).empty()) spelling += ".rn";
  if (spelling.find("64") == std::string::npos && !find_forms(spelling + ".ftz").empty()) spelling += ".ftz";
  return spelling;
}

}  // namespace

std::optional<Guard> BodyParser::parse_guard() {
  place_ = scanner_.place();
  scanner_.expect('@');
  const bool negated = scanner_.accept('!');
  const Parsed predicate = parse_name();
  const Operand reg = in_register(predicate);
  if (reg.type != Type::pred) scanner_.error(predicate.place, "a guard must be a predicate");
  return Guard{reg.index, negated};
}

void BodyParser::parse_instruction(Place place, std::optional<Guard> guard) {
  place_ = place;
  operands_.clear();
  parts_.clear();
  const Place spelling = scanner_.place();
  const std::vector<Form>& forms = parse_spelling();
  form_ = forms.data();

  std::span<const Operand> operands;
  if (form_->row->unchecked) {
    skip_operands();
  } else if (form_->opcode == Opcode::bra) {
    operands = parse_branch();
  } else if (form_->opcode == Opcode::call) {
    operands = parse_call();
  } else {
    if (scanner_.peek() != ';') {
      do {
        operands_.push_back(parse_operand());
      } while (scanner_.accept(','));
    }
    if (scanner_.peek() != ';') scanner_.unexpected("',' or ';'");
    form_ = &choose_form(forms, spelling);
    operands = check_operands();
  }
  if (module_.target.sm < form_->row->min_target) {
    scanner_.error(spelling, "{} needs .target sm_{} or later", form_->spelling, form_->row->min_target);
  }
  scanner_.expect(';');
  body_->instructions.push_back({form_->opcode, place, guard, form_, operands});
}

const std::vector<Form>& BodyParser::parse_spelling() {
  const Place place = scanner_.place();
  const std::string_view spelling(scanner_.position(), end_of_spelling(scanner_.position()));
  if (spelling.empty()) scanner_.unexpected("an instruction");
  scanner_.skip(spelling);
  // Spaces may separate the modifiers.
  const auto at_modifier = [this] { return scanner_.peek() == '.' && continues_name(scanner_.position()[1]); };
  if (!at_modifier()) return forms_spelt(spelling, place);
  std::string joined(spelling);
  while (at_modifier()) {
    const std::string_view more(scanner_.position(), end_of_spelling(scanner_.position()));
    joined += more;
    scanner_.skip(more);
  }
  return forms_spelt(joined, place);
}

const std::vector<Form>& BodyParser::forms_spelt(std::string_view spelling, Place place) {
  if (auto known = module_.forms.find(spelling); known != module_.forms.end()) return known->second;
  if (module_.target.sm < 13 && spelling.find(".f64") != std::string_view::npos)
    scanner_.error(place, "{} needs .target sm_13 or later: cuvee does not implement map_f64_to_f32", spelling);
  std::vector<Form> forms = module_.target.sm < 20 ? find_forms(modern_spelling(spelling)) : find_forms(spelling);
  if (forms.empty()) {
    const std::string_view opcode = spelling.substr(0, spelling.find('.'));
    if (!find_opcode(opcode)) scanner_.error(place, "unknown instruction {}", spelling);
    scanner_.error(place, "{} is not a form of {}", spelling, opcode);
  }
  return module_.forms.emplace(module_.keep(std::string(spelling)), std::move(forms)).first->second;
}

const Form& BodyParser::choose_form(const std::vector<Form>& forms, Place place) const {
  for (const Form& form : forms) {
    if (takes(form, operands_.size())) return form;
  }
  scanner_.error(place, "{} does not take {} operand{}", form_->spelling, operands_.size(),
                 operands_.size() == 1 ? "" : "s");
}

std::span<Operand> BodyParser::parse_branch() {
  const std::span<Operand> operands = allocate(1);
  operands[0].kind = OperandKind::label;
  const Place place = scanner_.place();
  label_uses_.push_back({scanner_.name(), place, &operands[0].index});
  return operands;
}

std::span<Operand> BodyParser::parse_call() {
  Parsed results{.place = scanner_.place()};
  if (scanner_.accept('(')) {
    results = parse_list(OperandKind::list, ')');
    scanner_.expect(',');
  }
  const Parsed callee = parse_name();
  Parsed arguments{.place = callee.place};
  bool has_more = scanner_.accept(',');
  if (has_more && scanner_.accept('(')) {
    arguments = parse_list(OperandKind::list, ')');
    has_more = scanner_.accept(',');
  }

  const std::span<Operand> operands = allocate(4);
  const Function* function = callee.operand.function;
  const Signature* signature = function;
  if (function) {
    if (function->is_kernel) scanner_.error(callee.place, "{} is a kernel, and cannot be called", function->name);
    if (has_more) scanner_.error(scanner_.place(), "a direct call has no list of targets");
    operands[1] = callee.operand;
  } else {
    operands[1] = in_register(callee);
    if (is_float(operands[1].type) || bit_size(operands[1].type) < 32) {
      scanner_.error(callee.place, "this register cannot hold a function's address");
    }
    if (!has_more) scanner_.unexpected("a prototype or a list of targets");
    signature = &parse_call_targets_operand(operands[3]);
  }
  operands[0] = check_arguments(results, signature->returns, true);
  operands[2] = check_arguments(arguments, signature->params, false);
  return operands;
}

const Signature& BodyParser::parse_call_targets_operand(Operand& operand) {
  const Parsed targets = parse_name();
  operand = targets.operand;
  if (operand.is(OperandKind::prototype)) return body_->prototypes[operand.index];
  if (operand.is(OperandKind::variable)) {
    // An array that is initialised with functions is a list of targets too.
    std::vector<const Function*> functions;
    for (const FunctionReference& reference : module_.function_references) {
      if (reference.holder == operand.variable) functions.push_back(module_.symbols.at(reference.name).function);
    }
    if (!functions.empty()) {
      operand = {.kind = OperandKind::call_targets, .index = static_cast<uint32_t>(body_->call_targets.size())};
      body_->call_targets.push_back(std::move(functions));
    }
  }
  if (!operand.is(OperandKind::call_targets))
    scanner_.error(targets.place, "expected a prototype or a list of targets");
  return *body_->call_targets[operand.index][0];
}

void BodyParser::skip_operands() {
  for (size_t depth = 0; scanner_.peek() != ';' || depth > 0;) {
    const char next = scanner_.peek();
    if (next == 0 || next == ';' || next == '"' || (next == '}' && depth == 0)) scanner_.unexpected("an operand");
    depth += (next == '{') - (next == '}');
    scanner_.move_to(scanner_.position() + 1);
  }
}

// Instructions point into the storage, so it grows by whole blocks and nothing moves.
std::span<Operand> BodyParser::allocate(size_t count) {
  auto& blocks = body_->operand_storage;
  if (blocks.empty() || blocks.back().size() + count > blocks.back().capacity()) {
    const size_t capacity = size_t{64} << std::min<size_t>(blocks.size(), 4);
    blocks.emplace_back().reserve(std::max(capacity, count));
  }
  blocks.back().resize(blocks.back().size() + count);
  return std::span(blocks.back()).last(count);
}

// Adds an instruction ahead of the one being parsed, and returns the new register that holds its result.
Operand BodyParser::emit(std::string_view spelling, Type result, std::initializer_list<Operand> sources) {
  const Form& form = forms_spelt(spelling, place_)[0];
  const Operand reg{.kind = OperandKind::reg, .type = result, .index = static_cast<uint32_t>(body_->registers.size())};
  body_->registers.push_back({"%temporary", result});
  const std::span<Operand> operands = allocate(1 + sources.size());
  operands[0] = reg;
  operands[0].written = true;
  std::ranges::copy(sources, operands.begin() + 1);
  for (size_t index = 0; index < operands.size(); ++index) operands[index].type = form.operands[index].type;
  body_->instructions.push_back({form.opcode, place_, std::nullopt, &form, operands});
  return reg;
}

}  // namespace cuvee::ptx
