"""What the Python checks share."""

import contextlib
import json
import os
import re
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
