"""cuvee inspect. What a file holds is judged by cuobjdump and llvm-cxxfilt, and what fails by `cuvee compile`."""

import json
import os
import re
import shutil
import subprocess
import sys
import unittest

from command_test import BUILD, HEADER, KERNELS, SAMPLES, CommandTest

HERE = BUILD / "test/tools"
RUNS_PARTLY, DOES_NOT_RUN = 3, 4


def kernels_in(report):
    return {kernel["name"]: kernel for module in report["modules"] for kernel in module["kernels"]}


def states_in(report):
    return {name: kernel["state"] for name, kernel in kernels_in(report).items()}


def cuobjdump(*arguments):
    return subprocess.check_output([os.environ["CUOBJDUMP"], *arguments], text=True)


class InspectTest(CommandTest):
    def inspect(self, file, *arguments, status=0, **variables):
        return json.loads(self.cuvee("inspect", file, "--json", *arguments, status=status, **variables).stdout)

    def write_ptx(self, kernels, before=""):
        registers = ".reg .b32 %r<2>; .reg .b64 %a; .reg .b128 %q; .reg .pred %p;"
        text = "".join(f".entry {name}() {{ {registers}\n{body}\nret; }}\n" for name, body in kernels.items())
        (self.folder / "k.ptx").write_text(HEADER + before + text)


class Contents(InspectTest):
    def test_every_kind_of_file_has_its_kernels_listed(self):
        for name in ("sample.ptx", "plain.fatbin", "lz4.fatbin", "zstd.fatbin", "libsample.so"):
            with self.subTest(name=name):
                report = self.inspect(SAMPLES / name)
                self.assertEqual(states_in(report), dict.fromkeys(KERNELS, "translated"))
                self.assertEqual(report["verdict"]["runs"], "yes")

    def test_a_fatbinary_has_the_targets_that_cuobjdump_lists(self):
        (module,) = self.inspect(SAMPLES / "zstd.fatbin")["modules"]
        for field, flag in (("ptx_targets", "-lptx"), ("cubin_targets", "-lelf")):
            self.assertCountEqual(module[field], re.findall(r"sm_\w+", cuobjdump(flag, SAMPLES / "zstd.fatbin")))

    def test_a_program_has_its_librarys_kernels_too_with_their_names_demangled(self):
        kernels = kernels_in(self.inspect(HERE / "subject"))
        ptx = cuobjdump("-ptx", HERE / "subject") + cuobjdump("-ptx", HERE / "libsubject.so")
        self.assertCountEqual(kernels, re.findall(r"\.entry (\w+)", ptx))
        self.assertEqual(len(kernels), 2)
        text = self.cuvee("inspect", HERE / "subject").stdout
        for name, kernel in kernels.items():
            self.assertEqual(kernel["demangled"], self.llvm("llvm-cxxfilt", name).strip())
            self.assertIn(kernel["demangled"], text)
        self.assertRegex(text, r"Verdict: It should run.*\nNext: Run it: cuvee run \S+/subject\n\Z")

    def test_the_objects_of_separate_compilation_are_one_module(self):
        modules = [module for module in self.inspect(HERE / "subject_linked")["modules"] if module["kernels"]]
        self.assertEqual([len(module["kernels"]) for module in modules], [2])

    def test_machine_code_alone_will_not_run_and_gets_advice(self):
        for name, advice in {
            "no-ptx.fatbin": "-gencode arch=compute_86,code=compute_86",
            "sample.cubin": "-ptx",
        }.items():
            report = self.inspect(SAMPLES / name, status=DOES_NOT_RUN)
            self.assertEqual(states_in(report), dict.fromkeys(KERNELS, "no_ptx"))
            self.assertIn(advice, report["verdict"]["next_steps"][0])

    def test_a_code_object_runs_only_on_its_own_gpu(self):
        self.cuvee("compile", SAMPLES / "sample.ptx", "--kernel", "scale", "--arch", "gfx1030", "-o", "k.hsaco")
        self.assertEqual(states_in(self.inspect("k.hsaco", CUVEE_SIM="gfx1030")), {"scale": "native"})
        self.assertIn(
            "built for gfx1030", self.cuvee("inspect", "k.hsaco", "--arch=gfx90a", status=DOES_NOT_RUN).stdout
        )


