"""A user dumps a program's kernels, edits one, and has the unmodified program run that."""

import re
import shutil
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from runner import run
from scenarios_test import BUILD, Scenario, run_built

INPUTS = Path(__file__).resolve().parent / "replacements"
INVALID_IMAGE = 200
INVALID_PTX = 218
# What makes the kernels add 2000 in place of 1000.
EDITS = {".ptx": ("1000;", "2000;"), ".ll": (", 1000", ", 2000"), ".s": ("0x3e8", "0x7d0")}
ORIGINAL = [0, 5 + 100 + 1000, 31 + 5 + 100 + 1000]
EDITED = [0, 5 + 100 + 2000, 31 + 5 + 100 + 2000]


def launch(*arguments, **variables):
    """The numbers of the last launch, and standard error."""
    variables = {"CUVEE_SIM": "gfx1100", "LD_LIBRARY_PATH": BUILD} | variables
    result = run([sys.executable, INPUTS / "program.py", *(arguments or ["add=5"])], **variables)
    assert result.status == 0, result
    return [int(word) for word in result.stdout.splitlines()[-1].split()], result.stderr


def edit(path, old, new):
    text = path.read_text()
    assert old in text, (path, old)
    path.write_text(text.replace(old, new))


def machine_code(data):
    """The instructions and the descriptor of the code object that these bytes hold."""
    elf = data[data.index(b"\x7fELF") :]
    (table,) = struct.unpack_from("<Q", elf, 40)
    count, names = struct.unpack_from("<HH", elf, 60)
    headers = [struct.unpack_from("<I20xQQ", elf, table + 64 * index) for index in range(count)]
    strings = elf[headers[names][1] :]
    sections = {strings[name:].split(b"\0")[0]: elf[start : start + size] for name, start, size in headers}
    # Bytes 16 to 23 of a descriptor are the distance to the code, which depends on the sizes of other sections.
    return sections[b".text"], sections[b".rodata"][:16], sections[b".rodata"][24:64]


