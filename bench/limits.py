"""Measures the time and memory in which `cuvee compile` refuses input past each limit. Usage: limits.py CUVEE"""

import os
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MOST_SECONDS = 1
MOST_MEGABYTES = 200
TERABYTE = 1 << 40
GIGABYTE = 1 << 30
HEADER = ".version 8.7\n.target sm_80\n.address_size 64\n"
LZ4, ZSTD = 0x2000, 0x8000
# A frame of unknown size, with one block that repeats a byte.
ZSTD_FRAME = bytes.fromhex("28b52ffd0058") + (100 << 3 | 1 << 1 | 1).to_bytes(3, "little") + b" "


def ptx(declarations: str = "", parameters: str = "", body: str = "") -> bytes:
    return f"{HEADER}{declarations}\n.entry k({parameters}) {{ {body} }}".encode()


def fatbinary(payload: bytes, flags: int = 0, unpacked: int = 0, entry: int = 0, whole: int = 0) -> bytes:
    """The last three are the sizes that it claims, where they are not the true ones."""
    fields = (1, 0x101, 64, entry or len(payload), len(payload), 0, 0, 8, 80, 0, 0, 0x11 | flags, 0, unpacked)
    entries = struct.pack("<HHIQIIHHIIIQQQ", *fields) + payload
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, whole or len(entries)) + entries


# What is wrong, the file's first bytes, its size if it goes on with zeros, and a part of the message.
CASES = [
    ("3 GiB of PTX", ptx(), 3 * GIGABYTE, "at most"),
    ("a fatbinary that claims a terabyte", fatbinary(ptx(), whole=TERABYTE), 0, "impossible size"),
    ("an entry that claims a terabyte", fatbinary(ptx(), entry=TERABYTE), 0, "past its end"),
    ("LZ4 data that claims a terabyte", fatbinary(b"\0" * 8, LZ4, TERABYTE), 0, "limit"),
    ("zstd data that claims a terabyte", fatbinary(ZSTD_FRAME, ZSTD, TERABYTE), 0, "limit"),
    ("zstd data that claims 1 GiB, falsely", fatbinary(ZSTD_FRAME, ZSTD, GIGABYTE), 0, "stated size"),
    ("two billion registers", ptx(body=".reg .b32 %r<2000000000>;"), 0, "at most"),
    ("16 million registers, twice", ptx(body="{ .reg .b32 %r<16000000>; }" * 2), 0, "at most"),
    ("16 million variables", ptx(".global .u8 x<16000000>;"), 0, "at most"),
    ("100,000 nested braces", ptx(body="{" * 100_000 + "}" * 100_000), 0, "at most"),
    ("100,000 nested parentheses", ptx(".global .u32 x = " + "(" * 100_000), 0, "at most"),
    ("100,000 dimensions", ptx(".global .u8 x" + "[1]" * 100_000 + ";"), 0, "at most"),
    ("an array of 2^67 bytes", ptx(".global .u64 x[4294967296][4294967296];"), 0, "at most"),
    ("rows that stand for 2 GB of zeros", ptx(".global .u8 x[2][1000000000] = {{1}, {1}};"), 0, "at most"),
    ("a gigabyte of parameters", ptx(parameters=".param .u8 x[1000000000]"), 0, "at most"),
]


def refuse(cuvee: str, file: Path) -> tuple[float, float, str]:
    """Seconds on the clock, megabytes of the largest process, and the message. `cuvee compile` waits for its worker."""
    start = time.monotonic()
    command = [cuvee, "compile", str(file), "--arch", "gfx1100", "-o", os.devnull]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        message = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    is_refused = os.waitstatus_to_exitcode(status) == 1
    return time.monotonic() - start, usage.ru_maxrss * 1024 / 1e6, message if is_refused else ""


def main() -> int:
    missed = 0
    print(f"{'Input':<40}{'s':>6}{'MB':>6}")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "input")
        for what, start, size, words in CASES:
            file.write_bytes(start)
            os.truncate(file, size or len(start))
            seconds, megabytes, message = refuse(sys.argv[1], file)
            is_within = seconds <= MOST_SECONDS and megabytes <= MOST_MEGABYTES
            verdict = (
                f"  not refused for that: {message!r}" if words not in message else "" if is_within else "  missed"
            )
            missed += bool(verdict)
            print(f"{what:<40}{seconds:6.2f}{megabytes:6.0f}{verdict}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
