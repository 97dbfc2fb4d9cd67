#include "ptx-parser/body_parser.h"

#include <cstring>

#include "ptx-parser/bounds.h"

namespace cuvee::ptx {

BodyParser::BodyParser(Module::State& module, const Function& function)
    : module_(module), function_(function), scanner_(module, module.place_of(module.definitions[function.index].text)) {
  constexpr size_t kBytesPerInstruction = 28;  // about what compilers write
  body_->instructions.reserve(function.text.size() / kBytesPerInstruction);
}

std::unique_ptr<Body> BodyParser::parse() {
  scopes_.open();
  declare_parameters();
  do {
    const Place place = scanner_.place();
    if (scanner_.peek() == '{') {
      open_scope();
    } else if (scanner_.peek() == '}') {
      close_scope();
    } else if (scanner_.peek() == '.') {
      parse_directive();
    } else if (scanner_.looking_at("@@DWARF")) {
      scanner_.move_to(strchrnul(scanner_.position(), '\n'));
    } else if (scanner_.peek() == '@') {
      parse_instruction(place, parse_guard());
    } else if (!scanner_.accept(';')) {
      const char* start = scanner_.position();
      const std::string_view name = scanner_.peek_name();
      if (name.empty()) scanner_.unexpected("an instruction");
      scanner_.skip(name);
      if (scanner_.accept(':')) {
        parse_labelled(name, place);
      } else {
        scanner_.move_to(start);
        parse_instruction(place, std::nullopt);
      }
    }
  } while (scopes_.depth() > 1);
  if (!label_uses_.empty()) scanner_.error(label_uses_[0].place, "there is no label {}", label_uses_[0].name);
  return std::move(body_);
}

void BodyParser::declare_parameters() {
  for (const auto* list : {&function_.returns, &function_.params}) {
    for (const Variable& variable : *list) {
      Meaning meaning{.kind = OperandKind::variable, .variable = &variable};
      if (variable.space == Space::reg) {
        meaning = {OperandKind::reg, variable.first_register, variable.vector_width};
        body_->registers.insert(body_->registers.end(), variable.vector_width, {variable.name, variable.type});
      }
      if (variable.name != "_") declare(variable.name, variable.place, meaning);
    }
  }
}

void BodyParser::declare(std::string_view name, Place place, Meaning meaning) {
  if (!scopes_.declare(name, meaning)) scanner_.error(place, "{} is already defined in this scope", name);
}

void BodyParser::open_scope() {
  if (scopes_.depth() > kMaxNesting) scanner_.error(scanner_.place(), "scopes may nest at most {} deep", kMaxNesting);
  scanner_.expect('{');
  scopes_.open();
  first_label_use_.push_back(label_uses_.size());
}

void BodyParser::close_scope() {
  size_t waiting = first_label_use_.back();
  for (size_t index = waiting; index < label_uses_.size(); ++index) {
    const LabelUse use = label_uses_[index];
    if (auto label = scopes_.find_label_in_innermost(use.name)) {
      *use.index = *label;
      body_->labels[*label].is_target = true;
    } else {
      label_uses_[waiting++] = use;
    }
  }
  label_uses_.resize(waiting);
  first_label_use_.pop_back();
  scopes_.close();
  scanner_.expect('}');
}

void BodyParser::parse_directive() {
  const Place place = scanner_.place();
  const uint32_t position = body_->instructions.size();
  if (scanner_.accept_directive("loc")) {
    if (body_->lines.empty() || body_->lines.back().position != position) body_->lines.emplace_back();
    body_->lines.back() = parse_source_line(scanner_);
    body_->lines.back().position = position;
  } else if (scanner_.accept_directive("pragma")) {
    if (parse_pragma(scanner_)) body_->nounroll.push_back(position);
  } else if (scanner_.accept_directive("file")) {
    parse_file(scanner_);
  } else {
    const Linkage linkage = parse_linkage(scanner_);
    if (!scanner_.accept_directive("func")) return parse_variables(linkage);
    if (!module_.is_open) scanner_.error(place, "a declaration must start a statement");
    parse_function(scanner_, module_, place, linkage, false, /*may_define=*/false);
  }
}

void BodyParser::parse_variables(Linkage linkage) {
  const Variable type = parse_variable_type(scanner_, linkage);
  do {
    const Declarator declarator = parse_declarator(scanner_, type);
    const Variable& declared = declarator.variable;
    if (type.space != Space::reg) {
      for (Variable& variable : expand(scanner_, module_, declarator, generated_names_)) {
        parse_variable(declarator, std::move(variable));
      }
      continue;
    }
    declared_registers_ += declarator.range.value_or(1);
    if (declared_registers_ > kMaxRegisters) {
      scanner_.error(declared.place, "a function may declare at most {} registers", kMaxRegisters);
    }
    if (!scopes_.declare_registers(declared, declarator.range)) {
      scanner_.error(declared.place, "{} is already defined in this scope", declared.name);
    }
  } while (scanner_.accept(','));
  scanner_.expect(';');
}

void BodyParser::parse_variable(const Declarator& declarator, Variable variable) {
  const std::string_view name = variable.name;
  const ModuleSymbol* outer = variable.is_extern() ? module_.find(name, {UINT32_MAX}) : nullptr;
  if (outer && outer->variable) {
    declare(name, variable.place, {.kind = OperandKind::variable, .variable = outer->variable});
    return;
  }

  const bool outlives_call = variable.space == Space::global || variable.space == Space::constant;
  if (outlives_call && !module_.is_open)
    scanner_.error(variable.place, "a declaration must start with its state space");
  std::deque<Variable>& list = outlives_call ? module_.variables : body_->variables;
  variable.owner = outlives_call ? Variable::Owner::module : Variable::Owner::body;
  variable.index = list.size();
  Variable& added = list.emplace_back(std::move(variable));
  if (outlives_call) {
    // No name in the text can hold a dot. This one is the same in a dump, which lacks the other kernels.
    if (!added.is_extern()) {
      added.name = module_.keep(cuvee::format("{}.{}.{}", name, function_.name, lasting_variables_++));
    }
    module_.symbols.try_emplace(added.name, ModuleSymbol{added.place, &added});
  }
  declare(name, added.place, {.kind = OperandKind::variable, .variable = &added});

  const SymbolFinder find = [this](std::string_view symbol, Place use) -> Referent {
    if (const Variable* local = scopes_.find(symbol).variable) return {local};
    const ModuleSymbol* found = module_.find(symbol, use);
    return found ? Referent{found->variable, found->function} : Referent();
  };
  parse_initializer(scanner_, module_, declarator.dimensions, find, added);
}

void BodyParser::parse_labelled(std::string_view name, Place place) {
  const auto declare_next = [&](OperandKind kind, size_t index) {
    declare(name, place, {kind, static_cast<uint32_t>(index)});
  };
  if (scanner_.accept_directive("callprototype")) {
    declare_next(OperandKind::prototype, body_->prototypes.size());
    parse_signature(scanner_, false, body_->prototypes.emplace_back(), nullptr);
    scanner_.expect(';');
  } else if (scanner_.accept_directive("calltargets")) {
    declare_next(OperandKind::call_targets, body_->call_targets.size());
    parse_call_targets();
  } else if (scanner_.accept_directive("branchtargets")) {
    declare_next(OperandKind::branch_targets, body_->branch_targets.size());
    parse_branch_targets();
  } else {
    declare_next(OperandKind::label, body_->labels.size());
    body_->labels.push_back({name, static_cast<uint32_t>(body_->instructions.size())});
  }
}

void BodyParser::parse_branch_targets() {
  const size_t first = label_uses_.size();
  do {
    const Declarator labels = parse_declarator(scanner_, Variable{.space = Space::reg, .size = 1});
    for (const Variable& label : expand(scanner_, module_, labels, generated_names_)) {
      label_uses_.push_back({label.name, label.place, nullptr});
    }
  } while (scanner_.accept(','));
  if (label_uses_.size() == first) scanner_.unexpected("a label");
  scanner_.expect(';');
  std::vector<uint32_t>& targets = body_->branch_targets.emplace_back(label_uses_.size() - first);
  for (size_t index = 0; index < targets.size(); ++index) label_uses_[first + index].index = &targets[index];
}

void BodyParser::parse_call_targets() {
  std::vector<const Function*>& targets = body_->call_targets.emplace_back();
  do {
    const Place place = scanner_.place();
    const std::string_view name = scanner_.name();
    const ModuleSymbol* symbol = module_.find(name, place);
    if (!symbol || !symbol->function || symbol->function->is_kernel) {
      scanner_.error(place, "{} is not a device function", name);
    }
    targets.push_back(symbol->function);
    if (!same_layout(*targets[0], *symbol->function)) {
      scanner_.error(place, "{} does not have the parameters of {}", name, targets[0]->name);
    }
  } while (scanner_.accept(','));
  scanner_.expect(';');
}

std::unique_ptr<Body> parse_body(Module::State& module, const Function& function) {
  return BodyParser(module, function).parse();
}

}  // namespace cuvee::ptx
