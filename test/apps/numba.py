# /// app
# conda = ["python=3.12", "pip"]
# # This numba-cuda uses a function that NumPy 2.5 dropped.
# pypi = ["numba-cuda[cu13]==0.30.4", "numpy<2.5", "cuda-toolkit==13.0.*", "nvidia-nvjitlink==13.0.*"]
# kernels = ["polynomial", "gpu_reduce", "bitonic_sort", "tiled_product", "fourier_transform"]
# ///
"""Kernels written in Python, against NumPy. Numba has no sort, product or transform of its own, so these are ours."""

import cmath
import math

import gpu
import numpy as np
from numba import cuda, float32, guvectorize, vectorize
from numba.cuda.random import create_xoroshiro128p_states, xoroshiro128p_uniform_float32

generator = np.random.default_rng(0)
A = generator.normal(size=(37, 53)).astype(np.float32)
B = generator.normal(size=(53, 29)).astype(np.float32)
TILE, SORTED = 8, 256


def array_operations():
    @vectorize(["float32(float32, float32)"], target="cuda")
    def wave(x, y):
        return math.sin(x) * math.exp(y)

    @guvectorize(["void(float32[:], float32[:])"], "(n)->()", target="cuda")
    def largest(row, result):
        result[0] = row[0]
        for value in row:
            result[0] = max(result[0], value)

    with gpu.running("vectorized"):
        np.testing.assert_allclose(wave(A, -A), np.sin(A) * np.exp(-A), rtol=1e-5)
    with gpu.running("gufunc"):
        np.testing.assert_array_equal(largest(A), A.max(axis=1))
    with gpu.running("kernel"):
        np.testing.assert_array_equal(cuda.to_device(A).transpose().copy_to_host(), A.T)


def reductions():
    @cuda.jit
    def histogram(values, counts):
        for index in range(cuda.grid(1), values.size, cuda.gridsize(1)):
            cuda.atomic.add(counts, values[index] % counts.size, 1)

    values = generator.integers(0, 1 << 40, size=5000)
    with gpu.running("gpu_reduce"):
        assert cuda.reduce(lambda a, b: a + b)(values) == values.sum()
    counts = cuda.to_device(np.zeros(17, np.int32))
    histogram[4, 64](cuda.to_device(values), counts)
    np.testing.assert_array_equal(counts.copy_to_host(), np.bincount(values % 17))


def sorting():
    @cuda.jit
    def bitonic_sort(rows):
        row = cuda.shared.array(SORTED, float32)
        own = cuda.threadIdx.x
        row[own] = rows[cuda.blockIdx.x, own]
        size = 2
        while size <= SORTED:
            step = size // 2
            while step > 0:
                cuda.syncthreads()
                other = own ^ step
                if other > own and (row[own] > row[other]) == (own & size == 0):
                    row[own], row[other] = row[other], row[own]
                step //= 2
            size *= 2
        cuda.syncthreads()
        rows[cuda.blockIdx.x, own] = row[own]

    values = generator.normal(size=(3, SORTED)).astype(np.float32)
    rows = cuda.to_device(values)
    bitonic_sort[len(values), SORTED](rows)
    np.testing.assert_array_equal(rows.copy_to_host(), np.sort(values))


def products():
    @cuda.jit
    def tiled_product(a, b, c):
        left = cuda.shared.array((TILE, TILE), float32)
        right = cuda.shared.array((TILE, TILE), float32)
        column, row = cuda.grid(2)
        x, y = cuda.threadIdx.x, cuda.threadIdx.y
        total = float32(0)
        for start in range(0, a.shape[1], TILE):
            left[y, x] = a[row, start + x] if row < a.shape[0] and start + x < a.shape[1] else 0
            right[y, x] = b[start + y, column] if start + y < b.shape[0] and column < b.shape[1] else 0
            cuda.syncthreads()
            for k in range(TILE):
                total += left[y, k] * right[k, x]
            cuda.syncthreads()
        if row < c.shape[0] and column < c.shape[1]:
            c[row, column] = total

    c = cuda.device_array((37, 29), np.float32)
    tiled_product[(4, 5), (TILE, TILE)](cuda.to_device(A), cuda.to_device(B), c)
    np.testing.assert_allclose(c.copy_to_host(), A @ B, atol=1e-4)


def transforms():
    @cuda.jit
    def fourier_transform(signal, spectrum):
        frequency = cuda.grid(1)
        total = 0j
        for time in range(signal.size):
            total += signal[time] * cmath.exp(-2j * math.pi * frequency * time / signal.size)
        spectrum[frequency] = total

    signal = A[0].astype(np.float64) + 1j * A[1]
    spectrum = cuda.device_array_like(signal)
    fourier_transform[1, signal.size](cuda.to_device(signal), spectrum)
    np.testing.assert_allclose(spectrum.copy_to_host(), np.fft.fft(signal), atol=1e-10)


def user_kernels():
    # The second has Numba link CUDA C++, which it compiles with NVRTC.
    square = cuda.jit(lambda x: x * x, device=True)
    source = 'extern "C" __device__ int triple(float* result, float x) { *result = 3 * x; return 0; }'
    triple = cuda.declare_device("triple", "float32(float32)", link=cuda.CUSource(source))

    def polynomial(values):
        index = cuda.grid(1)
        if index < values.size:
            values[index] = square(values[index]) + triple(values[index])

    for lto in (False, True):
        stream = cuda.stream()
        values = cuda.to_device(A.ravel(), stream=stream)
        cuda.jit(polynomial, lto=lto)[16, 128, stream](values)
        stream.synchronize()
        np.testing.assert_allclose(values.copy_to_host(), (A * A + 3 * A).ravel(), atol=1e-5)


def grid_barrier():
    @cuda.jit
    def mirror_rows(rows):
        column = cuda.grid(1)
        for row in range(1, rows.shape[0]):
            rows[row, column] = rows[row - 1, rows.shape[1] - 1 - column] + 1
            cuda.cg.this_grid().sync()

    rows = cuda.to_device(np.tile(np.arange(128), (4, 1)))
    mirror_rows[4, 32](rows)
    np.testing.assert_array_equal(rows.copy_to_host()[3], np.arange(128)[::-1] + 3)


def random_numbers():
    @cuda.jit
    def draw(states, values):
        values[cuda.grid(1)] = xoroshiro128p_uniform_float32(states, cuda.grid(1))

    states = create_xoroshiro128p_states(64, seed=1)
    on_host = states.copy_to_host()
    values = cuda.device_array(64, np.float32)
    draw[1, 64](states, values)
    expected = [xoroshiro128p_uniform_float32(on_host, index) for index in range(64)]
    np.testing.assert_array_equal(values.copy_to_host(), np.float32(expected))


gpu.check_all(array_operations, reductions, sorting, products, transforms, user_kernels, grid_barrier, random_numbers)
