// /// app
// conda_alone = ["libcusparse=12.6.3", "libcusparse-dev=12.6.3", "libnvjitlink=13.0"]
// package = "libcusparse"
// nvcc = ["-lcusparse"]
// kernels = ["csrmv", "csrmm", "gather_nz", "coo_to_dense"]
// ///
//
// cuSPARSE's products and format conversions, against dense arithmetic on the host.

#include <cusparse.h>

#include <numeric>

#include "support/operand.h"

namespace {

using check::DeviceArray;

constexpr int kRows = 201, kColumns = 157;

cusparseHandle_t sparse() {
  static cusparseHandle_t handle = nullptr;
  if (handle == nullptr) REQUIRE_OK(cusparseCreate(&handle));
  return handle;
}

// Its rows range from empty to full.
template <class T>
Matrix random_sparse() {
  const Matrix all = random_matrix<T>(kRows, kColumns);
  return {kRows, kColumns, [&](int i, int j) { return i == 40 || (i % 17 != 3 && drand48() < 0.08) ? all(i, j) : 0; }};
}

// Row by row. The same of the transpose is the CSC format.
struct Entries {
  explicit Entries(const Matrix& a) {
    std::vector<Number> found;
    for (int i = 0; i < a.rows; ++i) {
      for (int j = 0; j < a.columns; ++j) {
        if (a(i, j) == 0.0) continue;
        rows.push_back(i);
        columns.push_back(j);
        found.push_back(a(i, j));
      }
      starts.push_back(static_cast<int>(found.size()));
    }
    values = Matrix(starts.back(), 1, [&](int i, int) { return found[i]; });
  }

  std::vector<int> starts{0}, rows, columns;
  Matrix values{0, 0};
};

enum class Format { csr, csc, coo };
constexpr std::pair<Format, const char*> kFormats[] = {
    {Format::csr, "csr"}, {Format::csc, "csc"}, {Format::coo, "coo"}};

template <class T>
struct Sparse {
  // A blank one has the room for `a`, for a conversion to fill.
  Sparse(const Matrix& a, Format format, bool blank = false)
      : format(format),
        host(format == Format::csc ? transposed(a) : a),
        major(blank ? std::vector(expected_major().size(), -1) : expected_major()),
        minor(blank ? std::vector(host.columns.size(), -1) : host.columns),
        values(blank ? 0 * host.values : host.values) {
    constexpr auto kIndex = CUSPARSE_INDEX_32I;
    constexpr auto kBase = CUSPARSE_INDEX_BASE_ZERO;
    if (format == Format::coo) {
      CHECK_OK(
          cusparseCreateCoo(&handle, a.rows, a.columns, count(), major, minor, values, kIndex, kBase, data_type<T>()));
    } else {
      const auto create = format == Format::csr ? cusparseCreateCsr : cusparseCreateCsc;
      CHECK_OK(
          create(&handle, a.rows, a.columns, count(), major, minor, values, kIndex, kIndex, kBase, data_type<T>()));
    }
  }
  ~Sparse() { cusparseDestroySpMat(handle); }

  int count() const { return host.values.rows; }
  const std::vector<int>& expected_major() const { return format == Format::coo ? host.rows : host.starts; }

  // Whether it has the right entries, in any order within a row.
  bool is_complete() const {
    const std::vector<int> columns = minor.read();
    const Matrix found = values.read();
    std::vector<int> order(count());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int index) { return std::pair(host.rows[index], columns[index]); });
    const auto column = [&](int index) { return columns[index]; };
    return check::same(major.read(), expected_major()) && std::ranges::equal(order, host.columns, {}, column) &&
           close(Matrix(count(), 1, [&](int i, int) { return found(order[i]); }), host.values, 0);
  }

  Format format;
  Entries host;
  DeviceArray<int> major, minor;
  Operand<T> values;
  cusparseSpMatDescr_t handle = nullptr;
};

template <class T>
struct Dense : Operand<T> {
  Dense(const Matrix& a, cusparseOrder_t order) : Operand<T>(a, order == CUSPARSE_ORDER_COL ? dense(a) : by_rows(a)) {
    CHECK_OK(cusparseCreateDnMat(&handle, a.rows, a.columns, this->ld, *this, data_type<T>(), order));
  }
  ~Dense() { cusparseDestroyDnMat(handle); }

  static Layout by_rows(const Matrix& a) {
    const Layout flipped = dense(transposed(a));
    return {flipped.size, flipped.leading, [=](int i, int j) { return flipped.index(j, i); }};
  }

  cusparseDnMatDescr_t handle = nullptr;
};

template <class T>
struct Vector : Operand<T> {
  explicit Vector(const Matrix& x) : Operand<T>(x) {
    CHECK_OK(cusparseCreateDnVec(&handle, x.rows, *this, data_type<T>()));
  }
  ~Vector() { cusparseDestroyDnVec(handle); }

  cusparseDnVecDescr_t handle = nullptr;
};

// Most routines have a twin with the same arguments that says how much workspace they need.
template <class... Arguments>
void with_workspace(auto size_of, auto routine, Arguments... arguments) {
  std::size_t size = 0;
  if (CHECK_OK(size_of(sparse(), arguments..., &size)))
    CHECK_OK(routine(sparse(), arguments..., DeviceArray<char>(size + 1)));
}

