"""Compares a warm start and a launch with those of HIP's runtime, on the same simulated GPU."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import conda

SOURCE = Path(__file__).with_name("saxpy.cu")
PACKAGES = ["hip-runtime-amd=6.3.3", "strace", "valgrind"]
STARTS = 11
BATCHES = 40

# A figure's name in the table, and the most that cuvee may have as a share of HIP's.
FIGURES = {
    "start_cpu_ms": ("Warm start, CPU ms", 0.5),
    "start_real_ms": ("Warm start, real ms", None),
    "instructions": ("Instructions a launch", 0.5),
    "allocations": ("Allocations a launch", 0),
    "system_calls": ("System calls a launch", 0),
}


class Runtime:
    def __init__(self, program: Path, module: Path, arguments: list[str | Path], variables: dict[str, str]) -> None:
        self.program = program
        self.module = module
        self.arguments = arguments
        self.variables = variables

    def run(self, batches: int, *wrapper: str | Path) -> list[int]:
        """Microseconds of CPU time and real time to the end of the first kernel, then launches and allocations."""
        command = [*wrapper, self.program, self.module, str(batches), *self.arguments]
        return [int(word) for word in subprocess.check_output(command, env=self.variables, text=True).split()]

    def count_launches(self, tools: Path, stem: Path) -> dict[str, float]:
        """Only the launching thread is counted."""
        profile, calls = stem.with_suffix(".callgrind"), stem.with_suffix(".strace")
        options = ["--quiet", "--tool=callgrind", "--toggle-collect=counted_launches", "--fair-sched=yes"]
        self.run(BATCHES, tools / "valgrind", *options, f"--callgrind-out-file={profile}")
        instructions = int(re.findall(r"^totals: (\d+)", profile.read_text(), re.MULTILINE)[0])
        _, _, launches, allocations = self.run(BATCHES, tools / "strace", "-o", calls)
        batches = re.findall(r"^getppid\(.*?\n(.*?)^getpgrp\(", calls.read_text(), re.MULTILINE | re.DOTALL)
        if instructions == 0 or len(batches) != BATCHES:
            sys.exit(f"bench: the launches are not in {profile} and {calls}")
        return {
            "instructions": instructions / launches,
            "allocations": allocations / launches,
            "system_calls": sum(batch.count("\n") for batch in batches) / launches,
        }


def measure(build: Path, gpu: str, cache: str) -> dict[str, dict[str, float]]:
    folder = build / "bench/host"
    prefix = folder / "hip"
    if not (prefix / "bin/strace").exists():
        print(f"bench: installing {', '.join(PACKAGES)} in {prefix}", file=sys.stderr)
        conda.install(PACKAGES, prefix)
    fatbin, native = folder / "saxpy.fatbin", folder / f"saxpy-{gpu}.co"
    subprocess.run(["nvcc", "-std=c++20", "-arch=compute_86", "--fatbin", SOURCE, "-o", fatbin], check=True)
    hip = ["clang++", "-xhip", "-std=c++20", "-O3", "--cuda-device-only", "--no-gpu-bundle-output", "-fdeclspec"]
    hip += ["-nogpuinc", "-nogpulib", f"--offload-arch={gpu}", "-mcode-object-version=5", "--no-default-config"]
    subprocess.run([*hip, SOURCE, "-o", native], check=True)

    # Small allocations share ROCr's blocks, as on a card.
    variables = {"CUVEE_SIM": gpu, "CUVEE_CACHE_DIR": cache, "HSA_DISABLE_FRAGMENT_ALLOCATOR": "0"}
    libraries = [prefix / "lib/libamdhip64.so.6", prefix / "lib/libhsa-runtime64.so.1", build / "libcuvee-sim.so"]
    runtimes = {
        "cuvee": Runtime(folder / "host_cost", fatbin, ["cuda", build / "libcuda.so.1"], variables),
        "hip": Runtime(folder / "host_cost", native, ["hip", *libraries], variables),
    }
    # They take turns, so that other work on the machine hurts both alike. The first round fills the caches.
    rounds = [{name: runtime.run(0) for name, runtime in runtimes.items()} for _ in range(1 + STARTS)][1:]
    return {
        name: {
            "start_cpu_ms": median(one[name][0] for one in rounds) / 1000,
            "start_real_ms": median(one[name][1] for one in rounds) / 1000,
        }
        | runtime.count_launches(prefix / "bin", folder / name)
        for name, runtime in runtimes.items()
    }


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench host", description=__doc__)
    parser.add_argument("--gpu", default="gfx1100", help="the simulated GPU")
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build folder")
    args = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory() as cache:
            results = measure(args.build.resolve(), args.gpu, cache)
    except (OSError, subprocess.CalledProcessError, conda.InstallError) as error:
        sys.exit(f"bench: {error}")

    lines = ["| | cuvee | HIP | Ratio |", "|---|--:|--:|--:|"]
    missed = []
    for figure, (title, most) in FIGURES.items():
        ours, theirs = results["cuvee"][figure], results["hip"][figure]
        lines.append(f"| {title} | {ours:.5g} | {theirs:.5g} | {f'{ours / theirs:.2f}' if theirs else ''} |")
        if most is not None and ours > most * theirs:
            missed.append(f"bench: {title}: more than {most} times HIP's")
    print(json.dumps(results, indent=2) if args.json else "\n".join(lines))
    for line in missed:
        print(line, file=sys.stderr)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
