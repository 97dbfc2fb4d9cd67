"""Writes a file's bytes as the body of a C array: embed.py INPUT OUTPUT."""

import sys
from pathlib import Path

source, destination = map(Path, sys.argv[1:])
destination.write_text("".join(f"{byte}," for byte in source.read_bytes()) + "\n")
