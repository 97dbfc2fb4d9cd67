"""Runs clang-format, clang-tidy, ruff and mypy on the files given, or on the whole project."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BUILD = Path("build")


def run(*command: str) -> bool:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout + result.stderr, end="", flush=True)
    return result.returncode == 0


def project_files() -> list[str]:
    listing = subprocess.check_output(["git", "ls-files", "--cached", "--others", "--exclude-standard"], text=True)
    return [name for name in listing.splitlines() if Path(name).is_file()]


def tidy(sources: list[str]) -> bool:
    """Checks each source as the build compiles it, and with that the headers that it includes."""
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    by_source = {os.path.relpath(Path(entry["directory"], entry["file"])): entry for entry in entries}
    built = [by_source[source] for source in sources if source in by_source]
    # Compiling first makes the precompiled and generated headers, and holds the source to the compiler's warnings.
    if built and not run("ninja", "-C", str(BUILD), *(entry["output"] for entry in built)):
        return False
    checked = [source for source in sources if source in by_source and source.endswith(".cpp")]
    commands = [["clang-tidy", "--quiet", "-p", str(BUILD), source] for source in checked]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return all(list(pool.map(lambda command: run(*command), commands)))


def main() -> int:
    files = sys.argv[1:] or project_files()
    cpp = [name for name in files if name.endswith((".cpp", ".h", ".cu", ".cuh", ".hip"))]
    python = [name for name in files if name.endswith(".py")]
    typed = [name for name in python if not name.startswith("test/")]
    results = [
        not cpp or run("clang-format", "--dry-run", "--Werror", *cpp),
        not python or run("ruff", "check", *python),
        not python or run("ruff", "format", "--diff", *python),
        not typed or run("mypy", "--strict", *typed),
        tidy(cpp),
    ]
    print(f"lint: {len(cpp) + len(python)} files, {'clean' if all(results) else 'with findings'}")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
