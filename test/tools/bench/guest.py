"""What the programs that bench_test.py measures share: plain calls of the driver API."""

import os
import time
from ctypes import CDLL, addressof, byref, c_size_t, c_uint32, c_void_p
from pathlib import Path

cuda = CDLL("libcuda.so.1")


def call(name, *arguments):
    status = getattr(cuda, name)(*arguments)
    assert status == 0, (name, status)


def new(name, *arguments):
    handle = c_void_p()
    call(name, byref(handle), *arguments)
    return handle


class Gpu:
    def __init__(self, ordinal=0):
        call("cuInit", 0)
        self.context = new("cuDevicePrimaryCtxRetain", ordinal)
        call("cuCtxSetCurrent", self.context)
        self.module = new("cuModuleLoad", os.fsencode(Path(__file__).with_name("kernels.ptx")))

    def launch(self, kernel, *values, grid=1, block=32, shared=0, stream=None):
        call("cuCtxSetCurrent", self.context)
        function = new("cuModuleGetFunction", self.module, kernel.encode())
        parameters = (c_void_p * len(values))(*map(addressof, values))
        call("cuLaunchKernel", function, grid, 1, 1, block, 1, 1, shared, stream, parameters, None)

    def wait(self):
        call("cuCtxSetCurrent", self.context)
        call("cuCtxSynchronize")

    def hold(self, stream=None):
        """Returns once the kernel runs, with the function that lets it end."""
        memory = new("cuMemAllocHost_v2", c_size_t(8))
        words = (c_uint32 * 2).from_address(memory.value)
        words[:] = [0, 0]
        self.launch("hold", memory, stream=stream)
        while words[0] == 0:
            time.sleep(0.001)
        return lambda: words.__setitem__(1, 1)
