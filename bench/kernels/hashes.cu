#include "device.h"
#include "hashes.h"

KERNEL sha256(const unsigned* __restrict__ block, const unsigned* __restrict__ constants, unsigned* __restrict__ out) {
  out[thread_number()] = sha256_of(thread_number(), block, constants);
}

KERNEL md5(const unsigned* __restrict__ block, const unsigned* __restrict__ constants, unsigned* __restrict__ out) {
  out[thread_number()] = md5_of(thread_number(), block, constants);
}

KERNEL keccak(const unsigned* __restrict__ block, const unsigned* __restrict__ constants, unsigned* __restrict__ out) {
  out[thread_number()] = keccak_of(thread_number(), block, constants);
}
