// /// app
// conda_alone = ["libcublas=13.1.0", "libcublas-dev=13.1.0"]
// package = "libcublas"
// nvcc = ["-lcublas"]
// kernels = ["axpy", "gemv", "trsv", "sgemm", "dgemm", "cgemm", "zgemm"]
// ///
//
// cuBLAS's levels 1 to 3 in all four precisions, with every transpose, at odd sizes.

#include "support/blas.h"

namespace {

constexpr cublasDiagType_t kDiagonals[] = {CUBLAS_DIAG_NON_UNIT, CUBLAS_DIAG_UNIT};
constexpr cublasSideMode_t kSides[] = {CUBLAS_SIDE_LEFT, CUBLAS_SIDE_RIGHT};

template <class T>
struct Vector : Operand<T> {
  Vector(const Matrix& values, int step) : Operand<T>(values, strided(values, step)) {}
};

template <class T>
bool is_close(T actual, Number expected) {
  return close(widen(actual) * identity(1), expected * identity(1), kTolerance<T>);
}

double magnitude_sum(Number value) { return std::abs(value.real()) + std::abs(value.imag()); }

// Calls `body` with two vectors, on the host and on the device: once adjacent in memory, once not.
template <class T, class Body>
void with_vectors(const char* name, const Body& body) {
  cases::run(typed<T>(name), [&] {
    for (const int step : {1, 3}) {
      const Matrix x = random_matrix<T>(1237), y = x + random_matrix<T>(1237);
      body(x, y, Vector<T>(x, step), Vector<T>(y, step == 1 ? 1 : -2));
    }
  });
}

template <class T>
void level1_updates() {
  using V = const Vector<T>&;
  using M = const Matrix&;
  with_vectors<T>("axpy", [](M x, M y, V dx, V dy) {
    CHECK_OK(BLAS(axpy)(blas(), x.rows, &kAlpha<T>, dx, dx.ld, dy, dy.ld));
    CHECK(dy.holds(widen(kAlpha<T>) * x + y));
  });
  with_vectors<T>("scal", [](M x, M, V dx, V) {
    CHECK_OK(BLAS(scal)(blas(), x.rows, &kAlpha<T>, dx, dx.ld));
    CHECK(dx.holds(widen(kAlpha<T>) * x));
  });
  with_vectors<T>("copy", [](M x, M, V dx, V dy) {
    CHECK_OK(BLAS(copy)(blas(), x.rows, dx, dx.ld, dy, dy.ld));
    CHECK(dy.holds(x, 0));
  });
  with_vectors<T>("swap", [](M x, M y, V dx, V dy) {
    CHECK_OK(BLAS(swap)(blas(), x.rows, dx, dx.ld, dy, dy.ld));
    CHECK(dx.holds(y) && dy.holds(x));
  });
  with_vectors<T>("rot", [](M x, M y, V dx, V dy) {
    const Real<T> cosine = 0.625;
    const Number sine = widen(kAlpha<T>);
    CHECK_OK(BLAS(rot)(blas(), x.rows, dx, dx.ld, dy, dy.ld, &cosine, &kAlpha<T>));
    CHECK(dx.holds(cosine * x + sine * y) && dy.holds(cosine * y + -std::conj(sine) * x));
  });
  if constexpr (!kIsComplex<T>) {
    with_vectors<T>("rotm", [](M x, M y, V dx, V dy) {
      const T h[] = {-1, 0.5, 2, -3, 0.25};
      CHECK_OK(pick<T>(cublasSrotm, cublasDrotm, nullptr, nullptr)(blas(), x.rows, dx, dx.ld, dy, dy.ld, h));
      CHECK(dx.holds(h[1] * x + h[3] * y) && dy.holds(h[2] * x + h[4] * y));
    });
  }
}

template <class T>
void level1_reductions() {
  using V = const Vector<T>&;
  using M = const Matrix&;
  with_vectors<T>("dot", [](M x, M y, V dx, V dy) {
    T result{};
    CHECK_OK(BLAS2(dot, dotc)(blas(), x.rows, dx, dx.ld, dy, dy.ld, &result));
    CHECK(is_close(result, (adjoint(x) * y)(0)));
    CHECK_OK(BLAS2(dot, dotu)(blas(), x.rows, dx, dx.ld, dy, dy.ld, &result));
    CHECK(is_close(result, (transposed(x) * y)(0)));
  });
  with_vectors<T>("nrm2", [](M x, M, V dx, V) {
    Real<T> result = 0;
    CHECK_OK(pick<T>(cublasSnrm2, cublasDnrm2, cublasScnrm2, cublasDznrm2)(blas(), x.rows, dx, dx.ld, &result));
    CHECK(is_close(result, std::sqrt((adjoint(x) * x)(0))));
  });
  with_vectors<T>("asum", [](M x, M, V dx, V) {
    Real<T> result = 0;
    CHECK_OK(pick<T>(cublasSasum, cublasDasum, cublasScasum, cublasDzasum)(blas(), x.rows, dx, dx.ld, &result));
    double sum = 0;
    for (const Number& value : x.values) sum += magnitude_sum(value);
    CHECK(is_close(result, sum));
  });
  with_vectors<T>("amax", [](M x, M, V dx, V) {
    int largest = 0, smallest = 0;
    CHECK_OK(pick<T>(cublasIsamax, cublasIdamax, cublasIcamax, cublasIzamax)(blas(), x.rows, dx, dx.ld, &largest));
    CHECK_OK(pick<T>(cublasIsamin, cublasIdamin, cublasIcamin, cublasIzamin)(blas(), x.rows, dx, dx.ld, &smallest));
    const auto [low, high] = std::ranges::minmax_element(x.values, {}, magnitude_sum);
    CHECK(largest == high - x.values.begin() + 1 && smallest == low - x.values.begin() + 1);
  });
}

// Checks that `call(a, x, y)` makes y = alpha op(A) x + beta y.
template <class T, class Call>
void check_product(const Matrix& a, const Layout& layout, cublasOperation_t operation, const Call& call) {
  const Matrix applied = apply(operation, a), x = random_matrix<T>(applied.columns), y = random_matrix<T>(applied.rows);
  const Vector<T> dy(y, 1);
  CHECK_OK(call(Operand<T>(a, layout), Vector<T>(x, 2), dy));
  CHECK(dy.holds(widen(kAlpha<T>) * (applied * x) + widen(kBeta<T>) * y));
}

template <class T>
void level2_products() {
  using O = const Operand<T>&;
  const T *alpha = &kAlpha<T>, *beta = &kBeta<T>;
  constexpr int m = 67, n = 45, k = 5;
  cases::run(typed<T>("gemv"), [&] {
    const Matrix a = random_matrix<T>(m, n);
    for (const auto op : operations<T>()) {
      check_product<T>(a, dense(a), op, [&](O da, O x, O y) {
        return BLAS(gemv)(blas(), op, m, n, alpha, da, da.ld, x, x.ld, beta, y, y.ld);
      });
    }
  });
  cases::run(typed<T>("gbmv"), [&] {
    const Matrix a = banded(random_matrix<T>(m, n), 3, k);
    for (const auto op : operations<T>()) {
      check_product<T>(a, band(a, 3, k), op, [&](O da, O x, O y) {
        return BLAS(gbmv)(blas(), op, m, n, 3, k, alpha, da, da.ld, x, x.ld, beta, y, y.ld);
      });
    }
  });
  const auto symmetric = [&](const char* name, const auto& body) {
    cases::run(typed<T>(name), [&] {
      for (const bool upper : {false, true}) body(random_symmetric<T>(m, CUBLAS_OP_C), upper);
    });
  };
  symmetric("symv", [&](const Matrix& a, bool upper) {
    check_product<T>(a, triangle(a, upper), CUBLAS_OP_N, [&](O da, O x, O y) {
      return BLAS2(symv, hemv)(blas(), fill_mode(upper), m, alpha, da, da.ld, x, x.ld, beta, y, y.ld);
    });
  });
  symmetric("sbmv", [&](const Matrix& a, bool upper) {
    check_product<T>(banded(a, k, k), band(a, upper ? 0 : k, upper ? k : 0), CUBLAS_OP_N, [&](O da, O x, O y) {
      return BLAS2(sbmv, hbmv)(blas(), fill_mode(upper), m, k, alpha, da, da.ld, x, x.ld, beta, y, y.ld);
    });
  });
  symmetric("spmv", [&](const Matrix& a, bool upper) {
    check_product<T>(a, packed(a, upper), CUBLAS_OP_N, [&](O da, O x, O y) {
      return BLAS2(spmv, hpmv)(blas(), fill_mode(upper), m, alpha, da, x, x.ld, beta, y, y.ld);
    });
  });
}

template <class T>
void level2_updates() {
  constexpr int m = 67, n = 45;
  const Number alpha = widen(kAlpha<T>);
  cases::run(typed<T>("ger"), [&] {
    const Matrix a = random_matrix<T>(m, n), x = random_matrix<T>(m), y = random_matrix<T>(n);
    const Operand<T> da(a);
    const Vector<T> dx(x, 1), dy(y, 2);
    CHECK_OK(BLAS2(ger, geru)(blas(), m, n, &kAlpha<T>, dx, dx.ld, dy, dy.ld, da, da.ld));
    CHECK_OK(BLAS2(ger, gerc)(blas(), m, n, &kAlpha<T>, dx, dx.ld, dy, dy.ld, da, da.ld));
    CHECK(da.holds(a + alpha * x * (transposed(y) + adjoint(y))));
  });
  cases::run(typed<T>("syr"), [&] {
    const Matrix a = random_symmetric<T>(m, CUBLAS_OP_C), x = random_matrix<T>(m), y = random_matrix<T>(m);
    const Matrix once = a + alpha.real() * x * adjoint(x), half = alpha * x * adjoint(y);
    const Vector<T> dx(x, 1), dy(y, 2);
    for (const bool upper : {false, true}) {
      const Operand<T> full(a, triangle(a, upper)), tight(a, packed(a, upper));
      CHECK_OK(BLAS2(syr, her)(blas(), fill_mode(upper), m, &kAlpha<Real<T>>, dx, dx.ld, full, full.ld));
      CHECK_OK(BLAS2(spr, hpr)(blas(), fill_mode(upper), m, &kAlpha<Real<T>>, dx, dx.ld, tight));
      CHECK(full.holds(once) && tight.holds(once));
      CHECK_OK(BLAS2(syr2, her2)(blas(), fill_mode(upper), m, &kAlpha<T>, dx, dx.ld, dy, dy.ld, full, full.ld));
      CHECK_OK(BLAS2(spr2, hpr2)(blas(), fill_mode(upper), m, &kAlpha<T>, dx, dx.ld, dy, dy.ld, tight));
      CHECK(full.holds(once + half + adjoint(half)) && tight.holds(once + half + adjoint(half)));
    }
  });
}

// Calls `body(upper, operation, diagonal)` for each triangle and transpose. The kind of diagonal alternates.
template <class T, class Body>
void with_triangles(const char* name, const Body& body) {
  cases::run(typed<T>(name), [&] {
    for (const bool upper : {false, true}) {
      for (const auto op : operations<T>()) body(upper, op, kDiagonals[(op + (upper ? 1 : 0)) % 2]);
    }
  });
}

// A solve undoes the product.
template <class T>
void level2_triangular() {
  constexpr int n = 67, k = 5;
  const auto check = [](const Triangular& a, const Layout& layout, cublasOperation_t op, auto multiply, auto solve,
                        const auto& call) {
    const Matrix x = random_matrix<T>(n);
    const Operand<T> da(a.stored, layout);
    const Vector<T> dx(x, 2);
    CHECK_OK(call(multiply, da, dx));
    CHECK(dx.holds(apply(op, a.meant) * x));
    CHECK_OK(call(solve, da, dx));
    CHECK(dx.holds(x));
  };
  using O = const Operand<T>&;
  with_triangles<T>("trsv", [&](bool upper, cublasOperation_t op, cublasDiagType_t kind) {
    const Triangular a = random_triangular<T>(n, n, upper, kind);
    check(a, triangle(a.stored, upper), op, BLAS(trmv), BLAS(trsv),
          [&](auto routine, O da, O x) { return routine(blas(), fill_mode(upper), op, kind, n, da, da.ld, x, x.ld); });
  });
  with_triangles<T>("tpsv", [&](bool upper, cublasOperation_t op, cublasDiagType_t kind) {
    const Triangular a = random_triangular<T>(n, n, upper, kind);
    check(a, packed(a.stored, upper), op, BLAS(tpmv), BLAS(tpsv),
          [&](auto routine, O da, O x) { return routine(blas(), fill_mode(upper), op, kind, n, da, x, x.ld); });
  });
  with_triangles<T>("tbsv", [&](bool upper, cublasOperation_t op, cublasDiagType_t kind) {
    const Triangular a = random_triangular<T>(n, k, upper, kind);
    check(a, band(a.stored, upper ? 0 : k, upper ? k : 0), op, BLAS(tbmv), BLAS(tbsv), [&](auto routine, O da, O x) {
      return routine(blas(), fill_mode(upper), op, kind, n, k, da, da.ld, x, x.ld);
    });
  });
}

template <class T>
void check_gemm(cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k) {
  const Matrix a = random_matrix<T>(m, k), b = random_matrix<T>(k, n), c = random_matrix<T>(m, n);
  const Operand<T> da(apply(op_a, a)), db(apply(op_b, b)), dc(c);
  CHECK_OK(BLAS(gemm)(blas(), op_a, op_b, m, n, k, &kAlpha<T>, da, da.ld, db, db.ld, &kBeta<T>, dc, dc.ld));
  CHECK(dc.holds(widen(kAlpha<T>) * (a * b) + widen(kBeta<T>) * c));
}

template <class T>
void level3_general() {
  cases::run(typed<T>("gemm"), [] {
    for (const auto op_a : operations<T>()) {
      for (const auto op_b : operations<T>()) check_gemm<T>(op_a, op_b, 67, 45, 83);
    }
  });
  // The library has other kernels for each of these.
  cases::run(typed<T>("gemm_shapes"), [] {
    const int shapes[][3] = {{1, 1, 1}, {131, 1, 57}, {1, 131, 57}, {97, 3, 129}, {9, 7, 2051}, {254, 254, 62}};
    for (const auto& [m, n, k] : shapes) check_gemm<T>(CUBLAS_OP_T, CUBLAS_OP_N, m, n, k);
  });
  cases::run(typed<T>("geam"), [] {
    constexpr int m = 67, n = 45;
    for (const auto op : operations<T>()) {
      const Matrix a = random_matrix<T>(m, n), b = random_matrix<T>(m, n);
      const Operand<T> da(apply(op, a)), db(b), dc(b);
      CHECK_OK(BLAS(geam)(blas(), op, CUBLAS_OP_N, m, n, &kAlpha<T>, da, da.ld, &kBeta<T>, db, db.ld, dc, dc.ld));
      CHECK(dc.holds(widen(kAlpha<T>) * a + widen(kBeta<T>) * b));
    }
  });
}

// The routines for symmetric matrices if `mirror` is CUBLAS_OP_T, and for Hermitian ones if it is CUBLAS_OP_C, some
// of whose factors are real.
template <class T, class Factor>
void level3_symmetric(const std::string& prefix, cublasOperation_t mirror, auto multiply, auto rank_k, auto rank_2k) {
  constexpr int m = 67, n = 45;
  const Number alpha = widen(kAlpha<T>);
  cases::run(prefix + "mm", [&] {
    for (const bool upper : {false, true}) {
      for (const auto side : kSides) {
        const bool left = side == CUBLAS_SIDE_LEFT;
        const Matrix a = random_symmetric<T>(left ? m : n, mirror);
        const Matrix b = random_matrix<T>(m, n), c = random_matrix<T>(m, n);
        const Operand<T> da(a, triangle(a, upper)), db(b), dc(c);
        CHECK_OK(
            multiply(blas(), side, fill_mode(upper), m, n, &kAlpha<T>, da, da.ld, db, db.ld, &kBeta<T>, dc, dc.ld));
        CHECK(dc.holds(alpha * (left ? a * b : b * a) + widen(kBeta<T>) * c));
      }
    }
  });
  cases::run(prefix + "rk", [&] {
    for (const bool upper : {false, true}) {
      for (const auto op : {CUBLAS_OP_N, mirror}) {
        const Matrix a = random_matrix<T>(m, n), b = random_matrix<T>(m, n), c = random_symmetric<T>(m, mirror);
        const Operand<T> da(apply(op, a)), db(apply(op, b)), once(c, triangle(c, upper)), twice(c, triangle(c, upper));
        const Factor* beta = &kBeta<Factor>;
        CHECK_OK(rank_k(blas(), fill_mode(upper), op, m, n, &kAlpha<Factor>, da, da.ld, beta, once, once.ld));
        CHECK(once.holds(widen(kAlpha<Factor>) * (a * apply(mirror, a)) + widen(*beta) * c));
        CHECK_OK(rank_2k(blas(), fill_mode(upper), op, m, n, &kAlpha<T>, da, da.ld, db, db.ld, beta, twice, twice.ld));
        const Matrix half = alpha * (a * apply(mirror, b));
        CHECK(twice.holds(half + apply(mirror, half) + widen(*beta) * c));
      }
    }
  });
}

template <class T>
void level3_triangular() {
  with_triangles<T>("trsm", [](bool upper, cublasOperation_t op, cublasDiagType_t kind) {
    constexpr int m = 67, n = 45;
    const Number alpha = widen(kAlpha<T>);
    for (const auto side : kSides) {
      const bool left = side == CUBLAS_SIDE_LEFT;
      const Triangular a = random_triangular<T>(left ? m : n, m, upper, kind);
      const Matrix b = random_matrix<T>(m, n), applied = apply(op, a.meant);
      const Operand<T> da(a.stored, triangle(a.stored, upper)), db(b), dc(Matrix(m, n));
      CHECK_OK(BLAS(trmm)(blas(), side, fill_mode(upper), op, kind, m, n, &kAlpha<T>, da, da.ld, db, db.ld, dc, dc.ld));
      CHECK(dc.holds(alpha * (left ? applied * b : b * applied)));
      CHECK_OK(BLAS(trsm)(blas(), side, fill_mode(upper), op, kind, m, n, &kAlpha<T>, da, da.ld, dc, dc.ld));
      CHECK(dc.holds(alpha * alpha * b));
    }
  });
}

template <class T>
void all_levels() {
  level1_updates<T>();
  level1_reductions<T>();
  level2_products<T>();
  level2_updates<T>();
  level2_triangular<T>();
  level3_general<T>();
  level3_symmetric<T, T>(typed<T>("sy"), CUBLAS_OP_T, BLAS(symm), BLAS(syrk), BLAS(syr2k));
  if constexpr (kIsComplex<T>) {
    level3_symmetric<T, Real<T>>(typed<T>("he"), CUBLAS_OP_C, COMPLEX_BLAS(hemm), COMPLEX_BLAS(herk),
                                 COMPLEX_BLAS(her2k));
  }
  level3_triangular<T>();
}

}  // namespace

int main(int argc, char** argv) {
  cases::choose(argc, argv);
  all_levels<float>();
  all_levels<double>();
  all_levels<cuComplex>();
  all_levels<cuDoubleComplex>();
  return check::summary();
}
