"""An application's check is one file in test/apps, a Python script or a CUDA program. It starts with a comment in TOML:

    # /// app
    # conda = ["libfaiss=1.10.0=cuda129*", "faiss"]
    # kernels = ["l2Select", "ivfInterleavedScan"]
    # ///

The fields of Application are its keys.
"""

import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

CHECKS = Path(__file__).resolve().parents[2] / "test" / "apps"
HEADER = re.compile(r"^(#|//) /// app\n(.*?)^\1 ///$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Application:
    source: Path
    # Regular expressions, each of which must be found in the name of a kernel that ran. They show that the work was
    # done on the GPU.
    kernels: list[str]
    conda: list[str] = field(default_factory=list)
    conda_alone: list[str] = field(default_factory=list)  # installed afterwards, without their dependencies
    pypi: list[str] = field(default_factory=list)  # these need "python" and "pip" in `conda`
    debian: list[str] = field(default_factory=list)  # unpacked in the prefix, without their dependencies
    package: str = ""  # the one whose version is shown, if not the first of debian, pypi or conda
    nvcc: list[str] = field(default_factory=list)  # flags for a program, such as "-lcublas"
    minutes: int = 60  # after which the check is stopped

    @property
    def name(self) -> str:
        return self.source.stem

    @property
    def main_package(self) -> str:
        packages = [*self.debian, *self.pypi, *self.conda]
        return self.package or (re.split(r"[=<>~\[ ]", packages[0])[0] if packages else "")


def read(source: Path) -> Application:
    header = HEADER.search(source.read_text())
    try:
        if header is None:
            raise ValueError("it has no `/// app` comment")
        text = "\n".join(line.removeprefix(header[1]) for line in header[2].splitlines())
        application = Application(source, **tomllib.loads(text))
        if not application.kernels:
            raise ValueError("`kernels` is empty")
    except (TypeError, ValueError) as error:
        raise SystemExit(f"apps: {source}: {error}") from error
    return application


def all_applications() -> dict[str, Application]:
    sources = sorted(path for path in CHECKS.iterdir() if path.suffix in (".py", ".cu", ".cpp"))
    return {source.stem: read(source) for source in sources}
