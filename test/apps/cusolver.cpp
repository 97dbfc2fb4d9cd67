// /// app
// conda = ["libcusolver=12.0.4", "libcusolver-dev=12.0.4", "libcublas-dev=13.1.0", "libcusparse-dev=12.6.3"]
// nvcc = ["-lcusolver"]
// kernels = ["potrf", "getrf", "geqr", "gesvdbj", "sytrd"]
// ///
//
// cuSOLVER's dense factorisations. The host multiplies the factors together again.

#include <cusolverDn.h>

#include "support/operand.h"

// The routine for T. A complex one may have another name than the real one.
#define SOLVER2(real, complex) pick<T>(cusolverDnS##real, cusolverDnD##real, cusolverDnC##complex, cusolverDnZ##complex)
#define SOLVER(name) SOLVER2(name, name)

namespace {

using check::DeviceArray;

// More than one panel of the blocked algorithms.
constexpr int m = 83, n = 69;

template <class T>
constexpr double kFactorTolerance = 16 * kTolerance<T>;

cusolverDnHandle_t solver() {
  static cusolverDnHandle_t handle = nullptr;
  if (handle == nullptr) REQUIRE_OK(cusolverDnCreate(&handle));
  return handle;
}

// Where a routine says whether it succeeded.
struct Info : DeviceArray<int> {
  Info() : DeviceArray(std::vector{-99}) {}
  ~Info() { CHECK(read()[0] == 0); }
};

template <class T>
bool is_orthonormal(const Matrix& q) {
  return close(adjoint(q) * q, identity(q.columns), kFactorTolerance<T>);
}

template <class T>
Matrix random_hermitian() {
  const Matrix half = random_matrix<T>(n, n);
  return half + adjoint(half);
}

template <class T>
void cholesky() {
  for (const bool upper : {false, true}) {
    const auto fill = upper ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER;
    const Matrix a = random_hermitian<T>() + n * identity(n), x = random_matrix<T>(n, 5);
    const Operand<T> da(a), db(a * x);
    int size = 0;
    CHECK_OK(SOLVER(potrf_bufferSize)(solver(), fill, n, da, da.ld, &size));
    CHECK_OK(SOLVER(potrf)(solver(), fill, n, da, da.ld, DeviceArray<T>(size), size, Info()));
    const Matrix lower = banded(upper ? adjoint(da.read()) : da.read(), n, 0);
    CHECK(close(lower * adjoint(lower), a, kFactorTolerance<T>));
    CHECK_OK(SOLVER(potrs)(solver(), fill, n, x.columns, da, da.ld, db, db.ld, Info()));
    CHECK(db.holds(x, kFactorTolerance<T>));
  }
}

template <class T>
void lu() {
  const Matrix a = random_matrix<T>(n, n), b = a * random_matrix<T>(n, 5);
  const Operand<T> da(a), db(b);
  const DeviceArray<int> pivots(n);
  int size = 0;
  CHECK_OK(SOLVER(getrf_bufferSize)(solver(), n, n, da, da.ld, &size));
  CHECK_OK(SOLVER(getrf)(solver(), n, n, da, da.ld, DeviceArray<T>(size), pivots, Info()));
  Matrix swapped = a;
  for (int i = 0; const int pivot : pivots.read()) {
    if (!CHECK(pivot > i && pivot <= n)) return;
    for (int j = 0; j < n; ++j) std::swap(swapped(i, j), swapped(pivot - 1, j));
    ++i;
  }
  const Matrix factors = da.read();
  CHECK(close((banded(factors, n, -1) + identity(n)) * banded(factors, 0, n), swapped, kFactorTolerance<T>));
  CHECK_OK(SOLVER(getrs)(solver(), CUBLAS_OP_N, n, b.columns, da, da.ld, pivots, db, db.ld, Info()));
  CHECK(close(a * db.read(), b, kFactorTolerance<T>));
}

template <class T>
void qr() {
  const Matrix a = random_matrix<T>(m, n);
  const Operand<T> da(a);
  const DeviceArray<T> tau(n);
  int size = 0;
  CHECK_OK(SOLVER(geqrf_bufferSize)(solver(), m, n, da, da.ld, &size));
  CHECK_OK(SOLVER(geqrf)(solver(), m, n, da, da.ld, tau, DeviceArray<T>(size), size, Info()));
  const Matrix r = banded(corner(da.read(), n, n), 0, n);
  CHECK_OK(SOLVER2(orgqr_bufferSize, ungqr_bufferSize)(solver(), m, n, n, da, da.ld, tau, &size));
  CHECK_OK(SOLVER2(orgqr, ungqr)(solver(), m, n, n, da, da.ld, tau, DeviceArray<T>(size), size, Info()));
  CHECK(is_orthonormal<T>(da.read()));
  CHECK(close(da.read() * r, a, kFactorTolerance<T>));
}

template <class T>
void check_svd(const Matrix& a, const Matrix& u, const Matrix& s, const Matrix& v) {
  CHECK(is_orthonormal<T>(u) && is_orthonormal<T>(v));
  CHECK(std::ranges::is_sorted(s.values, std::greater(), [](Number x) { return x.real(); }) && s(n - 1).real() > 0);
  CHECK(close(u * diagonal(s) * adjoint(v), a, kFactorTolerance<T>));
}

template <class T>
void svd() {
  const Matrix a = random_matrix<T>(m, n);
  const Operand<T> da(a), u(Matrix(m, n)), vt(Matrix(n, n));
  const Operand<Real<T>> s(Matrix(n, 1));
  int size = 0;
  CHECK_OK(SOLVER(gesvd_bufferSize)(solver(), m, n, &size));
  CHECK_OK(SOLVER(gesvd)(solver(), 'S', 'S', m, n, da, da.ld, s, u, u.ld, vt, vt.ld, DeviceArray<T>(size), size,
                         DeviceArray<Real<T>>(n), Info()));
  check_svd<T>(a, u.read(), s.read(), adjoint(vt.read()));
}

template <class T>
void jacobi_svd() {
  const Matrix a = random_matrix<T>(m, n);
  const Operand<T> da(a), u(Matrix(m, n)), v(Matrix(n, n));
  const Operand<Real<T>> s(Matrix(n, 1));
  gesvdjInfo_t options = nullptr;
  CHECK_OK(cusolverDnCreateGesvdjInfo(&options));
  constexpr auto kJob = CUSOLVER_EIG_MODE_VECTOR;
  int size = 0;
  CHECK_OK(SOLVER(gesvdj_bufferSize)(solver(), kJob, 1, m, n, da, da.ld, s, u, u.ld, v, v.ld, &size, options));
  CHECK_OK(SOLVER(gesvdj)(solver(), kJob, 1, m, n, da, da.ld, s, u, u.ld, v, v.ld, DeviceArray<T>(size), size, Info(),
                          options));
  CHECK_OK(cusolverDnDestroyGesvdjInfo(options));
  check_svd<T>(a, u.read(), s.read(), v.read());
}

template <class T>
void eigenvalues() {
  const Matrix a = random_hermitian<T>();
  const Operand<T> da(a);
  const Operand<Real<T>> dw(Matrix(n, 1));
  constexpr auto kJob = CUSOLVER_EIG_MODE_VECTOR;
  constexpr auto kFill = CUBLAS_FILL_MODE_LOWER;
  int size = 0;
  CHECK_OK(SOLVER2(syevd_bufferSize, heevd_bufferSize)(solver(), kJob, kFill, n, da, da.ld, dw, &size));
  CHECK_OK(SOLVER2(syevd, heevd)(solver(), kJob, kFill, n, da, da.ld, dw, DeviceArray<T>(size), size, Info()));
  const Matrix v = da.read(), w = dw.read();
  CHECK(is_orthonormal<T>(v));
  CHECK(std::ranges::is_sorted(w.values, {}, [](Number x) { return x.real(); }));
  CHECK(close(v * diagonal(w) * adjoint(v), a, kFactorTolerance<T>));
}

template <class T>
void all_factorisations() {
  cases::run(typed<T>("potrf"), cholesky<T>);
  cases::run(typed<T>("getrf"), lu<T>);
  cases::run(typed<T>("geqrf"), qr<T>);
  cases::run(typed<T>("gesvd"), svd<T>);
  cases::run(typed<T>("gesvdj"), jacobi_svd<T>);
  cases::run(typed<T>(kIsComplex<T> ? "heevd" : "syevd"), eigenvalues<T>);
}

}  // namespace

int main(int argc, char** argv) {
  cases::choose(argc, argv);
  all_factorisations<float>();
  all_factorisations<double>();
  all_factorisations<cuComplex>();
  all_factorisations<cuDoubleComplex>();
  return check::summary();
}
