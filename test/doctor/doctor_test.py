"""`cuvee doctor` and its selftest: on the simulator, and with scripts in place of the programs that it runs."""

import getpass
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ["BUILD_ROOT"])
WORKING_PROBE = r"""[ -e "$HOME/wedged" ] && exit 1
[ $# = 1 ] || printf 'rocr\t/opt/rocm/lib/libhsa-runtime64.so.1\t1.14.0\tnew\ngpu\tgfx1201\tA Radeon\n'"""


class DoctorTest(unittest.TestCase):
    command = BUILD / "cuvee"

    def setUp(self):
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        (self.home / "tmp").mkdir()
        self.variables = {"HOME": str(self.home), "TMPDIR": str(self.home / "tmp"), "PATH": os.defpath}
        self.variables["CUVEE_SIM"] = "gfx1100"

    def start(self, *arguments, **variables):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "cwd": self.home}
        return subprocess.Popen([self.command, "doctor", *arguments], env=self.variables | variables, **options)

    def doctor(self, *arguments, status=0, **variables):
        with self.start(*arguments, **variables) as process:
            output = process.communicate(timeout=500)[0]
        self.assertEqual(process.returncode, status, output)
        self.assertEqual(list((self.home / "tmp").iterdir()), [])
        return output

    def report(self, name="cuvee-selftest.txt"):
        return (self.home / name).read_text()


class OnTheSimulator(DoctorTest):
    def test_each_gpu_runs_a_kernel_in_the_order_that_programs_see(self):
        output = self.doctor(CUVEE_SIM="gfx1035,gfx1013,gfx1100")
        self.assertRegex(output, r"warning +ROCr +skipping .*gfx1013.*\nok +ROCr +version \d+\.\d+")
        self.assertRegex(output, r"ok +GPU 0 +gfx1100, .*7900.*right result\nok +GPU 1 +gfx1035, .*integrated")

    def test_a_slot_without_atomics_has_a_fix(self):
        self.assertRegex(self.doctor(CUVEE_SIM_BUS="no-atomics"), r"warning +GPU 0 .*PCIe atomics.*\n +fix: +Move")

    def test_hidden_gpus_are_a_problem(self):
        self.assertRegex(self.doctor(status=1, CUDA_VISIBLE_DEVICES="7"), "fix: +CUDA_VISIBLE_DEVICES='7'")

    def test_a_part_of_each_program_passes(self):
        for only, gpu, expected in [
            ("RDNA4 and each CDNA", "gfx1030", r"instructions: .* skipped"),
            ("shifts and permutes", "gfx1030", r"instructions: logic, .* passed"),
            ("hgemm_wmma", "gfx1100", r"bench: .* passed .* 0 of 16384 values wrong"),
            ("api: cooperative", "gfx1030", r"api: cooperative \.\.\. passed"),
            ("api: modules", "gfx1030", r"api: modules \.\.\. passed"),
        ]:
            self.doctor("--selftest", "--sim", gpu, "--sample=256", "--only", only, "--report=report")
            self.assertRegex(self.report("report"), expected)

    def test_a_mistake_gets_one_line(self):
        for arguments, expected in [
            (["--selftest", "--only", "sofmax"], "Did you mean softmax"),
            (["--selftest", "--sample", "0"], "--sample"),
            (["--only", "api"], "--selftest"),
            (["--sim", "gfx110"], "gfx110"),
        ]:
            self.assertRegex(self.doctor(*arguments, status=2), rf"\Acuvee: .*{expected}.*\n\Z")
        self.assertRegex(
            self.doctor("--selftest", "--report=no/such", status=1), r"\Acuvee: cannot write no/such.*\n\Z"
        )


