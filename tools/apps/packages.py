"""Gives each application a prefix with its packages in it."""

import fcntl
import json
import shutil
import subprocess
import sys
from pathlib import Path

import conda
from application import Application


def run_installer(*command: str | Path, folder: Path) -> None:
    try:
        subprocess.run(command, cwd=folder, stdout=sys.stderr, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise conda.InstallError(f"cannot install: {error}") from error


def install(application: Application, folder: Path) -> Path:
    """Does nothing if the prefix already has these packages. Several checkouts may share FOLDER."""
    prefix = folder / application.name
    wanted = json.dumps([application.conda, application.conda_alone, application.pypi, application.debian])
    record = prefix / "packages.json"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / f"{application.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if record.exists() and record.read_text() == wanted:
            return prefix
        print(f"apps: installing {application.name} in {prefix}", file=sys.stderr)
        shutil.rmtree(prefix, ignore_errors=True)
        if application.conda:
            conda.install(application.conda, prefix)
        if application.conda_alone:
            conda.install(application.conda_alone, prefix, dependencies=False)
        prefix.mkdir(exist_ok=True)
        if application.pypi:
            pip = ["-m", "pip", "install", "--quiet", "--no-compile", "--root-user-action=ignore"]
            run_installer(prefix / "bin" / "python", *pip, *application.pypi, folder=prefix)
        if application.debian:
            run_installer("apt-get", "download", "--quiet=2", *application.debian, folder=prefix)
            for archive in prefix.glob("*.deb"):
                run_installer("dpkg-deb", "--extract", archive, prefix, folder=prefix)
        record.write_text(wanted)
    return prefix


def version(package: str, prefix: Path) -> str:
    """From the names that dpkg, conda and pip give their files."""
    for archive in prefix.glob(f"{package}_*.deb"):
        return archive.name.split("_")[1]
    for record in prefix.glob("conda-meta/*.json"):
        name, number, _ = record.stem.rsplit("-", 2)
        if name == package:
            return number
    for record in prefix.glob("lib/python*/site-packages/*.dist-info"):
        name, number = record.stem.rsplit("-", 1)
        if name.lower() == package.lower().replace("-", "_"):
            return number
    return ""
