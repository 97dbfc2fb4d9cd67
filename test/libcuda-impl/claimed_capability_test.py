"""Each library is told the compute capability of its own row, whichever others are in the process."""

import os
import subprocess
import sys

ASK = """
import ctypes, sys
driver = ctypes.CDLL(sys.argv[1])
assert driver.cuInit(0) == 0
print(*(ctypes.CDLL(library).ask(driver.cuDeviceComputeCapability) for library in sys.argv[2:]))
"""


def answers(**variables):
    """To another library, cuFFT, a cuSOLVER that a wheel renamed, and a library with cuBLAS linked in."""
    command = [sys.executable, "-c", ASK, *map(os.path.abspath, sys.argv[1:])]
    return subprocess.check_output(command, env={"CUVEE_SIM": "gfx1100", **variables}, text=True).split()


assert answers() == ["86", "130", "75", "130"]
assert answers(CUVEE_CC="8.0") == ["80", "130", "75", "80"]
