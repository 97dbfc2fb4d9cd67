"""The kernel benchmark's results as a table, as JSON and as a plot, and against its targets and recorded counts."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import geometric_mean

CLASSES = ["valu", "salu", "smem", "vmem", "scratch", "lds", "branch", "wait", "other"]
MOST_FOR_KERNEL = 1.15
MOST_FOR_TENSOR_CORES = 1.5
MOST_GROWTH = 1.02


@dataclass
class Side:
    is_right: bool
    counts: dict[str, int]  # executed instructions by class; empty on a card
    milliseconds: float | None  # None on the simulator
    vgprs: int
    sgprs: int
    occupancy: float  # waves per SIMD
    scratch: int  # bytes per lane
    lds: int  # bytes per block

    @property
    def cost(self) -> float:
        return sum(self.counts.values()) if self.milliseconds is None else self.milliseconds


@dataclass
class Comparison:
    kernel: str
    gpu: str
    uses_tensor_cores: bool
    cuvee: Side
    hip: Side

    @property
    def ratio(self) -> float:
        return self.cuvee.cost / self.hip.cost


def by_gpu(results: list[Comparison]) -> dict[str, list[Comparison]]:
    return {gpu: [r for r in results if r.gpu == gpu] for gpu in dict.fromkeys(r.gpu for r in results)}


def mean_ratio(results: list[Comparison]) -> float:
    return geometric_mean(result.ratio for result in results)


def measure_of(results: list[Comparison]) -> str:
    return "executed instructions" if results[0].cuvee.milliseconds is None else "milliseconds"


def table(results: list[Comparison]) -> str:
    """For one GPU. Each pair of figures is cuvee's and then HIP's."""
    classes = list(results[0].cuvee.counts)
    rows = [["kernel", "cuvee", "HIP", "ratio", *classes, "VGPRs", "waves", "scratch", "LDS", "result"]]
    for result in results:
        ours, theirs = result.cuvee, result.hip
        row = [result.kernel, f"{ours.cost:.7g}", f"{theirs.cost:.7g}", f"{result.ratio:.2f}"]
        row += ["/".join(f"{100 * side.counts[name] / theirs.cost:.0f}" for side in (ours, theirs)) for name in classes]
        row += [f"{getattr(ours, key):g}/{getattr(theirs, key):g}" for key in ("vgprs", "occupancy", "scratch", "lds")]
        rows.append([*row, "right" if ours.is_right and theirs.is_right else "WRONG"])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [f"{results[0].gpu}: {measure_of(results)}. Pairs are cuvee/HIP."]
    if classes:
        lines[0] += " Classes are in percent of HIP's total. A count is not a time."
    for first, *rest in rows:
        lines.append("  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]))
    return "\n".join([*lines, f"geometric mean of cuvee / HIP: {mean_ratio(results):.3f}", ""])


def to_json(results: list[Comparison]) -> str:
    means = {gpu: mean_ratio(group) for gpu, group in by_gpu(results).items()}
    kernels = [asdict(result) | {"ratio": result.ratio} for result in results]
    return json.dumps({"measure": measure_of(results), "geometric_means": means, "kernels": kernels}, indent=1) + "\n"


def plot(results: list[Comparison], path: Path) -> None:
    from matplotlib.figure import Figure  # slow to import

    groups = by_gpu(results)
    kernels = list(dict.fromkeys(result.kernel for result in results))
    figure = Figure(figsize=(7, 1.2 + 0.26 * len(kernels)), layout="constrained")
    axes = figure.subplots()
    height = 0.8 / len(groups)
    for index, (gpu, group) in enumerate(groups.items()):
        places = [kernels.index(result.kernel) - 0.4 + (index + 0.5) * height for result in group]
        axes.barh(places, [result.ratio for result in group], height, label=f"{gpu}, mean {mean_ratio(group):.2f}")
    axes.axvline(1, color="black", linewidth=1)
    axes.set_yticks(range(len(kernels)), kernels)
    axes.set_ylim(len(kernels) - 0.5, -0.5)
    axes.set_xlabel(f"{measure_of(results)}, cuvee / HIP (lower is better)")
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    figure.savefig(path)


def missed_targets(results: list[Comparison]) -> list[str]:
    missed = []
    for result in results:
        subject = f"{result.kernel} on {result.gpu}"
        if result.ratio > (MOST_FOR_TENSOR_CORES if result.uses_tensor_cores else MOST_FOR_KERNEL):
            missed.append(f"{subject} is at {result.ratio:.2f}")
        if result.cuvee.occupancy < result.hip.occupancy:
            missed.append(f"{subject} has a lower occupancy")
        if result.cuvee.scratch > 0 and result.hip.scratch == 0:
            missed.append(f"{subject} has scratch")
    return missed


def record(results: list[Comparison], path: Path) -> None:
    counts = json.loads(path.read_text()) if path.exists() else {}
    for result in results:
        counts.setdefault(result.gpu, {})[result.kernel] = result.cuvee.cost
    path.write_text(json.dumps(counts, indent=1, sort_keys=True) + "\n")


def growth(results: list[Comparison], path: Path) -> list[str]:
    counts = json.loads(path.read_text())
    findings = []
    for result in results:
        recorded = counts.get(result.gpu, {}).get(result.kernel)
        if recorded is None:
            findings.append(f"{result.kernel} on {result.gpu} has no recorded count")
        elif result.cuvee.cost > recorded * MOST_GROWTH:
            findings.append(f"{result.kernel} on {result.gpu} grew from {recorded} to {result.cuvee.cost} instructions")
    return findings