class Replacing(Scenario):
    @classmethod
    def setUpClass(cls):
        cls.dumps = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        launch("add=5", "choose=0", "apply=7", CUVEE_DUMP_DIR=cls.dumps)

    def copy(self, extension, kernel="add"):
        """A file of the dump, in a copy of its folder."""
        (path,) = shutil.copytree(self.dumps, self.folder() / "dumps").glob(f"{kernel}-*{extension}")
        return path

    def assert_refused(self, path, reason, *arguments, status=INVALID_IMAGE):
        numbers, errors = launch(*arguments, CUVEE_REPLACE_DIR=path.parent)
        self.assertEqual(numbers[0], status, errors)
        self.assertIn(path.stem, errors)
        self.assertRegex(errors, reason)
        self.assertNotIn("fault in cuvee", errors)

    def test_the_listings_name_the_ptx_that_they_came_from(self):
        self.assertRegex(self.copy(".ll").read_text(), r"; st.global.u32 \[%d\], %r0\n(  .*\n)*  store i32")
        self.assertRegex(self.copy(".s").read_text(), r"; st.global.u32 \[%d\], %r0\n(\t.*\n)*\tglobal_store_b32")

    def test_each_of_the_three_files_can_be_edited_and_none_enters_the_cache(self):
        for extension, change in EDITS.items():
            with self.subTest(extension):
                path, cache = self.copy(extension), self.folder()
                edit(path, *change)
                self.assertEqual(launch(CUVEE_REPLACE_DIR=path.parent, cache=cache), (EDITED, ""))
                self.assertEqual(launch(cache=cache), (ORIGINAL, ""))
                self.assertEqual(launch(CUVEE_REPLACE_DIR=path.parent, cache=cache), (EDITED, ""))

    def test_files_of_format_1_still_replace_their_kernel(self):
        for folder in sorted((INPUTS / "format-1").iterdir()):
            with self.subTest(folder.name):
                self.assertEqual(launch(CUVEE_REPLACE_DIR=folder), (EDITED, ""))

    def test_a_dump_into_the_same_folder_keeps_the_edit_and_shows_what_came_of_it(self):
        path = self.copy(".ptx")
        edit(path, *EDITS[".ptx"])
        edited = path.read_text()
        launch(CUVEE_DUMP_DIR=path.parent)
        for _ in range(2):
            self.assertEqual(launch(CUVEE_DUMP_DIR=path.parent, CUVEE_REPLACE_DIR=path.parent), (EDITED, ""))
        self.assertEqual(path.read_text(), edited)
        self.assertIn("0x7d0", path.with_suffix(".s").read_text())

    def test_files_as_windows_saves_them_mean_the_same(self):
        for extension, change in EDITS.items():
            with self.subTest(extension):
                path = self.copy(extension)
                edit(path, *change)
                for file in path.parent.iterdir():
                    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
                self.assertEqual(launch(CUVEE_REPLACE_DIR=path.parent), (EDITED, ""))

    def test_replaced_ptx_calls_the_functions_that_other_kernels_point_to(self):
        path = self.copy(".ptx", "apply")
        edit(path, *EDITS[".ptx"])
        for choice, result in (0, 3 * 7), (1, -7):
            self.assertEqual(launch(f"choose={choice}", "apply=7", CUVEE_REPLACE_DIR=path.parent)[0][1], result + 2000)
        edit(path, ".global .align 8", ".func first() { ret; }\n.global .align 8")
        self.assert_refused(path, "moves or drops tripled", "apply=7")

    def test_assembly_for_the_gpus_own_memory_is_not_used_on_the_hosts(self):
        for keeps_first_line in True, False:
            path = self.copy(".s")
            edit(path, *EDITS[".s"])
            if not keeps_first_line:
                path.write_text(path.read_text().split("\n", 1)[1])
            numbers, errors = launch("--host-memory", "add=5", CUVEE_REPLACE_DIR=path.parent)
            self.assertEqual(numbers, ORIGINAL)
            self.assertRegex(errors, rf"not using \S+{path.name}.* would use add-\w+-gfx1100-32x1x1\.s")

    def test_a_replacement_that_does_not_fit_is_refused_with_the_reason(self):
        for extension, old, new, reason in [
            (".ptx", ".u32 n)", ".u32 n, .param .u32 m)", "3 parameters, and the program passes 2"),
            (".ptx", ".param .u32 n)", ".param .u64 n)", "parameter 1 has 8 bytes at offset 8.* passes 4 at"),
            (".ptx", "bias = 100", "bias = 200", "changes the variable bias"),
            (".ptx", ".align 4 .u32 bias", ".align 256 .u32 bias", "changes the variable bias"),
            (".ll", "byref([4 x i8])", "byref([8 x i8])", "parameter 1 has 8 bytes"),
            (".ll", "gfx1100", "gfx1030", "for gfx1030, and the GPU is a gfx1100"),
            (".ll", "@add(", "@sum(", "no kernel of that name"),
            (".ll", "ret void", "ret vod", r"\.ll:\d+:\d+: error"),
            (
                ".ll",
                "external local_unnamed_addr addrspace(1) global [4 x i8]",
                "addrspace(1) global i32 1",
                "own copy",
            ),
            (".s", "amdhsa--gfx1100", "amdhsa--gfx1030", "gfx1030.* does not match .*gfx1100"),
            (".s", "s_endpgm", "s_end", r"\.s:\d+:\d+: error: invalid instruction"),
            (".s", "bias@", "bais@", "nothing defines bais"),
            (".s", "flat_workgroup_size: 32", "flat_workgroup_size: 16", "not for blocks of 32x1x1"),
        ]:
            with self.subTest(new):
                path = self.copy(extension)
                edit(path, old, new)
                self.assert_refused(path, reason)

    def test_an_atomic_pointer_at_a_wrong_offset_is_refused(self):
        path = self.copy(".s")
        edit(path, *EDITS[".s"])
        edit(path, "atomic-pointers=0", "atomic-pointers=0,8")
        self.assert_refused(path, "offset 8, where no parameter has room")

    def test_the_variant_for_any_block_cannot_be_given_a_bound(self):
        five_blocks, dumps = ["add=5=1", "add=5=2", "add=5=3", "add=5=4", "add=5"], self.folder()
        launch(*five_blocks, CUVEE_DUMP_DIR=dumps)
        (path,) = dumps.glob("add-*-gfx1100-vram.ptx")
        edit(path, *EDITS[".ptx"])
        self.assertEqual(launch(*five_blocks, CUVEE_REPLACE_DIR=dumps)[0], EDITED)
        edit(path, ".u32 n) {", ".u32 n) .maxntid 16 {")
        self.assert_refused(path, "any block of up to 1024 threads", *five_blocks)

    def test_assembly_gets_the_shared_memory_that_only_its_descriptor_asks_for(self):
        path = self.copy(".s")
        edit(path, ".amdhsa_group_segment_fixed_size 0", ".amdhsa_group_segment_fixed_size 4096")
        through_lds = r"v_lshlrev_b32 v7, 2, v6\nds_store_b32 v7, \2 offset:2048\nv_mov_b32 \2, 0\n"
        through_lds += r"ds_load_b32 \2, v7 offset:2048\ns_waitcnt lgkmcnt(0)\n\1"
        text = re.sub(r"(global_store_b32 v\d+, (v\d+))", through_lds, path.read_text())
        text = re.sub(r"(?m)^add:.*", "add:\nv_and_b32 v6, 31, v0", text)
        path.write_text(re.sub(r"(amdhsa_next_free_vgpr|\.vgpr_count:) .*", r"\1 8", text))
        self.assertIn("ds_store_b32", text)
        self.assertEqual(launch(CUVEE_REPLACE_DIR=path.parent), (ORIGINAL, ""))

    def test_a_mistake_in_ptx_is_shown_at_its_line(self):
        path = self.copy(".ptx")
        edit(path, "%r0, 1000", "%r0, %typo")
        line = next(number for number, text in enumerate(path.read_text().splitlines(), 1) if "%typo" in text)
        self.assert_refused(path, rf"\.ptx:{line}:", status=INVALID_PTX)

    def test_two_edited_files_or_a_later_format_are_refused(self):
        path = self.copy(".s")
        edit(path, *EDITS[".s"])
        edit(path.with_suffix(".ll"), *EDITS[".ll"])
        self.assert_refused(path, "both .* are edited")
        path.with_suffix(".ll").unlink()
        edit(path, "format=1", "format=2")
        numbers, errors = launch(CUVEE_REPLACE_DIR=path.parent)
        self.assertNotEqual(numbers[0], 0)
        self.assertIn("has format 2, and this cuvee reads format 1", errors)

    def test_a_wrong_folder_fails_every_launch_with_one_line(self):
        for name, folder, cause in (
            ("CUVEE_REPLACE_DIR", self.folder() / "typo", "No such file"),
            ("CUVEE_DUMP_DIR", __file__, "Not a directory"),
        ):
            result = run_built("calls", CUVEE_SIM="gfx1100", **{name: folder})
            self.assertRegex(result.stderr, f"cuvee: cannot [a-z ]+ {name}, .*: {cause}")
            self.assertEqual((result.kernels, result.stderr.count("cuvee: ")), ([], 1))

    def test_an_edit_that_has_no_effect_gets_one_line_and_a_backup_gets_none(self):
        path = self.copy(".s")
        self.assertRegex(launch(CUVEE_REPLACE_DIR=path.parent)[1], r"\Acuvee: nothing is replaced.*\n\Z")
        edit(path, *EDITS[".s"])
        shutil.copy(path, f"{path}~")
        self.assertEqual(launch(CUVEE_REPLACE_DIR=path.parent), (EDITED, ""))
        Path(f"{path}~").unlink()
        for name in ("add.s", f"{path.stem}.S", f"{path.name}.txt", f"{path.stem} (1).s"):
            path = path.rename(path.with_name(name))
            numbers, errors = launch(CUVEE_REPLACE_DIR=path.parent)
            self.assertEqual((numbers, errors.count("\n")), (ORIGINAL, 1))
            self.assertIn(f"not using {path}. Give it the name", errors)


class Reassembling(Scenario):
    def test_dumped_assembly_is_the_code_that_runs(self):
        for program, gpu in ("calls", "gfx1100"), ("shuffles", "gfx942"), ("algorithms_fast_math", "gfx1030"):
            with self.subTest(program=program, gpu=gpu):
                cache, dumps = self.folder(), self.folder()
                run_built(program, CUVEE_SIM=gpu, CUVEE_COMPILE_AHEAD=0, cache=cache)
                entries = [path.read_bytes() for path in cache.glob("*/*")]
                running = {machine_code(entry) for entry in entries if b"\x7fELF" in entry}
                run_built(program, CUVEE_SIM=gpu, CUVEE_DUMP_DIR=dumps)
                self.assertGreaterEqual(len(list(dumps.glob("*.s"))), len(running))
                for path in dumps.glob("*.s"):
                    target = path.read_text().split("amdhsa--")[1].split('"')[0]
                    code = subprocess.check_output([BUILD / "cuvee", "compile", path, "--arch", target, "-o", "-"])
                    self.assertTrue(machine_code(code) in running, path.name)


if __name__ == "__main__":
    unittest.main()
