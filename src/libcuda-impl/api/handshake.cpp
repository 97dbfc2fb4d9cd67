#include "libcuda-impl/api/handshake.h"

#include <algorithm>

namespace cuvee::api {
namespace {

constexpr std::size_t kBlock = 16;

// RFC 1319's permutation, which comes from the digits of pi.
constexpr std::uint8_t kSubstitution[256] = {
    41,  46,  67,  201, 162, 216, 124, 1,   61,  54,  84,  161, 236, 240, 6,   19,  98,  167, 5,   243, 192, 199,
    115, 140, 152, 147, 43,  217, 188, 76,  130, 202, 30,  155, 87,  60,  253, 212, 224, 22,  103, 66,  111, 24,
    138, 23,  229, 18,  190, 78,  196, 214, 218, 158, 222, 73,  160, 251, 245, 142, 187, 47,  238, 122, 169, 104,
    121, 145, 21,  178, 7,   63,  148, 194, 16,  137, 11,  34,  95,  33,  128, 127, 93,  154, 90,  144, 50,  39,
    53,  62,  204, 231, 191, 247, 151, 3,   255, 25,  48,  179, 72,  165, 181, 209, 215, 94,  146, 42,  172, 86,
    170, 198, 79,  184, 56,  210, 150, 164, 125, 182, 118, 252, 107, 226, 156, 116, 4,   241, 69,  157, 112, 89,
    100, 113, 135, 32,  134, 91,  207, 101, 230, 45,  168, 2,   27,  96,  37,  173, 174, 176, 185, 246, 28,  70,
    97,  105, 52,  64,  126, 15,  85,  71,  163, 35,  221, 81,  175, 58,  195, 92,  249, 206, 186, 197, 234, 38,
    44,  83,  13,  110, 133, 40,  132, 9,   211, 223, 205, 244, 65,  129, 77,  82,  106, 220, 55,  200, 108, 193,
    171, 250, 36,  225, 123, 8,   12,  189, 177, 74,  120, 136, 149, 139, 227, 99,  232, 109, 233, 203, 213, 254,
    59,  0,   29,  57,  242, 239, 183, 14,  102, 88,  208, 228, 166, 119, 114, 248, 235, 117, 75,  10,  49,  68,
    80,  180, 143, 237, 31,  26,  219, 153, 141, 51,  159, 17,  131, 20};

constexpr Digest kKey = {0x14, 0x6a, 0xdd, 0xae, 0x53, 0xa9, 0xa7, 0x52,
                         0xaa, 0x08, 0x41, 0x36, 0x0b, 0xf5, 0x5a, 0x9f};
constexpr Digest kFixedAnswers[2] = {
    {0x5c, 0x67, 0xcb, 0x03, 0x1c, 0x18, 0x41, 0x33, 0xe8, 0xd1, 0x4c, 0x1f, 0xaa, 0x83, 0xd3, 0x8e},
    {0x5c, 0x67, 0xcb, 0x03, 0x1c, 0x18, 0x41, 0x18, 0xe8, 0xd1, 0x4c, 0x1f, 0xaa, 0x83, 0xd3, 0x8e}};

template <class... Values>
void append(std::string& bytes, const Values&... values) {
  (bytes.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
}

// One half of RFC 2104's HMAC.
Digest keyed(std::uint8_t pad, std::string_view message) {
  std::string bytes;
  for (const std::uint8_t byte : kKey) bytes += static_cast<char>(byte ^ pad);
  return md2(bytes.append(message));
}

}  // namespace

Digest md2(std::string_view message) {
  const std::size_t padding = kBlock - message.size() % kBlock;
  std::string bytes = std::string(message).append(padding, static_cast<char>(padding));

  Digest checksum{};
  std::uint8_t last = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    last = checksum[i % kBlock] ^= kSubstitution[static_cast<std::uint8_t>(bytes[i]) ^ last];
  }
  append(bytes, checksum);

  std::array<std::uint8_t, 3 * kBlock> state{};
  for (std::size_t start = 0; start < bytes.size(); start += kBlock) {
    for (std::size_t i = 0; i < kBlock; ++i) {
      state[kBlock + i] = bytes[start + i];
      state[2 * kBlock + i] = state[kBlock + i] ^ state[i];
    }
    std::uint8_t carry = 0;
    for (int round = 0; round < 18; ++round) {
      for (std::uint8_t& byte : state) carry = byte ^= kSubstitution[carry];
      carry += round;
    }
  }
  Digest digest;
  std::copy_n(state.begin(), kBlock, digest.begin());
  return digest;
}

Digest answer(const Challenge& challenge) {
  if (challenge.version % 10 < 2) return kFixedAnswers[challenge.version % 10];
  std::string message;
  append(message, challenge.driver_version, challenge.version, challenge.process, challenge.thread,
         challenge.runtime_table, challenge.handshake_table, challenge.handshake_function, challenge.time);
  for (const Challenge::Device& device : challenge.devices) {
    append(message, device.uuid, device.pci_domain, device.pci_bus, device.pci_device);
  }
  std::string inner;
  append(inner, keyed(0x36, message));
  return keyed(0x5c, inner);
}

}  // namespace cuvee::api
