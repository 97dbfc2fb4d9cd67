"""Compiles the kernels of eight shipped libraries. An interrupted run resumes, until cuvee is rebuilt."""

import argparse
import hashlib
import json
import math
import os
import random
import subprocess
import sys
import threading
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

from libraries import LIBRARIES, kernels_by_module
from report import Kernel, Result, summarize
from tqdm import tqdm


def choose_kernels(library: str, modules: dict[str, list[str]], args: argparse.Namespace) -> list[Kernel]:
    """In the order of their modules, so that a worker parses each module once."""
    generator = random.Random(f"{args.seed} {library}")
    chosen = generator.sample(sorted(modules), math.ceil(len(modules) * args.modules))
    kernels = [Kernel(library, module, name) for module in chosen for name in modules[module]]
    generator.shuffle(kernels)
    return sorted(kernels[: math.ceil(len(kernels) * args.share)][: args.kernels])


class Journal:
    """The results of one build of cuvee for one GPU, in a file that grows by a line per kernel."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.results: dict[Kernel, Result] = {}
        self.lock = threading.Lock()
        text = path.read_text() if path.exists() else ""
        whole_lines = text[: text.rfind("\n") + 1]
        for line in whole_lines.splitlines():
            kernel, result = json.loads(line)
            self.results[Kernel(*kernel)] = Result(**result)
        if whole_lines != text:
            path.write_text(whole_lines)

    def add(self, kernel: Kernel, result: Result) -> None:
        with self.lock, self.path.open("a") as file:
            self.results[kernel] = result
            file.write(json.dumps([kernel, asdict(result)]) + "\n")


def compile_all(kernels: list[Kernel], journal: Journal, args: argparse.Namespace) -> None:
    waiting = deque(kernel for kernel in kernels if kernel not in journal.results)
    progress = tqdm(total=len(kernels), initial=len(kernels) - len(waiting), unit=" kernels", disable=None)

    def work() -> None:
        command = [args.build / "cuvee-corpus", "compile", args.arch]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as tool:
            assert tool.stdin and tool.stdout
            while True:
                try:
                    kernel = waiting.popleft()
                except IndexError:
                    return
                print(kernel.name, args.folder / kernel.library / kernel.module, file=tool.stdin, flush=True)
                answer = tool.stdout.readline()
                if not answer:
                    sys.exit(f"corpus: stopped at {kernel}")
                journal.add(kernel, Result(**json.loads(answer)))
                progress.update()

    with progress, ThreadPoolExecutor(args.jobs) as pool:
        try:
            for job in [pool.submit(work) for _ in range(args.jobs)]:
                job.result()
        finally:
            waiting.clear()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev corpus", description=__doc__)
    parser.add_argument("--arch", default="gfx1100", help="the GPU (default: %(default)s)")
    parser.add_argument("--library", action="append", choices=LIBRARIES, help="only this one; may be repeated")
    parser.add_argument("--modules", type=float, default=1, metavar="SHARE", help="of each library, such as 0.1")
    parser.add_argument("--share", type=float, default=1, help="of each library's kernels, from all of its modules")
    parser.add_argument("--kernels", type=int, metavar="COUNT", help="at most so many of each library")
    parser.add_argument("--seed", type=int, default=0, help="of the sample")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="default: one for each core")
    parser.add_argument("--folder", type=Path, default=".corpus", help="for PTX and results (default: %(default)s)")
    parser.add_argument("--build", type=Path, default="build", help="Meson's build folder")
    args = parser.parse_args()
    if (
        not (0 < args.modules <= 1 and 0 < args.share <= 1)
        or args.jobs < 1
        or (args.kernels is not None and args.kernels < 1)
    ):
        parser.error("--modules and --share take a share above 0 and up to 1, and --kernels and --jobs a count above 0")
    args.folder = args.folder.absolute()
    args.build = args.build.absolute()
    return args


def main() -> int:
    args = parse_arguments()
    tool = args.build / "cuvee-corpus"
    kernels = []
    for library in dict.fromkeys(args.library or LIBRARIES):
        kernels += choose_kernels(library, kernels_by_module(library, args.folder, tool), args)

    build = hashlib.sha256(tool.read_bytes() + (args.build / "cuvee-worker").read_bytes()).hexdigest()[:12]
    journal = Journal(args.folder / f"results-{args.arch}-{build}.jsonl")
    compile_all(kernels, journal, args)
    results = {kernel: journal.results[kernel] for kernel in kernels}
    print(f"{summarize(results)}\n\nEach kernel's result is in {journal.path}")
    return 1 if any(result.error or result.unsupported for result in results.values()) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit("corpus: interrupted. The same command resumes.")
