// /// app
// conda_alone = ["libcufft=12.0.0", "libcufft-dev=12.0.0"]
// package = "libcufft"
// nvcc = ["-lcufft"]
// kernels = ["vector_fft", "regular_fft", "bluestein"]
// ///
//
// cuFFT's real and complex transforms in one to three dimensions, against the definition.

#include <cufftXt.h>

#include <numbers>

#include "support/operand.h"

namespace {

using Sizes = std::vector<int>;

int product(const Sizes& sizes) {
  int count = 1;
  for (const int size : sizes) count *= size;
  return count;
}

// Of `count` elements `stride` apart. It splits off the smallest factor, which for a prime is the definition.
std::vector<Number> transform_line(const Number* values, int count, int stride) {
  if (count == 1) return {*values};
  int factor = 2;
  while (count % factor != 0) ++factor;
  const int rest = count / factor;
  std::vector<Number> result(count), roots(count);
  for (int k = 0; k < count; ++k) roots[k] = std::polar(1.0, -2 * std::numbers::pi * k / count);
  for (long part = 0; part < factor; ++part) {
    const std::vector<Number> inner = transform_line(values + part * stride, rest, stride * factor);
    for (int k = 0; k < count; ++k) result[k] += inner[k % rest] * roots[part * k % count];
  }
  return result;
}

// Each column is one array, whose last dimension is contiguous.
Matrix transform(Matrix x, const Sizes& sizes) {
  int stride = x.rows;
  for (const int size : sizes) {
    stride /= size;
    for (int first = 0; first < x.rows * x.columns; ++first) {
      if (first / stride % size != 0) continue;
      const std::vector<Number> line = transform_line(&x.values[first], size, stride);
      for (int k = 0; k < size; ++k) x.values[first + k * stride] = line[k];
    }
  }
  return x;
}

// What a transform of real numbers keeps.
Matrix first_half(const Matrix& x, int last) {
  const int kept = last / 2 + 1;
  return {x.rows / last * kept, x.columns, [&](int i, int j) { return x(i / kept * last + i % kept, j); }};
}

class Plan {
 public:
  // With a step, the arrays of the batch are interleaved.
  Plan(Sizes sizes, int batch, cufftType type, int step = 0) {
    int* embed = step != 0 ? sizes.data() : nullptr;
    made = CHECK_OK(cufftPlanMany(&handle_, static_cast<int>(sizes.size()), sizes.data(), embed, step, 1, embed, step,
                                  1, type, batch));
  }
  Plan(const Plan&) = delete;
  ~Plan() {
    if (made) cufftDestroy(handle_);
  }

  bool run(void* in, void* out, int direction) const {
    return made && CHECK_OK(cufftXtExec(handle_, in, out, direction));
  }

  bool made;

 private:
  cufftHandle handle_ = 0;
};

std::string describe(const char* kind, const Sizes& sizes, int batch) {
  std::string name = kind;
  for (const int size : sizes) name += (name == kind ? "_" : "x") + std::to_string(size);
  return batch > 1 ? name + "_batch" + std::to_string(batch) : name;
}

// Forward into another array, and back in place.
template <class C>
void complex_transform(const Sizes& sizes, int batch, bool interleaved = false) {
  constexpr bool kSingle = std::is_same_v<C, cuComplex>;
  cases::run(describe(kSingle ? "C2C" : "Z2Z", sizes, batch) + (interleaved ? "_interleaved" : ""), [&] {
    const Matrix x = random_matrix<C>(product(sizes), batch);
    const Layout layout =
        interleaved ? Layout{x.rows * batch, 0, [=](int i, int j) { return i * batch + j; }} : dense(x, 0);
    const Operand<C> in(x, layout), out(0 * x, layout);
    const Plan plan(sizes, batch, kSingle ? CUFFT_C2C : CUFFT_Z2Z, interleaved ? batch : 0);
    if (plan.run(in, out, CUFFT_FORWARD)) CHECK(out.holds(transform(x, sizes)));
    if (plan.run(out, out, CUFFT_INVERSE)) CHECK(out.holds(x.rows * x));
  });
}

template <class C>
void real_transform(const Sizes& sizes, int batch) {
  constexpr bool kSingle = std::is_same_v<C, cuComplex>;
  cases::run(describe(kSingle ? "R2C" : "D2Z", sizes, batch), [&] {
    const Matrix x = random_matrix<Real<C>>(product(sizes), batch);
    const Matrix spectrum = first_half(transform(x, sizes), sizes.back());
    const Operand<Real<C>> in(x, dense(x, 0)), back(0 * x, dense(x, 0));
    const Operand<C> out(0 * spectrum, dense(spectrum, 0));
    const Plan forward(sizes, batch, kSingle ? CUFFT_R2C : CUFFT_D2Z);
    if (forward.run(in, out, CUFFT_FORWARD)) CHECK(out.holds(spectrum));
    const Plan inverse(sizes, batch, kSingle ? CUFFT_C2R : CUFFT_Z2D);
    if (inverse.run(out, back, CUFFT_INVERSE)) CHECK(back.holds(x.rows * x));
  });
}

template <class C>
void all_sizes() {
  const std::pair<Sizes, int> problems[] = {
      {{8}, 1},    {{256}, 5},    {{4096}, 1},   {{32768}, 1},   {{360}, 3},       {{17}, 7},        {{127}, 2},
      {{1009}, 2}, {{32, 64}, 1}, {{30, 21}, 2}, {{13, 131}, 1}, {{16, 8, 32}, 1}, {{7, 11, 13}, 2},
  };
  for (const auto& [sizes, batch] : problems) {
    complex_transform<C>(sizes, batch);
    real_transform<C>(sizes, batch);
  }
  complex_transform<C>({100}, 6, true);
}

}  // namespace

int main(int argc, char** argv) {
  cases::choose(argc, argv);
  all_sizes<cuComplex>();
  all_sizes<cuDoubleComplex>();
  return check::summary();
}
