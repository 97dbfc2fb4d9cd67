#include "ptx-parser/constant.h"

#include <bit>
#include <charconv>
#include <cstring>

#include "ptx-parser/bounds.h"

namespace cuvee::ptx {
namespace {

struct BinaryOperator {
  std::string_view spelling;
  int precedence;
};

// Longer spellings come before their prefixes.
constexpr BinaryOperator kOperators[] = {
    {"||", 1}, {"&&", 2}, {"|", 3}, {"^", 4}, {"&", 5}, {"==", 6}, {"!=", 6}, {"<<", 8}, {">>", 8},
    {"<=", 7}, {">=", 7}, {"<", 7}, {">", 7}, {"+", 9}, {"-", 9},  {"*", 10}, {"/", 10}, {"%", 10},
};

Constant truth(bool value) { return {Type::s64, value}; }
Constant real(double value) { return {Type::f64, std::bit_cast<uint64_t>(value)}; }
Type common_type(Constant a, Constant b) { return b.type == Type::u64 ? Type::u64 : a.type; }

template <class Number>
std::optional<bool> compare(std::string_view op, Number a, Number b) {
  if (op == "==") return a == b;
  if (op == "!=") return a != b;
  if (op == "<") return a < b;
  if (op == ">") return a > b;
  if (op == "<=") return a <= b;
  if (op == ">=") return a >= b;
  return std::nullopt;
}

Constant parse_literal(Scanner& scanner) {
  const Place place = scanner.place();
  const char* begin = scanner.position();
  const char prefix = begin[0] == '0' ? static_cast<char>(begin[1] | 0x20) : '\0';
  const bool is_hex = prefix == 'x' || prefix == 'f' || prefix == 'd';
  const char* digits = is_hex || prefix == 'b' ? begin + 2 : begin;
  const char* end = digits;
  while (is_digit(*end) || (is_hex && (*end | 0x20) >= 'a' && (*end | 0x20) <= 'f')) ++end;

  Constant constant;
  std::from_chars_result result{};
  if (digits == begin && (*end == '.' || *end == 'e' || *end == 'E')) {
    double value = 0;
    result = std::from_chars(begin, begin + std::strspn(begin, "0123456789.eE+-"), value);
    end = result.ptr;
    constant = real(value);
  } else {
    result = std::from_chars(digits, end, constant.bits, is_hex ? 16 : prefix == 'b' ? 2 : begin[0] == '0' ? 8 : 10);
    if (result.ptr != end) result.ec = std::errc::invalid_argument;
    if (prefix == 'f' || prefix == 'd') {
      constant.type = prefix == 'f' ? Type::f32 : Type::f64;
      if (end - digits != bit_size(constant.type) / 4) result.ec = std::errc::invalid_argument;
    } else if (*end == 'U' || constant.bits > INT64_MAX) {
      constant.type = Type::u64;
      end += *end == 'U';
    }
  }
  if (result.ec == std::errc::result_out_of_range) scanner.error(place, "this number is out of range");
  if (result.ec != std::errc() || continues_name(*end)) scanner.error(place, "this is not a number");
  scanner.move_to(end);
  return constant;
}

class ExpressionParser {
 public:
  explicit ExpressionParser(Scanner& scanner) : scanner_(scanner), start_(scanner.place()) {}

  Constant conditional(unsigned depth) {
    const Constant condition = binary(1, depth);
    if (!scanner_.accept('?')) return condition;
    const Constant yes = conditional(depth + 1);
    scanner_.expect(':');
    const Constant no = conditional(depth + 1);
    if (is_float(yes.type) != is_float(no.type)) mismatch();
    const Constant chosen = integer(condition).bits ? yes : no;
    return {is_float(yes.type) ? chosen.type : common_type(yes, no), chosen.bits};
  }

 private:
  Constant binary(int lowest, unsigned depth) {
    Constant left = unary(depth);
    for (const BinaryOperator* op = peek_operator(); op && op->precedence >= lowest; op = peek_operator()) {
      scanner_.move_to(scanner_.position() + op->spelling.size());
      const Constant right = binary(op->precedence + 1, depth);
      if (left.type == Type::f64 && right.type == Type::f64) {
        left = apply(op->spelling, std::bit_cast<double>(left.bits), std::bit_cast<double>(right.bits));
      } else {
        left = apply(op->spelling, integer(left), integer(right));
      }
    }
    return left;
  }

  const BinaryOperator* peek_operator() const {
    const char next = scanner_.peek();
    if (next == ',' || next == ';' || next == ']') return nullptr;
    for (const BinaryOperator& op : kOperators) {
      if (scanner_.looking_at(op.spelling)) return &op;
    }
    return nullptr;
  }

