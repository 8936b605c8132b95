"""Each flag of `plan` reaches the planner, and the plan file and the report tell the truth."""

import itertools
import json
from collections import defaultdict

from harness import CommandTest, speech_lengths, token_pairs


def members(batches):
    return [batch["indices"] for batch in batches]


def samples_in(batches):
    return sorted(index for batch in batches if not batch.get("filler") for index in batch["indices"])


class Limits(CommandTest):
    def sequential(self, lengths, flags):
        self.write("a.txt", lengths)
        return members(self.plan(f"a.txt --sampler sequential {flags}")[0])

    def test_padded_total_and_count(self):
        self.assertEqual(self.sequential([1, 1, 1, 9], "--max-padded 12"), [[0, 1, 2], [3]])
        self.assertEqual(self.sequential([1, 1, 1, 9], "--max-total 12"), [[0, 1, 2, 3]])
        self.assertEqual(self.sequential([1, 1, 1, 9], "--max-total 12 --max-count 2"), [[0, 1], [2, 3]])

    def test_a_cost_equal_to_its_limit_fits(self):
        self.assertEqual(self.sequential([1.1] * 6, "--max-padded 3.3"), [[0, 1, 2], [3, 4, 5]])

    def test_quadratic_and_overhead(self):
        self.assertEqual(self.sequential([30] * 4, "--max-padded 120 --quadratic 30"), [[0, 1], [2, 3]])
        self.assertEqual(self.sequential([0.5] * 4, "--max-padded 3 --overhead 1"), [[0, 1], [2, 3]])

    def test_axes_are_limited_together_or_each_alone(self):
        pairs = [(10, 1)] * 4
        self.assertEqual(self.sequential(pairs, "--max-padded 33"), [[0, 1, 2], [3]])
        self.assertEqual(self.sequential(pairs, "--max-padded-per-axis 20,100"), [[0, 1], [2, 3]])
        self.assertEqual(self.sequential(pairs, "--max-padded-per-axis ,3"), [[0, 1, 2], [3]])


class Policies(CommandTest):
    def test_settings_that_refuse_mixed_steps_are_planned_without_them(self):
        self.write("a.txt", [1 + index % 40 for index in range(2000)])
        batches = self.plan("a.txt --max-padded 100 --world-size 2 --rank-speed 1,0.5 --curriculum 1")[0]
        self.assertEqual(samples_in(batches), list(range(2000)))

    def test_an_oversize_sample_is_skipped_or_alone(self):
        self.write("a.txt", [10, 201, 12])
        for sampler in ["bucketing", "streaming"]:
            batches, report = self.plan(f"a.txt --max-padded 200 --sampler {sampler} --oversize skip")
            self.assertEqual((samples_in(batches), report["skipped"]), ([0, 2], 1))
            batches, report = self.plan(f"a.txt --max-padded 200 --sampler {sampler} --oversize alone")
            self.assertEqual(([b["indices"] for b in batches if b.get("alone")], report["alone"]), ([[1]], 1))

    def test_a_rank_without_a_sample_gets_a_filler_of_no_weight(self):
        self.write("a.txt", [5, 5, 5])
        batches, report = self.plan("a.txt --max-padded 10 --world-size 4")
        self.assertEqual([(b["share"], b["loss_scale"]) for b in batches if b.get("filler")], [(0, 0)])
        self.assertEqual((samples_in(batches), report["fillers"]), ([0, 1, 2], 1))

    def test_tails(self):
        self.write("a.txt", [5] * 10)
        for tail, count, dropped in [("split", 8, 0), ("drop", 4, 2), ("uneven", 5, 0)]:
            batches, report = self.plan(f"a.txt --max-padded 10 --world-size 4 --tail {tail}")
            self.assertEqual((len(batches), report["dropped"]), (count, dropped))

    def test_an_empty_file_has_an_empty_plan(self):
        self.write("a.txt", "")
        for sampler in ["bucketing", "streaming", "packing", "random"]:
            batches, report = self.plan(f"a.txt --max-total 10 --sampler {sampler}")
            self.assertEqual((batches, report["steps"], report["waste"]), ([], 0, 0))
        self.assertIn("0 samples", self.output("plan a.txt --max-total 10"))


