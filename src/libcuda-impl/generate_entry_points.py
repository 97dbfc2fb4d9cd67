"""Generates libcuda's exported functions, and the table behind cuGetProcAddress, from CUDA's headers.

A function is implemented by defining it in api/, in namespace cuvee::api, under its exported name and with cuda.h's
parameters. It returns void or a CUresult, and may throw. From that follow its exported wrapper, its per-thread-stream
variant, and its older versions that have the same parameters. Every other function says that it is not supported.
"""

import argparse
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import signatures

TYPEDEF = re.compile(
    r"typedef\s+CUresult\s*\(\s*CUDAAPI\s*\*\s*(PFN_(cu\w+?)_v(\d+)(_pt[ds][sz])?)\s*\)\s*\(([^;]*)\)\s*;"
)
DEFINITION = re.compile(r"^(void|CUresult) (cu[A-Z]\w*)\(", re.MULTILINE)

# These need the headers of other libraries, so only their names are read.
OTHER_HEADERS = ("cudaGLTypedefs.h", "cudaEGLTypedefs.h", "cudaVDPAUTypedefs.h")
DEBUGGER_FUNCTIONS = (
    "cudbgApiAttach cudbgApiDetach cudbgApiInit cudbgGetAPI cudbgGetAPIVersion cudbgMain "
    "cudbgReportDriverApiError cudbgReportDriverInternalError"
).split()
MANUAL_HEADING = "## Functions"
BEFORE_INIT = re.compile(
    r"cu(Init|DriverGetVersion|GetError\w+|GetProcAddress|GetExportTable|ModuleGetLoadingMode|Logs\w+)"
)
# What a function may belong to if it is not supported. The first that matches its name counts.
UNSUPPORTED_FEATURES = {
    "graphics and video interop": r"^cuGraphics|GL|VDPAU",
    "external memory and semaphores": r"External(Memory|Semaphore)|NvSci",
    "multicast": r"^cuMulticast",
    "green contexts": r"GreenCtx|Dev(Sm)?Resource",
    "tensor maps": r"^cuTensorMap",
    "checkpoints": r"^cuCheckpoint",
    "core dumps and NVIDIA's debugger": r"^cuCoredump|^cudbg",
    "GPUDirect": r"GPUDirect",
}
SHORT_ADDRESSES = "device addresses of 32 bits, from before CUDA 3.2"
SHORT_ADDRESS_TYPE = re.compile(r"CUdeviceptr_v1|CUDA_MEMCPY[23]D_v1")
NO_REASON = "no reason"


@dataclass
class Entry:
    name: str  # as cuGetProcAddress knows it
    version: int
    suffix: str  # _ptds or _ptsz for the per-thread default stream
    typedef: str
    types: list[str]
    names: list[str]
    symbol: str = ""
    implementation: str = ""

    def missing_feature(self) -> str:
        features = (feature for feature, names in UNSUPPORTED_FEATURES.items() if re.search(names, self.name))
        return next(features, SHORT_ADDRESSES if SHORT_ADDRESS_TYPE.search(" ".join(self.types)) else NO_REASON)


def types_and_names(text: str) -> tuple[list[str], list[str]]:
    parameters = [" ".join(part.split()) for part in re.sub(r"/\*.*?\*/", "", text).split(",")]
    if parameters == ["void"]:
        return [], []
    types = [re.sub(r"\s*\b\w+$", "", part) if re.search(r"[\s*]\w+$", part) else part for part in parameters]
    return types, [part.removeprefix(kind).strip() for kind, part in zip(types, parameters, strict=True)]


def read_entries(include: Path) -> list[Entry]:
    headers = [include / name for name in ("cudaTypedefs.h", "cudaProfilerTypedefs.h", *OTHER_HEADERS)]
    text = "".join(header.read_text() for header in headers)
    # The environment has the profiler's typedefs, but not the header with this enumeration.
    text = text.replace("CUoutput_mode", "int")
    found = {m[1]: Entry(m[2], int(m[3]), m[4] or "", m[1], *types_and_names(m[5])) for m in TYPEDEF.finditer(text)}
    entries = [entry for entry in found.values() if not entry.name.startswith("cuWGL")]
    return sorted(entries, key=lambda entry: (entry.name, entry.version, entry.suffix))


