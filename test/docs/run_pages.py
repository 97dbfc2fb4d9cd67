"""Runs the commands that the manual shows: run_pages.py --build FOLDER [PAGE...], by default README.md and docs/*.md.

To mark a fenced block, put one of these comments on the line before it:

    <!-- test -->                  bash runs the block, and every command in it must succeed
    <!-- test: status 2 -->        the same, but the block must end with this status
    <!-- test: needs rustc -->     the same, but it is skipped, with its output, where there is no such program
    <!-- test: if test -d /x -->   the same, but it is skipped unless this command succeeds
    <!-- test: file saxpy.cu -->   the block is written to this file
    <!-- test: output -->          the last block that ran printed these lines, in this order, perhaps among others
    <!-- test: output roughly -->  the same, but the numbers may be others

In an output block, the width of spaces does not count and `...` stands for any text.

A page's blocks run in order in one new folder, which has a copy of examples/. Each has a shell of its own, with the
build's `cuvee` on PATH, CUVEE_SIM=gfx1100, and a HOME and a cache that start empty for each page.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MARK = re.compile(r"^ *<!-- *test\b.*$", re.MULTILINE)
MARKED_BLOCK = re.compile(
    r"( *)<!-- test(?:: (\w+)(?: ([^\n]+?))?)? -->\n+\1```\w*\n(.*?)^\1```$", re.DOTALL | re.MULTILINE
)
NUMBER = re.compile(r"\b(?:0x[0-9a-f]+|\d[\d,]*(?:\.\d+)?)\b")


class Failure(Exception):
    def __init__(self, line, message):
        super().__init__(f"{line}: {message}")


@dataclass
class Block:
    line: int
    kind: str
    argument: str
    text: str


def marked_blocks(page):
    for mark in MARK.finditer(page):
        line = page.count("\n", 0, mark.start()) + 1
        found = MARKED_BLOCK.match(page, mark.start())
        if not found:
            raise Failure(line, "this mark is mistyped, or no fenced block follows it")
        indent, kind, argument, text = found.groups("")
        yield Block(line, kind, argument, re.sub(f"(?m)^{indent}", "", text))


def check_output(block, printed):
    def plain(line):
        return " ".join((NUMBER.sub("0", line) if block.argument == "roughly" else line).split())

    lines = map(plain, printed.splitlines())
    for expected in filter(str.strip, block.text.splitlines()):
        pattern = ".*".join(re.escape(part.strip()) for part in plain(expected).split("..."))
        if not any(re.fullmatch(pattern, line) for line in lines):
            raise Failure(block.line, f"the line\n{expected}\nis missing from the output:\n{printed}")


def run_commands(block, folder, environment):
    result = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", block.text],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        timeout=600,
    )
    expected = int(block.argument) if block.kind == "status" else 0
    if result.returncode != expected:
        raise Failure(block.line, f"status {result.returncode}, not {expected}, from\n{block.text}\n{result.stdout}")
    return result.stdout


def can_run(block, environment):
    if block.kind == "if":
        return subprocess.run(["bash", "-c", block.argument], env=environment, capture_output=True).returncode == 0
    return block.kind != "needs" or shutil.which(block.argument) is not None


def run_page(blocks, build, home):
    folder = home / "work"
    shutil.copytree(ROOT / "examples", folder / "examples")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("CUVEE_", "XDG_"))}
    environment |= {
        "PATH": f"{build}:{os.environ['PATH']}",
        "HOME": str(home),
        "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
        "CUVEE_SIM": "gfx1100",
    }
    printed, skipped = "", False
    for block in blocks:
        if block.kind == "file":
            (folder / block.argument).parent.mkdir(parents=True, exist_ok=True)
            (folder / block.argument).write_text(block.text)
        elif block.kind == "output" and block.argument in ("", "roughly"):
            if not skipped:
                check_output(block, printed)
        elif block.kind not in ("", "status", "needs", "if"):
            raise Failure(block.line, f"there is no mark '{block.kind} {block.argument}'")
        elif skipped := not can_run(block, environment):
            print(f"skipping the block at line {block.line}: {block.kind} {block.argument}")
        else:
            printed = run_commands(block, folder, environment)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("pages", type=Path, nargs="*", default=[ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))])
    arguments = parser.parse_args()
    passed = failed = 0
    for page in arguments.pages:
        try:
            if blocks := list(marked_blocks(page.read_text())):
                with tempfile.TemporaryDirectory() as home:
                    run_page(blocks, arguments.build.resolve(), Path(home))
                print(f"{page}: {len(blocks)} blocks", flush=True)
                passed += 1
        except Failure as failure:
            print(f"{page}:{failure}", flush=True)
            failed += 1
    print(f"{passed} pages passed, {failed} failed")
    return 0 if passed > 0 and failed == 0 else 1


if __name__ == "__main__":
    sys.exit(main())
