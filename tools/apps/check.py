"""Runs one application's check on a simulated GPU, and judges it by its exit status and the kernels that ran."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from application import CHECKS, Application

# What CUVEE_LOG=debug says of each request that a worker answers.
WORKER_TIME = re.compile(r"cuvee: (?:compiled|read) .* in (\d+) ms$", re.MULTILINE)


@dataclass
class Outcome:
    failure: str = ""
    dispatches: Counter[str] = field(default_factory=Counter)  # by kernel
    compile_seconds: float = 0
    seconds: float = 0


def is_current(program: Path, stamp: str) -> bool:
    try:
        inputs = program.with_suffix(".d").read_text().partition(" :")[2].replace("\\\n", " ").split()
        built = program.stat().st_mtime
        same_command = program.with_suffix(".command").read_text() == stamp
        return same_command and all(Path(name).stat().st_mtime < built for name in inputs)
    except FileNotFoundError:
        return False


def command_for(application: Application, prefix: Path, programs: Path) -> list[str]:
    """Builds the check first if it is a program. Raises CalledProcessError if that fails."""
    if application.source.suffix == ".py":
        own = prefix / "bin" / "python"
        # -P, because a check may have the name of the module that it imports.
        return [str(own) if own.exists() else sys.executable, "-B", "-P", "-u", str(application.source)]

    program = programs / f"{application.name}.bin"
    command = ["nvcc", "-std=c++20", "-O1", str(application.source), "-o", str(program), f"-I{CHECKS.parent}"]
    command += [f"-I{prefix}/include", f"-I{prefix}/targets/x86_64-linux/include", f"-L{prefix}/lib"]
    command += [f"-Xlinker=-rpath={prefix}/lib", "-MMD", "-MF", str(program.with_suffix(".d")), *application.nvcc]
    if not is_current(program, str(command)):
        programs.mkdir(parents=True, exist_ok=True)
        subprocess.run(command, check=True)
        program.with_suffix(".command").write_text(str(command))
    return [str(program)]


def exit_status(command: list[str], folder: Path, environment: dict[str, str], minutes: int) -> int | None:
    """None if it ran out of time. Nothing that it started outlives it."""
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log, process_group=0
        )
    try:
        return process.wait(60 * minutes)
    except subprocess.TimeoutExpired:
        return None
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def run(application: Application, command: list[str], prefix: Path, folder: Path, cache: Path | None) -> Outcome:
    """FOLDER is emptied. The check runs in it, and leaves `log` and `stats.jsonl` there."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    stats = folder / "stats.jsonl"
    stats.touch()
    environment = os.environ | {
        "CONDA_PREFIX": str(prefix),
        "PATH": f"{prefix}/bin:{os.environ['PATH']}",
        "PYTHONPATH": str(CHECKS / "support"),
        "CUVEE_CACHE_DIR": str(cache or folder / "cache"),
        "CUVEE_SIM_STATS": str(stats),
        "CUVEE_LOG": "trace" if os.environ.get("CUVEE_LOG") == "trace" else "debug",
    }
    start = time.monotonic()
    status = exit_status(command, folder, environment, application.minutes)
    outcome = Outcome(seconds=time.monotonic() - start)
    outcome.compile_seconds = sum(map(int, WORKER_TIME.findall((folder / "log").read_text(errors="replace")))) / 1000
    with stats.open() as lines:
        outcome.dispatches.update(json.loads(line)["kernel"] for line in lines)
    del outcome.dispatches["<ROCr>"]

    missing = [wanted for wanted in application.kernels if not any(re.search(wanted, k) for k in outcome.dispatches)]
    if status is None:
        outcome.failure = f"stopped after {application.minutes} min"
    elif status != 0:
        outcome.failure = f"exit status {status}" if status > 0 else f"signal {-status}"
    elif missing:
        outcome.failure = f"no kernel like {', '.join(missing)} ran"
    return outcome
