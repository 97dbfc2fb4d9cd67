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
BEFORE_INIT = re.compile(r"cu(Init|DriverGetVersion|GetError\w+|GetProcAddress|GetExportTable|ModuleGetLoadingMode)")


@dataclass
class Entry:
    name: str  # as cuGetProcAddress knows it
    version: int
    suffix: str  # _ptds or _ptsz for the per-thread default stream
    typedef: str
    types: list[str]
    symbol: str = ""
    implementation: str = ""


def parameter_types(text: str) -> list[str]:
    parameters = [" ".join(part.split()) for part in re.sub(r"/\*.*?\*/", "", text).split(",")]
    if parameters == ["void"]:
        return []
    return [re.sub(r"\s*\b\w+$", "", part) if re.search(r"[\s*]\w+$", part) else part for part in parameters]


def read_entries(include: Path) -> list[Entry]:
    headers = [include / name for name in ("cudaTypedefs.h", "cudaProfilerTypedefs.h", *OTHER_HEADERS)]
    text = "".join(header.read_text() for header in headers)
    found = {m[1]: Entry(m[2], int(m[3]), m[4] or "", m[1], parameter_types(m[5])) for m in TYPEDEF.finditer(text)}
    entries = [entry for entry in found.values() if not entry.name.startswith("cuWGL")]
    return sorted(entries, key=lambda entry: (entry.name, entry.version, entry.suffix))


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
    # The environment has the profiler's typedefs, but not the header that they need.
    typedef = "CUresult (*)()" if entry.name.startswith("cuProfiler") else entry.typedef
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
    lines += [wrapper(Entry(name, 0, "", "", [], name)) for name in DEBUGGER_FUNCTIONS]
    lines.append("static const EntryPoint kEntryPoints[] = {")
    for e in entries:
        lines.append(f'{{"{e.name}", {e.version}, {str(bool(e.suffix)).lower()}, (void*)x_{e.symbol}}},')
    lines += ["};", "std::span<const EntryPoint> entry_points() { return kEntryPoints; }"]
    lines += ["static const ErrorName kErrorNames[] = {", *(f'{{{name}, "{name}"}},' for name in errors), "};"]
    return "\n".join([*lines, "std::span<const ErrorName> error_names() { return kErrorNames; }", "}", ""])


def write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_text() != text:
        path.write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--include", type=Path, required=True, help="the folder of cuda.h")
    parser.add_argument("--header", type=Path, required=True)
    parser.add_argument("--source", type=Path, required=True)
    parser.add_argument("api", type=Path, nargs="+")
    args = parser.parse_args()

    defined = {name: result for file in args.api for result, name in DEFINITION.findall(file.read_text())}
    entries = read_entries(args.include)
    name_symbols(entries, defined)
    if unknown := sorted(set(defined) - {entry.symbol for entry in entries}):
        raise SystemExit(f"CUDA has no function {', '.join(unknown)}")
    write_if_changed(args.header, header(entries, defined))
    write_if_changed(args.source, source(entries, error_names(args.include)))


if __name__ == "__main__":
    main()
