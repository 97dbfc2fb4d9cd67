"""What the Python checks share."""

import contextlib
import json
import os
import re
import sys
import traceback
from pathlib import Path

PREFIX = Path(os.environ["CONDA_PREFIX"])


@contextlib.contextmanager
def running(*patterns):
    """Fails unless, for each pattern, a kernel with it in its name finishes on the GPU within the block."""
    with open(os.environ["CUVEE_SIM_STATS"]) as stats:
        stats.seek(0, os.SEEK_END)
        yield
        kernels = {json.loads(line)["kernel"] for line in stats} - {"<ROCr>"}
    for pattern in patterns:
        assert any(re.search(pattern, kernel) for kernel in kernels), f"no kernel like {pattern} among {kernels}"


def check_all(*parts):
    """Calls each function, or those that the command line names. One that fails does not hide the others."""
    chosen = [part for part in parts if part.__name__ in sys.argv[1:] or not sys.argv[1:]]
    failed = 0
    for part in chosen:
        try:
            with running(""):
                part()
            print(f"{part.__name__}: passed")
        except Exception:
            traceback.print_exc()
            print(f"{part.__name__}: FAILED")
            failed += 1
    sys.exit(1 if failed or not chosen else 0)
