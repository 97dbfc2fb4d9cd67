"""`cuvee run` gives a program cuvee's libraries, however it looks for them, beside a mock of NVIDIA's."""

import os
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ["BUILD_ROOT"]).resolve()
COMPILER = shlex.split(os.environ["COMPILER"])

# Both say 1, where cuvee's say 13000.
OTHER_DRIVER = """
    int cuDriverGetVersion(int* version) { *version = 1; return 0; }
    int nvmlSystemGetCudaDriverVersion(int* version) { *version = 1; return 0; }"""
LINKED = """
    #include <stdio.h>
    int cuDriverGetVersion(int*);
    int main(void) { int version = 0; cuDriverGetVersion(&version); printf("%d", version); }"""
OPENER = """
    #define _GNU_SOURCE
    #include <dlfcn.h>
    #include <stdio.h>
    int main(int count, char** words) {
      int version = 0;
      void* library = dlopen(words[1], RTLD_NOW | RTLD_DEEPBIND);
      if (library) ((int (*)(int*))dlsym(library, words[2]))(&version);
      printf("%d", version);
    }"""

# It gives the option that it was compiled with as its PTX, and a cubin for sm_50.
OTHER_NVRTC = r"""
    #include <stdio.h>
    #include <string.h>
    static char ptx[99];
    int nvrtcCompileProgram(void* program, int count, char** options) {
      sprintf(ptx, ".version 7.0\n.target sm_50\n// %s %s\n", NAME, options[0]);
      return 0;
    }
    int nvrtcGetPTXSize(void* program, size_t* size) { *size = sizeof ptx; return 0; }
    int nvrtcGetPTX(void* program, char* text) { sprintf(text, "%s", ptx); return 0; }
    int nvrtcGetCUBINSize(void* program, size_t* size) { *size = strstr(ptx, "=sm_") ? 9 : 0; return 0; }
    int nvrtcGetCUBIN(void* program, char* bytes) { strcpy(bytes, "// real\n"); return 0; }"""
# It opens the driver only after it has compiled, as the CUDA runtime may.
LATE_DRIVER = """
    #define _GNU_SOURCE
    #include <dlfcn.h>
    #include <stdio.h>
    #include <string.h>
    int nvrtcCompileProgram(void*, int, char**), nvrtcGetCUBINSize(void*, size_t*), nvrtcGetCUBIN(void*, char*);
    int (*kept)(void*, char*) = nvrtcGetCUBIN;
    int main(void) {
      char cubin[999] = "", *option = "-arch=sm_50";
      for (size_t size, round = 0; round < 2; ++round) {
        nvrtcCompileProgram(cubin, 1, &option);
        dlopen("libcuda.so.1", RTLD_NOW);
        nvrtcGetCUBINSize(cubin, &size);
        kept(cubin, cubin);
        printf("%s", (char*)memmem(cubin, size, "// ", 3) + 3);
      }
    }"""
ASK_FOR_CUBIN = """
    #define _GNU_SOURCE
    #include <dlfcn.h>
    #include <stdio.h>
    #include <string.h>
    int nvrtcCompileProgram(void*, int, char**), nvrtcGetCUBIN(void*, char*);
    void ask(int (*compile)(void*, int, char**), int (*get)(void*, char*)) {
      char cubin[999] = "", *option = "-arch=sm_50";
      compile(cubin, 1, &option);
      get(cubin, cubin);
      char* comment = memmem(cubin, sizeof cubin, "// ", 3);
      printf("%s", comment ? comment + 3 : "");
    }
    int main(int count, char** paths) {
      ask(nvrtcCompileProgram, nvrtcGetCUBIN);
      while (*++paths) {
        void* library = dlopen(*paths, RTLD_NOW);
        ask(dlsym(library, "nvrtcCompileProgram"), dlsym(library, "nvrtcGetCUBIN"));
        dlclose(library);
      }
    }"""


