#pragma once

// A host matrix as a library takes it: in device memory, in one of its element types and storage layouts.

#include <cuComplex.h>

#include <cstring>
#include <limits>
#include <type_traits>

#include "cases.h"
#include "matrix.h"

template <class T>
constexpr bool kIsComplex = std::is_same_v<T, cuComplex> || std::is_same_v<T, cuDoubleComplex>;

template <class T>
using Real = std::conditional_t<std::is_same_v<T, double> || std::is_same_v<T, cuDoubleComplex>, double, float>;

// Relative to a result's largest element.
template <class T>
constexpr double kTolerance = 64 * std::numeric_limits<Real<T>>::epsilon();

template <class T>
T narrow(Number value) {
  if constexpr (kIsComplex<T>) {
    return {static_cast<Real<T>>(value.real()), static_cast<Real<T>>(value.imag())};
  } else {
    return static_cast<T>(value.real());
  }
}

template <class T>
Number widen(T value) {
  if constexpr (kIsComplex<T>) {
    return {value.x, value.y};
  } else {
    return static_cast<Real<T>>(value);
  }
}

template <class T>
const T kAlpha = narrow<T>({0.75, -0.5});
template <class T>
const T kBeta = narrow<T>({-1.25, 0.25});

// The one of four things that goes with T, in the order of BLAS's letters: S, D, C, Z.
template <class T, class S, class D, class C, class Z>
auto pick(S s, D d, C c, Z z) {
  if constexpr (std::is_same_v<T, float>) return s;
  if constexpr (std::is_same_v<T, double>) return d;
  if constexpr (std::is_same_v<T, cuComplex>) return c;
  if constexpr (std::is_same_v<T, cuDoubleComplex>) return z;
}

template <class T>
std::string typed(const char* name) {
  return pick<T>("S", "D", "C", "Z") + std::string(name);
}

template <class T>
cudaDataType data_type() {
  return pick<T>(CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F);
}

// Of values that T holds exactly.
template <class T>
Matrix random_matrix(int rows, int columns = 1) {
  const double range = std::is_integral_v<T> ? 127 : 1;
  return {rows, columns,
          [&](int, int) { return widen(narrow<T>(range * Number{2 * drand48() - 1, 2 * drand48() - 1})); }};
}

// Where each element is stored, or -1 if it is not.
struct Layout {
  int size;
  int leading;
  std::function<int(int, int)> index;
};

inline Layout dense(const Matrix& a, int padding = 2) {
  const int leading = a.rows + padding;
  return {leading * a.columns, leading, [=](int i, int j) { return j * leading + i; }};
}

inline Layout triangle(const Matrix& a, bool upper) {
  const Layout all = dense(a);
  return {all.size, all.leading, [=](int i, int j) { return (upper ? i <= j : i >= j) ? all.index(i, j) : -1; }};
}

inline Layout packed(const Matrix& a, bool upper) {
  const int n = a.rows;
  return {n * (n + 1) / 2, 0, [=](int i, int j) {
            if (upper) return i <= j ? i + j * (j + 1) / 2 : -1;
            return i >= j ? i + j * (2 * n - j - 1) / 2 : -1;
          }};
}

inline Layout band(const Matrix& a, int below, int above) {
  const int leading = below + above + 2;
  return {leading * a.columns, leading,
          [=](int i, int j) { return i - j <= below && j - i <= above ? j * leading + above + i - j : -1; }};
}

// A vector, whose `leading` is its increment.
inline Layout strided(const Matrix& x, int step) {
  const int first = step < 0 ? (1 - x.rows) * step : 0;
  return {x.rows * std::abs(step), step, [=](int i, int) { return first + i * step; }};
}

// What the layout leaves out is filled with a value that spoils any result computed from it, and must stay as it is.
template <class T>
class Operand {
 public:
  Operand(const Matrix& values, const Layout& layout)
      : ld(layout.leading), layout_(layout), rows_(values.rows), columns_(values.columns), device_(stored(values)) {}
  explicit Operand(const Matrix& values) : Operand(values, dense(values)) {}

  T* get() const { return device_; }
  operator T*() const { return device_; }

  // Zero where nothing is stored.
  Matrix read() const {
    const std::vector<T> memory = device_.read();
    const Matrix values(rows_, columns_, [&](int i, int j) {
      const int index = layout_.index(i, j);
      return index >= 0 ? widen(memory[index]) : 0;
    });
    const bool rest_is_untouched = std::memcmp(stored(values).data(), memory.data(), memory.size() * sizeof(T)) == 0;
    if (!rest_is_untouched) CHECK(rest_is_untouched);
    return values;
  }

  bool holds(const Matrix& expected, double tolerance = kTolerance<T>) const {
    const Matrix stored_part(rows_, columns_,
                             [&](int i, int j) { return layout_.index(i, j) >= 0 ? expected(i, j) : 0; });
    return close(read(), stored_part, tolerance);
  }

  const int ld;

 private:
  std::vector<T> stored(const Matrix& values) const {
    std::vector<T> memory(layout_.size, narrow<T>({99, -99}));
    for (int j = 0; j < columns_; ++j) {
      for (int i = 0; i < rows_; ++i) {
        if (const int index = layout_.index(i, j); index >= 0) memory[index] = narrow<T>(values(i, j));
      }
    }
    return memory;
  }

  Layout layout_;
  int rows_, columns_;
  check::DeviceArray<T> device_;
};
