"""The kernel benchmark's verdicts and outputs, on made-up figures. The argument is the build folder."""

import json
import subprocess
import sys
import tempfile
import unittest
from dataclasses import replace
from pathlib import Path

SOURCES = Path(__file__).parents[2] / "bench/kernels"
sys.path.insert(0, str(SOURCES))
import kernel_report as report  # noqa: E402

BUILD = Path(sys.argv.pop(1)).resolve()
SIDE = report.Side(True, {"valu": 1000}, None, vgprs=32, sgprs=16, occupancy=16, scratch=0, lds=0)


def result(kernel="k", tensor=False, **changes):
    return report.Comparison(kernel, "gfx1100", tensor, cuvee=replace(SIDE, **changes), hip=SIDE)


class Report(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_a_count_may_grow_by_two_percent(self):
        counts = self.folder / "counts.json"
        report.record([result()], counts)
        self.assertEqual(report.growth([result(counts={"valu": 1020})], counts), [])
        self.assertIn("from 1000 to 1021", report.growth([result(counts={"valu": 1000, "salu": 21})], counts)[0])
        self.assertIn("no recorded count", report.growth([result("new")], counts)[0])

    def test_each_target_can_be_missed(self):
        self.assertEqual(report.missed_targets([result(counts={"valu": 1150})]), [])
        self.assertEqual(report.missed_targets([result(tensor=True, counts={"valu": 1500})]), [])
        for worse in [
            result(counts={"valu": 1151}),
            result(tensor=True, counts={"valu": 1501}),
            result(occupancy=12),
            result(scratch=4),
        ]:
            self.assertEqual(len(report.missed_targets([worse])), 1, worse)

    def test_table_json_and_plot_have_the_geometric_mean(self):
        results = [result("a", counts={"valu": 250}), result("b")]
        self.assertIn("geometric mean of cuvee / HIP: 0.500", report.table(results))
        self.assertAlmostEqual(json.loads(report.to_json(results))["geometric_means"]["gfx1100"], 0.5)
        report.plot(results, self.folder / "plot.svg")
        self.assertIn("gfx1100, mean 0.50", (self.folder / "plot.svg").read_text())

    def test_a_card_gives_times_and_no_counts(self):
        timed = replace(SIDE, counts={}, milliseconds=2.0)
        table = report.table([report.Comparison("k", "gfx1100", False, replace(timed, milliseconds=1.5), timed)])
        self.assertRegex(table, r"milliseconds(.|\n)*\nk +1\.5 +2 +0\.75 ")
        self.assertNotIn("valu", table)

    def run_saxpy(self, edit, scale, repeats):
        source = (SOURCES / "streaming.cu").read_text()
        (self.folder / "streaming.cu").write_text(edit(source))
        nvcc = ["nvcc", "-std=c++20", "-ptx", "-I", SOURCES, "streaming.cu"]
        subprocess.run(nvcc, cwd=self.folder, check=True)
        command = [BUILD / "bench/kernels/kernels", self.folder, ".ptx", str(scale), str(repeats), "saxpy"]
        variables = {"LD_LIBRARY_PATH": str(BUILD), "CUVEE_SIM": "gfx1100", "CUDA_CACHE_DISABLE": "1"}
        return json.loads(subprocess.check_output(command, env=variables))["saxpy"]

    def test_repeated_launches_start_from_the_same_memory_and_a_wrong_value_is_seen(self):
        outcome = self.run_saxpy(lambda source: source.replace("if (i < n) y", "if (i < n - 1) y"), scale=2, repeats=3)
        self.assertEqual((outcome["compared"], outcome["wrong"], len(outcome["milliseconds"])), (40000, 1, 3))


if __name__ == "__main__":
    unittest.main()
