"""Makes an installed cuvee independent of the environment that it was built in.

Each library that it needs from there is copied to lib/cuvee/deps. The dynamic linker gives a program whichever library
of a name was loaded first, so a libdrm.so.2 that came in with cuvee would become the program's own. The copies are
therefore renamed, as in libcuvee-drm.so.2. Only the C++ runtime keeps its name, because a process can have but one, and
so only cuvee's own programs may need it.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

PRIVATE = Path("lib/cuvee")
DEPENDENCIES = PRIVATE / "deps"
GLIBC = re.compile(r"lib(c|m|dl|rt|pthread)\.so\.\d+|ld-linux-x86-64\.so\.2")
CXX_RUNTIME = {"libstdc++.so.6", "libgcc_s.so.1"}


class PackageError(Exception):
    pass


def output_of(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise PackageError(f"{command[0]} failed: {(result.stderr or result.stdout).strip()}")
    return result.stdout


def is_elf(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def private_name(library: str) -> str:
    return library if library in CXX_RUNTIME else "libcuvee-" + library.removeprefix("lib")


def copy_library(source: Path, copy: Path, environment: Path) -> None:
    """conda wrote its prefix into the library's paths, as of libdrm's list of product names. Those go to /usr."""

    def relocated(path: re.Match[bytes]) -> bytes:
        return (b"/usr" + path[1]).ljust(len(path[0]), b"\0")

    copy.parent.mkdir(exist_ok=True)
    copy.write_bytes(re.sub(re.escape(bytes(environment)) + rb"(/[^\0]*)(?=\0)", relocated, source.read_bytes()))
    shutil.copymode(source, copy)


def relink(file: Path, root: Path, borrowed: list[str]) -> None:
    # Most of it is the C++ runtime's. The symbols stay, for backtraces.
    if ".debug_info" in output_of("llvm-readelf", "--sections", file):
        output_of("llvm-strip", "--strip-debug", file)
    if file.parent == root / DEPENDENCIES:
        output_of("patchelf", "--set-soname", file.name, file)
    for library in borrowed:
        output_of("patchelf", "--replace-needed", library, private_name(library), file)
    output_of("patchelf", "--remove-rpath", file)
    if borrowed:
        search = f"$ORIGIN/{os.path.relpath(root / DEPENDENCIES, file.parent)}"
        if ".so" in file.name:
            output_of("patchelf", "--set-rpath", f"$ORIGIN:{search}", file)
        else:
            # Unlike DT_RUNPATH, this goes before an LD_LIBRARY_PATH with an older C++ runtime.
            output_of("patchelf", "--force-rpath", "--set-rpath", search, file)


def bundle(root: Path, environment: Path) -> list[Path]:
    """Changes the installation under ROOT, and returns the environment's files that it copied."""
    own = {path.name for path in (root / PRIVATE).iterdir()}
    needs: dict[str, list[str]] = {}
    copied: dict[str, Path] = {}
    files = [path for path in sorted(root.rglob("*")) if is_elf(path)]
    while files:
        file = files.pop()
        needed = output_of("patchelf", "--print-needed", file).split()
        borrowed = [library for library in needed if library not in own and not GLIBC.fullmatch(library)]
        needs[file.name] = [private_name(library) for library in borrowed]
        for library in set(borrowed) - copied.keys():
            source = environment / "lib" / library
            if not source.exists():
                raise PackageError(f"{file.name} needs {library}, which is not in {source.parent}")
            copied[library] = source.resolve()
            files.append(root / DEPENDENCIES / private_name(library))
            copy_library(source, files[-1], environment)
        relink(file, root, borrowed)

    def needs_cxx_runtime(name: str) -> bool:
        return name in CXX_RUNTIME or any(map(needs_cxx_runtime, needs.get(name, [])))

    for guest in own:
        if ".so" in guest and needs_cxx_runtime(guest):
            raise PackageError(f"{guest} would bring a C++ runtime into the program that loads it")
    return list(copied.values())
