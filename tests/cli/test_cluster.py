import csv
import json
import os
import unittest
from pathlib import Path

from harness import CommandTest, speech_lengths, token_pairs

BERT = "cluster --model bert --server p3.16xlarge --nodes 2 --gpus-per-node 8"
PARTS = ["real_hours", "padding_hours", "waiting_hours", "communication_hours", "bubble_hours"]
SERVER = {"name": "mine", "gpus": 4, "net_p2p": 1, "net_ring": 2, "local_full": 100, "local_half": 50, "local_pair": 25}
MODEL = {"gradient_mb": 200, "profiled_samples": 4, "time_ms": 40, "min_batch": 4, "max_batch": 16}
PLAN = {"name": "halves", "activation_mb": 1, "stages": [{"time_ms": 20, "gradient_mb": 100}] * 2}


class StepTest(CommandTest):
    @unittest.skipUnless("SNUGBATCH_SHARED" in os.environ, "needs the reference table")
    def test_json_matches_every_reference_row(self):
        with Path(os.environ["SNUGBATCH_SHARED"], "cluster-reference.tsv").open() as table:
            rows = list(csv.DictReader(table, delimiter="\t"))
        self.assertTrue(rows)
        for row in rows:
            flags = [f"--{name.replace('_', '-')} {text}" for name, text in list(row.items())[:8] if text != "-"]
            got = self.report("cluster " + " ".join(flags))
            for name, text in row.items():
                if isinstance(got[name], int | float):
                    self.assertAlmostEqual(got[name], float(text), delta=1e-9 * max(1, float(text)), msg=flags)
                else:
                    self.assertEqual(got[name] or "-", text, flags)

    def test_one_configuration_prints_its_prediction(self):
        self.assertRegex(self.output(BERT + " --strategy data_parallel --global-batch 32"), r"\bstep_ms +927 ")
        got = self.report(BERT + " --strategy data_parallel --global-batch 32 --overlap 0")
        self.assertEqual((got["step_ms"], got["overlap"], got["plan"], got["utilization"]), (1056, 0, None, None))

    def test_json_writes_a_whole_number_without_a_fraction(self):
        got = self.report(BERT + " --strategy data_parallel --global-batch 32")
        self.assertEqual([repr(got[name]) for name in ["replicas", "replica_batch", "step_ms"]], ["16", "2", "927"])

    def test_what_cannot_run_is_an_answer_not_an_error(self):
        command = BERT + " --strategy pipeline --global-batch 31"
        self.assertIn("at least 32", self.output(command))
        got = self.report(command)
        self.assertEqual((got["status"], got["plan"], got["step_ms"]), ("too_few_micro_batches", "default", None))

    def test_a_sweep_says_what_wins_where_and_why(self):
        command = "cluster --model gnmt16 --server p3.16xlarge --nodes 2 --global-batch 8,512,4096"
        got = self.report(command)
        self.assertEqual([each["strategy"] for each in got["winners"]], [None, "pipeline", "data_parallel"])
        self.assertEqual(len(got["rows"]), 9)
        self.assertRegex(self.output(command), "At 512, pipeline default wins: .* to the all-reduce")
        self.assertRegex(self.output(command), "At 8, data parallel cannot run: .* at least 512")
        self.assertEqual(len(self.report(command + " --strategy data_parallel")["rows"]), 3)
        self.assertEqual(len(self.report(BERT)["winners"]), 8)

    def test_test_data_carries_a_warning(self):
        self.assertIn("draw no conclusions", self.output("cluster --model megatron --server dgx-2h --nodes 4"))

    def test_bad_flags_are_refused(self):
        self.assert_refused("cluster --server dgx-2h", "--model", "vgg19, xlnet")
        self.assert_refused(BERT + " --model gpt", '"gpt"', "vgg19, xlnet")
        self.assert_refused(BERT + " --server dgx", "p3.16xlarge, dgx-2h")
        self.assert_refused(BERT + " --plan deep", "--plan", "default")
        self.assert_refused(BERT + " --strategy tensor", "data_parallel, pipeline")
        self.assert_refused(BERT + " --gpus-per-node 9", "--gpus-per-node must be at most 8")
        self.assert_refused(BERT + " --nodes 0", "--nodes must be at least 1")
        self.assert_refused(BERT + " --global-batch 32,-1", "--global-batch must be at least 1")
        self.assert_refused(BERT + " --overlap 2", "0 or 1")
        self.assert_refused(BERT + " --max-padded 100", "FILE")


