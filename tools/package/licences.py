"""Collects the licences of what an archive holds, from conda's records of the packages."""

import json
import shutil
from pathlib import Path
from typing import Any

from bundle import PackageError

# Those whose code is in cuvee's own files. The packages of the libraries that are copied whole are looked up.
COMPILED_IN = ["cli11", "fmt", "lld", "llvmdev", "nlohmann_json", "rocr-runtime", "spdlog", "xxhash"]
COMPILED_IN += ["libgcc-devel_linux-64", "libstdcxx-devel_linux-64"]
# GCC's packages hold only the exception to the GPL, and elfutils' only what the LGPL adds to it.
GPL_PACKAGE, GPL_FILE = "readline", "COPYING"

HEADING = """\
cuvee is under the Apache License 2.0, in ../LICENSE. It holds code of these conda-forge packages, each under the
licence in the folder of its name. GPL-3.0.txt completes those of GCC's libraries and elfutils. For a package under
the GPL or LGPL, the recipe there names the source that was built. The libraries in lib/cuvee/deps differ from the
packages' only in their names, paths and debugging information, and may be replaced.

"""


def info_of(package: dict[str, Any]) -> Path:
    info = Path(package["extracted_package_dir"], "info")
    if not info.is_dir():
        raise PackageError(f"conda's cache has lost the licence of {package['name']}. Remove .env, and try again.")
    return info


def collect(folder: Path, environment: Path, copied: list[Path]) -> None:
    records = [json.loads(path.read_text()) for path in (environment / "conda-meta").glob("*.json")]
    packages = {record["name"]: record for record in records}
    owners = {environment / file: record["name"] for record in records for file in record["files"]}
    index = HEADING
    for name in sorted({*COMPILED_IN, *(owners[file] for file in copied)}):
        package = packages[name]
        if "nvidia" in package["license"].lower():
            raise PackageError(f"the archive would hold a file of NVIDIA's, from {name}")
        is_gcc = "GCC-exception" in package["license"]
        texts = environment / "share/licenses/libstdc++" if is_gcc else info_of(package) / "licenses"
        shutil.copytree(texts, folder / name)
        if "GPL" in package["license"]:
            shutil.copytree(info_of(package) / "recipe", folder / name / "recipe")
        index += f"{name} {package['version']} {package['build']}: {package['license']}\n"
    shutil.copy(info_of(packages[GPL_PACKAGE]) / "licenses" / GPL_FILE, folder / "GPL-3.0.txt")
    (folder / "README.txt").write_text(index)
