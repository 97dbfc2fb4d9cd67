"""Measures how much CPU time and memory compiling takes, beside NVIDIA's ptxas and as the input grows."""

import argparse
import json
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import median

import inputs
from libraries import LIBRARIES, kernels_by_module
from tqdm import tqdm

MEGABYTE = 1e6


class BenchError(Exception):
    pass


@dataclass(frozen=True)
class Cost:
    seconds: float  # of CPU time, of all processes
    memory: int  # the peak of the largest process, in bytes


@dataclass(frozen=True)
class Row:
    what: str
    value: float
    baseline: float
    limit: float | None = None  # of their ratio

    @property
    def ratio(self) -> float:
        return self.value / self.baseline

    @property
    def is_missed(self) -> bool:
        return self.limit is not None and self.ratio > self.limit

    def __str__(self) -> str:
        limit = "" if self.limit is None else f"{self.limit:7g}{'  missed' if self.is_missed else ''}"
        return f"{self.what:<62}{self.value:9.2f}{self.baseline:10.2f}{self.ratio:8.3f}{limit}"


def measure(command: list[str | Path]) -> Cost:
    """On one core, so that cuvee starts one worker. `cuvee compile` waits for it, which makes it count."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryFile("w+") as messages, subprocess.Popen(command, stderr=messages) as process:
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            messages.seek(0)
            raise BenchError(f"{' '.join(map(str, command))} failed:\n{messages.read()}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


class Bench:
    def __init__(self, args: argparse.Namespace, folder: Path, starter: ProcessPoolExecutor) -> None:
        self.args = args
        self.folder = folder
        self.starter = starter
        self.kernels: list[dict[str, object]] = []

    def cuvee(self, file: Path, *options: str) -> Cost:
        command = [self.args.build / "cuvee", "compile", file, "--arch", self.args.arch, *options]
        return self.starter.submit(measure, [*command, "-o", self.folder / "output"]).result()

    def ptxas(self, file: Path, kernel: str) -> Cost:
        command: list[str | Path] = ["ptxas", "-arch", inputs.architecture_of(file.read_text()), "--entry", kernel]
        return self.starter.submit(measure, [*command, file, "-o", self.folder / "output"]).result()

    def write(self, text: str) -> Path:
        file = self.folder / "input.ptx"
        file.write_text(text)
        return file

    def both(self, text: str, kernel: str) -> tuple[Cost, Cost]:
        file = self.write(text)
        return self.cuvee(file, "--kernel", kernel), self.ptxas(file, kernel)

    def modules(self) -> dict[Path, list[str]]:
        tool = self.args.build / "cuvee-corpus"
        return {
            self.args.folder / library / module: kernels
            for library in LIBRARIES
            for module, kernels in kernels_by_module(library, self.args.folder, tool).items()
        }

    def sample(self) -> list[Row]:
        """Each kernel is alone in its file, since ptxas would parse the others in full and cuvee only skims them."""
        everything = [(module, kernel) for module, kernels in self.modules().items() for kernel in kernels]
        chosen = sorted(random.Random(self.args.seed).sample(everything, min(self.args.kernels, len(everything))))
        ours, theirs, starts = [], [], []
        for number, (module, kernel) in enumerate(tqdm(chosen, unit=" kernels", disable=None)):
            cuvee, ptxas = self.both(inputs.keep_kernels(module.read_text(), [kernel]), kernel)
            ours.append(cuvee)
            theirs.append(ptxas)
            name = str(module.relative_to(self.args.folder))
            self.kernels.append({"module": name, "kernel": kernel, "cuvee": asdict(cuvee), "ptxas": asdict(ptxas)})
            if number % 10 == 0:
                starts.append(self.both(inputs.EMPTY_KERNEL, "empty"))

        def compare(what: str, figure: Callable[[list[Cost]], float], limit: float | None = None) -> Row:
            return Row(f"{what}, against ptxas", figure(ours), figure(theirs), limit)

        total = compare(f"CPU s for {len(chosen)} kernels", lambda costs: sum(c.seconds for c in costs), 1.5)
        start = [median(pair[side].seconds for pair in starts) * len(chosen) for side in (0, 1)]
        return [
            total,
            Row("  the same, less an empty kernel's for each", total.value - start[0], total.baseline - start[1]),
            compare("MB at the peak", lambda costs: max(c.memory for c in costs) / MEGABYTE, 2),
            compare("MB for the median kernel", lambda costs: median(c.memory for c in costs) / MEGABYTE),
        ]

    def first(self) -> list[Row]:
        """The module is packed as a library's is: text that a program passes is checked whole, in case of mistakes."""
        module, kernels = max(self.modules().items(), key=lambda item: item[0].stat().st_size)
        packed = self.folder / "module.fatbin"
        image = f"--image3=kind=ptx,sm={inputs.architecture_of(module.read_text()).removeprefix('sm_')},file={module}"
        subprocess.run(["fatbinary", "-64", "--compress-all", f"--create={packed}", image], check=True)
        chosen = random.Random(self.args.seed).sample(kernels, 15)
        alone = [self.cuvee(packed, "--kernel", kernel).seconds for kernel in chosen]
        whole = self.cuvee(packed).seconds
        size = module.stat().st_size / MEGABYTE
        return [
            Row(f"CPU s for one of {len(kernels)} kernels in {size:.0f} MB, against all", median(alone), whole, 0.05),
            Row(f"  the slowest of {len(chosen)}, and not the median", max(alone), whole, 0.05),
        ]

    def median_of_three(self, text: str) -> Cost:
        file = self.write(text)
        return sorted((self.cuvee(file) for _ in range(3)), key=lambda cost: cost.seconds)[1]

    def growth(self) -> list[Row]:
        rows = []
        for what, unit, make, size in [
            ("a module", "kernels", inputs.many_kernels, 50),
            ("a kernel", "straight steps", inputs.straight_kernel, 200),
            ("a kernel", "loops", inputs.branching_kernel, 50),
        ]:
            small, large = self.median_of_three(make(size)), self.median_of_three(make(10 * size))
            rows.append(
                Row(f"CPU s for {what} of {10 * size} {unit}, against {size}", large.seconds, small.seconds, 12)
            )
            rows.append(Row("  MB", large.memory / MEGABYTE, small.memory / MEGABYTE, 12))
        return rows


