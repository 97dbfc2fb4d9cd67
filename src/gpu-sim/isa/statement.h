#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gpu-sim/isa/instruction.h"

namespace cuvee::sim::isa {

// Thrown while decoding what the simulator cannot execute.
struct Unsupported {
  std::string what;  // the operand or modifier, or empty for the whole instruction
};

// One line of assembly. The decoder takes what it understands, and anything left over makes it unsupported.
class Statement {
 public:
  explicit Statement(std::string_view text);

  // Without the suffix that names its encoding.
  std::string_view mnemonic() const { return mnemonic_; }

  bool has_operand() const { return next_operand_ < operands_.size(); }
  Operand take_source(Type type);
  Operand take_dest(Type type);

  // A modifier is `name`, `name:value` or `name(value)`.
  std::optional<std::string_view> take(std::string_view name);
  bool take_flag(std::string_view name) { return take(name).has_value(); }
  std::optional<i64> take_number(std::string_view name);
  std::vector<u8> take_list(std::string_view name);  // [1,0,3]; empty if absent

  void expect_end() const;

 private:
  struct Modifier {
    std::string_view name, value;
  };

  void add_token(std::string_view token);
  std::string_view take_operand();

  std::string_view mnemonic_;
  std::vector<std::string_view> operands_;
  std::size_t next_operand_ = 0;
  std::vector<Modifier> modifiers_;
};

}  // namespace cuvee::sim::isa
