// Matrix products on the host, and the manual's fragment layouts.
#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "ptx-parser/form.h"

namespace cuvee::test::matrix {

constexpr unsigned kLanes = 32;

// Elements of any size from 1 to 64 bits, packed from the low bits up.
using Words = std::vector<std::uint32_t>;
std::uint64_t get_bits(const Words& words, std::size_t first_bit, unsigned count);
void set_bits(Words& words, std::size_t first_bit, unsigned count, std::uint64_t value);

// The bits of each element.
struct Matrix {
  Matrix(ptx::Type type, unsigned rows, unsigned columns)
      : type(type), rows(rows), columns(columns), elements(rows * columns) {}
  std::uint64_t& at(unsigned row, unsigned column) { return elements.at(row * columns + column); }
  std::uint64_t at(unsigned row, unsigned column) const { return elements.at(row * columns + column); }

  ptx::Type type;
  unsigned rows, columns;
  std::vector<std::uint64_t> elements;
};

// Of an mma or wmma.mma. `which` is 'a', 'b', 'c' or 'd'.
Matrix zero_matrix(const ptx::Form& form, char which);

// With `extremes`, some elements are zero, infinite, NaN or near the limits of their type.
Matrix random_matrix(const ptx::Form& form, char which, bool extremes, std::mt19937_64& random);

// Empty if d is a * b + c. Integers and f64 must be exact, and the rest as close as sums of floats are.
std::string product_errors(const ptx::Form& form, const Matrix& a, const Matrix& b, const Matrix& c, const Matrix& d);

// Of the ith element of a lane's fragment of a dense mma. Only m8n8k4 on halves makes more than one product.
struct Position {
  unsigned row, column, product = 0;
};
Position position_in(const ptx::Form& form, char which, unsigned lane, unsigned i);
unsigned product_count(const ptx::Form& form);

// Zeroes half of `a` at random, and returns each lane's registers of the rest, and its metadata.
struct SparseFragment {
  Words values, metadata;
};
SparseFragment prune(Matrix& a, unsigned selector, std::mt19937_64& random);

}  // namespace cuvee::test::matrix
