"""Calls every implemented function with zeros, and with each kind of bad handle. It takes entry_points.h's path."""

import ctypes
import re
import sys
from pathlib import Path

HANDLE = re.compile(
    r"(const )?CU(array|asyncCallbackHandle|context|event|function|graph|graphExec|graphNode|kernel|library|linkState"
    r"|memGenericAllocationHandle|memoryPool|mipmappedArray|module|stream|surfObject|surfref|texObject|texref"
    r"|userObject)"
)
# More than any function takes, with the structures that are passed by value.
WORDS = 24

cuda = ctypes.CDLL("libcuda.so.1")


def call(name, *arguments):
    return cuda[name](*map(ctypes.c_uint64, [*arguments, *[0] * (WORDS - len(arguments))]))


def make(name, *arguments):
    handle = ctypes.c_uint64()
    assert call(name, ctypes.addressof(handle), *arguments) == 0, name
    return handle.value


def main():
    assert call("cuInit") == 0
    context = make("cuCtxCreate_v2")
    destroyed, event, stream = make("cuEventCreate"), make("cuEventCreate"), make("cuStreamCreate")
    assert call("cuEventDestroy_v2", destroyed) == 0
    passed = failed = 0
    for name, parameters in re.findall(r"^\w+ (cu\w+)\((.*)\);", Path(sys.argv[1]).read_text(), re.M):
        # If it crashes, this is the last line.
        print(name, flush=True)
        assert call("cuCtxSetCurrent", context) == 0
        call(name)
        types = parameters.split(", ")
        if not any(map(HANDLE.fullmatch, types)):
            continue
        for bad in (0x1234, destroyed, stream if "CUevent" in types else event):
            scratch = ctypes.create_string_buffer(4096)
            arguments = [bad if HANDLE.fullmatch(t) else ctypes.addressof(scratch) if "*" in t else 0 for t in types]
            if call(name, *arguments) != 0:
                passed += 1
            else:
                failed += 1
                print(f"{name} took the handle {bad:#x}", file=sys.stderr)
    print(f"{passed} passed, {failed} failed")


main()
