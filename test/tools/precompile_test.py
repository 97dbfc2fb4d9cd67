"""cuvee precompile. A program's own check judges the code, and the debug log shows whether a worker was started."""

import contextlib
import json
import os
import pty
import re
import shutil
import signal
import subprocess
import unittest

from command_test import BUILD, HEADER, SAMPLES, CommandTest

HERE = BUILD / "test/tools"
WORKER = "starting a compile worker"
STAND_IN = "took the precompiled"
ADVICE = "Run `cuvee precompile` on it again"


class PrecompileTest(CommandTest):
    def precompile(self, *arguments, status=0, **variables):
        """The numbers of kernels compiled, fitted, found and failed."""
        summary = self.cuvee("precompile", *arguments, status=status, **variables).stdout
        return tuple(map(int, re.findall(r" (\d+) ", summary)))

    def log_of_run(self, program, threads, gpu="gfx1100"):
        result = self.cuvee("run", "--sim", gpu, HERE / program, str(threads), CUVEE_LOG="debug")
        self.assertEqual(result.stdout, "right\n")
        return result.stderr


class LaterRuns(PrecompileTest):
    def test_no_launch_compiles_and_a_second_call_fits_the_code_to_those_that_were_made(self):
        total, *_ = self.precompile(HERE / "subject", CUVEE_SIM="gfx1100")
        first, second = self.log_of_run("subject", 96), self.log_of_run("subject", 96)
        self.assertNotIn(WORKER, first + second + self.log_of_run("subject", 1024))
        self.assertIn(STAND_IN, first)
        self.assertEqual((first.count(ADVICE), second.count(ADVICE)), (0, 1))
        self.assertEqual(self.precompile(HERE / "subject", "--arch", "gfx1100"), (0, 2, total - 2, 0))
        self.assertNotRegex(self.log_of_run("subject", 96), f"{WORKER}|{STAND_IN}|{ADVICE}")
        self.assertEqual(self.precompile(HERE / "subject", "--arch", "gfx1100"), (0, 0, total, 0))

    def test_bench_measures_the_same_code_with_and_without_it(self):
        def measured(**variables):
            arguments = ["bench", "--sim", "gfx1100", "-o", "result.json", "--", HERE / "subject", "96"]
            self.assertNotIn(STAND_IN, self.cuvee(*arguments, CUVEE_LOG="debug", **variables).stderr)
            kernels = json.loads((self.folder / "result.json").read_text())["kernels"]
            return sorted((kernel["name"], kernel["total"], kernel["vgprs"]) for kernel in kernels)

        self.precompile(HERE / "subject", "--arch", "gfx1100")
        self.assertEqual(measured(), measured(CUDA_CACHE_DISABLE="1"))

    def test_separate_compilation_and_a_gpu_with_modes_compile_nothing_either(self):
        self.precompile("--arch", "gfx90a", HERE / "subject_linked")
        self.assertNotIn(WORKER, self.log_of_run("subject_linked", 64, "gfx90a"))
        self.precompile("--arch", "gfx90a:sramecc+:xnack-", HERE / "subject_linked")
        self.assertNotRegex(self.log_of_run("subject_linked", 64, "gfx90a"), f"{WORKER}|{STAND_IN}")
        self.assertIn(WORKER, self.log_of_run("subject_linked", 64, "gfx1030"))


