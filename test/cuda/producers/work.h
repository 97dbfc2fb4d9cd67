#pragma once

// Plain C++ with no library, which each producer of PTX compiles for the GPU and the test's compiler for the host.

#ifndef WORK
#define WORK
#endif

struct Settings {
  char bias;
  double scale;
  short table[5];
};

struct Pair {
  long long wide;
  float narrow;
};

WORK inline int twice(int value) { return 2 * value; }
WORK inline int square(int value) { return value * value; }

WORK __attribute__((noinline)) inline Pair split(Settings settings, int index) {
  settings.table[index % 5] += 3;
  return {settings.table[(index + 2) % 5] * (1LL << 35) + settings.table[0],
          static_cast<float>(settings.scale * index)};
}

WORK __attribute__((noinline)) inline unsigned collatz(unsigned value, unsigned depth) {
  if (depth == 0 || value == 1) return value;
  return collatz(value % 2 == 0 ? value / 2 : 3 * value + 1, depth - 1) ^ value << depth;
}

WORK inline long long work(const Settings& settings, int index) {
  int history[8];
  for (int step = 0; step < 8; ++step) history[step] = (index + settings.bias) * (step + 1);
  int (*const operation)(int) = index % 3 == 0 ? twice : square;
  const Pair pair = split(settings, index);
  const unsigned __int128 product = static_cast<unsigned __int128>(pair.wide) * 0x9e3779b97f4a7c15ULL;
  long long result =
      static_cast<long long>(product >> 100) + pair.wide / (index + 1) + static_cast<int>(pair.narrow * 4);
  switch (index % 6) {
    case 0: result += history[index % 8]; break;
    case 1: result -= operation(history[3]); break;
    case 2: result ^= collatz(index, 6); break;
    case 4: result += static_cast<signed char>(index * 37) + operation(index); break;
    default: result <<= index % 7;
  }
  return result;
}