class Plans(CommandTest):
    def setUp(self):
        super().setUp()
        self.lengths = speech_lengths(1500)
        self.write("a.txt", self.lengths)

    def test_the_report_agrees_with_the_plan_file(self):
        for sampler in ["bucketing", "streaming", "packing", "sorted", "random", "sequential"]:
            packed = sampler == "packing"
            limit = "--max-total" if packed else "--max-padded"
            batches, report = self.plan(f"a.txt {limit} 100 --world-size 4 --sampler {sampler} --buffer-size 400")
            places = [(batch["step"], batch["rank"]) for batch in batches]
            self.assertEqual(places, list(itertools.product(range(report["steps"]), range(4))))
            self.assertEqual(samples_in(batches), list(range(1500)))
            rows = [[self.lengths[i] for i in batch] for batch in members(batches)]
            costs = [sum(row) if packed else len(row) * max(row) for row in rows]
            occupied = 4 * sum(max(costs[first : first + 4]) for first in range(0, len(costs), 4))
            self.assertAlmostEqual(report["peak"], max(costs) / 100)
            self.assertAlmostEqual(report["padding"], 1 - sum(self.lengths) / sum(costs))
            self.assertAlmostEqual(report["idle"], 1 - sum(costs) / occupied)
            self.assertAlmostEqual(report["waste"], 1 - sum(self.lengths) / occupied)
            self.assertEqual([report[key] for key in ["over_budget", "missing", "duplicated", "ragged_steps"]], [0] * 4)

    def test_the_text_report_has_the_same_figures(self):
        command = "plan a.txt --max-padded 100 --sampler random --world-size 4"
        text, report = self.output(command), self.report(command)
        self.assertRegex(text, rf"\nsteps +{report['steps']} ")
        for name, key in [("waste", "waste"), ("padding", "padding"), ("waiting", "idle")]:
            self.assertRegex(text, rf"\n{name} +{100 * report[key]:.1f}% ")

    def test_seed_and_epoch_decide_the_plan_unless_shuffling_is_off(self):
        def plans(flags):
            draws = ["", "", "--seed 18446744073709551615", "--epoch 1"]
            return [str(self.plan(f"a.txt --max-padded 100 {flags} {draw}")[0]) for draw in draws]

        self.assertEqual(len(set(plans(""))), 3)
        self.assertEqual(len(set(plans("--sampler streaming"))), 3)
        self.assertEqual(len(set(plans("--no-shuffle"))), 1)

    def test_buckets_and_max_repeat(self):
        longest = [max(length for length in self.lengths if length <= edge) for edge in [5, 10, 20]]
        self.assertEqual(self.report("plan a.txt --max-padded 100 --buckets edges:5,10")["bucket_edges"], longest)
        self.assertLess(self.report("plan a.txt --max-padded 100 --max-repeat 0.01")["repeat"], 0.015)
        self.assertGreater(self.report("plan a.txt --max-padded 100 --max-repeat 0.5")["repeat"], 0.1)

    def test_shapes(self):
        for sampler in ["bucketing", "streaming"]:
            flags = f"a.txt --max-padded 200 --sampler {sampler}"
            self.assertNotIn("shape", self.plan(flags)[0][0])
            batches, _ = self.plan(f"{flags} --size-multiple 4 --length-multiple 2")
            self.assertLessEqual(sum(len(batch) % 4 != 0 for batch in members(batches)), 1)
            self.assertEqual({batch["shape"][1] % 2 for batch in batches}, {0})
            batches, _ = self.plan(f"{flags} --max-shapes 3")
            self.assertLessEqual(len({tuple(batch["shape"]) for batch in batches}), 3)
            for batch in batches:
                rows, length = batch["shape"]
                self.assertTrue(len(batch["indices"]) <= rows and rows * length <= 200 + 1e-9)
                self.assertLessEqual(max(self.lengths[i] for i in batch["indices"]), length)

    def test_worst_first(self):
        batches, _ = self.plan("a.txt --max-padded 100 --worst-first")
        self.assertIn(max(self.lengths), [self.lengths[i] for i in samples_in(batches[:3])])

    def test_shares_add_up_over_an_update(self):
        batches, report = self.plan("a.txt --max-padded 100 --world-size 2 --accumulate 7")
        self.assertEqual(report["steps"] % 7, 0)
        shares = defaultdict(float)
        for batch in batches:
            shares[batch["step"] // 7] += batch["share"]
        self.assertEqual({round(share, 9) for share in shares.values()}, {1})

    def test_packed_batches_carry_their_offsets(self):
        tokens = [source for source, _ in token_pairs(500)]
        self.write("tokens.txt", tokens)
        for sampler in ["packing", "streaming --packing"]:
            batches, report = self.plan(f"tokens.txt --max-total 256 --sampler {sampler}")
            self.assertEqual(report["padding"], 0)
            for batch in batches:
                self.assertEqual(batch["offsets"], [0, *itertools.accumulate(tokens[i] for i in batch["indices"])])

    def test_a_stream_is_the_same_from_standard_input(self):
        flags = "--max-padded 100 --world-size 2 --sampler streaming --buffer-size 300"
        piped = self.plan(f"- {flags}", input=(self.folder / "a.txt").read_text())
        self.assertEqual(piped, self.plan(f"a.txt {flags}"))
        self.assertEqual(members(self.plan(f"a.txt {flags} --steps 5")[0]), members(piped[0][:10]))

    def test_a_stream_that_is_too_ordered_for_its_buffer_gets_a_warning(self):
        self.write("sorted.txt", sorted(self.lengths))
        flags = "--max-padded 60 --sampler streaming --buffer-size 300"
        self.assertRegex(self.output(f"plan sorted.txt {flags}"), "warning: .*order.*--buffer-size")
        self.assertNotIn("too ordered", " ".join(self.report(f"plan a.txt {flags}")["warnings"]))


class Samples(CommandTest):
    def test_loss_weights(self):
        self.write("a.csv", "source,target,labels\n10,30,4\n90,10,1\n")
        for flags, shares in [
            ("", [0.1, 0.9]),
            ("--weight samples", [0.5, 0.5]),
            ("--weight-axis 1", [0.75, 0.25]),
            ("--weight-field labels", [0.8, 0.2]),
        ]:
            for sampler in ["bucketing", "streaming"]:
                common = f"a.csv --field source --field target --max-count 1 --world-size 2 --sampler {sampler}"
                batches = sorted(self.plan(f"{common} {flags}")[0], key=lambda batch: batch["indices"])
                self.assertEqual([(b["share"], b["loss_scale"]) for b in batches], [(s, 2 * s) for s in shares])

    def test_no_batch_holds_a_label_twice_that_is_kept_apart(self):
        rows = [(1 + row % 7, f"text{row // 3}", "ab"[row % 2], "xy"[row % 5 % 2]) for row in range(90)]
        self.write("a.tsv", [("duration", "passage", "language", "corpus"), *rows])
        flags = "a.tsv --max-total 60 --keep-apart passage --partition-field language"
        for more in ["", "--sampler packing", "--source-field corpus --temperature 1"]:
            batches, _ = self.plan(f"{flags} {more}")
            self.assertEqual(samples_in(batches), list(range(90)))
            for batch in batches:
                _, passages, languages, _ = zip(*(rows[index] for index in batch["indices"]), strict=True)
                self.assertEqual((len(set(passages)), len(set(languages))), (len(passages), 1))
        self.assert_refused(f"plan {flags} --sampler streaming", "--keep-apart", "known lengths")
        variants = {row["name"]: row for row in self.report(f"compare {flags} --html page.html")["variants"]}
        self.assertIn("--keep-apart", variants["streaming"]["refused"])
        self.assertRegex((self.folder / "page.html").read_text(), r"(?s)keep_apart=groups.*--keep-apart passage")

    def test_ids_stay_text(self):
        ids = ["007", 'a"b\\', "line\nbreak\u2028\x85", "</script>", "日本語 🎙", "1e5", "\x1b[2J"]
        self.write("a.jsonl", "\n".join(json.dumps({"id": text, "name": text * 2, "duration": 1}) for text in ids))
        for sampler, (flag, times) in itertools.product(
            ["bucketing", "streaming"], [("--ids", 1), ("--id-field name", 2)]
        ):
            batches, _ = self.plan(f"a.jsonl --max-count 2 --sampler {sampler} {flag}")
            self.assertEqual(samples_in(batches), list(range(len(ids))))
            for batch in batches:
                self.assertEqual(batch["ids"], [ids[i] * times for i in batch["indices"]])

    def test_the_plan_file_is_spelt_the_same_in_every_release(self):
        self.write("a.jsonl", json.dumps({"id": 'é"\\\n\x7f\u2028', "duration": 2.5}))
        self.assertEqual(
            self.output("plan a.jsonl --max-total 9 --sampler packing --ids --output -"),
            r'{"step": 0, "rank": 0, "indices": [0], "ids": ["é\"\\\u000a\u007f\u2028"], "offsets": [0, 2.5], '
            '"share": 1, "loss_scale": 1}\n',
        )

    def test_ids_that_a_file_lacks_are_refused(self):
        self.write("a.txt", [1, 2])
        for sampler in ["bucketing", "streaming"]:
            command = f"plan a.txt --max-count 2 --ids --output plan.jsonl --sampler {sampler}"
            self.assert_refused(command, "a.txt:1", "--id-field")
