"""The archive of ./dev package, unpacked far from the checkout. The dynamic linker says what each file would load."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ["BUILD_ROOT"])
SOURCE = Path(__file__).resolve().parents[2]
ENVIRONMENT = SOURCE / ".env"
GLIBC = r"/(lib(c|m|dl|rt|pthread)\.so|ld-linux)[^/]*$"
# It opens its own libraries after CUDA has started, as a program opens Mesa's.
HOST = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
int main(int argc, char** argv) {
  if (((int (*)(int))dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL), "cuInit"))(0) != 0) return 1;
  if (!dlopen("libcuvee-rocr.so", RTLD_NOW | RTLD_NOLOAD)) return puts("the machine's ROCr") < 0;
  for (int i = 1; i < argc; ++i) if (dlsym(dlopen(argv[i], RTLD_NOW), "the_hosts_own")) puts(argv[i]);
  return dlsym(RTLD_DEFAULT, "drmClose") || dlsym(RTLD_DEFAULT, "elf_begin");
}
"""


@unittest.skipUnless(ENVIRONMENT.exists(), "an archive is made of conda-forge's packages")
class Archive(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory())).resolve()
        command = [sys.executable, "-B", SOURCE / "tools/package/package.py", "--build", BUILD, "--compression=0"]
        archive = subprocess.check_output([*command, "--environment", ENVIRONMENT, "package", cls.folder], text=True)
        subprocess.run(["tar", "-xf", archive.strip(), "-C", cls.folder], check=True)
        cls.root = next(cls.folder.glob("*/bin")).parent.rename(cls.folder / "it's moved")
        cls.private = cls.root / "lib/cuvee"
        files = [path for path in cls.root.rglob("*") if path.is_file() and not path.is_symlink()]
        cls.binaries = {path: data for path in files if (data := path.read_bytes()).startswith(b"\x7fELF\x02")}

    def output_of(self, *command, **variables):
        variables = {"HOME": str(self.folder), "CUVEE_SIM": "gfx1100", "PATH": os.defpath} | variables
        result = subprocess.run(command, cwd=self.folder, env=variables, capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result.stdout

    def test_it_runs_its_example(self):
        output = self.output_of(self.root / "bin/cuvee", "run", self.private / "examples/primes")
        self.assertIn("counts 1229 primes below 10000.", output)

    def test_the_readme_and_the_examples_that_the_manual_names_are_at_the_top(self):
        pages = [self.root / "README.md", *(self.root / "docs").iterdir()]
        examples = {name for page in pages for name in re.findall(r" (examples/[\w.]+)", page.read_text())}
        self.assertIn("examples/saxpy.cu", examples)
        self.assertEqual([name for name in examples if not (self.root / name).exists()], [])

    def test_each_file_needs_only_the_archive_and_the_c_library(self):
        self.assertIn(self.private / "cuvee-worker", self.binaries)
        for file in self.binaries:
            listing = self.output_of("ldd", file, LD_LIBRARY_PATH=str(self.private))
            for library in re.findall(r"=> (.*?)(?: \(0x\w+\))?$", listing, re.M):
                is_inside = Path(library).resolve().is_relative_to(self.root)
                self.assertTrue(is_inside or re.search(GLIBC, library), f"{file.name} loads {library}")
            search = subprocess.check_output(["patchelf", "--print-rpath", file], text=True)
            self.assertRegex(search, r"\A(\$ORIGIN[^:]*:?)*\n?\Z", file.name)

    def test_no_library_looks_for_its_data_in_the_environment(self):
        for file in (self.private / "deps").iterdir():
            self.assertFalse(bytes(ENVIRONMENT.resolve()) in self.binaries[file], file.name)
        self.assertTrue(
            b"/usr/share/libdrm/amdgpu.ids\0" in self.binaries[self.private / "deps/libcuvee-drm_amdgpu.so.1"]
        )

    def test_a_program_gets_no_library_or_symbol_of_the_archives_in_place_of_its_own(self):
        names = [file.name.replace("cuvee-", "") for file in (self.private / "deps").iterdir()]
        self.assertIn("libdrm.so.2", names)
        own = self.folder / "own"
        own.mkdir()
        for output, flags, text in [("host", [], HOST), ("library", ["-shared"], "int the_hosts_own;")]:
            build = ["clang", "-fuse-ld=lld", "-xc", "-", *flags, "-o", own / output]
            subprocess.run(build, input=text, text=True, check=True)
        for name in names:
            shutil.copy(own / "library", own / name)
        found = self.output_of(self.root / "bin/cuvee", "run", own / "host", *names, LD_LIBRARY_PATH=str(own))
        if "the machine's ROCr" in found:
            self.skipTest("this machine has its own ROCr")
        self.assertEqual(found.split(), names)

    def test_nothing_holds_nvidias_runtime_or_came_from_nvcc(self):
        for file, data in self.binaries.items():
            symbols = subprocess.run(["llvm-nm", "--defined-only", file], capture_output=True, text=True, check=False)
            self.assertFalse(
                "__cudaRegisterFatBinary" in symbols.stdout or b"NVIDIA NVVM Compiler\n" in data, file.name
            )
        for file in [*self.root.rglob("*.ptx"), *self.root.rglob("*.fatbin")]:
            self.assertNotIn("NVIDIA NVVM Compiler", file.read_text(), file.name)

    def test_each_dependency_has_its_licence(self):
        licences = self.root / "share/doc/cuvee/licences"
        listed = re.findall(r"^(\S+) \S+ \S+: ", (licences / "README.txt").read_text(), re.M)
        self.assertLessEqual({"llvmdev", "rocr-runtime", "libdrm", "elfutils", "libnuma", "libstdcxx"}, set(listed))
        for name in listed:
            self.assertTrue(any(path.is_file() for path in (licences / name).rglob("[CLR][OIU][PCN]*")), name)
        self.assertIn("Version 3, 29 June 2007", (licences / "GPL-3.0.txt").read_text())
        self.assertIn("Apache License", (licences.parent / "LICENSE").read_text())


if __name__ == "__main__":
    unittest.main()