class Forms(InspectTest):
    def test_each_check_fails_the_kernels_that_compile_fails(self):
        kernels = {f"good{index}": "add.u32 %r0, %r1, 1;" for index in range(6)}
        kernels |= {f"wide{index}": "add.u32 %r0, %r1, 1; L: @!%p atom.exch.b128 %q, [%a], %q;" for index in range(6)}
        kernels |= {"counter": "mov.u32 %r0, %pm0;", "lane": "mov.u32 %r0, %laneid; // wgmma.fence;"}
        kernels |= {"caller": "call hopper;", "lost": "call elsewhere;"}
        self.write_ptx(kernels, ".extern .func elsewhere();\n.func hopper() { wgmma.fence.sync.aligned; }\n")
        errors = self.cuvee("compile", "k.ptx", "--arch", "gfx1100", "--emit=ll", "-o", "out", status=1).stderr
        failed = set(re.findall(r"cannot compile kernel (\w+)", errors))
        self.assertLessEqual({"wide0", "wide5", "caller", "lost"}, failed)
        for check, passed in (("forms", "forms_known"), ("translate", "translated"), ("compile", "compiled")):
            report = self.inspect("k.ptx", "--check", check, status=RUNS_PARTLY)
            states = states_in(report)
            self.assertEqual({name for name in states if states[name] == "fails"}, failed)
            self.assertEqual(states["good5"], passed)
            self.assertEqual(report["missing_forms"][0]["kernels"], 6)
            self.assertRegex(report["missing_forms"][0]["form"], r"atom.*b128")

    def test_a_kernel_has_all_its_forms_of_other_gpus_named_with_their_places(self):
        self.write_ptx({"k": "wgmma.fence.sync.aligned;\n  wgmma.commit_group.sync.aligned;"})
        lacks = kernels_in(self.inspect("k.ptx", status=DOES_NOT_RUN))["k"]["lacks"]
        expected = {"wgmma.fence.sync.aligned": "k.ptx:5:1", "wgmma.commit_group.sync.aligned": "k.ptx:6:3"}
        self.assertEqual({lack["form"]: lack["place"] for lack in lacks}, expected)

    def test_the_verdict_owns_up_to_what_was_not_checked(self):
        self.write_ptx({"k": ".shared .b32 tile[20000]; ld.volatile.shared.u32 %r0, [tile];"})
        self.assertEqual(self.inspect("k.ptx", "--check", "none")["verdict"]["runs"], "unknown")
        self.assertIn("--check compile", "".join(self.inspect("k.ptx")["verdict"]["not_checked"]))
        self.inspect("k.ptx", "--check", "compile", status=DOES_NOT_RUN)

    def test_invalid_ptx_is_shown_with_its_place(self):
        self.write_ptx({"good": "", "k": "rett;"})
        self.assertRegex(self.cuvee("inspect", "k.ptx", status=DOES_NOT_RUN).stdout, r"k.ptx:8:1: .*rett")


class Links(InspectTest):
    def test_missing_calls_and_nvidias_libraries_are_named_and_nothing_is_run(self):
        report = self.inspect(HERE / "importer", status=RUNS_PARTLY)
        calls = {call["name"]: call["feature"] for call in report["missing_calls"]}
        self.assertCountEqual(calls, ["cuMulticastCreate", "cudaImportExternalMemory"])
        self.assertEqual(calls["cuMulticastCreate"], "multicast")
        libraries = {library["name"]: library["support"] for library in report["libraries"]}
        self.assertEqual(libraries, {"libcuda.so.1": "replaced", "libcudart.so.13": "works"})
        self.assertEqual(states_in(report), {"in_a_string": "translated", "crowded": "translated"})
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_a_program_without_its_library_will_not_run_until_the_path_has_it(self):
        shutil.copy(HERE / "subject", self.folder)
        self.assertIn("libsubject.so", self.inspect("subject", status=DOES_NOT_RUN)["verdict"]["summary"])
        self.assertEqual(len(kernels_in(self.inspect("subject", LD_LIBRARY_PATH=str(HERE)))), 2)


class Mistakes(InspectTest):
    def test_a_wrong_file_gets_one_line(self):
        for name, text in {
            "empty": "",
            "k.cu": "__global__ void k() {}",
            "start": "#!/bin/sh\n",
            "a.exe": "MZ",
            "k.s": "s_endpgm\namdhsa.target: gfx1100",
            "k.ll": "ret void",
        }.items():
            (self.folder / name).write_text(text)
        (self.folder / "half.fatbin").write_bytes((SAMPLES / "zstd.fatbin").read_bytes()[:200])
        (self.folder / "half.so").write_bytes((SAMPLES / "libsample.so").read_bytes()[:9000])
        os.mkfifo(self.folder / "pipe")
        for file, pattern in {
            "hlaf.so": r"hlaf.so: No such file.*Did you mean half.so\?",
            "sh": r"Did you mean \S*bin/sh\?",
            ".": "is a folder",
            "pipe": "not a regular file",
            "empty": "empty is not PTX",
            "k.cu": "nvcc",
            "start": "is a script",
            "a.exe": "Linux",
            "k.s": "assembly.*cuvee compile",
            "k.ll": "LLVM IR.*CUVEE_REPLACE_DIR",
            "half.fatbin": "half.fatbin: .*damaged",
            "half.so": "half.so is a damaged",
            sys.executable: "no CUDA code",
        }.items():
            self.assert_refused(["inspect", file], pattern, 1)
        self.assert_refused(["inspect", "empty", "--arch", "gfx110O"], r"Did you mean gfx1100\?", 2)
        self.assert_refused(["inspect", "empty", "--check", "from"], "forms", 2)

    def test_a_name_stays_text(self):
        name = os.fsdecode(b'a "b" \x1b[2J\xff.ptx')
        shutil.copy(SAMPLES / "sample.ptx", self.folder / name)
        self.assertEqual(self.inspect(name)["file"], 'a "b" \x1b[2J\ufffd.ptx')
        self.assertIn(r'a "b" \x1b[2J\xff.ptx', self.cuvee("inspect", name).stdout)


if __name__ == "__main__":
    unittest.main()
