"""The check of includes, on a made-up tree with the real table of parts."""

import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class Layout(unittest.TestCase):
    def accepts(self, source, header):
        with tempfile.TemporaryDirectory() as name:
            tree = Path(name)
            (tree / "docs").mkdir()
            shutil.copy(ROOT / "docs/architecture.md", tree / "docs")
            for file in ("src/jit/image.h", "src/cache/store.h", "src/gpu-sim/a.h", "tools/cuvee/a.h", f"src/{source}"):
                (tree / file).parent.mkdir(parents=True, exist_ok=True)
                (tree / file).write_text(f"#include {header}\n")
            command = [sys.executable, ROOT / "tools/dev/layout.py", f"src/{source}"]
            result = subprocess.run(command, cwd=tree, capture_output=True, text=True, check=False)
        self.assertEqual(result.stdout.startswith(f"src/{source}:"), result.returncode != 0, result.stderr)
        return result.returncode == 0

    def test_an_include_along_an_arrow_is_accepted(self):
        for source, header in (
            ("jit/a.cpp", '"cache/store.h"'),
            ("cache/a.cpp", "<sys/stat.h>"),
            ("hsa/a.cpp", '"gpu-sim/attach.h"'),
            ("ptx-to-llvm/matrix/a.cpp", "<llvm/IR/Module.h>"),
            ("libcuda-impl/api/a.cpp", '"libcuda-impl/core/stream.h"'),
        ):
            self.assertTrue(self.accepts(source, header), (source, header))

    def test_an_include_against_the_arrows_is_named(self):
        for source, header in (
            ("cache/a.cpp", '"jit/image.h"'),
            ("cache/a.cpp", '"../jit/image.h"'),
            ("hsa/a.cpp", '"gpu-sim/a.h"'),
            ("jit/a.cpp", "<llvm/IR/Module.h>"),
            ("jit/a.cpp", "<cuda.h>"),
            ("jit/a.cpp", '"cuvee/a.h"'),
            ("libcuda-impl/core/a.cpp", '"libcuda-impl/api/call.h"'),
            ("new-folder/a.cpp", "<string>"),
        ):
            self.assertFalse(self.accepts(source, header), (source, header))


if __name__ == "__main__":
    unittest.main()
