# /// app
# conda = ["python=3.12", "pip"]
# pypi = ["cupy-cuda13x[ctk]==14.2.0", "cuda-toolkit==13.0.*"]
# kernels = ["cupy_add", "cupy_sum|DeviceReduce", "Sort", "gemm", "fft", "saxpy"]
# ///
"""Array operations, reductions, sorting, products, transforms and user kernels, against NumPy."""

import os

import gpu
import numpy as np

os.environ["CUPY_CACHE_DIR"] = os.path.abspath("cupy-cache")

import cupy as cp

generator = np.random.default_rng(0)
A = generator.normal(size=(37, 53)).astype(np.float32)
B = generator.normal(size=(37, 53)).astype(np.float32)
INTEGERS = generator.integers(-1000, 1000, size=3000)


def same(function, *arrays, kernel="", tolerance=1e-5):
    """Calls `function` with each of the two modules, and that module's copy of the arrays."""
    expected = function(np, *arrays)
    on_gpu = [cp.asarray(array) for array in arrays]
    with gpu.running(kernel):
        actual = function(cp, *on_gpu).get()
    assert actual.dtype == expected.dtype, (actual.dtype, expected.dtype)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * (expected.dtype.kind in "fc"))


def array_operations():
    same(lambda xp, a, b: a + b * 2, A, B, kernel="cupy_add")
    same(lambda xp, a, b: xp.exp(a) / xp.hypot(a, b), A, B)
    same(lambda xp, a: xp.sin(a.astype(xp.float64) * 1e6), A, tolerance=1e-12)
    same(lambda xp, a, b: a.astype(xp.float16) * b.astype(xp.float16), A, B, tolerance=0)
    same(lambda xp, a, b: (a + 1j * b) ** 2, A, B)
    same(lambda xp, n: n // 7 % 13, INTEGERS, tolerance=0)
    same(lambda xp, a, b: xp.where(a > b, a, b[0]).T[::2, 3:].copy(), A, B, tolerance=0)
    same(lambda xp, a, n: a.ravel()[n], A, INTEGERS, tolerance=0)
    same(lambda xp, a, b: xp.concatenate([a[a > 0], b[1]]), A, B, tolerance=0)


def reductions():
    same(lambda xp, a: a.sum(), A, tolerance=1e-4)
    same(lambda xp, a: a.sum(axis=0), A)
    same(lambda xp, a: a.argmax(axis=1), A, tolerance=0)
    same(lambda xp, a: a.std(), A)
    same(lambda xp, n: n.min(), INTEGERS, tolerance=0)
    same(lambda xp, n: n.cumsum(), INTEGERS, tolerance=0)
    same(lambda xp, n: xp.bincount(n % 50), INTEGERS, tolerance=0)


def sorting():
    same(lambda xp, n: xp.sort(n), INTEGERS, kernel="Sort", tolerance=0)
    same(lambda xp, a: xp.argsort(a.ravel()), A, kernel="Sort", tolerance=0)
    same(lambda xp, a: xp.sort(a, axis=1), A, kernel="Sort", tolerance=0)
    same(lambda xp, n: xp.unique(n), INTEGERS, tolerance=0)


def products():
    same(lambda xp, a, b: a @ b.T, A, B, kernel="gemm", tolerance=1e-4)
    same(lambda xp, a, b: a.T @ b, A.astype(np.float64), B.astype(np.float64), kernel="gemm", tolerance=1e-12)
    same(lambda xp, a: a.reshape(4, 9, 10) @ a.reshape(4, 10, 9), A[:36, :10].copy(), kernel="gemm", tolerance=1e-4)
    same(lambda xp, n: n.reshape(50, 60) @ n.reshape(60, 50), INTEGERS, tolerance=0)


def transforms():
    same(lambda xp, z: xp.fft.fft(z), (A + 1j * B)[:, :32].copy(), kernel="fft", tolerance=1e-4)
    same(lambda xp, a: xp.fft.rfft(a), A.astype(np.float64), kernel="fft", tolerance=1e-11)
    same(lambda xp, z: xp.fft.ifft2(z), (A + 1j * B)[:16, :24].copy(), kernel="fft", tolerance=1e-4)


def user_kernels():
    a, b = cp.asarray(A), cp.asarray(B)
    source = """
        template <class T> __global__ void saxpy(T factor, const T* x, T* y, int count) {
          const int index = blockIdx.x * blockDim.x + threadIdx.x;
          if (index < count) y[index] += factor * x[index];
        }"""
    saxpy = cp.RawModule(code=source, name_expressions=["saxpy<float>"]).get_function("saxpy<float>")
    result = b.copy()
    saxpy((16,), (128,), (np.float32(3), a, result, np.int32(a.size)))
    np.testing.assert_allclose(result.get(), 3 * A + B, atol=1e-5)

    squared = cp.ElementwiseKernel("T x, T y", "T z", "z = (x - y) * (x - y)", "squared_difference")
    np.testing.assert_array_equal(squared(a, b).get(), (A - B) ** 2)
    norm = cp.ReductionKernel("T x", "T y", "x * x", "a + b", "y = sqrt(a)", "0", "row_length")
    np.testing.assert_allclose(norm(a, axis=1).get(), np.linalg.norm(A, axis=1), rtol=1e-5)
    fused = cp.fuse(kernel_name="fused")(lambda x, y: cp.sum(x * y + 1, axis=0))
    np.testing.assert_allclose(fused(a, b).get(), (A * B + 1).sum(axis=0), rtol=1e-5)


gpu.check_all(array_operations, reductions, sorting, products, transforms, user_kernels)
