#include "case.h"

using namespace bench;

BENCHMARK(saxpy) {
  const int n = 20000 * c.scale();
  const auto x = c.random<float>(n), y = c.random<float>(n);
  const auto out = c.upload(y);
  c.launch(covering(n), n, 2.5F, c.upload(x), out);
  c.expect(out, tabulate(n, [&](int i) { return 2.5 * x[i] + y[i]; }), 1e-6);
}

BENCHMARK(triad) {
  const int n = 16000 * c.scale();
  const auto x = c.random<float>(4 * n), y = c.random<float>(4 * n);
  const auto out = c.zeros<float>(4 * n);
  c.launch(covering(n / 8), n, 3.0F, c.upload(x), c.upload(y), out);
  c.expect(out, tabulate(4 * n, [&](int i) { return x[i] + 3.0 * y[i]; }), 1e-6);
}

BENCHMARK(gelu) {
  const int n = 10000 * c.scale();
  const auto x = c.random<float>(n, -4, 4);
  const auto out = c.zeros<float>(n);
  c.launch(covering(n), n, c.upload(x), out);
  const auto gelu = [](double v) { return 0.5 * v * (1 + std::tanh(0.7978845608 * v * (1 + 0.044715 * v * v))); };
  c.expect(out, tabulate(n, [&](int i) { return gelu(x[i]); }), 1e-6);
}

BENCHMARK(half_bias_relu) {
  const int columns = 384, n = 32 * columns * c.scale();
  const auto x = c.random<_Float16>(2 * n), bias = c.random<_Float16>(2 * columns);
  const auto out = c.zeros<_Float16>(2 * n);
  c.launch(covering(n), n, columns, 1.5F, c.upload(x), c.upload(bias), out);
  c.expect(out, tabulate(2 * n, [&](int i) { return std::max(1.5 * x[i] + bias[i % (2 * columns)], 0.0); }), 1e-3);
}

BENCHMARK(transpose) {
  const unsigned rows = 128 * c.scale(), columns = 256;
  const auto in = c.random<float>(rows * columns);
  const auto out = c.zeros<float>(in.size());
  c.launch({{columns / 32, rows / 32}, {32, 8}}, rows, columns, c.upload(in), out);
  c.expect(out, tabulate(in.size(), [&](int i) { return in[i % rows * columns + i / rows]; }));
}

BENCHMARK(luminance) {
  const unsigned width = 250, height = 64 * c.scale();
  const auto pixels = c.random<std::uint8_t>(4 * width * height, 0, 256);
  const auto out = c.zeros<std::uint8_t>(width * height);
  c.launch({{(width + 15) / 16, height / 16}, {16, 16}}, width, height, c.upload(pixels), out);
  c.expect(out, tabulate(width * height, [&](int i) {
             return (77 * pixels[4 * i] + 150 * pixels[4 * i + 1] + 29 * pixels[4 * i + 2] + 128) >> 8;
           }));
}

BENCHMARK(rope) {
  const unsigned pairs = 64, positions = 128 * c.scale();
  const auto x = c.random<float>(2 * pairs * positions);
  const auto out = c.zeros<float>(x.size());
  c.launch({{positions}, {pairs}}, pairs, 10000.0F, c.upload(x), out);
  c.expect(out,
           tabulate(x.size(),
                    [&](int i) {
                      const int pair = i / 2, position = pair / pairs % 512;
                      const double angle = position * std::pow(10000.0, -static_cast<double>(pair % pairs) / pairs);
                      return x[i] * std::cos(angle) + (i % 2 == 0 ? -x[i + 1] : x[i - 1]) * std::sin(angle);
                    }),
           3e-4);
}
