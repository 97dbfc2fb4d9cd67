# /// app
# conda = ["cuda-nvcc=12.0", "cuda-cudart-static=12.0", "python=3.12", "pip"]
# pypi = ["nvidia-cuda-runtime-cu11==11.8.89", "nvidia-cuda-nvcc-cu11==11.8.89", "nvidia-curand-cu11==10.3.0.86"]
# package = "cuda-cudart"
# kernels = ["add_sample", "add_reference", "gen_sequenced"]
# ///
"""One program on the runtimes of CUDA 11.8, 12.0 and 13.0, static and shared: each alone, then all in one process.

No package has 11.8's compiler or its static runtime. So clang compiles for 11.8, and cuRAND 11.8, which has that
runtime linked in, stands for a program with the static one.
"""

import ctypes
import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import gpu

SOURCE = Path(__file__).with_name("support") / "runtime_program.cu"
WHEELS = Path(sysconfig.get_path("purelib")) / "nvidia"
COUNT = 64


def build_with_nvcc(nvcc, version, environment):
    """Yields a program, and a library of the same code, for each kind of runtime."""
    libraries = Path(nvcc).parents[1] / "lib"
    command = [nvcc, "-Xcompiler=-fPIC", "-gencode=arch=compute_75,code=compute_75"]
    subprocess.run([*command, "-c", SOURCE, "-o", f"{version}.o"], env=environment, check=True)
    for kind in ("static", "shared"):
        name = f"./{version}-{kind}"
        link = [*command, "--no-device-link", f"{version}.o", f"--cudart={kind}", f"-Xlinker=-rpath={libraries}"]
        subprocess.run([*link, "-o", name], env=environment, check=True)
        subprocess.run([*link, "--shared", "-o", f"{name}.so"], env=environment, check=True)
        yield version, name


def build_with_clang(fatbinary):
    toolkit = Path("toolkit").resolve()
    for part in ("cuda_runtime/include", "cuda_nvcc/include", "cuda_nvcc/nvvm", "cuda_nvcc/bin", "curand/include"):
        shutil.copytree(WHEELS / part, toolkit / Path(part).name, dirs_exist_ok=True)
    (toolkit / "bin/ptxas").chmod(0o755)
    (toolkit / "bin/fatbinary").symlink_to(fatbinary)
    runtime = WHEELS / "cuda_runtime/lib/libcudart.so.11.0"
    as_cuda = ["-xcuda", f"--cuda-path={toolkit}", "--cuda-gpu-arch=sm_75", "--cuda-include-ptx=all", "-O2", "-fPIC"]
    subprocess.run(["clang++", *as_cuda, "-Wno-deprecated-declarations", "-c", SOURCE, "-o", "11080.o"], check=True)
    link = ["clang++", "11080.o", runtime, f"-Wl,-rpath={runtime.parent}"]
    subprocess.run([*link, "-o", "11080-shared"], check=True)
    subprocess.run([*link, "-shared", "-o", "11080-shared.so"], check=True)
    return 11080, "./11080-shared"


own_path = os.environ["PATH"].removeprefix(f"{gpu.PREFIX}/bin:")
builds = [
    build_with_clang(gpu.PREFIX / "bin/fatbinary"),
    *build_with_nvcc(
        gpu.PREFIX / "bin/nvcc", 12000, os.environ | {"NVCC_CCBIN": shutil.which("x86_64-conda-linux-gnu-g++")}
    ),
    *build_with_nvcc(shutil.which("nvcc", path=own_path), 13000, os.environ | {"PATH": own_path}),
]

for version, name in builds:
    with gpu.running("add_sample"):
        subprocess.run([name, str(version)], check=True)

# Memory and a stream from each runtime go through all the others.
libraries = [(version, ctypes.CDLL(f"{name}.so")) for version, name in builds]
curand = ctypes.CDLL(WHEELS / "curand/lib/libcurand.so.10")
for _, owner in libraries:
    memory, stream = ctypes.c_void_p(), ctypes.c_void_p()
    assert owner.start(ctypes.byref(memory), ctypes.byref(stream)) == 0
    for version, library in libraries:
        assert library.work(version, memory, stream) == 0
    assert owner.finish(memory, stream, len(libraries)) == 0

on_device, on_host = ctypes.c_void_p(), ctypes.c_void_p()
numbers = [(ctypes.c_uint * COUNT)() for _ in range(2)]
XORWOW = 101
assert curand.curandCreateGenerator(ctypes.byref(on_device), XORWOW) == 0
assert curand.curandCreateGeneratorHost(ctypes.byref(on_host), XORWOW) == 0
assert curand.curandGenerate(on_device, memory, ctypes.c_size_t(COUNT)) == 0
assert curand.curandGenerate(on_host, numbers[0], ctypes.c_size_t(COUNT)) == 0
assert owner.read_back(numbers[1], memory) == 0
assert list(numbers[0]) == list(numbers[1])
