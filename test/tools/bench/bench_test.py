"""cuvee bench, as a user calls it. The judges are the measured programs, the host's clock and LLVM's tools."""

import json
import os
import pty
import re
import signal
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ["BUILD_ROOT"])
HERE = Path(__file__).resolve().parent
KERNELS = HERE / "kernels.ptx"
VERSION_1 = HERE / "version_1.json"
CACHE = tempfile.TemporaryDirectory()


def python(script):
    return ["--", sys.executable, "-B", "-c", "from guest import *\n" + script]


class BenchTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        (self.folder / "tmp").mkdir()
        self.variables = {"PATH": os.defpath, "PYTHONPATH": str(HERE), "TMPDIR": str(self.folder / "tmp")}
        self.variables |= {"CUVEE_CACHE_DIR": CACHE.name, "CUVEE_SIM": "gfx1100", "CUVEE_COMPILE_AHEAD": "0"}

    def cuvee(self, *arguments, status=0, **variables):
        command, variables = [BUILD / "cuvee", *arguments], self.variables | variables
        result = subprocess.run(command, cwd=self.folder, env=variables, capture_output=True, text=True, timeout=120)
        self.assertEqual(result.returncode, status, result.stderr)
        self.assertEqual(os.listdir(self.folder / "tmp"), [])
        return result

    def measure(self, *arguments, **options):
        self.printed = self.cuvee("bench", "-o", "result.json", *arguments, **options)
        return self.saved()["kernels"]

    def saved(self, name="result.json"):
        return json.loads((self.folder / name).read_text())

    def events(self, category):
        return [event for event in self.saved("cuvee-timeline.json")["traceEvents"] if event.get("cat") == category]

    def assert_refused(self, arguments, pattern, status):
        with self.subTest(arguments=arguments):
            result = self.cuvee("bench", *arguments, status=status)
            self.assertRegex(result.stderr, rf"\Acuvee: [^\n]*{pattern}[^\n]*\n\Z")


def columns(kernels, *names):
    return sorted(tuple(kernel[name] for name in names) for kernel in kernels)


