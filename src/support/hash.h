#pragma once

#include <compare>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace cuvee {

// XXH3-128. It guards against accidents, not against an attacker.
struct Hash {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  std::string hex() const;
  std::string_view bytes() const { return {reinterpret_cast<const char*>(this), sizeof *this}; }
  auto operator<=>(const Hash&) const = default;
};

Hash hash_bytes(std::string_view bytes);

// Moving a byte from one field to its neighbour changes the hash.
Hash hash_fields(std::initializer_list<std::string_view> fields);

}  // namespace cuvee
