"""Installs real applications and libraries from their ordinary packages, and checks their results on cuvee."""

import argparse
import os
import signal
import subprocess
import sys
from pathlib import Path

import check
import conda
import packages
from application import Application, all_applications

COLUMNS = ["Name", "Version", "GPU", "Result", "Kernels", "Dispatches", "Compiling, CPU s", "In all, s"]


def parse_arguments(known: dict[str, Application]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./dev apps", description=__doc__, epilog="What follows -- is passed to each check."
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: all of {', '.join(known)}")
    parser.add_argument("--gpu", action="append", help="the simulated GPU; may be repeated (default: gfx1100)")
    parser.add_argument("--cache", type=Path, metavar="FOLDER", help="a kernel cache to use (default: an empty one)")
    parser.add_argument("--folder", type=Path, default=".apps", help="for the packages (default: %(default)s)")
    parser.add_argument("--build", type=Path, default="build", help="run the cuvee in this folder, as it is")
    parser.add_argument("--install-only", action="store_true", help="run nothing")
    words = sys.argv[1:]
    end = words.index("--") if "--" in words else len(words)
    args = parser.parse_intermixed_args(words[:end])
    args.for_check = words[end + 1 :]
    if unknown := [name for name in args.names if name not in known]:
        parser.error(f"there is no check named {', '.join(unknown)}. There are {', '.join(known)}")
    if not args.install_only and not (args.build / "cuvee").is_file():
        parser.error(f"there is no cuvee in {args.build}")
    args.gpu = args.gpu or ["gfx1100"]
    args.folder, args.build = args.folder.resolve(), args.build.resolve()
    args.cache = args.cache and args.cache.resolve()
    return args


def rows_for(application: Application, args: argparse.Namespace) -> list[list[str]]:
    results = args.build / "apps"
    try:
        prefix = packages.install(application, args.folder)
        version = packages.version(application.main_package, prefix)
        if args.install_only:
            return [[application.name, version, "", "installed"]]
        command = check.command_for(application, prefix, results)
    except conda.InstallError as error:
        return [[application.name, "", "", f"FAILED: {error}"]]
    except subprocess.CalledProcessError:
        return [[application.name, "", "", "FAILED: its check does not build"]]

    rows = []
    for gpu in args.gpu:
        folder = results / gpu / application.name
        print(f"apps: running {application.name}, with its output in {folder / 'log'}", file=sys.stderr)
        on_cuvee = [str(args.build / "cuvee"), "run", "--sim", gpu, "--", *command, *args.for_check]
        outcome = check.run(application, on_cuvee, prefix, folder, args.cache)
        if outcome.failure:
            lines = (folder / "log").read_text(errors="replace").splitlines()
            print(*[line[:300] for line in lines if not check.WORKER_TIME.match(line)][-20:], sep="\n", file=sys.stderr)
        figures = [len(outcome.dispatches), outcome.dispatches.total(), outcome.compile_seconds, outcome.seconds]
        result = f"FAILED: {outcome.failure}" if outcome.failure else "passed"
        rows.append([application.name, version, gpu, result, *(f"{figure:,.0f}" for figure in figures)])
    return rows


def print_table(rows: list[list[str]]) -> None:
    table = [row + [""] * (len(COLUMNS) - len(row)) for row in [COLUMNS, *rows]]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    first_figure = COLUMNS.index("Kernels")
    for row in table:
        cells = [(str.ljust if i < first_figure else str.rjust)(cell, widths[i]) for i, cell in enumerate(row)]
        print("  ".join(cells).rstrip())


def main() -> int:
    known = all_applications()
    args = parse_arguments(known)
    os.environ.pop("PYTHONPATH", None)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    rows = [row for name in dict.fromkeys(args.names or known) for row in rows_for(known[name], args)]
    print_table(rows)
    return 1 if any(row[COLUMNS.index("Result")].startswith("FAILED") for row in rows) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit("apps: interrupted")
