"""Makes a copy of ROCr that shares no C++ runtime with the program it is loaded into.

ROCr may need a newer libstdc++ than the program has loaded, and a libstdc++.so.6 that came in with ROCr would be the
one that the program's later libraries get. A renamed file is not enough: the loader binds symbols by name, to the first
library that has them. So the copy imports each of the runtime's symbols under a new name, from a library that holds a
static libstdc++ and exports those names alone.
"""

import argparse
import re
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

PREFIX = "cuvee_"
RUNTIME_IMPORT = re.compile(r"(\S+)@((?:GLIBCXX|CXXABI|GCC)_\S+)")

# The static unwinder's symbols are hidden, and so would an alias be.
FORWARDED = "_Unwind_Resume"
FORWARDER = f'extern "C" void {FORWARDED}(void*);\nextern "C" void {PREFIX}{FORWARDED}(void* e) {{ {FORWARDED}(e); }}\n'


def runtime_imports(nm: str, rocr: Path) -> dict[str, list[str]]:
    """The symbols that ROCr takes from libstdc++ and libgcc_s, by version."""
    listing = subprocess.check_output([nm, "--dynamic", "--undefined-only", str(rocr)], text=True)
    imports = defaultdict(list)
    for symbol, version in RUNTIME_IMPORT.findall(listing):
        imports[version].append(symbol)
    if not imports:
        raise SystemExit(f"{nm} lists no versioned C++ imports of {rocr}")
    return imports


def link_runtime(compiler: list[str], imports: dict[str, list[str]], output: Path, scratch: Path) -> None:
    script = scratch / "versions"
    nodes = [f"{version} {{ global: {''.join(f'{PREFIX}{s}; ' for s in imports[version])}" for version in imports]
    script.write_text("};\n".join(nodes) + "local: *; };\n")
    source = scratch / "forwarder.cpp"
    source.write_text(FORWARDER)
    aliases = [f"-Wl,-u,{s},--defsym={PREFIX}{s}={s}" for names in imports.values() for s in names if s != FORWARDED]
    options = [
        str(source),
        "-O2",
        "-fPIC",
        "-shared",
        "-s",
        "-pthread",
        "-static-libstdc++",
        "-static-libgcc",
        "-Wl,--gc-sections",
    ]
    options += [f"-Wl,-soname,{output.name}", f"-Wl,--version-script={script}"]
    subprocess.run([*compiler, *options, *aliases, "-o", str(output)], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nm", required=True)
    parser.add_argument("--patchelf", required=True)
    parser.add_argument("rocr", type=Path)
    parser.add_argument("copy", type=Path)
    parser.add_argument("runtime", type=Path)
    parser.add_argument("compiler", nargs="+")
    args = parser.parse_args()

    def patch(file: Path, *options: str) -> None:
        subprocess.run([args.patchelf, *options, str(file)], check=True)

    imports = runtime_imports(args.nm, args.rocr)
    with tempfile.TemporaryDirectory() as folder:
        link_runtime(args.compiler, imports, args.runtime, Path(folder))
        patch(args.runtime, "--remove-rpath")
        names = Path(folder, "names")
        names.write_text("".join(f"{s} {PREFIX}{s}\n" for symbols in imports.values() for s in symbols))
        patch(args.rocr, "--rename-dynamic-symbols", str(names), "--output", str(args.copy))
    for library in ("libstdc++.so.6", "libgcc_s.so.1"):
        patch(args.copy, "--replace-needed", library, args.runtime.name)
    # Its other dependencies are C libraries, which stay where they are.
    patch(args.copy, "--set-rpath", f"$ORIGIN:{args.rocr.resolve().parent}")


if __name__ == "__main__":
    main()