class WithScripts(DoctorTest):
    def setUp(self):
        super().setUp()
        self.folder = self.home / "it's here"
        (self.folder / "selftest").mkdir(parents=True)
        self.command = shutil.copy(BUILD / "cuvee", self.folder)
        for file in [BUILD / "libcuda.so.1", BUILD / "cuvee-worker", *BUILD.glob("libcuvee-loader-*.so")]:
            (self.folder / file.name).symlink_to(file)
        self.script("cuvee-probe", WORKING_PROBE)
        for program in ("instructions", "bench", "api"):
            self.parts(program, fine="true")

    def script(self, name, text):
        (self.folder / name).write_text(f"#!/bin/sh\n{text}\n")
        (self.folder / name).chmod(0o755)

    def parts(self, program, **parts):
        cases = "".join(f"{name}) {text};;\n" for name, text in parts.items())
        self.script(f"selftest/{program}", f"case $2 in\n{cases}*) printf '%s\\n' {' '.join(parts)};;\nesac")

    def test_each_trouble_with_rocr_or_a_gpu_has_a_fix(self):
        for probe, status, expected in [
            (WORKING_PROBE.replace("new", "old"), 0, r"warning +ROCr .*before ROCm 6.2.*\n +fix: +Install"),
            ("echo cuvee: cannot load libhsa; exit 1", 1, r"problem +ROCr .*cannot load.*\n +fix: +Install ROCr"),
            ("echo A newer ROCr may.; exit 1", 1, r"fix: +Install a newer ROCr"),
            ("kill -SEGV $$", 1, r"problem +ROCr .*crashed: Segmentation fault\n +fix: .*dmesg"),
            (f"[ $1 ] && echo it gave 7 && exit 1\n{WORKING_PROBE}", 1, r"problem +GPU 0 .*\n +it gave 7\n +fix:"),
        ]:
            self.script("cuvee-probe", probe)
            self.assertRegex(self.doctor(status=status), expected)

    def test_a_failure_a_crash_or_a_hang_costs_only_its_part(self):
        self.parts("instructions", wrong="echo 7 is not 8; exit 1", crash="kill -ABRT $$", other="exit 77")
        self.parts("bench", hang="echo so far; sleep 500", timed="echo result: $CUVEE_TEST_CARD $CUVEE_TEST_SHARE")
        self.doctor("--selftest", "--timeout=5", status=1)
        self.assertRegex(
            self.report(),
            r"wrong \.\.\. failed with status 1 .*\n    7 is not 8\n.*crash \.\.\. crashed: Aborted.*\n.*skipped.*\n"
            r".*hang \.\.\. hung.*\n    so far\n.*timed \.\.\. passed .*: gfx1201 1\n.*api: fine \.\.\. passed.*\n\n"
            r"2 passed, 3 failed, 1 skipped, 0 not run\n\Z",
        )

    def test_three_hangs_end_a_program(self):
        self.parts("api", **dict.fromkeys("abcd", "sleep 500"))
        self.doctor("--selftest", "--timeout=1", "--only=api", status=1)
        self.assertIn("0 passed, 3 failed, 0 skipped, 1 not run", self.report())

    def test_a_gpu_that_stops_working_ends_the_selftest(self):
        self.parts("bench", last='touch "$HOME/wedged"; exit 1')
        self.doctor("--selftest", status=1)
        self.assertRegex(self.report(), "no longer runs .*\n\n1 passed, 1 failed, 0 skipped, 1 not run")
        self.doctor("--selftest", status=1)
        self.assertRegex(self.report("cuvee-selftest-2.txt"), "(?s)problem +ROCr.*No test was run")

    def test_the_report_outlives_a_signal_and_a_machine_that_stops(self):
        for name, status, end in [("TERM", 143, "was interrupted(?s:.*)2 not run\n"), ("KILL", -signal.SIGKILL, "")]:
            self.parts("bench", fatal=f"kill -{name} $PPID; sleep 5")
            with self.start("--selftest", "--report=report") as process:
                process.communicate()
            self.assertEqual(process.returncode, status)
            self.assertRegex(self.report("report"), rf"fine \.\.\. passed.*\n.*fatal \.\.\. {end}\Z")

    def test_the_users_variables_and_cache_do_not_reach_a_part(self):
        self.parts("api", clean='[ -z "$CUDA_LAUNCH_BLOCKING$CUVEE_CC" ] && [ "$CUVEE_CACHE_DIR" = "$PWD/cache" ]')
        self.doctor("--selftest", CUDA_LAUNCH_BLOCKING="1", CUVEE_CC="7.5", CUVEE_CACHE_DIR=str(self.home / "mine"))

    def test_the_report_has_no_personal_details(self):
        secrets = [getpass.getuser(), socket.gethostname(), "wilhelmina", str(self.home), "4a5b6c7d8e9f0011", "acme"]
        self.parts("api", tell='echo "$0"; echo "$PWD"; id -un; uname -n; echo $USER /srv/acme/a.so "\033[2J"; exit 1')
        self.doctor("--selftest", status=1, USER="wilhelmina", ROCR_VISIBLE_DEVICES="GPU-4a5b6c7d8e9f0011")
        self.assertIn("<user> .../a.so \\x1b[2J", self.report())
        for secret in secrets:
            self.assertNotRegex(self.report(), rf"(?<![\w<]){secret}(?![\w>])")

    def test_a_build_without_the_selftest_says_so(self):
        shutil.rmtree(self.folder / "selftest")
        self.assertRegex(self.doctor("--selftest", status=1), r"\Acuvee: .*without its selftest.*\n\Z")


if __name__ == "__main__":
    unittest.main()
