#include "cuvee/bench/argument.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <optional>
#include <random>
#include <utility>

#include "support/error.h"
#include "support/files.h"
#include "support/nearest.h"

namespace cuvee::bench {

struct ValueType {
  std::string_view name;
  unsigned size;
  int fraction_bits = 0;  // of a floating-point type

  bool is_real() const { return fraction_bits != 0; }
  // Of an integer type.
  std::uint64_t largest() const { return UINT64_MAX >> (64 - 8 * size + name.starts_with('i')); }
};

namespace {

constexpr ValueType kTypes[] = {{"i8", 1},  {"i16", 2}, {"i32", 4},     {"i64", 8},     {"u8", 1},      {"u16", 2},
                                {"u32", 4}, {"u64", 8}, {"f16", 2, 10}, {"bf16", 2, 7}, {"f32", 4, 23}, {"f64", 8, 52}};

// Rounded to the nearest.
std::uint64_t real_bits(const ValueType& type, double value) {
  if (type.name == "f16") return std::bit_cast<std::uint16_t>(static_cast<_Float16>(value));
  if (type.name == "bf16") return std::bit_cast<std::uint16_t>(static_cast<__bf16>(value));
  if (type.name == "f32") return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  return std::bit_cast<std::uint64_t>(value);
}

template <class T>
std::optional<T> whole_number(std::string_view text, auto... base) {
  T value{};
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  return error == std::errc() && stop == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  const bool has_it = text.starts_with(prefix);
  if (has_it) text.remove_prefix(prefix.size());
  return has_it;
}

// Takes the text before the first of these letters.
std::string_view take_until(std::string_view& text, std::string_view letters) {
  const std::string_view word = text.substr(0, text.find_first_of(letters));
  text.remove_prefix(word.size());
  return word;
}

std::optional<std::uint64_t> parse_value(const ValueType& type, std::string_view text) {
  if (type.is_real()) {
    const std::optional<double> value = whole_number<double>(text);
    if (!value) return {};
    const bool overflows = std::isfinite(*value) && real_bits(type, std::abs(*value)) == real_bits(type, INFINITY);
    return overflows ? std::nullopt : std::optional(real_bits(type, *value));
  }
  const bool negative = type.name.starts_with('i') && take_prefix(text, "-");
  const int base = take_prefix(text, "0x") ? 16 : 10;
  const std::optional<std::uint64_t> magnitude = whole_number<std::uint64_t>(text, base);
  if (!magnitude || *magnitude > type.largest() + negative) return {};
  return negative ? -*magnitude : *magnitude;
}

class Parser {
 public:
  explicit Parser(std::string_view text) : whole_(text), rest_(text) {}

  Argument parse() {
    std::size_t alignment = 1;
    do {
      alignment = std::max(alignment, parse_field());
    } while (take_prefix(rest_, ","));
    pad_to(alignment);
    return std::move(argument_);
  }

 private:
  [[noreturn]] void refuse(const std::string& problem) const {
    fail(ErrorKind::invalid_argument, "--arg {}: {}", whole_, problem);
  }

  void pad_to(std::size_t alignment) {
    argument_.bytes.resize((argument_.bytes.size() + alignment - 1) / alignment * alignment);
  }

  // Returns its size.
  std::size_t parse_field() {
    const std::string_view name = take_until(rest_, ":=,");
    const bool is_buffer = take_prefix(rest_, ":");
    if (!is_buffer && !take_prefix(rest_, "=")) refuse("write a value as in i32=7, or a buffer as in f32:1024.");
    const ValueType& type = type_named(name);
    const std::size_t size = is_buffer ? sizeof(std::uint64_t) : type.size;
    pad_to(size);
    std::uint64_t bits = 0;
    if (is_buffer) {
      argument_.pointers.push_back({argument_.bytes.size(), parse_buffer(type)});
    } else {
      bits = value(type, take_until(rest_, ","));
    }
    argument_.bytes.append(reinterpret_cast<const char*>(&bits), size);
    return size;
  }

