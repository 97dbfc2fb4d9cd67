"""The cuvee command, as a user calls it. LLVM's own tools read what it writes."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ["BUILD_ROOT"])
LLVM = Path(os.environ["LLVM_TOOLS"])
SAMPLES = BUILD / "test/fatbin"
KERNELS = {"scale", "padded", "reverse"}
VARIABLES = {"counter", "zeros", "weights", "middle", "shared_with_host"}
HEADER = ".version 8.0\n.target sm_90a\n.address_size 64\n"


class CommandTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def cuvee(self, *arguments, status=0, **variables):
        variables = {"CUVEE_CACHE_DIR": str(self.folder / "cache"), "PATH": os.defpath} | variables
        command = [BUILD / "cuvee", *arguments]
        result = subprocess.run(command, cwd=self.folder, env=variables, capture_output=True, text=True, timeout=120)
        self.assertEqual(result.returncode, status, result.stderr)
        return result

    def assert_refused(self, arguments, pattern, status):
        with self.subTest(arguments=arguments):
            self.assertRegex(self.cuvee(*arguments, status=status).stderr, rf"\Acuvee: [^\n]*{pattern}[^\n]*\n\Z")

    def llvm(self, tool, *arguments):
        return subprocess.check_output([LLVM / tool, *arguments], cwd=self.folder, text=True)


class Usage(CommandTest):
    def test_version_and_help_succeed(self):
        self.assertEqual(self.cuvee("--version").stdout, f"cuvee {os.environ['VERSION']}\n")
        for command in ([], ["run"], ["inspect"], ["precompile"], ["compile"], ["cache"]):
            self.assertIn("--help", self.cuvee(*command, "--help").stdout)

    def test_a_mistake_gets_one_line_that_names_it(self):
        compile_ = ["compile", SAMPLES / "sample.ptx", "-o", "out"]
        self.assert_refused([], "run, .*compile", 2)
        self.assert_refused(["complie"], "'complie'.*compile", 2)
        self.assert_refused(["cache", "purge"], "'purge'.*clear", 2)
        self.assert_refused(["./program"], "`run` before a program", 2)
        self.assert_refused(["inspect", "one", "two"], "'two' is one word too many", 2)
        self.assert_refused(["run", "--sim", "./program"], "--sim gfx1100", 2)
        self.assert_refused(["run"], "PROGRAM", 2)
        self.assert_refused(["run", "--simulate", "true"], "--simulate", 2)
        self.assert_refused(["run", "--sim", "gfx42", "true"], "gfx42.*gfx1100", 2)
        self.assert_refused(compile_, "--arch", 2)
        self.assert_refused([*compile_, "--arch", "sm_86"], "sm_86.*gfx1100", 2)
        self.assert_refused([*compile_, "--arch", "gfx1100", "--emit", "obj"], "obj.*hsaco", 2)
        for block in ("0", "64,32", "1,2,3,4", "wide"):
            self.assert_refused([*compile_, "--arch", "gfx1100", "--block", block], "--block.*1024", 2)

    def test_a_mistyped_word_gets_the_nearest_choice(self):
        compile_ = ["compile", SAMPLES / "sample.ptx", "-o", "out"]
        for meant, arguments in (
            ("compile", ["complie"]),
            ("clear", ["cache", "claer"]),
            ("--version", ["--verison"]),
            ("--sim", ["run", "--simulate", "true"]),
            ("--sim", ["run", "--arch", "gfx1100", "true"]),
            ("--arch", ["precompile", "program", "--sim", "gfx1100"]),
            ("--arch", [*compile_, "--ach", "gfx1100"]),
            ("--arch", [*compile_, "-arch=gfx1100"]),
            ("gfx1100", [*compile_, "--arch", "gfx1l00"]),
            ("gfx90a", [*compile_, "--arch", "90A"]),
            ("hsaco", [*compile_, "--arch", "gfx1100", "--emit", "hsco"]),
        ):
            self.assert_refused(arguments, rf"Did you mean {meant}\?", 2)
        self.assert_refused([*compile_, "--arch", "gfx90a:xnack"], r"like gfx90a:sramecc\+:xnack-", 2)
        self.assertNotIn("Did you mean", self.cuvee("cache", "purge", status=2).stderr)

    def test_a_mistaken_variable_gets_one_line_from_a_command_and_from_a_program(self):
        start = "import ctypes; assert ctypes.CDLL('libcuda.so.1').cuInit(0) == 0"
        for name, value, pattern in (
            ("CUVEE_CAHCE_SIZE", "1G", r"Did you mean CUVEE_CACHE_SIZE\?"),
            ("CUVEE_DUMP", "here", r"Did you mean CUVEE_DUMP_DIR\?"),
            ("cuvee_log", "info", r"Did you mean CUVEE_LOG\?"),
            ("CUVEE_LOG", "degub", r"Did you mean debug\?"),
            ("CUVEE_LANES", "independant", r"Did you mean independent\?"),
            ("CUVEE_CC", "ampere", "such as 8.6"),
        ):
            for command in (["cache", "info"], ["run", "--sim", "gfx1100", sys.executable, "-c", start]):
                stderr = self.cuvee(*command, **{name: value}).stderr
                self.assertRegex(stderr, rf"\Acuvee: ignoring {name}[^\n]*{pattern}[^\n]*\n\Z")
        self.assertEqual(self.cuvee("cache", "info", CUVEE_PREFIX="/opt", CUDA_LOG="1").stderr, "")


class Run(CommandTest):
    def test_the_program_gets_its_arguments_untouched(self):
        arguments = ["--help", "--sim", "--", "[a,b]", "", "two words", "cache", "-o=x", "++"]
        for prefix in ([], ["--"], ["--sim", "gfx1100"], ["--sim=gfx1100", "--"]):
            printed = self.cuvee("run", *prefix, "printf", "<%s>", *arguments).stdout
            self.assertEqual(printed, "".join(f"<{argument}>" for argument in arguments))

    def test_the_program_finds_libcuda_first_and_its_own_libraries_after(self):
        show = ["sh", "-c", 'echo "$LD_LIBRARY_PATH $CUVEE_SIM"']
        self.assertEqual(self.cuvee("run", *show).stdout, f"{BUILD.resolve()} \n")
        result = self.cuvee("run", "--sim", "gfx1030,gfx1100", *show, LD_LIBRARY_PATH="/own")
        self.assertEqual(result.stdout, f"{BUILD.resolve()}:/own gfx1030,gfx1100\n")

    def test_the_exit_status_is_the_programs(self):
        self.cuvee("run", "sh", "-c", "exit 42", status=42)
        self.cuvee("run", "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)

    def test_a_program_that_cannot_start_gets_a_shells_status(self):
        self.assert_refused(["run", "./missing"], "./missing: No such file", 127)
        (self.folder / "here").write_text("")
        self.assert_refused(["run", "./here"], "Permission denied", 126)
        (self.folder / "here").chmod(0o755)
        self.assert_refused(["run", "here"], "write ./here", 127)

    def test_it_does_not_load_llvm(self):
        self.assertNotIn("LLVM", self.cuvee(LD_TRACE_LOADED_OBJECTS="1").stdout)


class Compile(CommandTest):
    def compile(self, file, *arguments, output="out", arch="gfx1100", status=0):
        return self.cuvee("compile", file, "--arch", arch, "-o", output, *arguments, status=status)

    def test_a_block_size_is_compiled_in_unless_the_kernel_forbids_it(self):
        body = "{ .reg .b32 rows; mov.u32 rows, %ntid.y; st.global.u32 [rows_seen], rows; }"
        (self.folder / "k.ptx").write_text(f"{HEADER}.global .u32 rows_seen; .entry k() .maxntid 256 {body}")
        ir = self.compile("k.ptx", "--block", "8,24", "--emit", "ll", output="-").stdout
        self.assertIn("store i32 24,", ir)
        self.assertIn('"amdgpu-flat-work-group-size"="192,192"', ir)
        self.assertIn("forbid a block of 512", self.compile("k.ptx", "--block", "512", status=1).stderr)

    def symbols(self, file="out"):
        return set(self.llvm("llvm-nm", "--dynamic", "--defined-only", "--just-symbol-name", file).split())

    def kernels(self, file="out"):
        return {name.removesuffix(".kd") for name in self.symbols(file) if name.endswith(".kd")}

    def test_every_kind_of_input_gives_a_code_object_that_lacks_nothing(self):
        for name, arch in (("sample.ptx", "gfx1030"), ("zstd.fatbin", "gfx1100"), ("libsample.so", "gfx1100")):
            with self.subTest(name=name):
                self.assertEqual(self.compile(SAMPLES / name, arch=arch).stderr, "")
                self.assertIn(arch, self.llvm("llvm-readelf", "--file-header", "out"))
                self.assertEqual(self.kernels(), KERNELS)
                self.assertLessEqual(VARIABLES, self.symbols())
                self.assertEqual(self.llvm("llvm-nm", "--dynamic", "--undefined-only", "out"), "")

    def test_one_kernel_comes_with_the_variables_that_it_reaches(self):
        self.compile(SAMPLES / "sample.ptx", "--kernel", "reverse")
        self.assertEqual(self.kernels(), {"reverse"})
        self.assertEqual(self.symbols() & VARIABLES, {"counter", "middle", "zeros"})
        self.assertRegex(self.llvm("llvm-readelf", "--relocations", "out"), rf"R_AMDGPU_ABS64 .* zeros \+ {50 * 4:x}")

    def test_ir_is_valid_and_holds_every_kernel(self):
        for flags in ([], ["--unoptimized"]):
            self.compile(SAMPLES / "sample.ptx", "--emit", "ll", *flags)
            text = self.llvm("opt", "-passes=verify", "-S", "out")
            self.assertEqual(set(re.findall(r"amdgpu_kernel void @(\w+)", text)), KERNELS)

    def test_assembly_goes_to_standard_output_and_assembles_again(self):
        (self.folder / "all.s").write_text(self.compile(SAMPLES / "sample.ptx", "--emit", "asm", output="-").stdout)
        self.llvm("llvm-mc", "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-filetype=null", "all.s")
        self.compile("all.s")
        self.assertEqual(self.kernels(), KERNELS)

    def test_clangs_assembly_gives_clangs_instructions(self):
        def instructions(file):
            return re.findall(r"^\t(\w+)", self.llvm("llvm-objdump", "--disassemble", file), re.MULTILINE)

        self.compile(BUILD / "test/amdgpu-codegen/native.s")
        self.assertIn("s_barrier", instructions("out"))
        self.assertEqual(instructions("out"), instructions(BUILD / "test/amdgpu-codegen/native.co"))

    def test_a_kernel_that_fails_is_named_and_the_others_are_written(self):
        kernels = ".entry good() { ret; }\n.entry hopper() { wgmma.fence.sync.aligned; }\n"
        (self.folder / "mixed.ptx").write_text(HEADER + kernels)
        self.assertRegex(self.compile("mixed.ptx", status=1).stderr, r"(?s)hopper.*mixed.ptx:5:.*wgmma.*1 of 2 kernels")
        self.assertEqual(self.kernels(), {"good"})

    def test_a_module_without_kernels_compiles(self):
        (self.folder / "data.ptx").write_text(HEADER + ".visible .global .u32 alone = 1;")
        self.compile("data.ptx")
        self.assertEqual(self.symbols(), {"alone"})

    def test_a_file_compiles_the_same_however_it_was_saved(self):
        self.compile(SAMPLES / "sample.ptx", "--kernel", "scale")
        text = "\ufeff// \u00e9\n" + (SAMPLES / "sample.ptx").read_text().rstrip() + "\0"
        for newline in ("\r\n", "\r"):
            (self.folder / "caf\u00e9 1.ptx").write_text(text, encoding="utf-8", newline=newline)
            self.compile("caf\u00e9 1.ptx", "--kernel", "scale", output="saved")
            self.assertEqual((self.folder / "saved").read_bytes(), (self.folder / "out").read_bytes())

    def test_a_wrong_file_gets_one_line_and_no_output(self):
        (self.folder / "empty").write_text("")
        (self.folder / "k.cu").write_text("__global__ void k() {}")
        (self.folder / "half.fatbin").write_bytes((SAMPLES / "zstd.fatbin").read_bytes()[:200])
        for file, pattern in {
            "missing.ptx": "missing.ptx: No such file",
            ".": "Is a directory",
            "empty": "empty is not PTX",
            "k.cu": "k.cu is CUDA source",
            "half.fatbin": "damaged",
            sys.executable: "no CUDA code",
            BUILD / "test/amdgpu-codegen/native.co": "code object already",
        }.items():
            self.assert_refused(["compile", file, "--arch", "gfx1100", "-o", "out"], pattern, 1)
        self.assertFalse((self.folder / "out").exists())

    def test_invalid_ptx_is_shown_with_its_place(self):
        (self.folder / "typo.ptx").write_text(HEADER + ".entry k() {\n  rett;\n}")
        self.assertRegex(self.compile("typo.ptx", status=1).stderr, r"typo.ptx:5:3: .*rett")

    def test_machine_code_gets_advice_on_rebuilding(self):
        self.assertRegex(self.compile(SAMPLES / "no-ptx.fatbin", status=1).stderr, r"(?s)sm_86, sm_90.*-gencode")

    def test_an_unknown_kernel_gets_the_nearest_names(self):
        self.assertRegex(self.compile(SAMPLES / "sample.ptx", "--kernel", "pad", status=1).stderr, r"It has padded\.")
        (self.folder / "k.ptx").write_text(HEADER + ".entry _ZN5maths6tripleILi3EEEvPi() { ret; } .entry k() { ret; }")
        self.assertRegex(self.compile("k.ptx", "--kernel", "tirple", status=1).stderr, r"mean maths::triple<3>\?")

    def test_a_kernel_is_chosen_by_as_much_of_its_name_as_is_unique(self):
        own, three, pair, ints, reals = "_Z1fv", "_ZN1a1fILi3EEEvv", "_ZN1a1fILi4ELi5EEEvv", "_Z1gPi", "_Z1gPf"
        text = "".join(f".entry {name}() {{ ret; }}" for name in (own, three, pair, ints, reals))
        (self.folder / "k.ptx").write_text(HEADER + text)
        for name, kernel in {"f": own, "f<3>": three, "a::f<4,5>": pair, "g(float*)": reals, ints: ints}.items():
            self.compile("k.ptx", "--kernel", name)
            self.assertEqual(self.kernels(), {kernel})
        for name, choices in {"a::f": "a::f<3>, a::f<4, 5>", "g": f"{reals}, {ints}"}.items():
            self.assertIn(f"Give one of {choices}.", self.compile("k.ptx", "--kernel", name, status=2).stderr)

    def test_the_debug_log_shows_a_worker_starting(self):
        arguments = ["compile", SAMPLES / "sample.ptx", "--arch", "gfx1100", "--kernel", "scale", "-o", "out"]
        self.assertIn("starting a compile worker", self.cuvee(*arguments, CUVEE_LOG="debug").stderr)

    def test_it_ends_when_its_output_goes_to_a_child_that_the_shell_gave_it(self):
        (self.folder / "k.ptx").write_text(HEADER + ".entry k() { ret; }")
        command = ["bash", "-c", '"$0" compile k.ptx --arch gfx1100 --emit asm -o - > >(cat)', BUILD / "cuvee"]
        self.assertIn(b"s_endpgm", subprocess.check_output(["timeout", "60", *command], cwd=self.folder))

    def test_the_input_is_never_overwritten(self):
        (self.folder / "k.ptx").write_text(HEADER)
        self.compile("k.ptx", output="./k.ptx", status=2)
        self.assertEqual((self.folder / "k.ptx").read_text(), HEADER)


class Cache(CommandTest):
    def test_info_counts_the_entries_and_clear_removes_them(self):
        self.assertIn("entries: 0\n", self.cuvee("cache", "info").stdout)
        self.assertFalse((self.folder / "cache").exists())
        entry = self.folder / "cache/ab" / ("c" * 30)
        entry.parent.mkdir(parents=True)
        entry.write_bytes(bytes(3072))
        self.assertEqual(
            self.cuvee("cache", "info", CUVEE_CACHE_SIZE="500M").stdout,
            f"folder:  {self.folder}/cache\nentries: 1\nsize:    3.0 KiB\nlimit:   500.0 MiB\n",
        )
        self.assertIn("Removed 1 entry (3.0 KiB)", self.cuvee("cache", "clear").stdout)
        self.assertFalse(entry.exists())

    def test_control_codes_in_the_folders_name_are_shown_as_text(self):
        for command in ("info", "clear"):
            self.assertIn(r"/a\x1b[2Jb", self.cuvee("cache", command, CUVEE_CACHE_DIR="a\x1b[2Jb").stdout)

    def test_without_a_cache_it_says_so(self):
        self.assertIn("no cache", self.cuvee("cache", "info", CUDA_CACHE_DISABLE="1").stdout)


if __name__ == "__main__":
    unittest.main()
