# /// app
# conda = ["cuda-nvrtc=13.0", "libnvjitlink=13.0", "python=3.12", "pip"]
# pypi = ["nvidia-cuda-nvrtc-cu12==12.9.86", "nvidia-nvjitlink-cu12==12.9.86", "nvidia-cuda-nvrtc-cu11==11.8.89"]
# package = "cuda-nvrtc"
# kernels = ["apply"]
# ///
"""Asks NVRTC 11, 12 and 13, and nvJitLink 12 and 13, for cubins, all in one process, and runs them."""

import ctypes
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p

import gpu

KERNEL = """extern "C" __device__ int transform(int);
    extern "C" __global__ void apply(int* values) { values[threadIdx.x] = transform(values[threadIdx.x]); }"""
LIBRARY = 'extern "C" __device__ int transform(int value) { return value * value + __CUDACC_VER_MAJOR__; }'
CUBIN, LTO_IR = 1, 3


class Library:
    """Its functions must succeed."""

    def __init__(self, path, pattern="{}"):
        self.library, self.pattern = ctypes.CDLL(path), pattern

    def __call__(self, name, *arguments):
        status = self.library[self.pattern.format(name)](*arguments)
        assert status == 0, f"{name} gave {status}"

    def fetch(self, name, handle):
        size = c_size_t()
        self(f"{name}Size", handle, byref(size))
        data = ctypes.create_string_buffer(size.value)
        self(name, handle, data)
        return data.raw


def words(*options):
    return len(options), (c_char_p * len(options))(*map(str.encode, options))


def compiled(nvrtc, source, output, *options):
    program = c_void_p()
    nvrtc("CreateProgram", byref(program), source.encode(), b"source.cu", 0, None, None)
    nvrtc("CompileProgram", program, *words("-arch=sm_86", *options))
    return nvrtc.fetch(f"Get{output}", program)


def linked(linker, *inputs):
    handle = c_void_p()
    linker("Create", byref(handle), *words("-arch=sm_86", "-lto"))
    for kind, data in inputs:
        linker("AddData", handle, kind, data, c_size_t(len(data)), b"input")
    linker("Complete", handle)
    return linker.fetch("GetLinkedCubin", handle)


def check(cubin, version):
    module, kernel, memory, values = c_void_p(), c_void_p(), c_void_p(), (c_int * 32)(*range(32))
    size = c_size_t(ctypes.sizeof(values))
    driver("cuModuleLoadData", byref(module), cubin)
    driver("cuModuleGetFunction", byref(kernel), module, b"apply")
    driver("cuMemAlloc_v2", byref(memory), size)
    driver("cuMemcpyHtoD_v2", memory, values, size)
    driver("cuLaunchKernel", kernel, 1, 1, 1, 32, 1, 1, 0, None, byref(ctypes.pointer(memory)), None)
    driver("cuMemcpyDtoH_v2", values, memory, size)
    assert list(values) == [value * value + version for value in range(32)]


def installed(name):
    return next(gpu.PREFIX.rglob(name))


driver, context = Library("libcuda.so.1"), c_void_p()
driver("cuInit", 0)
driver("cuDevicePrimaryCtxRetain", byref(context), 0)
driver("cuCtxSetCurrent", context)

compilers = {int(float(v)): Library(installed(f"libnvrtc.so.{v}"), "nvrtc{}") for v in ("11.2", "12", "13")}
for version, nvrtc in compilers.items():
    check(compiled(nvrtc, KERNEL + LIBRARY, "CUBIN"), version)

for version, pattern in (12, "__nvJitLink{}_12_0"), (12, "nvJitLink{}"), (13, "__nvJitLink{}_13_0"):
    linker, nvrtc = Library(installed(f"libnvJitLink.so.{version}"), pattern), compilers[version]
    library = LTO_IR, compiled(nvrtc, LIBRARY, "LTOIR", "-dlto")
    check(linked(linker, (LTO_IR, compiled(nvrtc, KERNEL, "LTOIR", "-dlto")), library), version)
    check(linked(linker, (CUBIN, compiled(nvrtc, KERNEL, "CUBIN", "-dc")), library), version)