class Programs(BenchTest):
    def test_each_block_size_gets_a_row_with_the_counts_of_its_own_launches(self):
        script = """
gpu = Gpu()
for grid in (1, 2, 3, 4, 10): gpu.launch("idle", grid=grid)
gpu.launch("idle", grid=7, block=96)
gpu.wait()
print("its own output")"""
        kernels = self.measure(*python(script), CUVEE_SIM_STATS="stats")
        # A wave of this kernel executes s_endpgm and no more.
        fields = ("block", "calls", "total", "min", "lower_quartile", "median", "upper_quartile", "max")
        expected = [([32, 1, 1], 5, 20, 1, 2, 3, 4, 10), ([96, 1, 1], 1, 21, 21, 21, 21, 21, 21)]
        self.assertEqual(columns(kernels, *fields), expected)
        self.assertEqual(self.saved()["unit"], "instructions")
        self.assertEqual(self.printed.stdout, "its own output\n")
        self.assertRegex(self.printed.stderr, r"counts.*not times[^$]*\n +20 +48.8% +5 +3 +66.7% .* 32  idle\n")
        self.assertEqual((self.folder / "stats").read_text().count('"idle"'), 6)

    def test_resources_are_those_that_llvm_reports_and_the_launch_asks_for(self):
        script = 'gpu = Gpu(); gpu.launch("roomy", c_uint32(8), block=64, shared=16384); gpu.wait()'
        [kernel] = self.measure(*python(script))
        variant = ["--kernel", "roomy", "--variant", "64x1x1-vram", "--emit", "asm", "-o", "-"]
        assembly = self.cuvee("compile", KERNELS, "--arch", "gfx1100", *variant).stdout
        metadata = {name: int(value) for name, value in re.findall(r"^ +\.(\w+): +(\d+)$", assembly, re.M)}
        self.assertEqual((kernel["vgprs"], kernel["sgprs"]), (metadata["vgpr_count"], metadata["sgpr_count"]))
        self.assertEqual(kernel["scratch_bytes"], metadata["private_segment_fixed_size"])
        self.assertGreaterEqual(kernel["scratch_bytes"], 4096)
        # RDNA3's manual: a workgroup processor has 128 KiB of LDS, and four SIMDs of 16 waves.
        self.assertEqual((kernel["lds_bytes"], kernel["occupancy"]), (32768, 128 // 32 * 2 / 64))

    def test_the_gpus_stamps_lie_between_the_hosts_and_two_streams_overlap(self):
        script = """
now = lambda: time.clock_gettime_ns(time.CLOCK_BOOTTIME) / 1000
gpu, before = Gpu(), now()
release = gpu.hold(new("cuStreamCreate", 1))
running = now()
gpu.launch("idle")
time.sleep(0.05)
call("cuStreamSynchronize", None)
released = now()
release()
gpu.wait()
print(released - running, now() - before)"""
        kernels = self.measure(*python(script), CUDA_CACHE_DISABLE="1")
        least, most = map(float, self.printed.stdout.split())
        hold, idle = self.events("kernel")
        # ROCr estimates the ratio of the two clocks.
        self.assertTrue(0.95 * least <= hold["dur"] <= 1.05 * most, (least, hold, most))
        self.assertTrue(hold["ts"] < idle["ts"] <= idle["ts"] + idle["dur"] < hold["ts"] + hold["dur"], (hold, idle))
        self.assertNotEqual(hold["tid"], idle["tid"])
        waits = {event["name"]: event for event in self.events("compile")}
        for kernel in kernels:
            self.assertAlmostEqual(waits["compile " + kernel["name"]]["dur"] * 1000, kernel["compile_ns"], delta=1)
            self.assertTrue(0 < kernel["compile_ns"] < most * 1000)

    def test_a_graph_counts_each_time_that_it_runs_and_not_when_it_is_captured(self):
        script = """
gpu = Gpu()
stream, graph = new("cuStreamCreate", 1), c_void_p()
call("cuStreamBeginCapture_v2", stream, 0)
for _ in range(2): gpu.launch("idle", stream=stream)
call("cuStreamEndCapture", stream, byref(graph))
instance = new("cuGraphInstantiateWithFlags", graph, c_size_t(0))
for _ in range(700): call("cuGraphLaunch", instance, stream)
gpu.wait()"""
        self.assertEqual(columns(self.measure(*python(script)), "calls", "measured", "total"), [(1400, 1400, 1400)])
        ends = [0] + [round(event["ts"] + event["dur"], 3) for event in self.events("kernel")]
        self.assertTrue(all(end <= event["ts"] for end, event in zip(ends, self.events("kernel"), strict=False)))

    def test_gpus_stay_apart_and_processes_add_up(self):
        script = """
import subprocess, sys
gpus = [Gpu(0), Gpu(1)]
for gpu in gpus: gpu.launch("idle"); gpu.wait()
if os.fork() == 0: sys.exit()
os.wait()
child = 'from guest import *; gpu = Gpu(); gpu.launch("idle", grid=4); gpu.wait()'
subprocess.run([sys.executable, "-B", "-c", child], env=os.environ | {"CUDA_VISIBLE_DEVICES": "1"}, check=True)"""
        kernels = self.measure("--sim", "gfx1030,gfx1100", *python(script))
        expected = [(0, "gfx1030", 1, 1), (1, "gfx1100", 2, 5)]
        self.assertEqual(columns(kernels, "device", "gpu", "calls", "total"), expected)
        self.assertEqual(len({event["pid"] for event in self.events("kernel")}), 2)
        self.assertTrue(self.saved()["complete"])

    def assert_one_finished_and_one_not(self, unfinished):
        result = self.saved()
        self.assertEqual(columns(result["kernels"], "name", "calls", "measured"), [(unfinished, 1, 0), ("idle", 1, 1)])
        self.assertFalse(result["complete"])
        self.assertEqual([event["name"] for event in self.events("kernel")], ["idle"])
        self.assertEqual([event["name"] for event in self.events("unfinished")], [unfinished])

    def test_a_program_that_is_killed_keeps_what_it_had_finished(self):
        script = 'gpu = Gpu(); gpu.launch("idle"); gpu.wait(); gpu.hold(); os.kill(os.getpid(), 9)'
        self.measure(*python(script), status=128 + signal.SIGKILL)
        self.assert_one_finished_and_one_not("hold")
        self.assertRegex(self.printed.stderr, r"signal 9.*\n1 of 2 launches")

    def test_a_kernel_that_traps_keeps_those_before_it(self):
        script = 'gpu = Gpu(); gpu.launch("idle"); gpu.launch("broken"); cuda.cuCtxSynchronize(); os._exit(3)'
        self.measure(*python(script), status=3)
        self.assert_one_finished_and_one_not("broken")

    def test_ctrl_c_and_kill_end_the_program_and_leave_the_report(self):
        script = 'gpu = Gpu(); gpu.launch("idle"); gpu.wait(); gpu.hold(); print("ready", flush=True); time.sleep(100)'
        script = "import signal; signal.signal(signal.SIGINT, signal.SIG_DFL)\n" + script
        for ending, status in ((signal.SIGINT, -signal.SIGINT), (signal.SIGTERM, 128 + signal.SIGTERM)):
            process, terminal = pty.fork()
            if process == 0:
                os.chdir(self.folder)
                os.execve(BUILD / "cuvee", ["cuvee", "bench", "-o", "result.json", *python(script)], self.variables)
            self.assertIn(b"ready", os.read(terminal, 100))
            os.write(terminal, b"\x03") if ending == signal.SIGINT else os.kill(process, ending)
            self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(process, 0)[1]), status)
            os.close(terminal)
            self.assertEqual(self.saved()["exit_status"], 128 + ending)
            self.assert_one_finished_and_one_not("hold")
            self.assertEqual(os.listdir(self.folder / "tmp"), [])

    def test_a_log_that_cannot_grow_spares_the_program_and_fails_the_command(self):
        script = """
gpu, logs = Gpu(), os.environ["CUVEE_BENCH_LOGS"]
os.rename(logs, logs + ".away")
for _ in range(1000): gpu.launch("idle")
gpu.wait()
os.rename(logs + ".away", logs)"""
        [kernel] = self.measure(*python(script), status=1)
        self.assertTrue(0 < kernel["measured"] == kernel["calls"] < 1000)
        self.assertIn("later launches are missing", self.printed.stderr)

    def test_the_program_gets_its_arguments_and_decides_the_status(self):
        arguments = ["--help", "--kernel", "--", "[a,b]", "", "cache", "++"]
        result = self.cuvee("bench", "--", "printf", "<%s>", *arguments, status=1)
        self.assertEqual(result.stdout, "".join(f"<{argument}>" for argument in arguments))
        self.assertIn("launched no kernel", result.stderr)
        self.cuvee("bench", "--", "sh", "-c", "exit 42", status=42)
        self.assert_refused(["--", "./missing"], "No such file", 127)

    def test_a_number_that_is_no_gpus_is_named_and_hiding_them_all_is_not(self):
        for value, lines in (("1", 1), ("-1", 0), ("", 0)):
            errors = self.cuvee("bench", *python("Gpu()"), status=1, CUDA_VISIBLE_DEVICES=value).stderr
            self.assertEqual(errors.count("selects no GPU. The last one is number 0."), lines)

    def test_odd_names_break_neither_the_json_nor_the_terminal(self):
        self.measure(*python('gpu = Gpu(); gpu.launch("idle"); gpu.wait()'), b'"\x1b[2J\xff')
        self.assertEqual(self.saved()["command"][-1], '"\x1b[2J\ufffd')
        self.assertTrue(self.printed.stderr.replace("\n", "").isprintable())

    def test_a_mistake_is_found_before_the_program_runs(self):
        touch = ["--", "touch", "ran"]
        self.assert_refused([], "-- PROGRAM", 2)
        self.assert_refused(["./program"], "-- before a program", 2)
        self.assert_refused(["--timelin", "x", *touch], "Did you mean --timeline", 2)
        self.assert_refused(["--sim", "gfx110", *touch], "gfx1100", 2)
        self.assert_refused(["--compare", "old.json"], "--compare needs FILE FILE after", 2)
        self.assert_refused(["--grid", "1", *touch], "--kernel", 2)
        self.assert_refused(["-o", "nowhere/result.json", *touch], "nowhere/result.json: No such", 1)
        self.assert_refused(["-o", "same", "--timeline", "./same", *touch], "overwrite", 2)
        self.assertEqual(os.listdir(self.folder), ["tmp"])
        (self.folder / "cuvee-timeline.json").mkdir()
        self.assert_refused(touch, "is a folder.*--no-timeline", 1)


