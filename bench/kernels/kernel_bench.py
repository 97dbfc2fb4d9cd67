"""Runs kernels that nvcc and cuvee built beside the same source built by clang as HIP, and compares the two."""

import argparse
import json
import math
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

from kernel_report import CLASSES, Comparison, Side, growth, missed_targets, plot, record, table, to_json

SOURCES = Path(__file__).parent
SIMULATED = ["gfx1030", "gfx1100"]
CARD = "card"
CARD_SCALE = 256
CARD_REPEATS = 11
LDS_GRANULE = 1024


class BenchError(Exception):
    pass


def output_of(command: list[str | Path], **options: Any) -> str:
    try:
        return str(subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, **options).stdout)
    except (OSError, subprocess.CalledProcessError) as error:
        raise BenchError(
            f"{Path(command[0]).name} failed" + (f": {error}" if isinstance(error, OSError) else "")
        ) from None


def make(product: Path, source: Path, command: list[str | Path]) -> None:
    """Runs the command unless the product is newer than all that it could depend on."""
    newest = max(path.stat().st_mtime for path in [source, Path(__file__), *SOURCES.glob("*.h")])
    if not product.exists() or product.stat().st_mtime < newest:
        output_of([*command, source, "-o", product])


def second_source(source: str) -> Path | None:
    """Tensor-core kernels have one, with AMD's matrix built-ins."""
    path = SOURCES / f"{source}.hip"
    return path if path.exists() else None


def make_ptx(folder: Path, source: str) -> None:
    make(folder / f"{source}.ptx", SOURCES / f"{source}.cu", ["nvcc", "-std=c++20", "-arch=compute_86", "-ptx"])


def make_native(folder: Path, source: str, arch: str) -> None:
    prefix = Path(output_of(["clang++", "-print-resource-dir"]).strip()).parents[2]
    assembly = folder / f"{source}-{arch}.s"
    hip: list[str | Path] = ["clang++", "-xhip", "-std=c++20", "-O3", "--cuda-device-only", "-nogpuinc", "-S"]
    hip += [f"--offload-arch={arch}", "-mcode-object-version=5", "-fdeclspec", "-Wno-unused-command-line-argument"]
    hip += [f"--rocm-device-lib-path={prefix}/lib/amdgcn/bitcode"]
    make(assembly, second_source(source) or SOURCES / f"{source}.cu", hip)
    assemble: list[str | Path] = ["clang", "--target=amdgcn-amd-amdhsa", f"-mcpu={arch}", "-mcode-object-version=5"]
    make(assembly.with_suffix(".co"), assembly, [*assemble, "--no-default-config"])


def metadata(assembly: str, kernel: str) -> dict[str, int]:
    for entry in re.split(r"^  - ", assembly.partition("amdhsa.kernels:")[2], flags=re.MULTILINE):
        if re.search(rf"^    \.name: +{kernel}$", entry, re.MULTILINE):
            return {key: int(value) for key, value in re.findall(r"^    \.(\w+): +(\d+)$", entry, re.MULTILINE)}
    raise BenchError(f"the assembly has no kernel {kernel}")


