# /// app
# debian = ["hashcat", "hashcat-data", "libminizip1", "libxxhash0"]
# conda = ["cuda-nvrtc-dev=13.0"]
# kernels = ["^m\\d{5}_"]
# ///
"""Has hashcat pass its self-test and recover its own example hash, on its CUDA back end. Arguments are hash modes."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import gpu

# MD5, SHA-1, md5crypt, NTLM, SHA-256, SHA-512, sha512crypt, bcrypt, NetNTLMv2 and WPA.
MODES = [0, 100, 500, 1000, 1400, 1700, 1800, 3200, 5600, 22000]

# Outside /usr/bin, hashcat looks for its files beside itself, and keeps its compiled kernels there.
shutil.copy(gpu.PREFIX / "usr/bin/hashcat", ".")
for path in [*(gpu.PREFIX / "usr/share/hashcat").iterdir(), gpu.PREFIX / "usr/lib/hashcat/modules"]:
    if not path.is_symlink():
        Path(path.name).symlink_to(path)
os.environ["LD_LIBRARY_PATH"] += f":{gpu.PREFIX}/usr/lib/x86_64-linux-gnu:{gpu.PREFIX}/lib"


def hashcat(mode, *arguments):
    command = ["./hashcat", f"--hash-type={mode}", *arguments]
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    print(result.stdout)
    result.check_returncode()
    return result.stdout


def check(mode):
    example = json.loads(hashcat(mode, "--hash-info", "--machine-readable", "--quiet"))[str(mode)]
    Path("hash").write_text(example["example_hash"] + "\n")
    words = [f"not it {number}" for number in range(20)]
    words.insert(13, example["example_pass"])
    Path("words").write_text("\n".join(words) + "\n")

    # Left to itself, hashcat would size its launches by timing ever larger ones.
    options = ["--force", "--kernel-accel=1", "--kernel-loops=16", "--kernel-threads=32"]
    options += ["--backend-ignore-opencl", "--backend-ignore-hip", "--hwmon-disable", "--potfile-disable"]
    with gpu.running(f"^m{mode:05}_"):
        output = hashcat(mode, *options, f"--outfile=found-{mode}", "--outfile-format=2", "hash", "words")
    assert "self-test failed" not in output
    assert Path(f"found-{mode}").read_text() == example["example_pass"] + "\n"
    print(f"mode {mode}, {example['name']}: recovered on the GPU")


for mode in map(int, sys.argv[1:] or MODES):
    check(mode)
