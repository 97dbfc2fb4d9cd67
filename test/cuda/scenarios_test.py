"""What a user meets around a program: failures and their messages, the cache, an installed copy and the demo."""

import os
import re
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

from runner import run

BUILD = Path(os.environ["BUILD_ROOT"])
SOURCE = Path(__file__).resolve().parents[2]
PROGRAMS = BUILD / "test/cuda"
GPUS = ("gfx1030", "gfx1100")


def run_built(program, *arguments, **variables):
    return run([PROGRAMS / program, *arguments], LD_LIBRARY_PATH=BUILD, **variables)


class Scenario(unittest.TestCase):
    def folder(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        return Path(folder.name)

    def assert_ran_quietly(self, result):
        self.assertTrue(result.passed and result.kernels, result)
        self.assertEqual(result.stderr, "")


class Failures(Scenario):
    @unittest.skipIf(Path("/dev/kfd").exists(), "this machine may have a GPU")
    def test_without_a_gpu_one_line_says_what_is_missing_and_how_to_simulate_one(self):
        result = run_built("failures", "no-gpu")
        self.assertTrue(result.passed, result)
        self.assertRegex(result.stderr, r"\Acuvee: [^\n]*AMD GPU[^\n]*CUVEE_SIM=gfx[^\n]*\n\Z")

    def test_an_unknown_gpu_is_named_and_nothing_is_used_in_its_place(self):
        result = run_built("failures", "no-gpu", CUVEE_SIM="gfx42")
        self.assertTrue(result.passed, result)
        self.assertRegex(result.stderr, r"gfx42.*gfx1100")

    def test_a_kernel_without_ptx_gets_advice_on_rebuilding(self):
        result = run_built("failures_without_ptx", "no-ptx", CUVEE_SIM="gfx1100")
        self.assertTrue(result.passed, result)
        self.assertRegex(result.stderr, r"(?s)sm_90.*no PTX.*-gencode arch=compute_\d+,code=compute_\d+")
        self.assertEqual(result.kernels, [])

    def test_invalid_ptx_is_shown_with_its_place_and_the_program_goes_on(self):
        result = run_built("ptx_text", "invalid", CUVEE_SIM="gfx1100")
        self.assertTrue(result.passed, result)
        self.assertRegex(result.stderr, r"(?s):24:30\b.*mad\.lo\.u32 %value, %value, %typo")
        self.assertEqual(result.kernels, ["scale"])

    def test_a_wild_pointer_is_an_illegal_address_and_the_kernel_is_named(self):
        for gpu in GPUS:
            for address in ("0", "0x123400000000", "0xdeadbeefdeadbee0"):
                with self.subTest(gpu=gpu, address=address):
                    result = run_built("failures", "wild-pointer", address, CUVEE_SIM=gpu)
                    self.assertTrue(result.passed, result)
                    self.assertIn("store_answer", result.stderr)
                    self.assertEqual(len(result.kernels), 1)

    def test_a_bad_access_is_traced_to_its_thread_its_allocation_and_its_source_line(self):
        source = SOURCE / "test/cuda/failures.cu"
        line = next(number for number, text in enumerate(source.read_text().splitlines(), 1) if "rows[" in text)
        for situation, block, thread, offset, place in [
            ("overrun", 3, 5, 1 << 21, "0 bytes past the end of the allocation at {:#x}, whose pages hold 2097152"),
            ("freed", 0, 0, 40, "40 bytes into the allocation at {:#x}, whose pages hold 2097152 bytes and were freed"),
        ]:
            with self.subTest(situation):
                result = run_built("failures", situation, CUVEE_SIM="gfx1100")
                self.assertTrue(result.passed, result)
                start = int(result.stdout.split()[0], 16)
                self.assertRegex(
                    result.stderr,
                    rf"store_row.* block \({block}, 0, 0\), thread \({thread}, 0, 0\), from \S*failures.cu:{line}\. "
                    rf"{start + offset:#x} is {place.format(start)}",
                )


class Lanes(Scenario):
    CASES = ("two-places", "out-of-turn", "across-rows")

    def test_a_meeting_that_lock_step_splits_fails_the_launch_and_names_the_remedy(self):
        for case in self.CASES:
            with self.subTest(case=case):
                result = run_built("waiting_lanes", case, CUVEE_SIM="gfx1100")
                self.assertIn("status 719, expected 0", result.stdout)
                self.assertRegex(result.stderr, r"(?s)kernel \w+ has lanes.*CUVEE_LANES=independent")

    def test_independent_lanes_meet_anywhere(self):
        for gpu in GPUS:
            for case in self.CASES:
                with self.subTest(gpu=gpu, case=case):
                    self.assert_ran_quietly(run_built("waiting_lanes", case, CUVEE_SIM=gpu, CUVEE_LANES="independent"))

    def test_the_cache_keeps_the_policies_apart(self):
        cache = self.folder()
        for policy, passes, fails in (
            ("unchecked", False, False),
            ("checked", False, True),
            ("independent", True, False),
        ):
            result = run_built("waiting_lanes", "two-places", cache=cache, CUVEE_SIM="gfx1100", CUVEE_LANES=policy)
            self.assertEqual((result.passed, "has lanes" in result.stderr), (passes, fails), result)


class CompileAhead(Scenario):
    def test_a_small_module_gets_as_many_more_workers_as_the_variable_says(self):
        for count in (0, 2):
            result = run_built("kernel_features", CUVEE_SIM="gfx1100", CUVEE_COMPILE_AHEAD=count, CUVEE_LOG="debug")
            self.assertTrue(result.passed, result)
            self.assertEqual(result.stderr.count("starting a compile worker"), 1 + count)


class SystemCompiler(Scenario):
    @unittest.skipUnless((PROGRAMS / "kernel_features_system_compiler").exists(), "there is no /usr/bin/g++")
    def test_a_program_keeps_the_system_libstdcxx(self):
        result = run_built("kernel_features_system_compiler", CUVEE_SIM="gfx1100", LD_DEBUG="libs")
        self.assertTrue(result.passed and result.kernels, result)
        first = next(line for line in result.stderr.splitlines() if "calling init" in line and "libstdc++" in line)
        self.assertRegex(first, r"calling init: (/usr)?/lib")


class Installed(Scenario):
    def setUp(self):
        # Installed in one place and used from another, whose name has a space.
        folder = self.folder()
        install = ["meson", "install", "-C", BUILD, "--no-rebuild", "--quiet", "--destdir", folder / "first"]
        subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
        (folder / "first").rename(folder / "moved here")
        self.command = next(folder.glob("**/bin/cuvee"))
        self.library = next(folder.glob("**/libcuda.so.1")).parent

    def test_the_library_path_alone_runs_a_program(self):
        for gpu in GPUS:
            self.assert_ran_quietly(run([PROGRAMS / "kernel_features"], LD_LIBRARY_PATH=self.library, CUVEE_SIM=gpu))

    def test_the_command_runs_a_program(self):
        self.assert_ran_quietly(run([self.command, "run", "--sim", "gfx1100", "--", PROGRAMS / "ptx_text"]))

    def test_a_second_run_starts_no_worker(self):
        variables = {"LD_LIBRARY_PATH": self.library, "CUVEE_SIM": "gfx1100"}
        cache = self.folder()
        programs = [PROGRAMS / "kernel_features", PROGRAMS / "ptx_text"]
        for program in programs:
            self.assert_ran_quietly(run([program], cache=cache, **variables))
        (self.library / "cuvee-worker").chmod(0o644)
        for program in programs:
            self.assert_ran_quietly(run([program], cache=cache, **variables))
            self.assertFalse(run([program], **variables).passed, "an empty cache must need the worker")


class Demo(Scenario):
    def test_the_example_compiles_for_every_gpu(self):
        compile_for = [BUILD / "cuvee", "compile", BUILD / "examples/grapes", "-o", "out", "--arch"]
        known = re.findall(r"gfx\w+", run([*compile_for, "none"]).stderr)
        self.assertLessEqual({"gfx900", "gfx950", "gfx1010", "gfx1036", "gfx1152", "gfx1201"}, set(known))
        for gpu in [*known, "gfx90a:sramecc-:xnack+"]:
            result = run([*compile_for, gpu])
            self.assertEqual((gpu, result.status, result.stderr), (gpu, 0, ""))

    def test_the_demo_leaves_a_picture_that_matches_the_host(self):
        command = [SOURCE / "examples/demo.sh", BUILD / "cuvee", BUILD / "examples/grapes"]
        choices = [{"CUVEE_SIM": "gfx1030"}] + ([] if Path("/dev/kfd").exists() else [{}])
        for choice in choices:
            picture = self.folder() / "grapes.png"
            result = run([*command, picture, "96"], PATH=os.defpath, **choice)
            self.assertEqual(result.status, 0, result)
            self.assertIn("simulated " + choice.get("CUVEE_SIM", "gfx1100"), result.stdout)
            self.assertIn("5184 of 5184 pixels", result.stdout)
            self.assertEqual(len(result.kernels), 1)
            self.assertEqual(struct.unpack(">4x4s4x4sII", picture.read_bytes()[:24]), (b"\r\n\x1a\n", b"IHDR", 96, 54))


if __name__ == "__main__":
    unittest.main()
