#include "support/hash.h"

// Inlined, so that libcuda needs no further shared library.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "support/format.h"

namespace cuvee {

std::string Hash::hex() const { return cuvee::format("{:016x}{:016x}", high, low); }

Hash hash_bytes(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.high64, hash.low64};
}

Hash hash_fields(std::initializer_list<std::string_view> fields) {
  std::string hashes;
  for (const std::string_view field : fields) hashes += hash_bytes(field).bytes();
  return hash_bytes(hashes);
}

}  // namespace cuvee