class Gpu:
    """A simulated GPU, or the machine's own."""

    def __init__(self, name: str, args: argparse.Namespace) -> None:
        self.name = name
        self.args = args
        self.folder: Path = args.build / "bench/results"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.facts = self.run([], {})

    def run(self, arguments: list[str | Path], variables: dict[str, Path]) -> Any:
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        environment |= {"LD_LIBRARY_PATH": str(self.args.build), "CUVEE_SIM": "" if self.name == CARD else self.name}
        # On one core, waves race for an atomic in the same way each time.
        pin = [] if self.name == CARD else ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))]
        return json.loads(output_of([*pin, self.args.build / "bench/kernels/kernels", *arguments], env=environment))

    def run_side(self, kernels: list[str], suffix: str, variables: dict[str, Path]) -> dict[str, Any]:
        with tempfile.NamedTemporaryFile("r") as stats:
            sizes = [str(CARD_SCALE), str(CARD_REPEATS)] if self.name == CARD else ["1", "0"]
            variables = variables | {"CUVEE_SIM_STATS": Path(stats.name)}
            results: dict[str, Any] = self.run([self.folder, suffix, *sizes, *kernels], variables)
            for dispatch in map(json.loads, stats):
                if dispatch["kernel"] in results:
                    results[dispatch["kernel"]]["counts"] = {name: dispatch[name] for name in CLASSES}
        return results

    def waves_per_simd(self, arch: str, code: dict[str, int], threads: int, lds: int) -> float:
        """How many can be resident, in whole blocks."""
        target = self.facts["targets"][arch]
        width = code["wavefront_size"]
        granules = math.ceil(max(code["vgpr_count"], 1) * width / target["wave_size"] / target["vgpr_granule"])
        by_registers = min(target["max_waves_per_simd"], target["vgprs_per_simd"] // target["vgpr_granule"] // granules)
        simds = max(self.facts["threads_per_processor"] // (target["max_waves_per_simd"] * target["wave_size"]), 1)
        waves = math.ceil(threads / width)
        blocks = by_registers * simds // waves
        if lds > 0:
            blocks = min(blocks, self.facts["lds_per_processor"] // LDS_GRANULE // math.ceil(lds / LDS_GRANULE))
        return float(blocks * waves / simds)

    def side(self, kernel: str, arch: str, result: dict[str, Any], assembly: Path) -> Side:
        code = metadata(assembly.read_text(), kernel)
        lds = code["group_segment_fixed_size"] + result["dynamic_shared"]
        return Side(
            is_right=result["compared"] > 0 and result["wrong"] == 0,
            counts=result.get("counts", {}),
            milliseconds=median(result["milliseconds"]) if result["milliseconds"] else None,
            vgprs=code["vgpr_count"],
            sgprs=code["sgpr_count"],
            occupancy=self.waves_per_simd(arch, code, result["threads"], lds),
            scratch=code["private_segment_fixed_size"],
            lds=lds,
        )

    def compare(self) -> list[Comparison]:
        sources: dict[str, str] = self.facts["sources"]
        for name in self.args.names:
            if name not in sources and name not in sources.values():
                raise BenchError(f"there is no kernel or source {name}. The kernels are {', '.join(sources)}.")
        kernels = sorted(sources, key=lambda kernel: sources[kernel])
        kernels = [k for k in kernels if not self.args.names or {k, sources[k]} & set(self.args.names)]
        files = sorted({sources[kernel] for kernel in kernels})

        dumps = self.folder / self.name
        dumps.mkdir(exist_ok=True)
        for kernel in kernels:
            for stale in dumps.glob(f"{kernel}-*"):
                stale.unlink()
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(lambda source: make_ptx(self.folder, source), files))
            translated = self.run_side(kernels, ".ptx", {"CUVEE_DUMP_DIR": dumps})
            # If a launch needed another variant than the first, that is the one that ran.
            listings = {k: max(dumps.glob(f"{k}-*.s"), key=lambda path: path.stat().st_mtime_ns) for k in kernels}
            arch = re.findall(r"amdhsa--(gfx\w+)", listings[kernels[0]].read_text())[0]
            list(pool.map(lambda source: make_native(self.folder, source, arch), files))
        native = self.run_side(kernels, f"-{arch}.co", {})
        return [
            Comparison(
                kernel=kernel,
                gpu=arch,
                uses_tensor_cores=second_source(sources[kernel]) is not None,
                cuvee=self.side(kernel, arch, translated[kernel], listings[kernel]),
                hip=self.side(kernel, arch, native[kernel], self.folder / f"{sources[kernel]}-{arch}.s"),
            )
            for kernel in kernels
        ]


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these kernels, or those of these sources")
    parser.add_argument(
        "--gpu",
        action="append",
        help=f"a GPU to simulate, or '{CARD}' for the machine's own, which gives times. "
        f"The default is the card if there is one, and else {' and '.join(SIMULATED)}",
    )
    parser.add_argument("--build", type=Path, default=Path("build"), help="the build of cuvee to measure")
    parser.add_argument(
        "--check", action="store_true", help="also fail on a missed target, or a count 2%% above its record"
    )
    parser.add_argument("--record", action="store_true", help="record the counts for --check")
    parser.add_argument("--no-plot", action="store_true", help="write only the table and the JSON")
    args = parser.parse_args()
    args.build = args.build.resolve()
    results = []
    try:
        for name in args.gpu or ([CARD] if Path("/dev/kfd").exists() else SIMULATED):
            comparisons = Gpu(name, args).compare()
            print(table(comparisons), flush=True)
            results += comparisons
    except BenchError as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1

    stem = args.build / "bench/results/kernels"
    stem.with_suffix(".json").write_text(to_json(results))
    if not args.no_plot:
        plot(results, stem.with_suffix(".svg"))
    print(f"The results, and both sides' assembly, are in {stem.parent}.")
    failures = [
        f"{result.kernel} on {result.gpu} gives a wrong result when {builder} builds it"
        for result in results
        for builder, side in [("cuvee", result.cuvee), ("clang", result.hip)]
        if not side.is_right
    ]
    if args.record and not failures:
        record(results, SOURCES / "counts.json")
    if args.check:
        failures += growth(results, SOURCES / "counts.json") + missed_targets(results)
    else:
        for line in missed_targets(results):
            print(f"short of the target: {line}")
    for failure in failures:
        print(f"FAILED: {failure}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
