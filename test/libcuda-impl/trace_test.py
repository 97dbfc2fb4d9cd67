"""CUVEE_LOG=trace. The names that it must show are those of cuda.h, and the values those that the program saw."""

import os
import subprocess
import sys
import unittest

PROGRAM = r"""
import sys
from ctypes import *

cuda = CDLL(sys.argv[1])
context, module, function, memory, threads = c_void_p(), c_void_p(), c_void_p(), c_void_p(), c_int(-77)
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(byref(context), 0)
cuda.cuCtxSetCurrent(context)
cuda.cuDeviceGetAttribute(byref(threads), 1, -3)
cuda.cuDeviceGetAttribute(byref(threads), 1, 0)
cuda.cuDeviceGetAttribute(byref(threads), 9999, 0)
cuda.cuMemAlloc_v2(byref(memory), c_size_t(4096))
cuda.cuGetErrorName(2, byref(c_char_p()))
ptx = b".version 7.0\n.target sm_70\n.address_size 64\n.entry idle(.param .u64 a, .param .u16 b, .param .b8 c[12]) {}"
cuda.cuModuleLoadData(byref(module), ptx)
cuda.cuModuleGetFunction(byref(function), module, b"idle")
values = [memory, c_uint32(0xAAAA0102), create_string_buffer(12)]
cuda.cuLaunchKernel(function, 2, 1, 1, 64, 1, 1, 0, None, (c_void_p * 3)(*map(addressof, values)), None)
cuda.cuLaunchKernel(function, 0, 1, 1, 64, 1, 1, 0, None, c_void_p(8), None)
cuda.cuParamSetf(function, 0, c_float(1.5))
cuda.cuArrayCreate_v2(byref(c_void_p()), (c_uint32 * 6)(16, 0, 0, 0, 0x20, 3))
cuda.cuMemAdvise_v2(memory, c_size_t(8), 3, c_uint64(5 << 32 | 1))
cuda.cuGraphGetNodes(None, c_void_p(8), c_void_p(8))
cuda.cuMulticastCreate(None, None)
cuda.cuCtxSynchronize()
print(hex(memory.value), hex(function.value), hex(module.value), hex(addressof(threads)), threads.value)
"""


class Trace(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        variables = {"CUVEE_LOG": "trace", "CUVEE_SIM": "gfx1100", "CUDA_CACHE_DISABLE": "1"}
        command = [sys.executable, "-c", PROGRAM, os.environ["LIBCUDA"]]
        result = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=120, check=True)
        cls.trace = result.stderr
        cls.memory, cls.function, cls.module, cls.answer_address, cls.threads = result.stdout.split()

    def assert_shows(self, text):
        self.assertTrue(text in self.trace, f"no {text} in\n{self.trace}")

    def test_a_result_shows_behind_its_pointer(self):
        self.assert_shows(f"cuvee: cuMemAlloc_v2(*dptr={self.memory}, bytesize=4096) = CUDA_SUCCESS\n")
        self.assert_shows('cuGetErrorName(error=CUDA_ERROR_OUT_OF_MEMORY, *pStr="CUDA_ERROR_OUT_OF_MEMORY")')
        self.assert_shows(f"(*pi={self.threads}, attrib=CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, dev=0)")

    def test_a_call_that_fails_shows_no_result(self):
        self.assert_shows(f"(pi={self.answer_address}, attrib=9999, dev=0) = CUDA_ERROR_INVALID_VALUE")
        self.assert_shows("dev=-3) = CUDA_ERROR_INVALID_DEVICE")
        self.assertNotIn("=-77", self.trace)

    def test_a_launch_shows_its_kernel_and_arguments(self):
        self.assert_shows(f'(*hfunc={self.function} <idle>, hmod={self.module}, name="idle")')
        self.assert_shows(f"cuLaunchKernel(f={self.function} <idle>, gridDimX=2, gridDimY=1, gridDimZ=1, blockDimX=64,")
        self.assert_shows(f"kernelParams=[{self.memory}, 0x102, {{12 bytes}}], extra=0x0) = CUDA_SUCCESS")

    def test_a_structure_shows_the_fields_that_are_set(self):
        self.assert_shows("*pAllocateArray={Width=16, Format=CU_AD_FORMAT_FLOAT, NumChannels=3}) = CUDA_ERROR_")
        self.assert_shows("location={type=CU_MEM_LOCATION_TYPE_DEVICE, id=5})")

    def test_a_float_shows_as_one(self):
        self.assert_shows("offset=0, value=1.5)")

    def test_a_wild_pointer_is_not_followed(self):
        self.assert_shows("kernelParams=0x8, extra=0x0) = CUDA_ERROR_INVALID_VALUE")
        self.assert_shows("cuGraphGetNodes(hGraph=0x0, nodes=0x8, numNodes=0x8) = CUDA_ERROR_")

    def test_a_call_that_cuvee_lacks_shows_too(self):
        self.assert_shows("cuMulticastCreate(...) = CUDA_ERROR_NOT_SUPPORTED")


if __name__ == "__main__":
    unittest.main()
