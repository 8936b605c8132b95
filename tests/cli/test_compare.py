"""`compare` shows what `plan` would give. The page itself is tested in a browser, with the Python package."""

import re

from harness import CommandTest, speech_lengths, token_pairs


class Compare(CommandTest):
    def variants(self, flags):
        return {row["name"]: row for row in self.report(f"compare {flags}")["variants"]}

    def assert_plan_agrees(self, file, variants):
        for row in variants.values():
            if "refused" in row:
                self.assert_refused(f"plan {file} {row['flags']}", row["refused"])
            else:
                report = self.report(f"plan {file} {row['flags']}")
                for figure in ["steps", "waste", "waste_attention", "waste_overhead", "repeat", "drift"]:
                    self.assertEqual(report[figure], row[figure], row["name"])

    def test_every_variant_is_reproduced_by_its_flags(self):
        self.write("a.txt", speech_lengths(1500))
        variants = self.variants(
            "a.txt --max-padded 100 --quadratic 30 --world-size 4 --seed 3 --epoch 2 --buffer-size 500"
        )
        self.assertEqual(
            list(variants),
            ["bucketing auto", "bucketing, mixed steps"]
            + [f"bucketing {policy}" for policy in ["mass:30", "count:30", "width:0.5", "ratio:1.1"]]
            + ["streaming", "packing", "streaming, packed", "sorted", "sequential", "random", "random, fixed size"],
        )
        self.assertFalse([row for row in variants.values() if "refused" in row])
        self.assertLess(variants["bucketing auto"]["waste"], variants["random"]["waste"] / 2)
        self.assert_plan_agrees("a.txt", variants)

    def test_several_axes_are_shown_beside_one_and_packing_says_why_it_cannot(self):
        self.write("a.tsv", token_pairs(3000))
        variants = self.variants("a.tsv --max-padded 512 --world-size 2")
        self.assertLess(variants["bucketing auto"]["waste"], variants["bucketing on one axis"]["waste"])
        self.assertIn("ax", variants["packing"]["refused"])
        self.assert_plan_agrees("a.tsv", variants)

    def test_the_table_has_each_variant_or_its_reason(self):
        self.write("a.txt", speech_lengths(500))
        flags = "a.txt --max-padded 100 --size-multiple 2 --buckets mass:4"
        text, variants = self.output(f"compare {flags}"), self.variants(flags)
        self.assertEqual(list(variants)[:2], ["bucketing mass:4", "bucketing auto"])
        self.assertRegex(text, r"\npacking +refused: .*--size-multiple")
        for name, row in variants.items():
            self.assertRegex(text, rf"\n{name} +{row.get('steps', 'refused:')} ")

    def test_baselines_run_without_the_options_that_they_cannot_honour(self):
        self.write("a.txt", speech_lengths(1500))
        flags = "a.txt --max-padded 100 --world-size 2 --accumulate 2 --worst-first --max-shapes 8"
        variants = self.variants(flags)
        self.assertFalse([row for row in variants.values() if "refused" in row])
        self.assert_plan_agrees("a.txt", variants)
        one_step = self.report(f"plan a.txt {variants['random']['flags']}")
        self.assertLess(variants["random"]["length_bias"], 0.75 * one_step["length_bias"])
        self.assertRegex(self.output(f"compare {flags}"), r"(?s)\nrandom .*without --accumulate")

    def test_a_time_model_and_a_planner_reach_every_variant(self):
        self.write("a.txt", speech_lengths(800))
        for model in ["linear", "30,0.5", "30,0.5,25", "inf,2"]:
            variants = self.variants(f"a.txt --max-padded 100 --world-size 4 --planner 1 --time-model {model}")
            self.assertTrue(all(f"--time-model {model} " in row["flags"] for row in variants.values()))
        self.assert_plan_agrees("a.txt", variants)
        for model in ["quadratic", "30", "0,1", "30,-1", "1,2,-3", "1,2,3,4", "nan,1"]:
            self.assert_refused(f"plan a.txt --max-padded 100 --time-model {model}", "--time-model")

    def test_updates_of_one_length_get_advice_and_fair_ones_do_not(self):
        self.write("a.txt", speech_lengths(1500))
        for command in ["plan", "compare"]:
            self.assertIn("--accumulate 4", self.output(f"{command} a.txt --max-padded 200"))
            self.assertNotIn("raise the loss", self.output(f"{command} a.txt --max-padded 50 --accumulate 4"))

    def test_the_advice_on_fair_updates_works_when_followed(self):
        self.write("a.txt", speech_lengths(1500))
        for flags, expected in [
            ("--max-padded 200", "--max-padded 50 --accumulate 4"),
            ("--max-padded 60", "--accumulate 4"),
            ("--max-padded 200 --max-count 3", "--accumulate 4"),
            ("--max-padded 200 --sampler sorted", "--sampler bucketing --max-padded 50 --accumulate 4"),
            ("--max-padded 60 --sampler streaming", "--accumulate 4"),
        ]:
            advice = re.search(r"use (--.*), unless", self.output(f"plan a.txt {flags}")).group(1)
            self.assertEqual(advice, expected)
            self.assertLess(self.report(f"plan a.txt {flags} {advice}")["length_bias"], 0.5)

    def test_the_report_says_what_mixed_steps_would_cost_and_is_right(self):
        self.write("a.txt", speech_lengths(3000))
        for model in ["", "--time-model 30,0.5,25 --step-lengths matched"]:
            flags = f"a.txt --max-padded 100 --world-size 4 {model}"
            matched = self.report(f"plan {flags}")
            mixed = self.report(f"plan {flags.removesuffix('--step-lengths matched')} --step-lengths mixed")
            self.assertEqual(matched["time_if_mixed"], mixed["time"])
            self.assertEqual([matched["mixed_steps"], mixed["mixed_steps"]], [False, True])
            said = (
                f"the bias is {mixed['length_bias']:.3f} and an epoch takes {mixed['time'] / matched['time']:.3f} times"
            )
            for command in ["plan", "compare"]:
                self.assertIn(said, self.output(f"{command} {flags}"))

    def test_every_report_names_its_time_model(self):
        self.write("a.txt", speech_lengths(200))
        variants = self.variants("a.txt --max-padded 100")
        padded, packed = (variants[name]["time_model"] for name in ["bucketing auto", "packing"])
        self.assertIn(padded, self.output("plan a.txt --max-padded 100"))
        text = self.output("compare a.txt --max-padded 100 --html page.html")
        for report in [text, (self.folder / "page.html").read_text()]:
            self.assertRegex(report, f"The time model is {re.escape(padded)}; for .*packing.* {re.escape(packed)}")

    def test_the_imitations_batch_as_the_libraries_do(self):
        # Each length gets buckets of its own, where 20 holds twenty 1s or five 4s. A fixed size must suit the 4s.
        self.write("a.txt", [1] * 2000 + [4] * 500)
        lhotse, grouped = self.report("compare a.txt --max-padded 20")["imitations"]
        self.assertEqual([lhotse["batches"], lhotse["padding"]], [200, 0])
        self.assertEqual(grouped["batches"], 500)
        # Of a sorted run's 50 batches, at most one holds both lengths.
        self.assertTrue(0 < grouped["padding"] <= 10 * 4 * 3 / 4000)
        text = self.output("compare a.txt --max-padded 20")
        self.assertRegex(text, r"(?s)Lhotse's buckets \(imitated\) +200 .*group_by_length \(imitated\) +500 ")
        self.assertIn("An imitation of Lhotse's buckets wastes 0.0%", text)

    def test_the_imitations_train_on_the_same_samples_or_are_left_out(self):
        self.write("a.txt", [*speech_lengths(500), 900])
        flags = "compare a.txt --max-padded 100 --world-size 3 --oversize skip"
        for row in self.report(flags)["imitations"]:
            self.assertEqual([row[key] for key in ["skipped", "missing", "duplicated", "over_budget"]], [1, 0, 0, 0])
        for option in ["--epoch-samples 100", "--update-samples 32", "--size-multiple 2"]:
            self.assertEqual(self.report(f"{flags} {option}")["imitations"], [])

    def test_with_no_imitation_the_saving_is_against_random_batches(self):
        # A random batch nearly always holds a 2, so a quarter of it is padding.
        self.write("a.txt", [1, 2] * 1000)
        flags = "a.txt --max-count 10"
        variants = self.variants(flags)
        saving = 1 - (1 - variants["random"]["waste"]) / (1 - variants["bucketing auto"]["waste"])
        self.assertAlmostEqual(saving, 0.25, delta=0.01)
        least, most = map(int, re.search(r"needs (\d+)% to (\d+)%", self.output(f"compare {flags}")).groups())
        self.assertTrue(least < 100 * saving < most)

    def test_tiny_and_odd_inputs_give_a_report(self):
        for lengths in [[], [0], [0] * 20, [5], [1e-12, 2e-12], [(0, 1)] * 3, [1, 1e90]]:
            self.write("a.txt", lengths)
            text = self.output("compare a.txt --max-padded 10 --world-size 3 --oversize alone --html page.html")
            self.assertNotRegex(text + (self.folder / "page.html").read_text(), r"\b(nan|inf)\b")

    def test_the_demo_needs_no_file_and_no_limit(self):
        report = self.report("plan --demo text")
        self.assertEqual(report, self.report("plan --demo text --max-padded 32768"))
        self.assertEqual(report["samples"], 50_000)
