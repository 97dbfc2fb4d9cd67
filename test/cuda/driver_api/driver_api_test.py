"""Runs the groups of the driver_api program, and checks what libcuda shows to the process that loads it."""

import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from runner import run  # noqa: E402

BUILD = Path(os.environ["BUILD_ROOT"])
HERE = Path(__file__).resolve().parent
SOURCE = HERE.parents[2]
MANUAL = SOURCE / "docs/driver-api.md"
PROGRAM = BUILD / "test/cuda/driver_api/driver_api"
GPU = os.environ.get("TEST_GPU", "gfx1100")
CACHE = tempfile.TemporaryDirectory()
GROUPS = sorted(
    {group for file in HERE.glob("*.cpp") for group in re.findall(r'^TEST\("(.*?)"', file.read_text(), re.M)}
)
TRACE_LINE = re.compile(r"^cuvee: (cu\w+)\(.*\) = CUDA_\w+$", re.M)
GROUPS_WITH_MESSAGES = {"amd", "assert", "bad-images", "fault", "illegal", "overflow", "trap"}
# A function may be unsupported only if it needs NVIDIA's hardware or tools, a graphics stack, or a 32-bit process.
ALLOWED_REASONS = {
    "graphics and video interop",
    "external memory and semaphores",
    "multicast",
    "green contexts",
    "tensor maps",
    "checkpoints",
    "core dumps and NVIDIA's debugger",
    "GPUDirect",
    "device addresses of 32 bits, from before CUDA 3.2",
}
CALL_EACH_TWICE = """
import ctypes, sys
driver = ctypes.CDLL(sys.argv[1])
print({getattr(driver, name)() for name in sys.argv[2:] * 2})
"""