def debugger_entries() -> list[Entry]:
    return [Entry(name, 0, "", "", [], [], name) for name in DEBUGGER_FUNCTIONS]


def name_symbols(entries: list[Entry], defined: dict[str, str]) -> None:
    """The n-th version of a function is exported as NAME_vN. A per-thread variant follows the version of its time."""
    versions: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        if not entry.suffix:
            versions[entry.name].append(entry)
            count = len(versions[entry.name])
            entry.symbol = entry.name + (f"_v{count}" if count > 1 else "")
    for entry in entries:
        plain = [other for other in versions[entry.name] if other.version <= entry.version][-1]
        entry.symbol = plain.symbol + entry.suffix
        same = [
            other for other in versions[entry.name] if other.version >= plain.version and other.types == plain.types
        ]
        entry.implementation = next((other.symbol for other in same if other.symbol in defined), "")


def error_names(include: Path) -> list[str]:
    return re.findall(r"^\s*(CUDA_SUCCESS|CUDA_ERROR_\w+)\s*=", (include / "cuda.h").read_text(), re.MULTILINE)


def header(entries: list[Entry], defined: dict[str, str]) -> str:
    lines = ["#pragma once", '#include "libcuda-impl/cuda_api.h"']
    lines += [f"#undef {symbol}" for symbol in sorted({entry.symbol for entry in entries})]
    lines.append("namespace cuvee::api {")
    lines += [f"{defined[e.symbol]} {e.symbol}({', '.join(e.types)});" for e in entries if e.symbol in defined]
    return "\n".join([*lines, "}", ""])


def wrapper(entry: Entry) -> str:
    """Its C++ name is not the symbol's, which cuda.h may have declared with attributes or not at all."""
    label = f'asm("{entry.symbol}")'
    if not entry.implementation:
        return (
            f"EXPORT CUresult x_{entry.symbol}() {label};\n"
            f'CUresult x_{entry.symbol}() {{ return unsupported("{entry.symbol}"); }}'
        )
    signature = f"CUresult x_{entry.symbol}({', '.join(f'{kind} a{i}' for i, kind in enumerate(entry.types))})"
    mode = "before_init" if BEFORE_INIT.fullmatch(entry.name) else "per_thread" if entry.suffix else "legacy"
    arguments = "".join(f", a{i}" for i in range(len(entry.types)))
    typedef = f"CUresult (*)({', '.join(entry.types)})" if entry.name.startswith("cuProfiler") else entry.typedef
    return (
        f"EXPORT {signature} {label};\n"
        f'{signature} {{ return call("{entry.symbol}", Mode::{mode}, api::{entry.implementation}{arguments}); }}\n'
        f"static_assert(std::is_same_v<decltype(&x_{entry.symbol}), {typedef}>);"
    )


def source(entries: list[Entry], errors: list[str]) -> str:
    lines = ['#include "libcuda-impl/api/call.h"', '#include "libcuda-impl/api/tables.h"']
    lines += ['#include "libcuda-impl/entry_points.h"', "#include <cudaTypedefs.h>"]
    lines += ['#define EXPORT [[gnu::visibility("default")]]', "namespace cuvee::api {"]
    lines += [wrapper(entry) for entry in entries]
    lines += [wrapper(entry) for entry in debugger_entries()]
    lines.append("static const EntryPoint kEntryPoints[] = {")
    for e in entries:
        lines.append(f'{{"{e.name}", {e.version}, {str(bool(e.suffix)).lower()}, (void*)x_{e.symbol}}},')
    lines += ["};", "std::span<const EntryPoint> entry_points() { return kEntryPoints; }"]
    lines += ["static const ErrorName kErrorNames[] = {", *(f'{{{name}, "{name}"}},' for name in errors), "};"]
    return "\n".join([*lines, "std::span<const ErrorName> error_names() { return kErrorNames; }", "}", ""])


