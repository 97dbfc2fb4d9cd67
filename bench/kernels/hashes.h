// The rounds of three hashes, for both the kernels and the host. SHA-256's and MD5's constants are inputs.
#pragma once

#include "portable.h"

template <class T>
PORTABLE T rotate_left(T x, int bits) {
  return x << bits | x >> (8 * sizeof(T) - bits);
}

// Each of these compresses a block that holds `seed`, and folds the digest to one word.
PORTABLE unsigned sha256_of(unsigned seed, const unsigned* __restrict__ block, const unsigned* __restrict__ constants) {
  const auto right = [](unsigned x, int bits) { return x >> bits | x << (32 - bits); };
  unsigned w[16], s[8];
#pragma unroll
  for (int i = 0; i < 16; ++i) w[i] = block[i];
#pragma unroll
  for (int i = 0; i < 8; ++i) s[i] = constants[64 + i];
  w[0] ^= seed;
#pragma unroll
  for (int i = 0; i < 64; ++i) {
    if (i >= 16) {
      const unsigned x = w[(i + 1) % 16], y = w[(i + 14) % 16];
      w[i % 16] += (right(x, 7) ^ right(x, 18) ^ x >> 3) + w[(i + 9) % 16] + (right(y, 17) ^ right(y, 19) ^ y >> 10);
    }
    const auto at = [&](int k) -> unsigned& { return s[(64 + k - i) % 8]; };
    const unsigned a = at(0), e = at(4);
    const unsigned t =
        at(7) + (right(e, 6) ^ right(e, 11) ^ right(e, 25)) + ((e & at(5)) ^ (~e & at(6))) + constants[i] + w[i % 16];
    at(3) += t;
    at(7) = t + (right(a, 2) ^ right(a, 13) ^ right(a, 22)) + ((a & at(1)) ^ (a & at(2)) ^ (at(1) & at(2)));
  }
  return s[0] ^ s[1] ^ s[2] ^ s[3] ^ s[4] ^ s[5] ^ s[6] ^ s[7];
}

PORTABLE unsigned md5_of(unsigned seed, const unsigned* __restrict__ block, const unsigned* __restrict__ constants) {
  constexpr int kShifts[] = {7, 12, 17, 22, 5, 9, 14, 20, 4, 11, 16, 23, 6, 10, 15, 21};
  unsigned a = 0x67452301, b = 0xefcdab89, c = 0x98badcfe, d = 0x10325476;
#pragma unroll
  for (int i = 0; i < 64; ++i) {
    const unsigned mix = i < 16 ? (b & c) | (~b & d) : i < 32 ? (d & b) | (~d & c) : i < 48 ? b ^ c ^ d : c ^ (b | ~d);
    const int word = (i < 16 ? i : i < 32 ? 5 * i + 1 : i < 48 ? 3 * i + 5 : 7 * i) % 16;
    const unsigned sum = a + mix + constants[i] + (word == 0 ? block[0] ^ seed : block[word]);
    a = d;
    d = c;
    c = b;
    b += rotate_left(sum, kShifts[i / 16 * 4 + i % 4]);
  }
  return a ^ b ^ c ^ d;
}

PORTABLE unsigned keccak_of(unsigned seed, const unsigned* __restrict__ block, const unsigned* __restrict__ constants) {
  using Word = unsigned long long;
  Word s[25] = {seed};
#pragma unroll
  for (int i = 0; i < 8; ++i) s[i + 1] = static_cast<Word>(block[2 * i + 1]) << 32 | block[2 * i];
#pragma unroll 1
  for (int round = 0; round < 24; ++round) {
    Word parity[5], moved[25];
#pragma unroll
    for (int x = 0; x < 5; ++x) parity[x] = s[x] ^ s[x + 5] ^ s[x + 10] ^ s[x + 15] ^ s[x + 20];
#pragma unroll
    for (int i = 0; i < 25; ++i) s[i] ^= parity[(i + 4) % 5] ^ rotate_left(parity[(i + 1) % 5], 1);
    moved[0] = s[0];
    int from = 1;
#pragma unroll
    for (int t = 0; t < 24; ++t) {
      const int to = from / 5 + (2 * (from % 5) + 3 * (from / 5)) % 5 * 5;
      moved[to] = rotate_left(s[from], (t + 1) * (t + 2) / 2 % 64);
      from = to;
    }
#pragma unroll
    for (int i = 0; i < 25; ++i) s[i] = moved[i] ^ (~moved[i / 5 * 5 + (i + 1) % 5] & moved[i / 5 * 5 + (i + 2) % 5]);
    s[0] ^= static_cast<Word>(constants[2 * round + 1]) << 32 | constants[2 * round];
  }
  const Word digest = s[0] ^ s[1] ^ s[2] ^ s[3];
  return digest ^ digest >> 32;
}
