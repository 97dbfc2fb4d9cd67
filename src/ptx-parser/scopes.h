// The names of a body: nested scopes, shadowing and ranges of registers.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ptx-parser/module.h"

namespace cuvee::ptx {

// What a name in a body stands for.
struct Meaning {
  OperandKind kind = OperandKind::none;  // reg, variable, label, prototype, call_targets or branch_targets
  uint32_t index = 0;
  uint32_t vector_width = 1;
  const Variable* variable = nullptr;
};

class Scopes {
 public:
  // A register is added to `registers` when it is first used.
  explicit Scopes(std::vector<Register>& registers) : registers_(registers) {}

  void open() { starts_.push_back(entries_.size()); }
  void close();
  size_t depth() const { return starts_.size(); }

  // Both return false if the innermost scope already has the name.
  bool declare(std::string_view name, Meaning meaning);
  bool declare_registers(const Variable& variable, std::optional<uint32_t> range);

  Meaning find(std::string_view name);
  std::optional<uint32_t> find_label_in_innermost(std::string_view name) const;

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Entry {
    std::string_view name;
    Meaning meaning;
    Type type = Type::none;  // of registers
    std::optional<uint32_t> range;
    uint32_t shadowed = kNone;        // the entry that had the name before
    std::vector<uint32_t> allocated;  // the register of each number of a range, as far as they are used
  };
  using Names = std::unordered_map<std::string_view, uint32_t>;

  bool add(Entry entry);
  uint32_t allocate(const Entry& entry, std::string_view name);

  std::vector<Register>& registers_;
  std::vector<Entry> entries_;
  std::vector<size_t> starts_;  // the first entry of each open scope
  Names names_, ranges_;        // the innermost entry of each
};

}  // namespace cuvee::ptx
