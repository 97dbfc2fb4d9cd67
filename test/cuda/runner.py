"""Runs a CUDA program on a simulated GPU, as a user would, and checks that it passes and that its kernels ran."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

# Only so that a hang ends.
PATIENCE_SECONDS = 900


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str
    kernels: list[str]  # the program's own, in the order in which they finished

    @property
    def passed(self):
        return self.status == 0 and re.search(r"^[1-9]\d* passed, 0 failed\n\Z", self.stdout, re.MULTILINE) is not None

    def __str__(self):
        return f"{self.stdout}{self.stderr}exit status {self.status}, {len(self.kernels)} kernels ran"


def run(command, *, cache=None, **variables):
    """Runs in an empty folder, with no variables but these and those that keep its cache and statistics private."""
    with tempfile.TemporaryDirectory() as folder:
        stats = Path(folder, "stats.jsonl")
        stats.touch()
        variables |= {"CUVEE_CACHE_DIR": cache or Path(folder, "cache"), "CUVEE_SIM_STATS": stats}
        result = subprocess.run(
            command,
            cwd=folder,
            env={name: str(value) for name, value in variables.items()},
            capture_output=True,
            text=True,
            errors="replace",
            timeout=PATIENCE_SECONDS,
            check=False,
        )
        kernels = [json.loads(line)["kernel"] for line in stats.read_text().splitlines()]
    return Run(result.returncode, result.stdout, result.stderr, [name for name in kernels if name != "<ROCr>"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", required=True, help="the folder that holds libcuda.so.1")
    parser.add_argument("--gpu", required=True, help="the value of CUVEE_SIM")
    parser.add_argument("--no-kernels", action="store_true", help="the program launches none")
    parser.add_argument("--cuvee-run", action="store_true", help="use `cuvee run`, and not only LD_LIBRARY_PATH")
    parser.add_argument("program")
    parser.add_argument("arguments", nargs="*")
    args = parser.parse_args()
    command = [os.path.abspath(args.program), *args.arguments]
    if args.cuvee_run:
        command = [os.path.abspath(Path(args.library, "cuvee")), "run", *command]
    result = run(command, LD_LIBRARY_PATH=os.path.abspath(args.library), CUVEE_SIM=args.gpu)
    print(result)
    return 0 if result.passed and (result.kernels or args.no_kernels) else 1


if __name__ == "__main__":
    sys.exit(main())