def one(kernel, *arguments, grid="1", block="32", file=KERNELS):
    return [file, "--kernel", kernel, "--grid", grid, "--block", block, *arguments]


class OneKernel(BenchTest):
    def buffer_after(self, *arguments):
        self.measure(*one(*arguments), "--save-buffer", "1=buffer")
        return (self.folder / "buffer").read_bytes()

    def test_warm_up_launches_run_and_do_not_count(self):
        counted = self.buffer_after("tally", "-a", "u32:1=100", "--warmup", "2", "--repeats", "5")
        self.assertEqual(struct.unpack("I", counted), (100 + 7 * 32,))
        self.assertEqual(columns(self.saved()["kernels"], "demangled", "calls"), [("tally(unsigned int*)", 5)])

    def test_reset_gives_each_launch_the_same_buffers(self):
        self.assertEqual(self.buffer_after("tally", "-a", "u32:1=100", "--reset"), struct.pack("I", 132))
        self.assertEqual(columns(self.saved()["kernels"], "calls"), [(3,)])

    def test_a_structure_is_laid_out_as_in_c(self):
        self.assertEqual(self.buffer_after("unpack", "-a", "i8=-128,f64=0.1,u64:2"), struct.pack("qd", -128, 0.1))

    def test_buffers_hold_what_was_asked_for(self):
        (self.folder / "a,b").write_bytes(b"12345678")
        for argument, expected in {
            "f16:3=index": struct.pack("3e", 0, 1, 2),
            "bf16:2=-1.5": struct.pack("f", -1.5)[2:] * 2,
            "u8:1k=0xfe": b"\xfe" * 1024,
            "i32:2=@a,b": b"12345678",
        }.items():
            self.assertEqual(self.buffer_after("take<int>", "-a", argument), expected, argument)
        self.assertEqual(set(self.buffer_after("take<int>", "-a", "u8:1K=random:5")), set(range(5)))
        reals = struct.unpack("4096e", self.buffer_after("take<int>", "-a", "f16:4K=random"))
        self.assertTrue(0 <= min(reals) < 0.01 and 0.99 < max(reals) < 1)

    def test_an_edited_code_object_runs_and_compares_worse_by_what_was_added(self):
        emit = ["--kernel", "idle", "--emit", "asm", "-o", "-"]
        assembly = self.cuvee("compile", KERNELS, "--arch", "gfx1100", *emit).stdout
        (self.folder / "edited.s").write_text(assembly.replace("s_endpgm", "s_nop 0\ns_nop 0\ns_endpgm"))
        self.assert_refused(one("idle", file="edited.s"), "assembly.*cuvee compile", 1)
        self.cuvee("compile", "edited.s", "--arch", "gfx1100", "-o", "edited.hsaco")
        self.cuvee("bench", *one("idle", grid="2,3", block="32,2"), "-o", "old.json")
        printed = self.cuvee("bench", *one("idle", grid="2,3", block="32,2", file="edited.hsaco"), "-o", "-").stdout
        (self.folder / "new.json").write_text(printed)
        compare = ["bench", "--compare", "old.json", "new.json", "--fail-above"]
        self.assertRegex(self.cuvee(*compare, "200%").stdout, r"\n +12 +36 +\+200.0% ")
        self.assertIn("idle has grown by 200.0%", self.cuvee(*compare, "199", status=1).stderr)

    def test_a_kernel_is_taken_from_the_library_or_program_that_holds_it(self):
        for file in ("libsubject.so", "subject_linked"):
            self.measure(
                *one("triple", "-a", "i32:32=index", file=BUILD / "test/tools" / file),
                "--reset",
                "--save-buffer",
                "1=out",
            )
            self.assertEqual(struct.unpack("32i", (self.folder / "out").read_bytes()), tuple(range(0, 96, 3)))

    def test_a_kernel_that_fails_gives_no_figures(self):
        result = self.cuvee("bench", *one("tally", "-a", "u64=0"), "-o", "result.json", status=1)
        self.assertIn("illegal memory access", result.stderr)
        self.assertEqual((result.stdout, os.listdir(self.folder)), ("", ["tmp"]))

    def test_a_mistake_gets_one_line(self):
        self.assert_refused(one("idle", file="missing.ptx"), "missing.ptx: No such file", 1)
        self.assert_refused(one("idle", file=VERSION_1), "not PTX", 1)
        self.assert_refused(one("taly"), r"Did you mean tally\?", 1)
        self.assert_refused(one("take"), "several.*take<float>, take<int>", 2)
        self.assert_refused(one("tally"), "8 bytes. Give an --arg", 2)
        self.assert_refused(one("tally", "-a", "i32=1"), "has 8 bytes, but --arg i32=1 has 4", 2)
        self.assert_refused(one("tally", "-a", f"u8:2=@{KERNELS}"), "2 elements of u8 take 2", 2)
        self.assert_refused(one("tally", "-a", "u8:1", "--save-buffer", "2=out"), "--save-buffer", 2)
        self.assert_refused(one("idle", "-o", KERNELS), "overwrite", 2)
        self.assert_refused(one("idle", "--repeats", "0"), "--repeats", 2)
        self.assert_refused(one("idle", block="64,32"), "1024 threads", 2)
        self.assert_refused(one("idle", grid="1,0"), "--grid", 2)
        wrong = "7 f33=1 i8=128 u8=-1 i32=1.5 f16=70000 f32=1,5 f32:0 f32:1X f32:9999999G u8:1=random:300 u8:1=randm"
        for argument in wrong.split():
            self.assert_refused(one("tally", "-a", argument), f"--arg {argument}: ", 2)


