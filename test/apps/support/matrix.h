#pragma once

// Linear algebra on the host, in complex double precision whatever the device's type.

#include <cmath>
#include <complex>
#include <cstdio>
#include <functional>
#include <vector>

using Number = std::complex<double>;

struct Matrix {
  Matrix(int rows, int columns) : rows(rows), columns(columns), values(static_cast<std::size_t>(rows) * columns) {}
  Matrix(int rows, int columns, const std::function<Number(int, int)>& element) : Matrix(rows, columns) {
    for (int j = 0; j < columns; ++j) {
      for (int i = 0; i < rows; ++i) (*this)(i, j) = element(i, j);
    }
  }

  Number& operator()(int i, int j = 0) { return values[j * rows + i]; }
  Number operator()(int i, int j = 0) const { return values[j * rows + i]; }

  int rows, columns;
  std::vector<Number> values;
};

inline Matrix identity(int size) {
  return {size, size, [](int i, int j) { return i == j ? 1 : 0; }};
}

inline Matrix diagonal(const Matrix& vector) {
  return {vector.rows, vector.rows, [&](int i, int j) { return i == j ? vector(i) : 0; }};
}

inline Matrix transposed(const Matrix& a) {
  return {a.columns, a.rows, [&](int i, int j) { return a(j, i); }};
}

inline Matrix adjoint(const Matrix& a) {
  return {a.columns, a.rows, [&](int i, int j) { return std::conj(a(j, i)); }};
}

// Only the diagonals from `below` under the main one to `above` over it.
inline Matrix banded(const Matrix& a, int below, int above) {
  return {a.rows, a.columns, [&](int i, int j) { return i - j <= below && j - i <= above ? a(i, j) : 0; }};
}

inline Matrix corner(const Matrix& a, int rows, int columns) {
  return {rows, columns, [&](int i, int j) { return a(i, j); }};
}

inline Matrix operator+(const Matrix& a, const Matrix& b) {
  return {a.rows, a.columns, [&](int i, int j) { return a(i, j) + b(i, j); }};
}

inline Matrix operator*(Number factor, Matrix a) {
  for (Number& value : a.values) value *= factor;
  return a;
}

inline Matrix operator*(const Matrix& a, const Matrix& b) {
  return {a.rows, b.columns, [&](int i, int j) {
            Number sum = 0;
            for (int k = 0; k < a.columns; ++k) sum += a(i, k) * b(k, j);
            return sum;
          }};
}

// Whether no element is further from the expected one than `tolerance` times the largest. It prints the first that is.
inline bool close(const Matrix& actual, const Matrix& expected, double tolerance) {
  double largest = 0;
  for (const Number& value : expected.values) largest = std::fmax(largest, std::abs(value));
  for (int j = 0; j < expected.columns; ++j) {
    for (int i = 0; i < expected.rows; ++i) {
      const Number got = actual(i, j), wanted = expected(i, j);
      if (std::abs(got - wanted) <= tolerance * largest) continue;
      std::printf("element (%d, %d) of %d x %d is %.17g%+.17gi, expected %.17g%+.17gi\n", i, j, expected.rows,
                  expected.columns, got.real(), got.imag(), wanted.real(), wanted.imag());
      return false;
    }
  }
  return true;
}
