"""Compares random CUDA kernels on a simulated GPU with the same source on the host. Each kernel has its own seed."""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from random_program import source
from runner import run
from tqdm import tqdm

KERNELS_PER_FILE = 50
NVCC_FLAGS = [
    *("-std=c++20", "-w", "-I", Path(__file__).resolve().parent, "-gencode=arch=compute_75,code=compute_75"),
    # Otherwise each side would fuse other multiplications and additions.
    *("--fmad=false", "-Xcompiler=-ffp-contract=off"),
]


def build(seeds, program, nvcc, stderr=None):
    file = program.with_suffix(".cu")
    file.write_text(source(seeds))
    subprocess.run([*nvcc, *NVCC_FLAGS, file, "-o", program], check=True, stderr=stderr)


def compare(seeds, args):
    """What went wrong, and the seeds that nvcc itself fails on."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "random_kernels")
        try:
            build(seeds, program, shlex.split(args.nvcc), stderr=subprocess.DEVNULL)
        except subprocess.CalledProcessError:
            if len(seeds) == 1:
                return "", seeds
            first, second = (compare(half, args) for half in (seeds[: len(seeds) // 2], seeds[len(seeds) // 2 :]))
            return first[0] + second[0], first[1] + second[1]
        for gpu in args.gpu or ["gfx1100"]:
            result = run([program], LD_LIBRARY_PATH=args.library.absolute(), CUVEE_SIM=gpu)
            if not result.passed or len(result.kernels) != len(seeds):
                return f"seeds {seeds[0]} to {seeds[-1]} on {gpu}:\n{result}\n", []
    return "", []


def main():
    parser = argparse.ArgumentParser(prog="./dev random", description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the first kernel")
    parser.add_argument("--count", type=int, default=2000, help="of kernels (default: %(default)s)")
    parser.add_argument("--also", type=int, action="append", default=[], metavar="SEED", help="a further kernel")
    parser.add_argument("--gpu", action="append", help="may be repeated (default: gfx1100)")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="default: one for each core")
    parser.add_argument("--nvcc", default="nvcc", help="the compiler with further flags, such as 'nvcc -G'")
    parser.add_argument("--library", type=Path, default="build", help="the folder that holds libcuda.so.1")
    parser.add_argument("--write", type=Path, metavar="PROGRAM", help="only write PROGRAM.cu and build PROGRAM")
    args = parser.parse_args()
    if args.seed < 0 or args.count < 1 or args.jobs < 1:
        parser.error("--seed takes a number from 0, and --count and --jobs one from 1")
    seeds = sorted({*range(args.seed, args.seed + args.count), *args.also})
    if args.write:
        build(seeds, args.write, shlex.split(args.nvcc))
        return 0

    batches = [seeds[start : start + KERNELS_PER_FILE] for start in range(0, len(seeds), KERNELS_PER_FILE)]
    failures = 0
    unbuilt = []
    with ThreadPoolExecutor(args.jobs) as pool, tqdm(total=len(seeds), unit=" kernels", disable=None) as progress:
        results = pool.map(lambda batch: compare(batch, args), batches)
        for batch, (failure, refused) in zip(batches, results, strict=True):
            unbuilt += refused
            progress.update(len(batch))
            if failure:
                failures += 1
                progress.write(failure)
    if unbuilt:
        print(f"nvcc cannot build the seeds {', '.join(map(str, unbuilt))}; --write shows why")
    compared = len(seeds) - len(unbuilt)
    print(f"{failures} of {len(batches)} files differ" if failures else f"all {compared} kernels match the host")
    # nvcc crashes on about one seed in a thousand. Far more than that is no crash.
    return 1 if failures or len(unbuilt) > len(seeds) // 100 else 0


if __name__ == "__main__":
    sys.exit(main())
