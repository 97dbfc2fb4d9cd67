"""Runs clang-format, clang-tidy, the check of includes, ruff and mypy on the files given, or on the whole project."""

import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BUILD = Path("build")
LINT = BUILD / "lint"


def run(*command: str) -> bool:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout + result.stderr, end="", flush=True)
    return result.returncode == 0


def project_files() -> list[str]:
    listing = subprocess.check_output(["git", "ls-files", "--cached", "--others", "--exclude-standard"], text=True)
    return [name for name in listing.splitlines() if Path(name).is_file()]


def flags_outside_build(source: str) -> list[str]:
    """For what nvcc or a custom command compiles, and Meson therefore does not list."""
    if source.endswith(".hip"):
        return ["-xhip", "--cuda-device-only", "--offload-arch=gfx1100", "-nogpuinc", "-nogpulib"]
    if source.startswith("src/") and source.endswith(".cu"):
        return ["-xcuda", "--cuda-device-only", "-nocudainc", "-nocudalib", "-Isrc"]
    if source.startswith("src/"):
        return ["--target=amdgcn-amd-amdhsa", "-nogpulib", "-ffreestanding", "-Isrc"]
    include = subprocess.check_output(["pkg-config", "--variable=includedir", "cuda-13.0"], text=True).strip()
    headers = ["-isystem", include, "-isystem", f"{include}/cccl"]
    if not source.endswith(".cu"):
        return headers
    # clang's own CUDA header includes this one of cuRAND's, which nothing here needs.
    (LINT / "curand_mtgp32_kernel.h").touch()
    cuda = ["-xcuda", "--cuda-host-only", f"--cuda-path={Path(include).parent}", "-nocudalib"]
    # clang's CUDA headers are older than the toolkit, and lack one intrinsic.
    return [*cuda, "-Wno-unknown-cuda-version", "-D__tanhf=tanhf", *headers, "-idirafter", str(LINT)]


def tidy(sources: list[str]) -> bool:
    """Checks each source as the build compiles it, and with that the headers that it includes."""
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    by_source = {os.path.relpath(Path(entry["directory"], entry["file"])): entry for entry in entries}
    # Compiling first makes the precompiled and generated headers, and holds the source to the compiler's warnings.
    objects = [by_source[source]["output"] for source in sources if source in by_source]
    if objects and not run("ninja", "-C", str(BUILD), *objects):
        return False

    LINT.mkdir(exist_ok=True)
    compiler = next(word for word in shlex.split(entries[0]["command"]) if Path(word).name != "ccache")
    checked = [source for source in sources if not source.endswith((".h", ".cuh"))]
    # These need headers that only ./dev apps installs.
    checked = [source for source in checked if source in by_source or not source.startswith("test/apps/")]
    for source in checked:
        if source not in by_source:
            arguments = [compiler, "-std=c++20", *flags_outside_build(source), "-c", source]
            entries.append({"directory": os.getcwd(), "file": source, "arguments": arguments})
    (LINT / "compile_commands.json").write_text(json.dumps(entries))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return all(list(pool.map(lambda source: run("clang-tidy", "--quiet", "-p", str(LINT), source), checked)))


def main() -> int:
    files = sys.argv[1:] or project_files()
    cpp = [name for name in files if name.endswith((".cpp", ".h", ".cu", ".cuh", ".hip"))]
    python = [name for name in files if name.endswith(".py")]
    typed = [name for name in python if not name.startswith("test/")]
    results = [
        not cpp or run("clang-format", "--dry-run", "--Werror", *cpp),
        not cpp or run(sys.executable, "tools/dev/layout.py", *cpp),
        not python or run("ruff", "check", *python),
        not python or run("ruff", "format", "--diff", *python),
        not typed or run("mypy", "--strict", *typed),
        tidy(cpp),
    ]
    print(f"lint: {len(cpp) + len(python)} files, {'clean' if all(results) else 'with findings'}")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
