"""Calls llama.cpp's CUDA back end for one product of quantised weights and activations."""

import ctypes
from ctypes import c_bool, c_int, c_int64, c_size_t, c_void_p

import gguf
import gpu
import numpy as np

F32 = gguf.GGMLQuantizationType.F32
LIBRARY = ctypes.CDLL(gpu.PREFIX / "lib/libggml-cuda.so")


class Parameters(ctypes.Structure):
    _fields_ = (("memory_size", c_size_t), ("memory", c_void_p), ("without_data", c_bool))


def call(name, *arguments):
    """An array stands for its address, and the result is taken for one."""
    function = getattr(LIBRARY, f"ggml_{name}")
    function.restype = c_void_p
    return c_void_p(function(*(value.ctypes if isinstance(value, np.ndarray) else value for value in arguments)))


def quantise(values, kind):
    packed = np.empty(gguf.quant_shape_to_byte_shape(values.shape, kind), np.uint8)
    call("quantize_chunk", c_int(kind), values, packed, c_int64(0), *map(c_int64, values.shape), None)
    return packed


def multiply(packed, kind, activations):
    """A row of the result for each row of the activations, and a column for each row of the weights."""
    tokens, length = activations.shape
    context = call("init", Parameters(1 << 20, None, True))
    left = call("new_tensor_2d", context, c_int(kind), c_int64(length), c_int64(len(packed)))
    right = call("new_tensor_2d", context, c_int(F32), c_int64(length), c_int64(tokens))
    product = call("mul_mat", context, left, right)
    graph = call("new_graph", context)
    call("build_forward_expand", graph, product)

    back_end = call("backend_cuda_init", 0)
    buffer = call("backend_alloc_ctx_tensors", context, back_end)
    for tensor, array in (left, packed), (right, activations):
        call("backend_tensor_set", tensor, array, c_size_t(0), c_size_t(array.nbytes))
    call("backend_graph_compute", back_end, graph)
    result = np.empty((tokens, len(packed)), np.float32)
    call("backend_tensor_get", product, result, c_size_t(0), c_size_t(result.nbytes))
    call("backend_buffer_free", buffer)
    call("backend_free", back_end)
    call("free", context)
    return result
