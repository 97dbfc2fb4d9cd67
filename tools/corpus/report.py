"""Sums up how the kernels of the corpus compiled."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple


class Kernel(NamedTuple):
    library: str
    module: str
    name: str

    def __str__(self) -> str:
        return f"{self.library}/{self.module} --kernel {self.name}"


@dataclass
class Result:
    error: str = ""
    seconds: float = 0  # of CPU time
    memory: int = 0  # the worker's peak so far, in bytes
    instructions: int = 0
    flat_accesses: int = 0
    global_accesses: int = 0
    scratch: int = 0  # bytes per lane
    registers: int = 0  # vector registers per lane
    unsupported: list[str] = field(default_factory=list)  # by the simulator


def cause_of(error: str) -> str:
    """The message's first line, less what differs between kernels that fail alike."""
    line = re.sub(r"^.*?\.ptx:\d+:\d+: ", "", error.partition("\n")[0])
    return re.sub(r"\b_Z[\w$]+|%[\w$]+|\b(0x[0-9a-f]+|\d+)\b", "_", line)[:200]


def table_row(name: str, results: list[Result]) -> str:
    good = [result for result in results if not result.error]
    flat = sum(result.flat_accesses for result in good)
    accesses = flat + sum(result.global_accesses for result in good)
    with_scratch = sum(result.scratch > 0 for result in good)
    return (
        f"{name:<10} {len(results):>8} {len(results) - len(good):>7} {sum(result.seconds for result in good):>8.1f}"
        f" {max((result.memory for result in good), default=0) / 1e6:>8.0f}"
        f" {flat / max(accesses, 1):>14.1%} {with_scratch / max(len(good), 1):>13.1%}"
    )


def summarize(results: dict[Kernel, Result]) -> str:
    by_library: dict[str, list[Result]] = defaultdict(list)
    by_cause: dict[str, list[Kernel]] = defaultdict(list)
    for kernel, result in results.items():
        by_library[kernel.library].append(result)
        if result.error:
            by_cause[cause_of(result.error)].append(kernel)

    lines = ["library     kernels  failed    CPU s  peak MB  flat accesses  with scratch"]
    lines += [table_row(name, group) for name, group in by_library.items()]
    lines.append(table_row("all", list(results.values())))

    slowest = sorted((kernel for kernel in results if not results[kernel].error), key=lambda k: -results[k].seconds)
    if slowest:
        lines.append("\nSlowest to compile:")
    for kernel in slowest[:3]:
        lines.append(f"{results[kernel].seconds:7.1f} s, {results[kernel].instructions} instructions: {kernel}")

    unsupported = Counter(mnemonic for result in results.values() for mnemonic in result.unsupported)
    if unsupported:
        lines.append("\nInstructions that the simulator cannot execute, with the number of kernels:")
    lines += [f"{count:7} {mnemonic}" for mnemonic, count in unsupported.most_common()]

    if by_cause:
        lines.append("\nFailures by cause, each with one of its kernels:")
    for cause, kernels in sorted(by_cause.items(), key=lambda item: -len(item[1])):
        lines += [f"{len(kernels):7} {cause}", f"        {kernels[0]}"]
    return "\n".join(lines)
