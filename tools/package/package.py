"""Installs a finished build with the libraries that it needs, under a prefix or in an archive."""

import argparse
import json
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

import licences
from bundle import PackageError, bundle, output_of


def stage(build: Path, folder: Path) -> Path:
    """Runs `meson install` into the folder, and returns the prefix there."""
    options = {option["name"]: option["value"] for option in introspect(build, "buildoptions")}
    if (options["bindir"], options["libdir"]) != ("bin", "lib"):
        raise PackageError(f"{build} must be set up with --libdir=lib")
    output_of("meson", "install", "-C", build, "--no-rebuild", "--destdir", folder)
    return folder / str(options["prefix"]).lstrip("/")


def introspect(build: Path, subject: str) -> Any:
    return json.loads((build / f"meson-info/intro-{subject}.json").read_text())


def copy_tree(root: Path, prefix: Path) -> None:
    """Writes no file in place: a running program may have mapped it."""
    for path in sorted(root.rglob("*")):
        target = prefix / path.relative_to(root)
        if path.is_symlink() or path.is_file():
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)
            shutil.copy2(path, target, follow_symlinks=False)


def add_signposts(root: Path) -> None:
    """Lets an unpacked archive be read as a checkout is, so that the manual's links and commands work in it."""
    for name in ("README.md", "LICENSE", "docs"):
        (root / name).symlink_to(Path("share/doc/cuvee", name))
    (root / "examples").symlink_to("lib/cuvee/examples")


def write_archive(root: Path, archive: Path, name: str, level: int) -> None:
    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
        mode = 0o755 if member.mode & 0o100 else 0o644
        return member.replace(uid=0, gid=0, uname="", gname="", mode=mode, deep=False)

    archive.parent.mkdir(parents=True, exist_ok=True)
    unfinished = archive.with_suffix(".part")
    with tarfile.open(unfinished, "w:gz", compresslevel=level) as tar:
        tar.add(root, name, filter=anonymous)
    unfinished.replace(archive)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--environment", type=Path, help="the conda environment of the build, if it has one")
    parser.add_argument("--compression", type=int, default=6, help="gzip's level")
    parser.add_argument("action", choices=["install", "package"])
    parser.add_argument("folder", type=Path, help="the prefix, or where the archive goes")
    args = parser.parse_args()
    try:
        if args.action == "package" and args.environment is None:
            raise PackageError("an archive is made of conda-forge's packages. Install micromamba, mamba or conda.")
        with tempfile.TemporaryDirectory(dir=args.build) as scratch:
            root = stage(args.build.resolve(), Path(scratch, "root").resolve())
            copied = bundle(root, args.environment.resolve()) if args.environment else []
            if args.action == "install":
                copy_tree(root, args.folder)
                return 0
            licences.collect(root / "share/doc/cuvee/licences", args.environment.resolve(), copied)
            add_signposts(root)
            name = f"cuvee-{introspect(args.build, 'projectinfo')['version']}"
            archive = args.folder / f"{name}-linux-x86_64.tar.gz"
            write_archive(root, archive, name, args.compression)
            print(archive)
            return 0
    except (PackageError, OSError) as error:
        print(f"dev: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