class Loader(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.other = cls.library("other/libcuda.so.1", OTHER_DRIVER, "-Wl,-soname,libcuda.so.1")
        for name in ("libcuda.so", "libcuda.so.580.65.06", "libnvidia-ml.so.1", "libcuda.so.plugin", "libcudart.so"):
            cls.other.with_name(name).write_bytes(cls.other.read_bytes())
        cls.rpath = f"-Wl,--disable-new-dtags,-rpath,{cls.other.parent}"
        cls.linked = cls.build("linked", LINKED, cls.other, cls.rpath)
        cls.opener = cls.build("opener", OPENER, cls.rpath)

    @classmethod
    def build(cls, name, source, *flags):
        output = cls.folder / name
        output.parent.mkdir(exist_ok=True)
        command = [*COMPILER, "-w", "-xc", "-", "-xnone", *flags, "-Wl,--as-needed", "-o", output]
        subprocess.run(command, input=source, text=True, check=True)
        return output

    @classmethod
    def library(cls, name, source, *flags):
        return cls.build(name, source, "-shared", "-fPIC", *flags)

    def output(self, *command, **variables):
        result = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=120)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        return result.stdout

    def on_cuvee(self, *command, **variables):
        return self.output(BUILD / "cuvee", "run", *command, **variables)

    def assert_redirected(self, *command, **variables):
        with self.subTest(command=command):
            self.assertEqual(self.output(*command, **{"LD_LIBRARY_PATH": BUILD} | variables), "1")
            self.assertEqual(self.on_cuvee(*command, **variables), "13000")

    def test_an_rpath_does_not_lead_to_the_other_driver(self):
        self.assert_redirected(self.linked)
        self.assert_redirected(self.opener, "libcuda.so.1", "cuDriverGetVersion")
        self.assert_redirected(self.opener, "libcuda.so", "cuDriverGetVersion")
        self.assert_redirected(self.opener, "libnvidia-ml.so.1", "nvmlSystemGetCudaDriverVersion")

    def test_nor_does_an_absolute_path(self):
        for name in ("libcuda.so.1", "libcuda.so.580.65.06"):
            self.assert_redirected(self.opener, self.other.with_name(name), "cuDriverGetVersion")
        nameless = self.library("nameless/libcuda.so", OTHER_DRIVER)
        self.assert_redirected(self.build("linked_by_path", LINKED, nameless))

    def test_nor_does_a_launcher_that_sets_its_own_library_path(self):
        script = f"LD_LIBRARY_PATH={self.other.parent} {self.build('plain', LINKED, self.other)}; true"
        self.assert_redirected("/bin/sh", "-c", script)

    def test_other_libraries_are_left_alone(self):
        for name in ("libcuda.so.plugin", "libcudart.so"):
            self.assertEqual(self.on_cuvee(self.opener, name, "cuDriverGetVersion"), "1")

    def test_each_nvrtc_gets_the_layer_and_keeps_its_own_calls(self):
        first = self.library("libnvrtc.so.12", OTHER_NVRTC, '-DNAME="first"', "-Wl,--hash-style=gnu")
        second = self.library("libnvrtc-672ee683.so.11.2", OTHER_NVRTC, '-DNAME="second"', "-Wl,--hash-style=sysv")
        # More often than there is room for libraries at once.
        printed = self.on_cuvee(self.build("asker", ASK_FOR_CUBIN, first), *[second] * 10, first)
        self.assertEqual(printed.splitlines(), [f"{n} -arch=compute_50" for n in ["first", *["second"] * 10, "first"]])

    def test_the_library_path_alone_starts_the_layer_when_the_driver_is_loaded(self):
        nvrtc = self.library("libnvrtc.so.13", OTHER_NVRTC, '-DNAME="linked"')
        for binding in ("now", "lazy"):
            program = self.build("late", LATE_DRIVER, nvrtc, "-pie", "-fPIE", f"-Wl,-z,relro,-z,{binding}")
            self.assertEqual(
                self.output(program, LD_LIBRARY_PATH=BUILD), "linked -arch=sm_50\nlinked -arch=compute_50\n"
            )
            self.assertEqual(self.on_cuvee(program), "linked -arch=compute_50\n" * 2)

    def test_a_run_within_a_run_hooks_once_and_keeps_other_settings(self):
        show = ["/bin/sh", "-c", 'echo "$LD_AUDIT $GLIBC_TUNABLES"']
        once = self.on_cuvee(*show, GLIBC_TUNABLES="glibc.malloc.perturb=1")
        self.assertIn(":glibc.malloc.perturb=1", once)
        self.assertEqual(self.on_cuvee(BUILD / "cuvee", "run", *show, GLIBC_TUNABLES="glibc.malloc.perturb=1"), once)

    def test_a_library_with_as_much_static_thread_storage_as_jemalloc_loads(self):
        source = "__thread char own[3000]; int cuDriverGetVersion(int* version) { return *version = ++own[*version]; }"
        library = self.library("libstorage.so", source, "-ftls-model=initial-exec")
        self.assertEqual(self.on_cuvee(self.build("storage", LINKED, library)), "1")

    @unittest.skipUnless(Path("/lib/ld-linux.so.2").exists(), "the machine runs no 32-bit programs")
    def test_a_32_bit_child_runs_without_complaint(self):
        source = 'void _start(void) { __asm__("int $0x80" : : "a"(1), "b"(0)); }'
        flags = ["-m32", "-nostdlib", "-pie", "-fPIE", "-Wl,--dynamic-linker=/lib/ld-linux.so.2"]
        self.assertEqual(self.on_cuvee("/bin/sh", "-c", f"{self.build('small', source, *flags)} && echo ran"), "ran\n")


if __name__ == "__main__":
    unittest.main()
