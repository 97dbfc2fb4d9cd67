#include "ptx-parser/module.h"

#include <algorithm>
#include <cstring>
#include <unordered_set>

#include "ptx-parser/bounds.h"
#include "ptx-parser/module_state.h"
#include "ptx-parser/skim.h"
#include "support/error.h"

namespace cuvee::ptx {
namespace {

// A message goes to a terminal, and the text may hold anything.
std::string printable(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c < ' ' || c > '~') c = c == '\t' ? ' ' : '?';
  }
  return result;
}

}  // namespace

Location Module::State::locate(Place place) const {
  std::call_once(lines_indexed_, [this] {
    line_starts_.push_back(0);
    for (size_t end = text.find('\n'); end != std::string::npos; end = text.find('\n', end + 1)) {
      line_starts_.push_back(end + 1);
    }
  });
  const auto next = std::ranges::upper_bound(line_starts_, place.offset);
  std::string_view line = std::string_view(text).substr(next[-1]);
  line = line.substr(0, line.find('\n'));
  if (line.ends_with('\r')) line.remove_suffix(1);
  return {static_cast<unsigned>(next - line_starts_.begin()), place.offset - next[-1] + 1, line};
}

std::string Module::State::describe(Place place, std::string_view message) const {
  constexpr size_t kContext = 100;  // characters on each side: an initialiser's line can be megabytes long
  constexpr size_t kLongestMessage = 1000;
  const Location location = locate(place);
  const size_t column = std::min<size_t>(location.column - 1, location.text.size());
  const size_t before = std::min(column, kContext);
  return cuvee::format("{}:{}:{}: {}\n  {}\n  {}^", name, location.line, location.column,
                       printable(message.substr(0, kLongestMessage)),
                       printable(location.text.substr(column - before, before + kContext)), std::string(before, ' '));
}

Module::Module(std::string text, std::string name) : state_(std::make_unique<State>()) {
  // To CUDA a module is a C string, and fatbinaries pad it with NULs.
  text.resize(std::strlen(text.c_str()));
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  // If lines end in CR alone, the first comment would swallow the rest of the module.
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  if (text.size() > kMaxModuleSize) {
    fail(ErrorKind::invalid_ptx, "{}: a module may have at most {} bytes", name, kMaxModuleSize);
  }
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    fail(ErrorKind::invalid_ptx, "{}: the text is in UTF-16; save it as ASCII or UTF-8", name);
  }
  state_->text = std::move(text);
  state_->name = std::move(name);
  parse_module(*state_);
}

Module::Module(Module&&) noexcept = default;
Module& Module::operator=(Module&&) noexcept = default;
Module::~Module() = default;

std::string_view Module::name() const { return state_->name; }
std::string_view Module::text() const { return state_->text; }
Version Module::version() const { return state_->version; }
const Target& Module::target() const { return state_->target; }
unsigned Module::address_size() const { return state_->address_size; }
const std::deque<Variable>& Module::variables() const { return state_->variables; }
const std::deque<Function>& Module::functions() const { return state_->functions; }
Location Module::locate(Place place) const { return state_->locate(place); }
std::string Module::describe(Place place, std::string_view message) const { return state_->describe(place, message); }

const Variable* Module::find_variable(std::string_view name) const {
  const ModuleSymbol* symbol = state_->find(name, {UINT32_MAX});
  return symbol ? symbol->variable : nullptr;
}

const Function* Module::find_function(std::string_view name) const {
  const ModuleSymbol* symbol = state_->find(name, {UINT32_MAX});
  return symbol ? symbol->function : nullptr;
}

std::string_view Module::file_name(uint32_t file) const {
  auto found = state_->files.find(file);
  return found == state_->files.end() ? std::string_view() : found->second;
}

const Body& Module::body(const Function& function) const {
  if (!function.has_body) fail(ErrorKind::not_found, "{} declares {} but does not define it", name(), function.name);
  const std::scoped_lock lock(state_->mutex);
  std::unique_ptr<Body>& body = state_->definitions[function.index].body;
  if (!body) body = parse_body(*state_, function);
  return *body;
}

void Module::forget_bodies() const {
  const std::scoped_lock lock(state_->mutex);
  for (Definition& definition : state_->definitions) {
    if (!definition.declares) definition.body.reset();
  }
}

void Module::check() const {
  const std::scoped_lock lock(state_->mutex);
  for (const Function& function : state_->functions) {
    if (function.has_body && !state_->definitions[function.index].body) parse_body(*state_, function);
  }
}

std::span<const Function* const> Module::address_taken() const {
  const std::scoped_lock lock(state_->mutex);
  if (!state_->address_taken) state_->address_taken = find_address_taken(*state_);
  return *state_->address_taken;
}

size_t Module::reached_size(const Function& function) const {
  const std::scoped_lock lock(state_->mutex);
  size_t size = 0;
  std::unordered_set<const Function*> reached{&function};
  for (std::vector<const Function*> pending{&function}; !pending.empty();) {
    Definition& definition = state_->definitions[pending.back()->index];
    pending.pop_back();
    if (definition.text.empty()) continue;
    size += definition.text.size();
    if (!definition.callees) definition.callees = find_callees(*state_, definition.text);
    for (const Function* callee : *definition.callees) {
      if (reached.insert(callee).second) pending.push_back(callee);
    }
  }
  return size;
}

}  // namespace cuvee::ptx
