#include <array>

#include "case.h"

using namespace bench;

BENCHMARK(nbody) {
  const int n = 512, targets = n * c.scale();
  const auto bodies = c.random<float>(4 * targets, 0, 1);
  const auto out = c.zeros<float>(4 * targets);
  Shape shape = covering(targets);
  shape.dynamic_shared = shape.block.x * 4 * sizeof(float);
  c.launch(shape, n, c.upload(bodies), out);
  c.expect(out,
           tabulate(4 * targets,
                    [&](int i) {
                      return i % 4 == 3 ? 0 : sum_over(n, [&](int j) {
                        const auto offset = [&](int axis) {
                          return 1.0 * bodies[4 * j + axis] - bodies[i / 4 * 4 + axis];
                        };
                        const double square = 0.01 + sum_over(3, [&](int axis) { return offset(axis) * offset(axis); });
                        return bodies[4 * j + 3] * offset(i % 4) / (square * std::sqrt(square));
                      });
                    }),
           1e-5);
}

BENCHMARK(black_scholes) {
  const int n = 8000 * c.scale();
  const float rate = 0.02F, volatility = 0.3F;
  const auto prices = c.random<float>(n, 5, 30), strikes = c.random<float>(n, 1, 100),
             years = c.random<float>(n, 0.25, 10);
  const auto calls = c.zeros<float>(n);
  c.launch(covering(n), n, rate, volatility, c.upload(prices), c.upload(strikes), c.upload(years), calls);
  c.expect(calls,
           tabulate(n,
                    [&](int i) {
                      const auto normal = [](double x) { return 0.5 * std::erfc(-x / std::sqrt(2.0)); };
                      const double time = years[i], spread = volatility * std::sqrt(time);
                      const double d =
                          (std::log(1.0 * prices[i] / strikes[i]) + (rate + 0.5 * volatility * volatility) * time) /
                          spread;
                      return prices[i] * normal(d) - strikes[i] * std::exp(-rate * time) * normal(d - spread);
                    }),
           1e-5);
}

BENCHMARK(pair_energy_f64) {
  const int n = 1000 * c.scale(), neighbours = 40;
  const double cutoff = 2.5;
  const auto positions = c.random<double>(3 * n, 0, 3);
  const auto list = c.random<int>(neighbours * n, 0, n);
  const auto energies = c.zeros<double>(n);
  c.launch(covering(n, 128), n, neighbours, cutoff, c.upload(positions), c.upload(list), energies);
  c.expect(energies,
           tabulate(n,
                    [&](int i) {
                      return sum_over(neighbours, [&](int k) {
                        const auto offset = [&](int axis) {
                          return positions[3 * i + axis] - positions[3 * list[k * n + i] + axis];
                        };
                        const double r =
                            std::sqrt(0.5 + sum_over(3, [&](int axis) { return offset(axis) * offset(axis); }));
                        return r > cutoff ? 0 : 4 * (std::pow(r, -12) - std::pow(r, -6)) + std::exp(-0.3 * r) / r;
                      });
                    }),
           1e-13);
}

BENCHMARK(normal_random) {
  const unsigned n = 4096 * c.scale(), seed = 2026;
  const auto out = c.zeros<float>(4 * n);
  c.launch(covering(n), seed, out);
  c.expect(out,
           tabulate(4 * n,
                    [&](unsigned i) {
                      std::array<unsigned, 4> x = {i / 4};
                      for (unsigned round = 0; round < 10; ++round) {
                        const std::uint64_t p = 0xcd9e8d57ULL * x[2], q = 0xd2511f53ULL * x[0];
                        x = {static_cast<unsigned>(p >> 32) ^ x[1] ^ (seed + round * 0x9e3779b9),
                             static_cast<unsigned>(p), static_cast<unsigned>(q >> 32) ^ x[3] ^ (round * 0xbb67ae85),
                             static_cast<unsigned>(q)};
                      }
                      const auto uniform = [&](unsigned word) { return std::ldexp((x[word] >> 8) + 1, -24); };
                      const double turn = 6.2831853 * uniform(i % 4 | 1);
                      return std::sqrt(-2 * std::log(uniform(i & 2))) * (i % 2 == 0 ? std::sin(turn) : std::cos(turn));
                    }),
           2e-5);
}
