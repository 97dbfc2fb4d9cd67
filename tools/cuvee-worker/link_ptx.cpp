// Linking is done on the text, so that the translator sees one module, inlines across files, and gives each function
// one address. The parser already joins an .extern declaration with a definition of the same name. What is left is to
// make sure that each name has one definition:
//
// - A private name that another part uses too gets a suffix, wherever it stands in its part.
// - Of several definitions of a public name, the strong one is kept, or else the first. A function that loses becomes a
//   declaration. A variable that loses may share its statement with others, so it stays under a name that nothing uses,
//   and its own name is declared before all the parts.

#include "cuvee-worker/link_ptx.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "ptx-parser/scanner.h"
#include "support/error.h"

namespace cuvee::worker {
namespace {

using ptx::Linkage;

struct Symbol {
  std::size_t part;
  std::string_view name;
  ptx::Place place;
  Linkage linkage;
  bool is_defined;
  const ptx::Variable* variable;  // null for a function

  bool is_private() const { return is_defined && linkage == Linkage::internal; }
};

struct Edits {
  std::unordered_map<std::string_view, std::string> new_names;
  std::map<std::uint32_t, std::string> lost_variables;  // the unused name of each, by its offset in the text
  std::set<std::uint32_t> lost_functions;
  std::unordered_set<std::string_view> lost_aliases;
};

std::vector<Symbol> symbols_of(std::span<const ptx::Module> parts) {
  std::vector<Symbol> symbols;
  for (std::size_t part = 0; part < parts.size(); ++part) {
    for (const ptx::Variable& variable : parts[part].variables()) {
      // The parser names those in a body itself, with a dot.
      if (variable.name.find('.') != std::string_view::npos) continue;
      symbols.push_back({part, variable.name, variable.place, variable.linkage, !variable.is_extern(), &variable});
    }
    for (const ptx::Function& function : parts[part].functions()) {
      const bool is_defined = parts[part].find_function(function.name)->has_body;
      symbols.push_back({part, function.name, function.place, function.linkage, is_defined, nullptr});
    }
  }
  return symbols;
}

// Of .common variables, the largest is kept.
std::pair<int, std::uint64_t> strength(const Symbol& symbol) {
  if (symbol.linkage == Linkage::weak) return {0, 0};
  if (symbol.linkage == Linkage::common) return {1, symbol.variable->size};
  return {2, 0};
}

class Resolver {
 public:
  explicit Resolver(std::span<const ptx::Module> parts) : edits(parts.size()), parts_(parts) {
    const std::vector<Symbol> symbols = symbols_of(parts);
    std::unordered_set<std::string_view> claimed;
    for (const Symbol& symbol : symbols) {
      all_names_.emplace(symbol.name);
      if (!symbol.is_private()) claimed.insert(symbol.name);
    }
    for (const Symbol& symbol : symbols) {
      if (!symbol.is_private()) {
        if (symbol.is_defined) compete(symbol);
      } else if (!claimed.insert(symbol.name).second) {
        edits[symbol.part].new_names[symbol.name] = unused_name(symbol);
      }
    }
  }

  std::vector<Edits> edits;
  std::string declarations;

 private:
  std::string unused_name(const Symbol& symbol) {
    std::string name = cuvee::format("{}${}", symbol.name, symbol.part + 1);
    while (!all_names_.insert(name).second) name += '$';
    return name;
  }

  void compete(const Symbol& symbol) {
    const auto [entry, is_first] = winners_.try_emplace(symbol.name, symbol);
    if (is_first) return;
    Symbol& winner = entry->second;
    if (symbol.linkage == Linkage::visible && winner.linkage == Linkage::visible) {
      const std::string message = cuvee::format("{} is also defined in {}", symbol.name, parts_[winner.part].name());
      throw Error(ErrorKind::invalid_ptx, parts_[symbol.part].describe(symbol.place, message));
    }
    lose(strength(symbol) > strength(winner) ? std::exchange(winner, symbol) : symbol);
  }

  void lose(const Symbol& symbol) {
    Edits& part = edits[symbol.part];
    if (symbol.variable != nullptr) {
      part.lost_variables[symbol.place.offset] = unused_name(symbol);
      declarations += cuvee::format(".extern .{} .b8 {}[];\n", ptx::name_of(symbol.variable->space), symbol.name);
    } else if (parts_[symbol.part].find_function(symbol.name)->name == symbol.name) {
      part.lost_functions.insert(symbol.place.offset);
    } else {
      part.lost_aliases.insert(symbol.name);
    }
  }

  std::span<const ptx::Module> parts_;
  std::unordered_set<std::string> all_names_;
  std::unordered_map<std::string_view, Symbol> winners_;
};

// Copies a part, token by token, with its edits.
class Rewriter {
 public:
  // `files` counts the source files that the parts so far have numbered.
  Rewriter(const ptx::Module& part, const Edits& edits, std::uint64_t& files)
      : text_(part.text()), edits_(edits), first_file_(files), files_(files) {}

