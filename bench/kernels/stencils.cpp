#include "case.h"

using namespace bench;

namespace {

bool is_inside(int coordinate, int size) { return coordinate > 0 && coordinate < size - 1; }

}  // namespace

BENCHMARK(jacobi_2d) {
  const unsigned width = 256, height = 64 * c.scale();
  const auto in = c.random<float>(width * height);
  const auto out = c.zeros<float>(in.size());
  c.launch({{width / 32, height / 8}, {32, 8}}, width, height, c.upload(in), out);
  c.expect(out,
           tabulate(in.size(),
                    [&](int i) {
                      if (!is_inside(i % width, width) || !is_inside(i / width, height)) return 0.0;
                      return 0.25 * (0.0 + in[i - 1] + in[i + 1] + in[i - width] + in[i + width]);
                    }),
           1e-6);
}

BENCHMARK(heat_3d) {
  const unsigned side = 64 * static_cast<unsigned>(std::sqrt(c.scale())), depth = 32, plane = side * side;
  const auto in = c.random<float>(plane * depth);
  const auto out = c.zeros<float>(in.size());
  c.launch({{side / 32, side / 4}, {32, 4}}, side, depth, 0.125F, c.upload(in), out);
  c.expect(
      out,
      tabulate(in.size(),
               [&](int i) {
                 if (!is_inside(i % side, side) || !is_inside(i % plane / side, side) || !is_inside(i / plane, depth))
                   return 0.0;
                 double sum = -6.0 * in[i];
                 for (const unsigned step : {1U, side, plane}) sum += 0.0 + in[i - step] + in[i + step];
                 return in[i] + 0.125 * sum;
               }),
      2e-6);
}

BENCHMARK(convolve) {
  const int n = 10000 * c.scale(), radius = 8;
  const auto in = c.random<float>(n), taps = c.random<float>(2 * radius + 1);
  const auto out = c.zeros<float>(n);
  c.set_variable("taps", std::as_bytes(std::span(taps)));
  Shape shape = covering(n);
  shape.dynamic_shared = (shape.block.x + 2 * radius) * sizeof(float);
  c.launch(shape, n, c.upload(in), out);
  c.expect(out,
           tabulate(n,
                    [&](int i) {
                      return sum_over(taps.size(), [&](int k) {
                        const int j = i + k - radius;
                        return j >= 0 && j < n ? 1.0 * taps[k] * in[j] : 0;
                      });
                    }),
           2e-6);
}
