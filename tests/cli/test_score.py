"""`score`, and `compare --plan`, on plans that were made elsewhere."""

import gzip
import html
import json

from harness import CommandTest, json_lines, speech_lengths

FAULTY = [(0, 0, [0, 1]), (0, 1, [1]), (1, 1, [2, 3])]


def plan_text(batches):
    return "".join(
        json.dumps({"step": step, "rank": rank, "indices": indices}) + "\n" for step, rank, indices in batches
    )


class Score(CommandTest):
    def setUp(self):
        super().setUp()
        self.write("few.txt", [2, 4, 3, 9, 1])
        self.write("faulty.jsonl", plan_text(FAULTY))

    def test_our_own_plan_scores_as_plan_reported_it(self):
        self.write("a.txt", speech_lengths(1500))
        for limits, making in [
            ("--max-padded 100 --accumulate 2", ""),
            ("--max-total 100", "--sampler packing"),
            ("--max-padded 100 --rank-memory 1,0.5,1,0.5 --rank-speed 1,0.6,1,0.6", ""),
        ]:
            flags = f"plan a.txt {limits} {making} --world-size 4"
            self.write("0.jsonl", self.output(f"{flags} --json --output -"))
            self.output(f"{flags} --epoch 1 --output 1.jsonl")
            expected, found = self.report(flags), self.report(f"score a.txt 0.jsonl 1.jsonl {limits}")
            for name in expected.keys() - {"sampler", "epoch", "bucket_edges", "time_if_mixed", "warnings"}:
                self.assertAlmostEqual(found[name], expected[name], msg=name)

    def test_broken_promises_are_counted_however_the_file_was_saved(self):
        found = self.report("score few.txt faulty.jsonl --max-padded 10")
        counts = [
            found[name] for name in ["world_size", "over_budget", "missing", "duplicated", "ragged_steps", "repeat"]
        ]
        self.assertEqual(counts, [2, 1, 1, 1, 1, None])
        self.assertAlmostEqual(found["waste"], 1 - 18 / 52)
        text = plan_text(FAULTY)
        saved = [
            plan_text(FAULTY[::-1]),
            text.rstrip(),
            "\ufeff" + text.replace("\n", "\r\n\r\n"),
            text.replace("3]", "3.0]"),
            text.replace("}", ', "loss": NaN}'),
            json.dumps(json_lines(text)),
            json.dumps(json_lines(text), indent=2),
            "\n".join(json.dumps(batch, indent=2) for batch in json_lines(text)),
        ]
        for content in [*saved, text.encode("utf-16"), gzip.compress(text.encode())]:
            self.write("faulty.jsonl", content)
            self.assertEqual(self.report("score few.txt faulty.jsonl --max-padded 10"), found)
        self.assertEqual(self.report("score few.txt - --max-padded 10 --world-size 3", input=text)["ragged_steps"], 2)

    def test_a_damaged_line_is_an_error_with_its_place(self):
        for line, problem in [
            ('{"step": 2, "rank": 0, "indices": [5]}', "the index 5, but there are 5 samples"),
            ('{"step": 2, "rank": 0, "indices": [1, 2', "cut off"),
            ('{"step": 2, "rank": 0, "indices": [1.5]}', "'1.5', not a whole number"),
            ('{"step": 2, "rank": 0, "indices": 1}', "not a list"),
            ('{"step": 2, "indices": [1]}', "no 'rank'"),
            ('{"step": -1, "rank": 0, "indices": [1]}', "step -1"),
            ('{"step": 2, "rank": 0, "indices": [1], "filler": "no"}', "not true or false"),
            ("[1, 2]", "no 'indices'"),
        ]:
            self.write("bad.jsonl", plan_text(FAULTY) + line)
            self.assert_refused("score few.txt bad.jsonl --max-padded 10", "bad.jsonl:4: ", problem)
        self.write("bad.jsonl", json.dumps(json_lines(plan_text(FAULTY)))[:-1])
        self.assert_refused("score few.txt bad.jsonl --max-padded 10", "bad.jsonl:1: ", "cut off")
        self.assert_refused("score few.txt --max-padded 10", "LENGTHS PLAN")
        self.assert_refused("score few.txt none.jsonl --max-padded 10", "none.jsonl: cannot open")
        self.assert_refused("score - - --max-padded 10", "only once")
        self.assert_refused("score few.txt faulty.jsonl --max-padded 10 --html faulty.jsonl", "faulty.jsonl")
        self.assertEqual((self.folder / "faulty.jsonl").read_text(), plan_text(FAULTY))

    def test_compare_and_the_page_show_it_beside_ours(self):
        self.write("<b>.jsonl", plan_text(FAULTY))
        flags = "compare few.txt --max-padded 10 --plan <b>.jsonl"
        row = self.report(f"{flags} --next-plan faulty.jsonl --world-size 2")["variants"][1]
        self.assertEqual([row["name"], row["sampler"], row["missing"], row["repeat"]], ["<b>.jsonl", "given", 1, 0.5])
        self.assertIn("the batches of <b>.jsonl", self.output(f"{flags} --world-size 2"))
        self.assert_refused(flags, "is for 2 ranks", "--world-size is 1")
        self.assert_refused(f"{flags} --plan faulty.jsonl --next-plan faulty.jsonl", "one for each")
        page = self.output("score few.txt <b>.jsonl --max-padded 8 --html -")
        self.assertIn("<b>.jsonl: 1 over budget, 1 missing", html.unescape(page))
        self.assertNotIn("<b>.jsonl", page)
        self.assertNotRegex(page, r"\bnan\b")
