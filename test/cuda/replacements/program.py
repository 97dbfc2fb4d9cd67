"""Launches kernels of module.ptx given as NAME=N or NAME=N=THREADS, by default on 32 threads.

For each it prints the status, out[0] and out[31].
"""

import ctypes
import sys
from ctypes import byref, c_int32, c_void_p
from pathlib import Path

cuda = ctypes.CDLL("libcuda.so.1")
context, module, function, out = c_void_p(), c_void_p(), c_void_p(), c_void_p()
assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(byref(context), 0) == cuda.cuCtxSetCurrent(context) == 0
assert cuda.cuModuleLoadData(byref(module), Path(__file__).with_name("module.ptx").read_bytes()) == 0
numbers = (c_int32 * 33)()
size = ctypes.c_size_t(ctypes.sizeof(numbers))
if sys.argv[1] == "--host-memory":
    assert cuda.cuMemAllocHost_v2(byref(out), size) == 0
    del sys.argv[1]
else:
    assert cuda.cuMemAlloc_v2(byref(out), size) == 0
assert cuda.cuMemsetD8_v2(out, 0, size) == 0

for name, n, *threads in (launch.split("=") for launch in sys.argv[1:]):
    assert cuda.cuModuleGetFunction(byref(function), module, name.encode()) == 0
    number = c_int32(int(n))
    parameters = (c_void_p * 2)(ctypes.addressof(out), ctypes.addressof(number))
    block = int(threads[0]) if threads else 32
    status = cuda.cuLaunchKernel(function, 1, 1, 1, block, 1, 1, 0, None, parameters, None)
    status = status or cuda.cuMemcpy(numbers, out, size)
    print(status, numbers[0], numbers[31])
