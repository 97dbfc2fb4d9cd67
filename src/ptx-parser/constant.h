// Literals and constant expressions.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "ptx-parser/names.h"
#include "ptx-parser/scanner.h"

namespace cuvee::ptx {

struct Constant {
  Type type = Type::s64;  // or u64, f64, or f32 for the 0f notation
  uint64_t bits = 0;
};

Constant parse_constant(Scanner& scanner);

// An expression that must be an integer.
int64_t parse_integer(Scanner& scanner);

// One literal, not an expression, from 0 to `maximum`. `what` is for the message.
uint64_t parse_count(Scanner& scanner, std::string_view what, uint64_t maximum = UINT32_MAX);

// The bits that stand for `constant` where `type` is expected, if it is allowed there.
std::optional<uint64_t> convert(Constant constant, Type type);

}  // namespace cuvee::ptx