template <class T>
void products(Format format, const std::string& name) {
  const Number alpha = widen(kAlpha<T>), beta = widen(kBeta<T>);
  const auto flipped = kIsComplex<T> ? CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE : CUSPARSE_OPERATION_TRANSPOSE;
  constexpr auto kPlain = CUSPARSE_OPERATION_NON_TRANSPOSE;
  cases::run(typed<T>("SpMV_") + name, [&] {
    const Matrix a = random_sparse<T>();
    const Sparse<T> da(a, format);
    for (const auto op : {kPlain, flipped}) {
      const Matrix applied = op == kPlain ? a : adjoint(a);
      const Matrix x = random_matrix<T>(applied.columns), y = random_matrix<T>(applied.rows);
      const Vector<T> dx(x), dy(y);
      with_workspace(cusparseSpMV_bufferSize, cusparseSpMV, op, &kAlpha<T>, da.handle, dx.handle, &kBeta<T>, dy.handle,
                     data_type<T>(), CUSPARSE_SPMV_ALG_DEFAULT);
      CHECK(dy.holds(alpha * (applied * x) + beta * y));
    }
  });
  cases::run(typed<T>("SpMM_") + name, [&] {
    const Matrix a = random_sparse<T>();
    const Sparse<T> da(a, format);
    for (const auto op : {kPlain, flipped}) {
      for (const auto order : {CUSPARSE_ORDER_COL, CUSPARSE_ORDER_ROW}) {
        const Matrix applied = op == kPlain ? a : adjoint(a);
        const Matrix b = random_matrix<T>(applied.columns, 37), c = random_matrix<T>(applied.rows, 37);
        const Dense<T> db(b, order), dc(c, order);
        with_workspace(cusparseSpMM_bufferSize, cusparseSpMM, op, kPlain, &kAlpha<T>, da.handle, db.handle, &kBeta<T>,
                       dc.handle, data_type<T>(), CUSPARSE_SPMM_ALG_DEFAULT);
        CHECK(dc.holds(alpha * (applied * b) + beta * c));
      }
    }
  });
}

template <class T>
void dense_conversions(Format format, const std::string& name) {
  cases::run(typed<T>("ToDense_") + name, [&] {
    const Matrix a = random_sparse<T>();
    const Sparse<T> from(a, format);
    const Dense<T> to(random_matrix<T>(kRows, kColumns), CUSPARSE_ORDER_COL);
    with_workspace(cusparseSparseToDense_bufferSize, cusparseSparseToDense, from.handle, to.handle,
                   CUSPARSE_SPARSETODENSE_ALG_DEFAULT);
    CHECK(to.holds(a, 0));
  });
  cases::run(typed<T>("FromDense_") + name, [&] {
    const Matrix a = random_sparse<T>();
    const Dense<T> from(a, CUSPARSE_ORDER_COL);
    const Sparse<T> to(a, format, true);
    const auto analyse_and_convert = [](const auto&... arguments) {
      const cusparseStatus_t status = cusparseDenseToSparse_analysis(arguments...);
      return status != CUSPARSE_STATUS_SUCCESS ? status : cusparseDenseToSparse_convert(arguments...);
    };
    with_workspace(cusparseDenseToSparse_bufferSize, analyse_and_convert, from.handle, to.handle,
                   CUSPARSE_DENSETOSPARSE_ALG_DEFAULT);
    // The library's kernels deal a row's elements out to threads in turn, and each thread writes its own in one run.
    CHECK(to.is_complete());
  });
}

template <class T>
void all_formats() {
  for (const auto& [format, name] : kFormats) {
    products<T>(format, name);
    dense_conversions<T>(format, name);
  }
  cases::run(typed<T>("csr2csc"), [] {
    const Matrix a = random_sparse<T>();
    const Sparse<T> from(a, Format::csr), to(a, Format::csc, true);
    with_workspace(cusparseCsr2cscEx2_bufferSize, cusparseCsr2cscEx2, kRows, kColumns, from.count(), from.values.get(),
                   from.major.get(), from.minor.get(), to.values.get(), to.major.get(), to.minor.get(), data_type<T>(),
                   CUSPARSE_ACTION_NUMERIC, CUSPARSE_INDEX_BASE_ZERO, CUSPARSE_CSR2CSC_ALG1);
    CHECK(to.is_complete() && check::same(to.minor.read(), to.host.columns));
  });
}

void index_conversions() {
  cases::run("coo2csr", [] {
    const Entries a(random_sparse<float>());
    const DeviceArray<int> starts(a.starts.size()), rows(a.rows.size());
    CHECK_OK(
        cusparseXcoo2csr(sparse(), DeviceArray<int>(a.rows), a.values.rows, kRows, starts, CUSPARSE_INDEX_BASE_ZERO));
    CHECK_OK(cusparseXcsr2coo(sparse(), starts, a.values.rows, kRows, rows, CUSPARSE_INDEX_BASE_ZERO));
    CHECK(check::same(starts.read(), a.starts) && check::same(rows.read(), a.rows));
  });
  cases::run("coosort", [] {
    const Matrix a = random_sparse<float>();
    const Entries sorted(a), by_column(transposed(a));
    const int count = sorted.values.rows;
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    const DeviceArray<int> rows(by_column.columns), columns(by_column.rows), permutation(order);
    const auto sort = [&](cusparseHandle_t handle, int m, int n, int nnz, int* is, int* js, void* workspace) {
      return cusparseXcoosortByRow(handle, m, n, nnz, is, js, permutation, workspace);
    };
    with_workspace(cusparseXcoosort_bufferSizeExt, sort, kRows, kColumns, count, rows.get(), columns.get());
    CHECK(check::same(rows.read(), sorted.rows) && check::same(columns.read(), sorted.columns));
    order = permutation.read();
    CHECK(close(Matrix(count, 1, [&](int i, int) { return by_column.values.values.at(order[i]); }), sorted.values, 0));
  });
}

}  // namespace

int main(int argc, char** argv) {
  cases::choose(argc, argv);
  all_formats<float>();
  all_formats<double>();
  all_formats<cuComplex>();
  all_formats<cuDoubleComplex>();
  index_conversions();
  return check::summary();
}