def manual(entries: list[Entry], include: Path, old_text: str) -> str:
    """Replaces the page's last section. cuda.h gives the headings, and a function's newest version its state."""
    titles: dict[str, str] = {}
    for part in (include / "cuda.h").read_text().split("\\defgroup CUDA_")[1:]:
        title = part.splitlines()[0].split(maxsplit=1)[1].replace(" [DEPRECATED]", ", deprecated").strip()
        for name in re.findall(r"^(?:__CUDA_DEPRECATED )?CUresult\s+(?:CUDAAPI\s+)?(cu\w+)\s*\(", part, re.MULTILINE):
            titles.setdefault(name, title)
    working: dict[str, list[str]] = {title: [] for title in (*titles.values(), "Other")}
    missing: dict[str, list[str]] = {feature: [] for feature in (*UNSUPPORTED_FEATURES, SHORT_ADDRESSES, NO_REASON)}
    newest = {entry.name: entry for entry in entries}
    for name, entry in newest.items():
        (working[titles.get(name, "Other")] if entry.implementation else missing[entry.missing_feature()]).append(name)
    count = sum(map(len, working.values()))
    older = [entry for entry in entries if not entry.implementation and newest[entry.name].implementation]
    for entry in (*older, *debugger_entries()):
        missing[entry.missing_feature()].append(entry.symbol)

    def table(heading: str, rows: dict[str, list[str]]) -> list[str]:
        cells = {title: " ".join(f"`{name}`" for name in names) for title, names in rows.items() if names}
        return [
            f"| {heading} | Functions |",
            "|---|---|",
            *(f"| {title} | {names} |" for title, names in cells.items()),
        ]

    lines = ["", f"{count} functions work, and {len(newest) - count} are unsupported. This section is generated."]
    lines += ["", "### Working", "", *table("Group", working)]
    lines += ["", "### Unsupported", "", "The 32-bit row names exported symbols: the `_v2` of each works.", ""]
    lines += table("Reason", missing)
    return "\n".join([old_text.partition(MANUAL_HEADING)[0] + MANUAL_HEADING, *lines, ""])


def call_list(entries: list[Entry]) -> str:
    """A row for each exported symbol: the feature that it lacks, if any, and whether every version lacks it."""
    working = {entry.name for entry in entries if entry.implementation}
    rows = {
        e.symbol: f'"{"" if e.implementation else e.missing_feature()}", {str(e.name not in working).lower()}'
        for e in (*entries, *debugger_entries())
    }
    return "".join(f'{{"{symbol}", {row}}},\n' for symbol, row in sorted(rows.items()))


def write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text() != text:
        path.write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--include", type=Path, required=True, help="the folder of cuda.h")
    parser.add_argument("--header", type=Path)
    parser.add_argument("--source", type=Path)
    parser.add_argument("--signatures", type=Path)
    parser.add_argument("--calls", type=Path, help="the rows of the table that `cuvee inspect` has")
    parser.add_argument("--manual", type=Path, help="the page whose list of functions to bring up to date")
    parser.add_argument("api", type=Path, nargs="+")
    args = parser.parse_args()

    defined = {name: result for file in args.api for result, name in DEFINITION.findall(file.read_text())}
    entries = read_entries(args.include)
    name_symbols(entries, defined)
    if unknown := sorted(set(defined) - {entry.symbol for entry in entries}):
        raise SystemExit(f"CUDA has no function {', '.join(unknown)}")
    if args.manual:
        write_if_changed(args.manual, manual(entries, args.include, args.manual.read_text()))
    if args.calls:
        write_if_changed(args.calls, call_list(entries))
    if args.header:
        write_if_changed(args.header, header(entries, defined))
    if args.source:
        write_if_changed(args.source, source(entries, error_names(args.include)))
    if args.signatures:
        functions = {e.symbol: list(zip(e.types, e.names, strict=True)) for e in entries if e.implementation}
        write_if_changed(args.signatures, signatures.source((args.include / "cuda.h").read_text(), functions))


if __name__ == "__main__":
    main()
