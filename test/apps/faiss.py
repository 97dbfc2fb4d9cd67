# /// app
# conda = ["faiss=1.10.0=cuda129*", "python=3.12", "numpy"]
# kernels = ["l2Norm", "ivfInterleavedScan"]
# ///
"""Searches flat and IVF indexes on the GPU, against the same indexes on the CPU."""

import faiss
import gpu
import numpy as np

DIMENSIONS, NEIGHBOURS, LISTS = 32, 10, 16

generator = np.random.default_rng(0)
base = generator.normal(size=(2000, DIMENSIONS)).astype(np.float32)
queries = generator.normal(size=(25, DIMENSIONS)).astype(np.float32)
faiss.omp_set_num_threads(1)
resources = faiss.StandardGpuResources()
resources.setTempMemory(16 << 20)
resources.setPinnedMemory(0)


def check(description, metric, *kernels):
    """The GPU's index is a copy of the trained and empty one, so adding runs on the GPU too."""
    index = faiss.index_factory(DIMENSIONS, description, metric)
    index.train(base)
    if description.startswith("IVF"):
        index.nprobe = 4
    with gpu.running(*kernels):
        on_gpu = faiss.index_cpu_to_gpu(resources, 0, index)
        on_gpu.add(base)
        distances, neighbours = on_gpu.search(queries, NEIGHBOURS)
    index.add(base)
    expected_distances, expected_neighbours = index.search(queries, NEIGHBOURS)
    np.testing.assert_allclose(distances, expected_distances, rtol=1e-4)
    np.testing.assert_array_equal(neighbours, expected_neighbours)
    print(f"{description}, metric {metric}: the same {neighbours.size} neighbours on the GPU as on the CPU")


check("Flat", faiss.METRIC_L2, "l2Norm", "gemm")
check("Flat", faiss.METRIC_INNER_PRODUCT, "gemm", "Select")
check(f"IVF{LISTS},Flat", faiss.METRIC_L2, "ivfInterleavedAppend", "ivfInterleavedScan")
check(f"IVF{LISTS},Flat", faiss.METRIC_INNER_PRODUCT, "ivfInterleavedScan")
check(f"IVF{LISTS},PQ8np", faiss.METRIC_L2, "pqScan")
