"""Checks that the includes of the files given follow the arrows of the table of parts in docs/architecture.md."""

import posixpath
import re
import sys
from collections.abc import Iterator
from pathlib import Path

PAGE = Path("docs/architecture.md")
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*[<"]([^>"]+)[>"]')
# What the table calls the libraries that only some folders may use.
LIBRARIES = {
    "LLVM": r"llvm(-c)?/",
    "lld": r"lld/",
    "ROCr": r"hsakmt/|hsa/(hsa|amd_hsa)\w*\.h",
    "the public driver API": r"cuda(Typedefs)?\.h",
}
# Within a folder: the first must not use the second.
INNER_ARROWS = (("libcuda-impl/core/", "libcuda-impl/api/"), ("gpu-sim/isa/", "gpu-sim/kfd/"))
# Precompiled headers belong to the folders that name them.
EXEMPT = "pch"


def read_arrows(page: str) -> dict[str, set[str]]:
    arrows = {}
    for folders, uses in re.findall(r"^\| (`src/[^|]*)\|.*\|([^|]*)\|$", page, re.MULTILINE):
        for folder in re.findall(r"`src/([\w-]+)`", folders):
            arrows[folder] = {folder, "support", *(name.strip(" `") for name in uses.split(","))}
    return arrows


def resolve(source: Path, name: str) -> str:
    """The header's path from src, where the compiler would look first beside the file."""
    beside = posixpath.normpath(source.parent / name)
    return posixpath.relpath(beside, "src") if Path(beside).is_file() else posixpath.normpath(name)


def owner_of(header: str) -> str | None:
    """A library or a folder of the project. None for what every folder may use."""
    if library := next((name for name, pattern in LIBRARIES.items() if re.match(pattern, header)), None):
        return library
    folder, slash, _ = header.removeprefix("../").partition("/")
    return folder if slash and any(Path(top, folder).is_dir() for top in (".", "src", "tools", "test")) else None


def findings(source: Path, arrows: dict[str, set[str]]) -> Iterator[str]:
    folder = source.parts[1]
    if folder not in arrows:
        yield f"{source}: src/{folder} has no row in {PAGE}"
        return
    for number, line in enumerate(source.read_text().splitlines(), 1):
        if not (match := INCLUDE.match(line)):
            continue
        header = resolve(source, match[1])
        owner = owner_of(header)
        if owner is not None and not {owner, header} & arrows[folder]:
            yield f"{source}:{number}: src/{folder} may not use {owner} ({match[1]}); see {PAGE}"
        for lower, upper in INNER_ARROWS:
            if source.is_relative_to(Path("src", lower)) and header.startswith(upper):
                yield f"{source}:{number}: {lower} may not use {upper} ({match[1]}); see {PAGE}"


def main() -> int:
    arrows = read_arrows(PAGE.read_text())
    sources = [path for path in map(Path, sys.argv[1:]) if path.parts[0] == "src" and path.parts[1] != EXEMPT]
    found = [finding for source in sources for finding in findings(source, arrows)]
    print(*found, sep="\n", end="\n" if found else "")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
