"""Installs packages from conda-forge, with whichever conda tool the machine has."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path


class InstallError(Exception):
    pass


def install(packages: Sequence[str], prefix: Path, *, dependencies: bool = True) -> None:
    """Makes the environment PREFIX, or adds to it. CUDA builds install without NVIDIA's driver."""
    tool = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
    if tool is None:
        raise InstallError("packages come from conda-forge. Install micromamba, mamba or conda.")
    verb = "install" if (prefix / "conda-meta").exists() else "create"
    command = [tool, verb, "--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
    command += ["--prefix", str(prefix), *([] if dependencies else ["--no-deps"]), *packages]
    if subprocess.run(command, env=os.environ | {"CONDA_OVERRIDE_CUDA": "13.0"}, check=False).returncode != 0:
        raise InstallError(f"cannot install {' '.join(packages)}")
