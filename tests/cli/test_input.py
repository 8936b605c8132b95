"""What the commands read, and what they say about it."""

import gzip
import hashlib
import json
import os
import pty
import re
import select
import subprocess
import time

from harness import PROGRAM, CommandTest


class Lengths(CommandTest):
    def test_lengths_are_printed_in_full_precision(self):
        lengths = [0.1, 0.30000000000000004, 1e-7, 123456789.12345679, 16777217, 0, 1e22]
        self.write("a.txt", lengths)
        self.assertEqual([float(line) for line in self.output("lengths a.txt").splitlines()], lengths)

    def test_files_gzip_and_standard_input_are_read_in_order(self):
        self.write("a.txt", "1\r\n2")
        self.write("b.gz", gzip.compress(b'{"audio_filepath": "x.wav", "duration": 4.5}\n'))
        self.assertEqual(self.output("lengths a.txt - b.gz", input="3\n"), "1\n2\n3\n4.5\n")

    def test_each_field_is_an_axis_in_the_order_given(self):
        self.write("a.jsonl", '{"seconds": 1.5, "tokens": [7, 8, 9]}\n')
        self.assertEqual(self.output("lengths --field tokens --field seconds a.jsonl"), "3\t1.5\n")
        report = self.report("plan a.jsonl --field tokens --field seconds --max-count 1")
        self.assertEqual(report["fields"], ["tokens", "seconds"])

    def test_format_and_decimal_settle_an_ambiguous_file(self):
        self.write("ids.txt", "1001 3\n1002 4\n")
        self.assertEqual(self.output("lengths ids.txt --format kaldi"), "3\n4\n")
        self.assertEqual(self.output("lengths ids.txt --format plain"), "1001\t3\n1002\t4\n")
        self.write("a.csv", "id;duration\na;1,250\n")
        self.assertEqual(self.output("lengths a.csv --decimal comma"), "1.25\n")
        self.assertEqual(self.output("lengths a.csv --decimal point"), "1250\n")

    def test_json_by_columns_and_patterns_need_no_flag(self):
        self.write("part_08.json", '{"duration": [3.5, 7.25]}')
        self.write("part_09.json", '{"duration": {"0": 1.5}}')
        self.assertEqual(self.output("lengths part__OP_08..09_CL_.json"), "3.5\n7.25\n1.5\n")
        self.assertEqual(self.output("lengths part_08.json --field duration.length --format records"), "2\n")
        self.assert_refused("lengths part_{08..10}.json", "part_10.json", "no such file")

    def test_a_mask_shortens_a_length_with_a_warning_that_names_the_flag(self):
        self.write("a.jsonl", '{"input_ids": [5, 6, 7, 0, 0], "attention_mask": [1, 1, 1, 0, 0]}\n' * 2)
        masked = self.call("lengths a.jsonl")
        self.assertEqual(masked.stdout, "3\n3\n")
        self.assertRegex(masked.stderr, r"\Awarning: a.jsonl:1: .*--field to input_ids.*\n\Z")
        named = self.call("lengths a.jsonl --field input_ids")
        self.assertEqual((named.stdout, named.stderr), ("5\n5\n", ""))

    def test_a_skipped_title_is_reported_by_every_command(self):
        self.write("a.csv", "My corpus\n\nid,duration\na,1\nb,2\n")
        for command in ["lengths", "plan --max-count 2", "plan --max-count 2 --sampler streaming"]:
            result = self.call(f"{command} a.csv")
            self.assertEqual(result.returncode, 0)
            self.assertRegex(result.stderr, r"\Awarning: a.csv:1.*\n\Z")

    def test_a_file_may_be_named_like_a_command_or_a_flag(self):
        self.write("plan", [1])
        self.write("--json", [2])
        self.assertEqual(self.output("lengths plan -- --json"), "1\n2\n")

    def test_the_built_in_lengths_never_change(self):
        names = ["read_speech", "long_tailed", "two_peaked", "text"]
        text = "".join(self.output(f"lengths --demo {name}") for name in names)
        self.assertEqual(text.count("\n"), 4 * 50_000)
        self.assertEqual(hashlib.sha256(text.encode()).hexdigest()[:16], "c979456fa8582f9c")


class Report(CommandTest):
    def histogram(self, lengths, flags=""):
        self.write("a.txt", lengths)
        text = self.output(f"plan a.txt --max-count 50 {flags}")
        rows = re.findall(r"^ +(\S+) +(?:to +(\S+)|up) +([\d,]+)\b", text, re.MULTILINE)
        return [(float(low), float(high or "inf"), int(count.replace(",", ""))) for low, high, count in rows]

    def test_the_report_names_the_format_and_field(self):
        self.write("a.jsonl", json.dumps({"audio_filepath": "x.wav", "duration": 2, "text": "hi"}))
        for flags in ["plan", "plan --sampler streaming", "compare"]:
            self.assertRegex(self.output(f"{flags} a.jsonl --max-count 2"), r"a.jsonl: 1 sample, .*NeMo.*\(duration\)")

    def test_the_histogram_counts_each_length_in_its_own_bin(self):
        for lengths in [
            [n / 100 for n in range(1, 100)],
            [1e-6 * n for n in range(1, 9)] + list(range(900)),
            [7] * 10,
            [0, 0],
            [1e12, 3e12],
        ]:
            bins = self.histogram(lengths)
            self.assertEqual(sum(count for _, _, count in bins), len(lengths))
            for low, high, count in bins:
                self.assertEqual(count, sum(low <= length < high for length in lengths), (low, high))
            self.assertEqual(self.histogram(lengths, "--sampler streaming"), bins)

    def test_an_outlier_does_not_squeeze_the_histogram(self):
        bins = self.histogram([n % 10 for n in range(1000)] + [5000])
        self.assertEqual(bins, [(n, n + 1, 100) for n in range(10)] + [(10, float("inf"), 1)])

    def test_a_slow_read_shows_progress_on_a_terminal_and_clears_it(self):
        line = json.dumps({"duration": 1, "text": "word " * 2000}).encode() + b"\n"
        for sampler, verb in [("bucketing", b"reading"), ("streaming", b"streaming")]:
            screen, terminal = pty.openpty()
            command = [PROGRAM, "plan", "-", "--max-count", "8", "--json", "--sampler", sampler]
            with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=terminal) as process:
                deadline = time.monotonic() + 60
                while not select.select([screen], [], [], 0.1)[0] and time.monotonic() < deadline:
                    process.stdin.write(line * 100)
                report = json.loads(process.communicate()[0])
            os.write(terminal, b"|")
            shown = b""
            while not shown.endswith(b"|"):
                shown += os.read(screen, 65536)
            os.close(terminal)
            os.close(screen)
            self.assertRegex(shown, rb"\A\r" + verb + rb": [\d,]+ samples.*\r\x1b\[K\|\Z")
            self.assertEqual(report["missing"], 0)