PARTS = {"sample": Bench.sample, "first": Bench.first, "growth": Bench.growth}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench compile", description=__doc__)
    parser.add_argument("--part", action="append", choices=PARTS, help="only this one; may be repeated")
    parser.add_argument("--arch", default="gfx1100", help="the GPU (default: %(default)s)")
    parser.add_argument("--kernels", type=int, default=200, metavar="COUNT", help="in the sample (default: 200)")
    parser.add_argument("--seed", type=int, default=0, help="of the sample")
    parser.add_argument("--folder", type=Path, default=".corpus", help="of the corpus (default: %(default)s)")
    parser.add_argument("--build", type=Path, default="build", help="the build of cuvee to measure")
    args = parser.parse_args()
    if args.kernels < 1:
        parser.error("--kernels takes a count above 0")
    args.folder = args.folder.absolute()
    args.build = args.build.absolute()
    return args


def main() -> int:
    args = parse_arguments()
    rows: list[Row] = []
    # A child's peak memory starts at that of its parent, so a process that has read no PTX starts the compilers.
    starter = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with starter, tempfile.TemporaryDirectory() as folder:
        bench = Bench(args, Path(folder), starter)
        print(f"{args.arch:<62}{'cuvee':>9}{'baseline':>10}{'ratio':>8}{'limit':>7}", flush=True)
        for part in dict.fromkeys(args.part or PARTS):
            for row in PARTS[part](bench):
                print(row, flush=True)
                rows.append(row)

    output = args.build / "bench/results/compile.json"
    output.parent.mkdir(parents=True, exist_ok=True)
    table = [asdict(row) | {"what": row.what.strip(), "ratio": row.ratio} for row in rows]
    output.write_text(json.dumps({"gpu": args.arch, "seed": args.seed, "rows": table, "kernels": bench.kernels}))
    print(f"The table, and each kernel's figures, are in {output}.")
    return 1 if any(row.is_missed for row in rows) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (BenchError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")