class SavedResults(BenchTest):
    def edited(self, edit):
        result = json.loads(VERSION_1.read_text())
        edit(result)
        (self.folder / "edited.json").write_text(json.dumps(result))
        return "edited.json"

    def test_version_1_opens(self):
        """The sample stands for the files that users keep, and must never be changed."""
        row = r"\n +11,520 +78.1% +5 +2,304 +0.0% +24.00 ms +3 +18 +0 +0 +100.0% +256  saxpy\n"
        self.assertRegex(self.cuvee("bench", "--show", VERSION_1).stdout, row)
        self.cuvee("bench", "--compare", VERSION_1, VERSION_1, "--fail-above", "0")

    def test_a_new_result_has_every_field_of_version_1_and_shows_as_it_did(self):
        self.measure("--no-timeline", *python('gpu = Gpu(); gpu.launch("idle"); gpu.wait()'))
        old, new = json.loads(VERSION_1.read_text()), self.saved()
        self.assertLessEqual(set(old), set(new))
        self.assertLessEqual(set(old["kernels"][0]), set(new["kernels"][0]))
        self.assertEqual(self.cuvee("bench", "--show", "result.json").stdout, self.printed.stderr)

    def test_programs_compare_by_each_kernels_total(self):
        def split_and_rename(result):
            saxpy, fill = result["kernels"]
            result["kernels"] = [saxpy | {"total": 2000}, saxpy | {"total": 3760, "vgprs": 9}, fill | {"name": "other"}]

        text = self.cuvee("bench", "--compare", VERSION_1, self.edited(split_and_rename), "--fail-above", "0").stdout
        self.assertRegex(text, r"11,520 +5,760 +-50.0% +5 -> 10 +3 -> 9 .* saxpy\n")
        self.assertRegex(text, r"3,232 +- +gone .* cuvee_fill_16\n +- +3,232 +new .* other\n +14,752 +8,992 +-39.0%")

    def test_a_run_that_ended_early_passes_no_limit(self):
        edited = self.edited(lambda result: result.update(complete=False))
        result = self.cuvee("bench", "--compare", VERSION_1, edited, "--fail-above", "50", status=1)
        self.assertIn("new result is incomplete", result.stderr)

    def test_what_cannot_be_read_or_compared_gets_one_line(self):
        for fields, pattern in (
            ({"version": 2}, "version 2"),
            ({"format": "other"}, "not a result"),
            ({"unit": "nanoseconds"}, "counts with a GPU's times"),
            ({"kind": "kernel"}, "one kernel's"),
            ({"kernels": [{"name": 5}]}, '"name"'),
            ({"compile_ns": -1}, '"compile_ns"'),
        ):
            edited = self.edited(lambda result, fields=fields: result.update(fields))
            self.assert_refused(["--compare", VERSION_1, edited], pattern, 1)
        self.assert_refused(["--show", KERNELS], "not a result.*line 1", 1)
        self.assert_refused(["--show", "missing.json"], "No such file", 1)


if __name__ == "__main__":
    unittest.main()