  const ValueType& type_named(std::string_view name) const {
    std::vector<std::string> names;
    std::string list;
    for (const ValueType& type : kTypes) {
      if (type.name == name) return type;
      list += (list.empty() ? "" : ", ") + names.emplace_back(type.name);
    }
    refuse(cuvee::format("'{}' is not one of the types {}.{}", name, list, did_you_mean(name, names)));
  }

  std::uint64_t value(const ValueType& type, std::string_view text, const std::string& advice = "") const {
    const std::optional<std::uint64_t> bits = parse_value(type, text);
    if (!bits) refuse(cuvee::format("'{}' is not a number that {} can hold.{}", text, type.name, advice));
    return *bits;
  }

  std::uint64_t count(std::string_view text) const {
    constexpr std::uint64_t kMost = std::uint64_t{1} << 48;
    const std::size_t unit =
        text.empty() ? std::string_view::npos : std::string_view("KMG").find(text.back() == 'k' ? 'K' : text.back());
    const unsigned shift = unit != std::string_view::npos ? 10 * (unit + 1) : 0;
    const std::uint64_t number = whole_number<std::uint64_t>(text.substr(0, text.size() - (shift != 0))).value_or(0);
    if (number == 0 || number > kMost >> shift) {
      refuse(cuvee::format("'{}' is not a number of elements, such as 1000 or 4M.", text));
    }
    return number << shift;
  }

  Buffer parse_buffer(const ValueType& type) {
    Buffer buffer{&type, count(take_until(rest_, "=,"))};
    if (!take_prefix(rest_, "=")) return buffer;
    // A file's name may hold commas, so it takes the rest of the word.
    if (take_prefix(rest_, "@")) {
      buffer.fill = Buffer::Fill::file;
      buffer.file = std::exchange(rest_, {});
      return buffer;
    }
    std::string_view fill = take_until(rest_, ",");
    if (fill == "index" || fill == "random") {
      buffer.fill = fill == "index" ? Buffer::Fill::index : Buffer::Fill::random;
    } else if (take_prefix(fill, "random:")) {
      buffer.fill = Buffer::Fill::random;
      buffer.limit = whole_number<double>(fill).value_or(0);
      const bool fits = type.is_real() ? std::isfinite(buffer.limit) && parse_value(type, fill)
                                       : buffer.limit == std::floor(buffer.limit) &&
                                             buffer.limit <= static_cast<double>(type.largest()) + 1;
      if (!(buffer.limit > 0) || !fits)
        refuse(cuvee::format("'{}' is not a limit for random values of {}.", fill, type.name));
    } else {
      buffer.value = value(type, fill, did_you_mean(fill, std::vector<std::string>{"index", "random"}));
    }
    return buffer;
  }

  const std::string_view whole_;
  std::string_view rest_;
  Argument argument_;
};

// The standard fixes what the engine gives, but not what its distributions make of it.
std::uint64_t random_element(const ValueType& type, double limit, std::uint64_t bits) {
  if (!type.is_real()) return limit == 0 || limit >= 0x1p64 ? bits : bits % static_cast<std::uint64_t>(limit);
  const double share = std::ldexp(static_cast<double>(bits >> (64 - type.fraction_bits)), -type.fraction_bits);
  return real_bits(type, share * (limit != 0 ? limit : 1));
}

}  // namespace

std::uint64_t Buffer::size() const { return count * type->size; }

std::string Buffer::contents(std::uint64_t seed) const {
  if (fill == Fill::file) {
    std::string bytes = read_file(file);
    if (bytes.size() == size()) return bytes;
    fail(ErrorKind::invalid_argument, "{} has {} bytes, but {} elements of {} take {}.", file.string(), bytes.size(),
         count, type->name, size());
  }
  std::string bytes(size(), '\0');
  if (fill == Fill::value && value == 0) return bytes;
  std::mt19937_64 engine(seed);
  for (std::uint64_t index = 0; index < count; ++index) {
    std::uint64_t bits = value;
    if (fill == Fill::index) bits = type->is_real() ? real_bits(*type, static_cast<double>(index)) : index;
    if (fill == Fill::random) bits = random_element(*type, limit, engine());
    std::memcpy(&bytes[index * type->size], &bits, type->size);
  }
  return bytes;
}

Argument parse_argument(std::string_view text) { return Parser(text).parse(); }

}  // namespace cuvee::bench
