"""The libraries of the corpus: installs each from its package, and extracts its PTX."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import conda


@dataclass(frozen=True)
class Library:
    package: str
    file_pattern: str


LIBRARIES = {
    "curand": Library("libcurand=10.4.0", "libcurand.so*"),
    "cublas": Library("libcublas=13.1.0", "libcublas.so*"),
    "cublaslt": Library("libcublas=13.1.0", "libcublasLt.so*"),
    "cusparse": Library("libcusparse=12.6.3", "libcusparse.so*"),
    "cusolver": Library("libcusolver=12.0.4", "libcusolver.so*"),
    "llama.cpp": Library("llama.cpp=7700=cuda130*", "libggml-cuda.so*"),
    "xgboost": Library("libxgboost=3.2.0=cuda129*", "libxgboost.so*"),
    "faiss": Library("libfaiss=1.10.0=cuda129*", "libfaiss.so*"),
}


def kernels_by_module(name: str, corpus: Path, tool: Path) -> dict[str, list[str]]:
    """The kernels of each PTX file in CORPUS/NAME, which is filled first if need be."""
    folder = corpus / name
    index = folder / "kernels.json"
    if not index.exists():
        library = LIBRARIES[name]
        print(f"corpus: extracting {name} from {library.package}", file=sys.stderr)
        prefix = corpus / "package"
        shutil.rmtree(prefix, ignore_errors=True)
        try:
            conda.install([library.package], prefix, dependencies=False)  # Nothing in the package is run.
        except conda.InstallError as error:
            sys.exit(f"corpus: {error}")
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run([tool, "extract", next(prefix.rglob(library.file_pattern)), folder], check=True)
        shutil.rmtree(prefix)

        # Found without cuvee's parser, so that a kernel which it overlooks counts as a failure.
        entry = re.compile(r"\.entry\s+([\w$]+)")
        found = {
            file.name: list(dict.fromkeys(entry.findall(file.read_text()))) for file in sorted(folder.glob("*.ptx"))
        }
        unfinished = index.with_suffix(".unfinished")
        unfinished.write_text(json.dumps(found))
        unfinished.rename(index)
    modules: dict[str, list[str]] = json.loads(index.read_text())
    return modules
