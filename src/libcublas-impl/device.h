// What the layer's kernels have in common. clang makes PTX of them without any of CUDA's headers.
#pragma once

#include "libcublas-impl/product.h"

#define DEVICE __attribute__((device, always_inline))
#define KERNEL(threads) extern "C" __attribute__((global, launch_bounds(threads)))

namespace cuvee::cublas {

// The part of a matrix that one tile needs. Its lines are rows of A or columns of B.
template <class Element>
struct Panel {
  const Element* first;
  long long line_stride, depth_stride;
  long long lines, depth;
  bool conjugated;
};

template <class Element, class Scalar>
DEVICE inline Element* matrix(const Product<Scalar>& p, const Matrices& all, long long index) {
  if (p.by_address_arrays) return static_cast<Element* const*>(all.address)[index];
  return static_cast<Element*>(const_cast<void*>(all.address)) + index * all.stride;
}

template <class Element, class Scalar>
DEVICE inline Panel<Element> panel(const Product<Scalar>& p, const Matrices& all, long long index, long long first_line,
                                   long long lines, bool depth_is_adjacent) {
  const long long line_stride = depth_is_adjacent ? all.leading : 1;
  return {matrix<const Element>(p, all, index) + first_line * line_stride,
          line_stride,
          depth_is_adjacent ? 1 : all.leading,
          lines - first_line,
          p.k,
          all.conjugated};
}

// Calls `compute` with the matrix's number and the first row and column of each of this block's tiles.
template <class Scalar, class Compute>
DEVICE inline void for_each_tile(const Product<Scalar>& p, int rows, int columns, Compute compute) {
  const long long down = (p.m + rows - 1) / rows, across = (p.n + columns - 1) / columns;
  for (long long tile = __nvvm_read_ptx_sreg_ctaid_x(); tile < down * across * p.count;
       tile += __nvvm_read_ptx_sreg_nctaid_x()) {
    compute(tile / (down * across), tile % down * rows, tile / down % across * columns);
  }
}

}  // namespace cuvee::cublas