  void append_to(std::string& output) {
    while (at_ < text_.size()) {
      const auto offset = static_cast<std::uint32_t>(at_);
      const std::string_view token = next();
      if (token == ".version") {
        next_word();
      } else if (token == ".alias" && edits_.lost_aliases.contains(peek_word())) {
        skip_past(";");
      } else if (token == ".file" || token == ".loc" || token == "inlined_at") {
        output.append(token).append(renumbered_file());
      } else if (token == "{" && std::exchange(in_lost_function_, false)) {
        skip_past("}");
        output += ';';
      } else if (const auto lost = edits_.lost_variables.find(offset); lost != edits_.lost_variables.end()) {
        output += lost->second;
      } else {
        in_lost_function_ |= edits_.lost_functions.contains(offset);
        output += renamed(token);
      }
    }
    output += '\n';
  }

 private:
  // A comment, a string, a run of spaces, a name, a number, a directive, or one other character.
  std::string_view next() {
    const char* start = text_.data() + at_;
    const char* end = start + 1;
    if (ptx::starts_comment(start) || *start == '"') {
      // The parser has seen that each ends, except in a line that it skips.
      const char* found = *start == '"' ? ptx::end_of_string(start) : ptx::end_of_comment(start);
      if (found != nullptr) end = found;
    } else if (ptx::is_space(*start)) {
      while (ptx::is_space(*end)) ++end;
    } else if (ptx::continues_name(*start) || *start == '%' || *start == '.') {
      while (ptx::continues_name(*end) || (*end == '.' && ptx::is_digit(*start))) ++end;
    }
    at_ += end - start;
    return {start, end};
  }

  std::string_view next_word() {
    while (at_ < text_.size()) {
      const std::string_view token = next();
      if (!ptx::is_space(token[0]) && !ptx::starts_comment(&token.front())) return token;
    }
    return {};
  }

  std::string_view peek_word() {
    const std::size_t before = at_;
    const std::string_view word = next_word();
    at_ = before;
    return word;
  }

  // Blocks on the way are skipped whole.
  void skip_past(std::string_view last) {
    for (int depth = 0; at_ < text_.size();) {
      const std::string_view token = next();
      if (depth == 0 && token == last) return;
      depth += (token == "{") - (token == "}");
    }
  }

  std::string renumbered_file() {
    const std::string_view word = peek_word();
    std::uint32_t number = 0;
    if (std::from_chars(word.data(), word.data() + word.size(), number).ec != std::errc()) return {};
    next_word();
    files_ = std::max(files_, first_file_ + number + 1);
    return cuvee::format(" {}", first_file_ + number);
  }

  std::string_view renamed(std::string_view token) const {
    if (edits_.new_names.empty()) return token;
    const auto found = edits_.new_names.find(token);
    // With a dot after it, `max` is the instruction and not a variable of that name.
    const bool is_opcode = text_.substr(at_).starts_with('.');
    return found == edits_.new_names.end() || is_opcode ? token : found->second;
  }

  std::string_view text_;  // is followed by a NUL
  const Edits& edits_;
  const std::uint64_t first_file_;
  std::uint64_t& files_;
  std::size_t at_ = 0;
  bool in_lost_function_ = false;
};

}  // namespace

std::string link_ptx(std::span<const ptx::Module> parts) {
  const ptx::Version version = std::ranges::max_element(parts, {}, [](const ptx::Module& part) {
                                 return std::pair(part.version().major, part.version().minor);
                               })->version();
  const ptx::Target& newest = std::ranges::max_element(parts, {}, [](const ptx::Module& part) {
                                return std::pair(part.target().sm, part.target().suffix);
                              })->target();
  const std::string target =
      cuvee::format(".target sm_{}{}\n", newest.sm, std::string_view(&newest.suffix, newest.suffix == 0 ? 0 : 1));
  for (const ptx::Module& part : parts) {
    if (part.address_size() != parts[0].address_size()) {
      fail(ErrorKind::invalid_ptx, "{} and {} differ in their .address_size.", parts[0].name(), part.name());
    }
  }

  const Resolver resolver(parts);
  std::string text = cuvee::format(".version {}.{}\n{}.address_size {}\n{}", version.major, version.minor, target,
                                   parts[0].address_size(), resolver.declarations);
  std::uint64_t files = 0;
  for (std::size_t index = 0; index < parts.size(); ++index) {
    Rewriter(parts[index], resolver.edits[index], files).append_to(text);
  }
  // The last .target is the one that counts.
  return text + target;
}

}  // namespace cuvee::worker
