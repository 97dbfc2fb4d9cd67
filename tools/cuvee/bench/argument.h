#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace cuvee::bench {

struct ValueType;

// Device memory that an argument points to.
struct Buffer {
  enum class Fill { value, index, random, file };

  const ValueType* type = nullptr;
  std::uint64_t count = 0;
  Fill fill = Fill::value;
  std::uint64_t value = 0;  // its bits
  double limit = 0;         // of random values, or zero for the type's own
  std::filesystem::path file;

  std::uint64_t size() const;
  // The same for the same seed, on every machine.
  std::string contents(std::uint64_t seed) const;
};

// What an --arg describes: one value or pointer, or several, laid out as in a C structure.
struct Argument {
  struct Pointer {
    std::size_t offset;
    Buffer buffer;
  };
  std::string bytes;  // with zeros where the pointers go
  std::vector<Pointer> pointers;
};

// Throws invalid_argument.
Argument parse_argument(std::string_view text);

}  // namespace cuvee::bench
