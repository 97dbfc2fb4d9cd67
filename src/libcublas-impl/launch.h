#pragma once

#include <cuda.h>

#include "libcublas-impl/product.h"

namespace cuvee::cublas {

// For int and Complex. The product has at least one element.
template <class Scalar>
CUresult launch(Product<Scalar> product, CUstream stream);

CUresult launch(HalfProduct product, CUstream stream);

}  // namespace cuvee::cublas