class ProfileTest(CommandTest):
    def test_a_file_gives_a_server_a_model_and_a_plan(self):
        text = json.dumps({"server": SERVER, "model": MODEL, "plan": PLAN}, indent=1)
        for encoding in ["utf-8", "utf-8-sig", "utf-16"]:
            self.write("mine.json", text.replace("\n", "\r\n").encode(encoding))
            parallel, pipeline = self.report("cluster --profile mine.json --nodes 2 --global-batch 64")["rows"]
            self.assertEqual((parallel["server"], parallel["step_ms"]), ("mine", 80 + 350 / 2))
            self.assertEqual((pipeline["plan"], pipeline["step_ms"]), ("halves", 5 * 20 + 2 + 150 / 100))

    def test_a_plan_of_ones_own_joins_a_built_in_model(self):
        self.write("mine.json", json.dumps({"plan": PLAN}))
        rows = self.report(BERT + " --profile mine.json --global-batch 64")["rows"]
        self.assertEqual([row["plan"] for row in rows], [None, "halves", "default"])
        self.assertIn("check their time_ms", rows[1]["warning"])

    def test_a_bad_file_names_its_fault(self):
        for content, expected in [
            ({"server": {**SERVER, "net_rign": 1}}, "unknown key 'net_rign'"),
            ({"server": {"gpus": 4}}, "server needs the key net_p2p"),
            ({"server": {**SERVER, "gpus": 2.5}}, "server.gpus must be a whole number"),
            ({"server": {**SERVER, "net_ring": 0}}, "net_ring must be between"),
            ({"plan": {**PLAN, "stages": [{"time_ms": "1 ms", "gradient_mb": 1}]}}, "plan.stages[0].time_ms"),
            ({"model": {**MODEL, "plans": [PLAN, PLAN]}}, "two plans"),
            ({}, "holds no server"),
            ([], "must be an object"),
        ]:
            self.write("bad.json", json.dumps(content))
            self.assert_refused(BERT + " --profile bad.json", "bad.json: ", expected)
        self.write("bad.json", json.dumps({"plan": PLAN})[:-1])
        self.assert_refused(BERT + " --profile bad.json", "not valid JSON")
        self.assert_refused(BERT + " --profile missing.json", "missing.json")

    def test_names_stay_text_in_the_page(self):
        self.write("mine.json", json.dumps({"model": {**MODEL, "name": "<u>"}, "plan": {**PLAN, "name": "<u>"}}))
        self.assertNotIn("<u>", self.output("cluster --profile mine.json --server dgx-2h --html -"))
        self.assert_refused("cluster --profile mine.json --server dgx-2h --html mine.json", "mine.json")


class EpochTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.write("lengths.txt", speech_lengths(2000))

    def test_each_samplers_hours_are_split_five_ways(self):
        parallel, pipeline = self.report(BERT + " lengths.txt --global-batch 256")["epochs"]
        for comparison in (parallel, pipeline):
            self.assertEqual(len(comparison["samplers"]), 6)
            for epoch in comparison["samplers"]:
                self.assertAlmostEqual(sum(epoch[part] for part in PARTS), epoch["hours"], places=12)
                self.assertAlmostEqual(epoch["real_hours"] * 3.6e6, 2000 * 103 / 16)
                self.assertEqual(epoch["bubble_hours"] > 0, comparison is pipeline)

    def test_the_batches_are_those_of_plan(self):
        limits = "lengths.txt --max-padded 80 --seed 4"
        got = self.report(f"{BERT} {limits} --strategy data_parallel --sample-length 10")["epochs"][0]["samplers"][0]
        figures = self.report(f"plan {limits} --world-size 16")
        self.assertEqual(got["updates"], figures["steps"])
        self.assertAlmostEqual(1 - got["real_hours"] / sum(got[part] for part in PARTS[:3]), figures["waste"])

    def test_the_page_shows_the_hours_and_a_timeline(self):
        self.assertIn("for random batches", self.output(BERT + " lengths.txt --accumulate 5 --html report.html"))
        page = (self.folder / "report.html").read_text()
        self.assertIn('id="epoch"', page)
        self.assertEqual(page.count('<rect class="backward"'), 2 * 2 * 5)

    def test_what_cannot_run_says_why(self):
        self.write("pairs.tsv", token_pairs(300))
        packing = self.report(BERT + " pairs.tsv --strategy data_parallel")["epochs"][0]["samplers"][2]
        self.assertEqual(list(packing), ["sampler", "refusal"])
        self.assertIn("too_few_gpus", self.output("cluster lengths.txt --model bert --server p3.2xlarge"))
        self.assert_refused(BERT + " lengths.txt --max-padded 5", "lengths.txt:")
        self.assert_refused(BERT + " lengths.txt --global-batch 64 --accumulate 2", "--global-batch and --accumulate")
