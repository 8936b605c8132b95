import json
import random

from harness import CommandTest, speech_lengths, token_pairs

MEMORY = 24 * 2**30
TUNE = "tune lengths.txt --measurements runs.csv --memory 24GiB"


def true_memory(count, longest, quadratic=2e6):
    return 3e9 + count * (5e7 + 1e8 * longest + quadratic * longest**2)


class TuneTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.lengths = speech_lengths(3000)
        self.write("lengths.txt", self.lengths)
        self.measure()

    def measure(self, lengths=(0.5, 2, 6, 12, 16, 20), noise=0.02, quadratic=2e6):
        rng = random.Random(0)
        lines = ["count,longest,memory"]
        for longest in lengths:
            most = (MEMORY - 3e9) / (true_memory(1, longest, quadratic) - 3e9)
            for count in (max(1, int(most * fill)) for fill in (0, 0.3, 0.5, 0.8, 1)):
                lines.append(f"{count},{longest},{true_memory(count, longest, quadratic) * rng.gauss(1, noise):.0f}")
        self.write("runs.csv", "\n".join(lines) + "\n")
        return lines

    def use_when_planned(self, tuned, quadratic=2e6):
        flags = "--max-padded {max_padded} --quadratic {quadratic} --overhead {overhead}".format(**tuned)
        batches, report = self.plan(f"lengths.txt {flags} --world-size 4")
        self.assertEqual(report["steps"], tuned["steps"])
        members = [[self.lengths[index] for index in batch["indices"]] for batch in batches]
        return [true_memory(len(batch), max(batch), quadratic) / MEMORY for batch in members]

    def test_the_json_keys_are_flags_for_a_safe_and_full_plan(self):
        tuned = self.report(TUNE + " --world-size 4")
        use = self.use_when_planned(tuned)
        self.assertLessEqual(max(use), 1)
        self.assertGreaterEqual(sum(use) / len(use), 0.85)
        self.assertAlmostEqual(tuned["mean_use"], sum(use) / len(use), delta=0.02)
        self.assertAlmostEqual(tuned["error"], 0.02, delta=0.01)
        self.assertEqual(tuned["warnings"], [])

    def test_the_keys_are_flags_without_a_quadratic_term_too(self):
        self.measure(noise=0, quadratic=0)
        tuned = self.report(TUNE + " --world-size 4 --headroom 0.1")
        self.assertNotIn("--quadratic", tuned["flags"])
        self.assertAlmostEqual(tuned["max_padded"], (0.9 * MEMORY - 3e9) / 1e8, delta=0.05)
        self.assertLessEqual(max(self.use_when_planned(tuned, quadratic=0)), 0.9)

    def test_a_column_of_seconds_gives_a_time_model_to_pass_on(self):
        header, *rows = self.measure()
        self.assertIsNone(self.report(TUNE)["measured_time_model"])
        shapes = [tuple(map(float, row.split(",")[:2])) for row in rows]
        timed = [f"{row},{0.01 + 0.002 * n * (0.5 + d + d * d / 40)}" for row, (n, d) in zip(rows, shapes)]  # noqa: B905
        self.write("runs.csv", "\n".join([header + ",Seconds", *timed]))
        tuned = self.report(TUNE + " --world-size 4")
        quadratic, overhead, fixed = map(float, tuned["measured_time_model"].split(","))
        self.assertAlmostEqual(quadratic, 40, delta=0.01)
        self.assertAlmostEqual(overhead, 0.5, delta=0.001)
        self.assertAlmostEqual(fixed, 0.01 / 0.002, delta=0.01)
        self.assertIn("--time-model " + tuned["measured_time_model"], tuned["flags"])
        self.assertEqual(self.report(f"plan lengths.txt {tuned['flags']} --world-size 4")["waste"], tuned["waste"])

        self.write("runs.csv", "\n".join([header + ",seconds", *timed[:-1], rows[-1] + ",fast"]))
        tuned = self.report(TUNE)
        self.assertIsNone(tuned["measured_time_model"])
        self.assertRegex(tuned["warnings"][0], "no time model: runs.csv:31: .*fast")

    def test_the_report_has_the_fit_its_error_the_flags_and_the_plan(self):
        self.measure(noise=0)
        text = self.output(TUNE)
        fit = "2.794 GiB + 47.68 MiB x count + 95.37 MiB x count x longest + 1.907 MiB x count x longest^2"
        self.assertIn(fit, text)
        self.assertIn("over 30 measurements", text)
        self.assertRegex(text, r"--max-padded 219\.9\d* --quadratic (50|49\.9\d*) --overhead 0\.(5|49)")
        self.assertIn("waste", text)

    def test_doubts_are_said(self):
        self.measure(lengths=(2, 8))
        text = self.output(TUNE)
        self.assertIn("cannot tell the terms apart", text)
        self.assertIn("do not reach the data's longest sample", text)

    def test_a_sample_that_cannot_fit_is_skipped_and_said(self):
        self.write("lengths.txt", [*self.lengths, 500])
        tuned = self.report(TUNE)
        self.assertEqual(tuned["skipped"], 1)
        self.assertIn("--oversize skip", tuned["flags"])
        self.assertTrue(any("do not safely fit even alone" in warning for warning in tuned["warnings"]))

    def test_a_spreadsheet_saves_the_same_measurements(self):
        clean = self.report(TUNE)
        rows = [line.split(",") for line in self.measure()]
        lines = [f"{memory};note;{longest.replace('.', ',')};{count}" for count, longest, memory in rows[1:]]
        self.write("runs.csv", "\ufeffMemory;Note;Longest;Count\r\n" + "\r\n".join(lines) + "\r\n\r\n")
        self.assertEqual(self.report(TUNE), clean)

    def write_runs(self, header, row):
        """Exact measurements, each as `row` spells its count, longest, bytes and seconds."""
        shapes = [tuple(map(float, line.split(",")[:2])) for line in self.measure(noise=0)[1:]]
        rows = [row(int(n), d, true_memory(n, d), 0.01 + 0.002 * n * (0.5 + d + d * d / 40)) for n, d in shapes]
        self.write("runs.csv", "\n".join([header, *rows]))

    def test_memory_is_read_in_the_unit_that_its_column_names(self):
        for name, size, cell in [
            ("memory [MiB]", 2**20, ""),
            ("Memory (GiB)", 2**30, ""),
            ("Memory [Mi B]", 2**20, ""),
            ("memory_kib", 2**10, ""),
            ("peakMemoryMiB", 2**20, ""),
            ("memory in bytes", 1, ""),
            ("memory.used [MiB]", 2**20, " MiB"),
            ("memory", 2**30, "GiB"),
            ("memory_mb", 1e6, ""),
            ("max memory (GB)", 1e9, ""),
        ]:
            with self.subTest(name):
                self.write_runs(
                    f"count, longest, memory.total [MiB], {name}",
                    lambda n, d, used, _, size=size, cell=cell: f"{n}, {d}, 24576, {used / size}{cell}",
                )
                tuned = self.report(TUNE)
                self.assertAlmostEqual(tuned["estimate"]["fixed"], 3e9, delta=1e3)
                self.assertAlmostEqual(tuned["estimate"]["linear"], 1e8, delta=1e3)
                doubts = [f"B of {size:.0f} bytes" in warning for warning in tuned["warnings"]]
                self.assertEqual(doubts, [True] if size in (1e6, 1e9) else [], tuned["warnings"])

    def test_json_lines_name_units_too(self):
        self.write_runs("", lambda n, d, used, _: json.dumps({"count": n, "longest": d, "memory_gib": used / 2**30}))
        self.assertAlmostEqual(self.report(TUNE)["estimate"]["fixed"], 3e9, delta=1e3)

    def test_a_time_needs_a_unit(self):
        for name, size in [("time [ms]", 1e-3), ("step_time_s", 1), ("Elapsed (us)", 1e-6), ("time", 1)]:
            self.write_runs(
                f"count,longest,memory,{name}", lambda n, d, used, time, size=size: f"{n},{d},{used},{time / size}"
            )
            tuned = self.report(TUNE)
            if name == "time":
                self.assertIsNone(tuned["measured_time_model"])
                self.assertIn("'time' has no unit", tuned["warnings"][0])
            else:
                self.assertAlmostEqual(float(tuned["measured_time_model"].split(",")[0]), 40, delta=0.01)

    def test_a_unit_is_never_guessed(self):
        for columns, cells, *words in [
            ("memory", ["3000", "9000"], "at most 9000, too little for bytes", "memory [MiB]"),
            ("memory [%]", ["30", "90"], "'memory [%]' is not in a known unit"),
            ("memory [MiB/GiB]", ["30", "90"], "is not in a known unit"),
            ("memory_mib,memory_gib", ["1024,1", "2048,2"], "more than one column could be the memory"),
            ("memory", ["3000 MiB", "9000"], "runs.csv:3", "has no unit"),
            ("memory [MiB]", ["3000 MiB", "[N/A]"], "runs.csv:3", "N/A"),
        ]:
            self.write("runs.csv", f"count,longest,{columns}\n1,2,{cells[0]}\n9,20,{cells[1]}\n")
            self.assert_refused(TUNE, *words)

    def test_a_model_too_large_for_the_device(self):
        self.measure(noise=0)
        self.assert_refused(TUNE + " --memory 2GB", "needs 3 GB", "has 2 GB", "no batch size can help", "the CPU")

    def test_several_axes_need_a_choice(self):
        self.write("lengths.txt", [(source / 3, target) for source, target in token_pairs(500)])
        self.assert_refused(TUNE, "2 lengths for each sample", "--field 1")
        self.assertEqual(self.report(TUNE + " --field 1")["samples"], 500)

    def test_bad_input_is_named(self):
        self.assert_refused("tune lengths.txt --memory 1GB", "--measurements")
        self.assert_refused("tune lengths.txt --measurements runs.csv", "--memory")
        self.assert_refused(TUNE + " --memory lots", "--memory", "lots", "24GiB")
        self.assert_refused(TUNE + " --headroom 5", "--headroom", "0.05")
        for content, *words in [
            ("count,longest\n1,2\n", "runs.csv:1", "'memory'", "header count,longest,memory"),
            ("", "runs.csv holds no measurements"),
            ("count,longest,memory\n1,2,3e9\n", "at least 2 measurements"),
            ("count,longest,memory\n1,2,3e9\n2.5,2,4e9\n", "runs.csv:3", "2.5"),
            ("count,longest,memory\n1,2,3e9\n2,2,0\n", "runs.csv:3", "memory must be positive"),
            ("count,longest,memory\n1,2,3e9\n2,2,OOM\n", "runs.csv:3", "OOM"),
        ]:
            self.write("runs.csv", content)
            self.assert_refused(TUNE, *words)