class Inputs(PrecompileTest):
    def test_compile_too_takes_the_objects_of_a_device_link_as_one_module(self):
        assembly = self.cuvee("compile", HERE / "subject_linked", "--arch=gfx1100", "--emit=asm", "-o", "-").stdout
        self.assertEqual(re.findall(r"\.amdhsa_kernel \w*?(number|triple)", assembly), ["number", "triple"])

    def test_a_folder_gives_each_module_once_and_libraries_can_be_left_out(self):
        (self.folder / "app/deep").mkdir(parents=True)
        (self.folder / "app/notes.py").write_text("print(sys.version)")
        for name in ("zstd.fatbin", "no-ptx.fatbin"):
            shutil.copy(SAMPLES / name, self.folder / "app/deep")
        shutil.copy(SAMPLES / "zstd.fatbin", self.folder / "app/copy")
        self.assertEqual(self.precompile(HERE / "subject", "--no-libraries", "--arch=gfx1100")[1:], (0, 0, 0))
        self.assertEqual(self.precompile(HERE / "subject", "--arch=gfx1100")[0], 1)
        self.assertEqual(self.precompile("app", "--arch=gfx1100")[0], 3)

    def test_a_library_that_is_not_found_is_named(self):
        shutil.copy(HERE / "subject", self.folder)
        self.assertIn("cannot find libsubject.so", self.cuvee("precompile", "subject", "--arch=gfx1100").stderr)

    def test_a_kernel_that_fails_is_named_and_the_others_are_kept(self):
        (self.folder / "k.ptx").write_text(HEADER + ".entry good() { ret; } .entry bad() { wgmma.fence.sync.aligned; }")
        self.assertIn("kernel bad", self.cuvee("precompile", "k.ptx", "--arch=gfx1100", status=1).stderr)
        compiled, _, _, failed = self.precompile("k.ptx", "--arch=gfx1100", status=1)
        self.assertEqual((compiled, failed), (0, 1))

    def test_ctrl_c_loses_nothing_and_a_terminal_sees_the_time_left(self):
        (self.folder / "k.ptx").write_text(HEADER + "".join(f".entry k{index}() {{ ret; }}\n" for index in range(200)))
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        variables = {"CUVEE_CACHE_DIR": str(self.folder / "cache"), "TERM": "xterm"}
        command = [BUILD / "cuvee", "precompile", "k.ptx", "--arch", "gfx1100"]
        with subprocess.Popen(
            command, cwd=self.folder, env=variables, stderr=theirs, preexec_fn=hear_ctrl_c
        ) as process:
            os.close(theirs)
            shown = b""
            while not re.search(rb"\[[#.]+\] [1-9]\d* of \d+ kernels compiled, about \d+ \w+.* left", shown):
                shown += os.read(ours, 4096)
            process.send_signal(signal.SIGINT)
        self.assertEqual(process.returncode, -signal.SIGINT)
        with contextlib.suppress(OSError):
            while True:
                shown += os.read(ours, 4096)
        self.assertIn(b"The same command goes on", shown)
        compiled, _, found, _ = self.precompile("k.ptx", "--arch", "gfx1100")
        self.assertTrue(compiled > 0 and found > 0 and compiled + found >= 200, (compiled, found))

    def test_work_that_would_be_lost_is_refused(self):
        (self.folder / "file").write_text("")
        for variables, pattern in (
            ({"CUDA_CACHE_DISABLE": "1"}, "no cache"),
            ({"CUVEE_CACHE_SIZE": "16K"}, "Raise CUVEE_CACHE_SIZE"),
            ({"CUVEE_CACHE_DIR": "file/cache"}, "cannot keep kernels"),
        ):
            result = self.cuvee("precompile", SAMPLES / "sample.ptx", "--arch=gfx1100", status=1, **variables)
            self.assertRegex(result.stderr, rf"\Acuvee: [^\n]*{pattern}[^\n]*\n\Z")

    def test_a_mistake_gets_one_line(self):
        (self.folder / "empty").mkdir()
        self.assert_refused(["precompile", "missing", "--arch=gfx1100"], "missing: No such file", 1)
        self.assert_refused(["precompile", "empty", "--arch=gfx1100"], "no PTX in empty", 1)
        self.assert_refused(["precompile", "empty", "--arch=gfx1100,gfx1o30"], r"Did you mean gfx1030\?", 2)
        no_ptx = self.cuvee("precompile", SAMPLES / "no-ptx.fatbin", "--arch=gfx1100", status=1)
        self.assertIn("-gencode", no_ptx.stderr)
        if not os.path.exists("/sys/class/kfd"):
            self.assert_refused(["precompile", SAMPLES / "sample.ptx"], "--arch", 2)


def hear_ctrl_c():
    """A shell's background job ignores it, and so would its children."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


if __name__ == "__main__":
    unittest.main()
