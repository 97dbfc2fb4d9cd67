"""The man page and the completions, as groff and the shells read them, against --help and the manual."""

import os
import re
import shutil
import subprocess
import unittest
from pathlib import Path

from command_test import BUILD, CommandTest

ROOT = Path(__file__).resolve().parents[2]
BASH = """
source "$1"; shift
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_cuvee; echo "${COMPREPLY[@]}"
"""


def output_of(*command):
    result = subprocess.run(command, capture_output=True, text=True, check=True, env=os.environ | {"LC_ALL": "C"})
    assert not result.stderr, result.stderr
    return result.stdout


def bash(*words):
    return output_of("bash", "-c", BASH, "bash", BUILD / "cuvee.bash", "cuvee", *words).split()


def fish(*words):
    script = "source $argv[1]; complete -C $argv[2]"
    lines = output_of("fish", "--no-config", "-c", script, BUILD / "cuvee.fish", " ".join(["cuvee", *words]))
    return [line.split("\t")[0] for line in lines.splitlines()]


class Reference(CommandTest):
    def from_help(self, *words):
        """Each command's words, its long flags and the commands under it."""
        text = self.cuvee(*words, "--help").stdout
        below = re.findall(r"^  (\w+)  ", text.partition("SUBCOMMANDS:")[2].partition("\n\n")[0], re.MULTILINE)
        yield words, re.findall(r"^ {2}(?:-\w,)? {1,8}(--[\w-]+)", text, re.MULTILINE), below
        for name in below:
            yield from self.from_help(*words, name)

    def check_shell(self, complete):
        commands = list(self.from_help())
        self.assertIn((("cache", "clear"), ["--help"], []), commands)
        for words, flags, below in commands:
            with self.subTest(words=words):
                self.assertCountEqual(complete(*words, "--"), flags)
                self.assertLessEqual(set(below), set(complete(*words, "")))
        self.assertCountEqual(complete("compile", "k.ptx", "--emit", ""), ["ll", "asm", "hsaco"])
        self.assertCountEqual(complete("run", "--sim", "gfx120"), ["gfx1200", "gfx1201"])

    def test_bash_offers_each_command_flag_and_gpu(self):
        self.check_shell(bash)
        self.assertEqual(bash("inspect", "--check", "=", "t"), ["translate"])

    @unittest.skipUnless(shutil.which("fish"), "there is no fish")
    def test_fish_offers_each_command_flag_and_gpu(self):
        self.check_shell(fish)

    @unittest.skipUnless(shutil.which("zsh"), "there is no zsh")
    def test_zsh_is_given_each_flag(self):
        script = '_arguments() { print -l -- "$@" }; source $1 >/dev/null; $2; true'
        for words, flags, _ in self.from_help():
            specs = output_of("zsh", "-f", "-c", script, "zsh", BUILD / "_cuvee", "_".join(["_cuvee", *words]))
            self.assertCountEqual(re.findall(r"^(--[\w-]+)", specs, re.MULTILINE), flags)

    @unittest.skipUnless(shutil.which("groff"), "there is no groff")
    def test_the_man_page_has_each_command_and_flag_and_no_warning(self):
        page = output_of("groff", "-man", "-ww", "-Tascii", "-P-cbou", BUILD / "cuvee.1")
        sections = dict(re.findall(r"^   (cuvee[\w ]+)\n(.*?)(?=^ {0,3}\S)", page, re.MULTILINE | re.DOTALL))
        for words, flags, _ in list(self.from_help())[1:]:
            for flag in set(flags) - {"--help"}:
                self.assertIn(flag, sections[" ".join(["cuvee", *words])])
        self.assertIn("cuvee inspect ./saxpy", sections["cuvee inspect"])

    def test_the_man_page_has_the_variables_of_the_manual(self):
        names = "".join(re.findall(r"^\| `CUVEE_[^|]*", (ROOT / "docs/commands.md").read_text(), re.MULTILINE))
        in_page = re.findall(r"^\.B (CUVEE_\w+)", (BUILD / "cuvee.1").read_text(), re.MULTILINE)
        self.assertCountEqual(in_page, re.findall(r"CUVEE_\w+", names), "see src/support/variables.cpp")


if __name__ == "__main__":
    unittest.main()