@functools.cache
def run_group(group, **variables):
    gpus = f"{GPU},{'gfx1100' if GPU == 'gfx1030' else 'gfx1030'}" if group == "two-gpus" else GPU
    if group == "soak":
        variables |= {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    return run([PROGRAM, group], cache=CACHE.name, **{"LD_LIBRARY_PATH": BUILD, "CUVEE_SIM": gpus} | variables)


def symbols(library):
    listing = subprocess.check_output([os.environ["NM"], "--dynamic", "--defined-only", library], text=True)
    return {line.split()[-1] for line in listing.splitlines()}


def working_functions():
    return set(re.findall(r"`(cu\w+)`", MANUAL.read_text().partition("### Working")[2].partition("###")[0]))


class GroupTest(unittest.TestCase):
    def passing(self, group, **variables):
        result = run_group(group, **variables)
        self.assertTrue(result.passed, result)
        return result


class Groups(GroupTest):
    def test_every_group_passes_and_only_failures_print_a_message(self):
        for group in GROUPS:
            with self.subTest(group):
                self.assertEqual(bool(self.passing(group).stderr), group in GROUPS_WITH_MESSAGES, run_group(group))

    def test_the_other_gpu_launches_and_copies_too(self):
        for group in ("memory", "modules"):
            self.passing(group, CUVEE_SIM="gfx1030")

    def test_allocations_that_share_a_block_as_on_a_card_cross_processes(self):
        self.passing("interprocess", HSA_DISABLE_FRAGMENT_ALLOCATOR="0")

    def test_no_function_crashes_on_zeros_or_takes_a_bad_handle(self):
        command = [sys.executable, HERE / "bad_arguments.py", BUILD / "src/libcuda-impl/entry_points.h"]
        result = run(command, LD_LIBRARY_PATH=BUILD, CUVEE_SIM="gfx1100")
        self.assertTrue(result.passed, result)

    def test_a_failure_names_its_kernel(self):
        self.assertRegex(self.passing("fault").stderr, r"cuvee: kernel .*store.* 0x7000")
        self.assertIn("cuvee: kernel give_up trapped.\n", self.passing("trap").stderr)
        self.assertIn("cuvee: kernel run_nonsense ran an illegal instruction.\n", self.passing("illegal").stderr)
        self.assertRegex(self.passing("overflow").stderr, r"(?s)kernel recurse ran out of stack.*use_stack ran out of")
        self.assertRegex(self.passing("assert").stderr, r"kernels\.cu:\d+: .*insist.*number == 42.* failed\.\n\Z")

    def test_kernels_and_the_host_print_in_order(self):
        self.assertIn("".join(f"kernel says {i}\nhost says {i}\n" for i in range(4)), self.passing("printf").stdout)

    def test_launching_one_kernel_of_a_thousand_compiles_one(self):
        with tempfile.TemporaryDirectory() as folder:
            self.passing("many-kernels", CUVEE_DUMP_DIR=folder, CUDA_CACHE_DISABLE=1)
            self.assertEqual(len(list(Path(folder).rglob("*.s"))), 1)

    def test_a_kernel_is_compiled_for_its_launches_and_little_else(self):
        with tempfile.TemporaryDirectory() as folder:
            self.passing("variants", CUVEE_DUMP_DIR=folder)
            dumps = {re.sub(r"-\w+-gfx1100", "", file.stem): file.read_text() for file in Path(folder).glob("*.s")}
        expected = {
            "many_shapes": ["64x1x1-vram", "1x64x1-vram", "5x3x7-vram", "1024x1x1-vram", "vram"],
            "bounded": ["32x4x1-vram"],
            "never_launched": [],
            "uneven": ["1024x1x1-vram", "256x1x1-vram", "256x1x1-16waves-vram"],
            "device_atomics": ["64x1x1-vram"],
            "mixed_atomics": ["64x1x1-vram", "64x1x1"],
        }
        for kernel, variants in expected.items():
            found = [name.partition("-")[2] for name in dumps if name.partition("-")[0] == kernel]
            self.assertCountEqual(found, variants, kernel)

        def atomics(name):
            return re.findall(r"global_atomic_([a-z]+)", dumps[name])

        self.assertCountEqual(atomics("mixed_atomics-64x1x1-vram"), ["or", "add", "max", "cmpswap"])
        self.assertCountEqual(atomics("mixed_atomics-64x1x1"), ["cmpswap", "cmpswap", "max", "cmpswap"])

    def test_eager_loading_compiles_every_kernel(self):
        self.passing("modules", CUDA_MODULE_LOADING="EAGER")

    def test_hidden_gpus_are_no_device_and_only_a_number_past_the_last_gets_a_message(self):
        for visible, messages in ("-1,0", 0), ("1,0", 1):
            result = run_group("contexts", CUDA_VISIBLE_DEVICES=visible)
            self.assertIn("status 100, expected 0", result.stdout)
            self.assertEqual(len(result.stderr.splitlines()), messages)


class Machines(GroupTest):
    def devices(self, **variables):
        return re.findall(
            r"^device: AMD Radeon (.*) \(simulated\); (\w+); (.*)", self.passing("machine", **variables).stdout, re.M
        )

    def test_gpus_reach_each_other_only_through_a_large_bar(self):
        self.assertIn("peer access: 0", self.passing("two-gpus").stdout)
        self.assertIn("peer access: 1", self.passing("two-gpus", CUVEE_SIM_BUS="large-bar").stdout)

    def test_the_oldest_and_the_newest_generation_work_together(self):
        self.passing("two-gpus", CUVEE_SIM="gfx906,gfx1201", CUVEE_SIM_BUS="large-bar")
        self.passing("variants", CUVEE_SIM="gfx1010")

    def test_a_cooperative_grid_runs_where_not_all_compute_units_can_be_relied_on(self):
        self.passing("cooperative", CUVEE_SIM="gfx90a")

    def test_an_apu_allocates_and_copies_too(self):
        for group in ("memory", "variants"):
            self.passing(group, CUVEE_SIM="gfx1035")
        self.passing("two-gpus", CUVEE_SIM="gfx1035,gfx1100", CUVEE_SIM_BUS="large-bar")

    def test_an_apu_comes_last_unless_the_user_says_otherwise(self):
        laptop = {"CUVEE_SIM": "gfx1035,gfx1100"}
        card, apu = self.devices(**laptop)
        self.assertEqual((card[:2], apu[:2]), (("RX 7900 XTX", "discrete"), ("680M", "integrated")))
        self.assertEqual(self.devices(**laptop, CUDA_DEVICE_ORDER="PCI_BUS_ID"), [apu, card])
        self.assertEqual(self.devices(**laptop, CUDA_VISIBLE_DEVICES="1"), [apu])
        self.assertEqual(self.devices(**laptop, CUDA_VISIBLE_DEVICES=f"{apu[2]},{card[2][:12]}"), [apu, card])

    def test_an_unknown_gpu_is_skipped_with_one_line(self):
        machine = {"CUVEE_SIM": "gfx1013,gfx1100"}
        self.assertEqual([device[0] for device in self.devices(**machine)], ["RX 7900 XTX"])
        self.assertRegex(self.passing("machine", **machine).stderr, r"\Acuvee: skipping .*gfx1013.*\n\Z")

    def test_a_slot_without_atomics_works_and_is_reported_once(self):
        stderr = self.passing("machine", CUVEE_SIM_BUS="no-atomics").stderr
        self.assertRegex(stderr, r"\Acuvee: .* no PCIe atomics.*\n\Z")


class Manual(unittest.TestCase):
    def test_the_list_of_functions_is_current(self):
        with tempfile.TemporaryDirectory() as folder:
            page = Path(shutil.copy(MANUAL, folder))
            api = sorted((SOURCE / "src/libcuda-impl/api").glob("*.cpp"))
            generator = SOURCE / "src/libcuda-impl/generate_entry_points.py"
            subprocess.run(
                [sys.executable, generator, "--include", os.environ["CUDA_INCLUDE"], "--manual", page, *api], check=True
            )
            self.assertEqual(MANUAL.read_text(), page.read_text(), "run ./dev build driver-api-manual")

    def test_only_allowed_functions_are_unsupported_and_each_says_so_once(self):
        rows = re.findall(r"^\| (.*) \| (`.*`) \|$", MANUAL.read_text().partition("### Unsupported")[2], re.M)
        listed = {name for _, names in rows for name in re.findall(r"\w+", names)}
        exported = symbols(BUILD / "libcuda.so.1")
        names = sorted(name for name in exported if re.sub(r"_pt..$", "", name) in listed)
        names += [name for name in exported if "_v" in name and name.partition("_")[0] in listed - working_functions()]
        result = run([sys.executable, "-c", CALL_EACH_TWICE, BUILD / "libcuda.so.1", *names])
        self.assertEqual(result.stdout, "{801}\n", result)
        self.assertEqual(sorted(re.findall(r"called (\w+), which", result.stderr)), sorted(names))
        self.assertEqual([row for row in rows if row[0] not in ALLOWED_REASONS], [])

    def test_every_implemented_function_is_called_by_a_test(self):
        header = (BUILD / "src/libcuda-impl/entry_points.h").read_text()
        implemented = set(re.findall(r"^\w+ (cu\w+)\(", header, re.M))
        called = {name for group in GROUPS for name in TRACE_LINE.findall(run_group(group, CUVEE_LOG="trace").stderr)}
        self.assertGreater(len(implemented), 200)
        self.assertEqual(implemented - called, set())


class Guest(unittest.TestCase):
    def test_it_exports_the_link_stubs_functions_and_nothing_but_cu_symbols(self):
        exported = symbols(BUILD / "libcuda.so.1")
        self.assertEqual(symbols(os.environ["CUDA_STUB"]) - exported, set())
        self.assertEqual([name for name in exported if not name.startswith("cu")], [])

    def test_it_needs_only_the_c_library(self):
        def ask(option):
            return subprocess.check_output([os.environ["PATCHELF"], option, BUILD / "libcuda.so.1"], text=True).split()

        for library in ask("--print-needed"):
            self.assertRegex(library, r"^(lib(c|m|dl|rt|pthread)\.so|ld-linux)")
        self.assertEqual(ask("--print-rpath"), [])

    def test_the_private_rocr_shares_no_cxx_symbol(self):
        self.assertEqual([name for name in symbols(BUILD / "libcuvee-rocr-cxx.so") if name.startswith("_")], [])
        self.assertEqual([name for name in symbols(BUILD / "libcuvee-rocr.so") if name.startswith("_Z")], [])

    def test_a_program_without_a_cxx_runtime_is_left_without_one(self):
        result = run([PROGRAM.with_name("list_libraries")], LD_LIBRARY_PATH=BUILD, CUVEE_SIM="gfx1100")
        self.assertEqual(result.status, 0, result)
        if "libcuvee-rocr.so" not in result.stdout:
            self.skipTest("this machine has its own ROCr")
        self.assertNotRegex(result.stdout, r"libstdc\+\+|libgcc_s|LLVM")


if __name__ == "__main__":
    unittest.main()