  Constant unary(unsigned depth) {
    if (depth > kMaxNesting) scanner_.error(scanner_.place(), "an expression may nest at most {} deep", kMaxNesting);
    if (is_digit(scanner_.peek()) || (scanner_.peek() == '.' && is_digit(scanner_.position()[1]))) {
      return parse_literal(scanner_);
    }
    if (scanner_.accept('+')) return unary(depth + 1);
    if (scanner_.accept('!')) return truth(integer(unary(depth + 1)).bits == 0);
    if (scanner_.accept('~')) return {Type::u64, ~integer(unary(depth + 1)).bits};
    if (scanner_.accept('-')) {
      const Constant value = unary(depth + 1);
      if (value.type == Type::f64) return real(-std::bit_cast<double>(value.bits));
      return {value.type, -integer(value).bits};
    }
    if (scanner_.accept_name("WARP_SZ")) return {Type::s64, 32};
    if (!scanner_.accept('(')) scanner_.unexpected("a value");
    for (Type cast : {Type::s64, Type::u64}) {
      if (!scanner_.accept_directive(name_of(cast))) continue;
      scanner_.expect(')');
      return {cast, integer(unary(depth + 1)).bits};
    }
    const Constant value = conditional(depth + 1);
    scanner_.expect(')');
    return value;
  }

  Constant apply(std::string_view op, double a, double b) const {
    if (auto result = compare(op, a, b)) return truth(*result);
    if (op == "+") return real(a + b);
    if (op == "-") return real(a - b);
    if (op == "*") return real(a * b);
    if (op != "/") mismatch();
    if (b == 0) division_by_zero();
    return real(a / b);
  }

  Constant apply(std::string_view op, Constant left, Constant right) const {
    const Type type = common_type(left, right);
    const uint64_t a = left.bits, b = right.bits;
    const auto signed_a = static_cast<int64_t>(a), signed_b = static_cast<int64_t>(b);
    if (auto result = is_signed(type) ? compare(op, signed_a, signed_b) : compare(op, a, b)) return truth(*result);
    if (op == "||") return truth(a || b);
    if (op == "&&") return truth(a && b);
    if (op == "<<") return {left.type, a << (b & 63)};
    if (op == ">>") return {left.type, is_signed(left.type) ? signed_a >> (b & 63) : a >> (b & 63)};
    switch (op[0]) {
      case '|': return {type, a | b};
      case '^': return {type, a ^ b};
      case '&': return {type, a & b};
      case '+': return {type, a + b};
      case '-': return {type, a - b};
      case '*': return {type, a * b};
      default: break;
    }
    if (b == 0) division_by_zero();
    if (op == "%") return {Type::s64, a % b};
    if (is_unsigned(type)) return {type, a / b};
    return {type, signed_b == -1 ? -a : static_cast<uint64_t>(signed_a / signed_b)};
  }

  Constant integer(Constant constant) const {
    if (is_float(constant.type)) mismatch();
    return constant;
  }

  [[noreturn]] void mismatch() const {
    scanner_.error(start_, "the types in this expression do not fit its operators");
  }
  [[noreturn]] void division_by_zero() const { scanner_.error(start_, "this expression divides by zero"); }

  Scanner& scanner_;
  Place start_;
};

}  // namespace

Constant parse_constant(Scanner& scanner) { return ExpressionParser(scanner).conditional(0); }

int64_t parse_integer(Scanner& scanner) {
  const Place place = scanner.place();
  const Constant constant = parse_constant(scanner);
  if (is_float(constant.type)) scanner.error(place, "expected an integer");
  return static_cast<int64_t>(constant.bits);
}

uint64_t parse_count(Scanner& scanner, std::string_view what, uint64_t maximum) {
  const Place place = scanner.place();
  if (!is_digit(scanner.peek()) && scanner.peek_name() != "WARP_SZ") scanner.unexpected(what);
  const Constant constant = scanner.accept_name("WARP_SZ") ? Constant{Type::s64, 32} : parse_literal(scanner);
  if (is_float(constant.type) || constant.bits > maximum) {
    scanner.error(place, "{} must be an integer of at most {}", what, maximum);
  }
  return constant.bits;
}

std::optional<uint64_t> convert(Constant constant, Type type) {
  if (is_integer(constant.type)) {
    if (type == Type::pred) return constant.bits != 0;
    if (is_float(type) || type == Type::u16x2 || type == Type::s16x2) return std::nullopt;
    return bit_size(type) >= 64 ? constant.bits : constant.bits & ((uint64_t{1} << bit_size(type)) - 1);
  }
  if (type == constant.type || type == bits_type(bit_size(constant.type))) return constant.bits;
  if (type == Type::f32) return std::bit_cast<uint32_t>(static_cast<float>(std::bit_cast<double>(constant.bits)));
  // ptxas does not widen the 0f notation: its bits become the low half.
  if (type == Type::f64) return constant.bits;
  return std::nullopt;
}

}  // namespace cuvee::ptx
