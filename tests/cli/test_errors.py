"""Bad flags and bad input: status 2 and one message with the value, the place and what to try."""

import itertools

from harness import CommandTest

SAMPLERS = ["bucketing", "streaming", "packing", "sorted", "random", "sequential"]


class BadFlags(CommandTest):
    def setUp(self):
        super().setUp()
        self.write("a.txt", [1, 2, 3])

    def test_help_and_version_succeed(self):
        self.assertRegex(self.output("--version"), r"\Asnugbatch \d+\.\d+\.\d+\n\Z")
        self.assertIn("compare", self.output("--help"))
        self.assertIn("--max-padded B", self.output("plan --help"))

    def test_help_starts_with_an_example_that_runs(self):
        self.write("train.jsonl", ['{"duration": 7.5}'] * 40)
        self.write(
            "runs.csv", ["count,longest,memory", *(f"{n},{d},{3e9 + n * d * 1e8}" for n in [1, 9] for d in [2, 8])]
        )
        for command in ["", "plan", "compare", "lengths", "tune", "cluster", "score"]:
            first_line = self.output(f"{command} --help").splitlines()[0]
            self.assertTrue(first_line.startswith(f"Example: snugbatch {command}"), first_line)
            self.output(first_line.removeprefix("Example: snugbatch "))
        self.assertTrue(self.output("measure --help").startswith("Example: snugbatch measure"))

    def test_a_missing_or_unknown_command_lists_the_commands(self):
        self.assert_refused("", "plan, compare, lengths")
        self.assert_refused("plna a.txt", "'plna'", "plan, compare, lengths")

    def test_an_unknown_flag_suggests_the_nearest(self):
        self.assert_refused("plan a.txt --max_padded 5", "'--max_padded'", "did you mean --max-padded?")
        self.assert_refused("plan a.txt --max-count 5 --world=2", "'--world'", "did you mean --world-size?")
        self.assert_refused("lengths a.txt --max-padded 5", "'--max-padded'", "snugbatch lengths --help")

    def test_flags_of_other_samplers_point_to_ours(self):
        self.assert_refused("plan a.txt --max-duration 5", "did you mean --max-padded?")
        self.assert_refused("plan a.txt --batch-size 5", "did you mean --max-count?")

    def test_a_suggestion_means_what_was_asked_for(self):
        for flag in ["--gpus", "--num_gpus", "--nproc-per-node"]:
            self.assert_refused(f"plan a.txt {flag} 8", "did you mean --world-size?")
        self.assert_refused("cluster --gpus 8", "did you mean --gpus-per-node?")
        for command in ["lengths a.txt --gpus 8", "plan a.txt --shuffle", "plan a.txt --bins 5"]:
            self.assertNotIn("did you mean", self.assert_refused(command))

    def test_a_number_may_end_in_a_multiplier(self):
        short = "--max-padded 16k --max-total 1.5M --max-count 1.1K --max-padded-per-axis 16Ki --buffer-size 2k"
        full = "--max-padded 16000 --max-total 1500000 --max-count 1100 --max-padded-per-axis 16384 --buffer-size 2000"
        self.assertEqual(self.report(f"compare a.txt {short}"), self.report(f"compare a.txt {full}"))
        for value in ["k", "16kk", "16m", "1e3k"]:
            self.assert_refused(f"plan a.txt --max-padded {value}", f"'{value}'")

    def test_a_flag_needs_its_value(self):
        self.assert_refused("plan a.txt --max-padded", "--max-padded")
        self.assert_refused("plan a.txt --max-padded 5 --output --json", "--output needs a value")
        self.assert_refused("plan a.txt --max-padded 5 --output", "--output", "empty", arguments=[""])
        self.assertEqual(self.files(), ["a.txt"])

    def test_numbers_are_read_strictly(self):
        bad_values = {
            "--max-padded": ["nan", "inf", "1e999", "5x", "0x10", "1,5", "1e", "", " 5"],
            "--max-count": ["2.5", "9223372036854775808", "eight", "+-3"],
            "--seed": ["-1", "18446744073709551616", "1.0"],
            "--epoch": ["-1", "9223372036854775807"],
        }
        for flag, values in bad_values.items():
            for value in values:
                self.assert_refused("plan a.txt --max-total 9", flag, f"'{value}'", arguments=[flag, value])

    def test_a_leading_zero_is_not_octal_and_the_last_value_wins(self):
        self.assertEqual(self.report("plan a.txt --max-count=1 --world-size 2 --world-size 010")["world_size"], 10)

    def test_a_value_out_of_range_is_named_with_its_flag(self):
        for flag, value in [
            ("--max-padded", "0"),
            ("--max-padded", "-5"),
            ("--max-total", "-0.5"),
            ("--max-count", "0"),
            ("--max-padded-per-axis", "-2"),
            ("--quadratic", "0"),
            ("--overhead", "-1"),
            ("--world-size", "0"),
            ("--world-size", "9223372036854775807"),
            ("--max-repeat", "1.5"),
            ("--accumulate", "0"),
            ("--size-multiple", "0"),
            ("--length-multiple", "0"),
            ("--max-shapes", "0"),
            ("--weight-axis", "1"),
            ("--buckets", "mass:0"),
            ("--buckets", "edges:3,2"),
            ("--tail", "pad"),
            ("--oversize", "cut"),
            ("--weight", "tokens"),
            ("--format", "xml"),
            ("--demo", "music"),
        ]:
            for command in ["plan", "plan --sampler streaming", "compare"]:
                message = self.assert_refused(f"{command} a.txt --max-padded 9 {flag} {value}", flag, value)
                self.assertNotIn("`", message)

    def test_a_bad_sampler_or_buffer_is_refused(self):
        self.assert_refused("plan a.txt --max-count 2 --sampler best", "--sampler", "'best'", "streaming")
        self.assert_refused("plan a.txt --max-count 2 --sampler streaming --buffer-size 0", "--buffer-size", "0")

    def test_what_is_missing_is_named(self):
        self.assert_refused("plan a.txt", "no limit", "--max-padded")
        self.assert_refused("plan a.txt --sampler packing", "no limit", "--max-total")
        self.assert_refused("compare --max-padded 5", "no input", "--demo")

    def test_flags_that_do_not_go_together_say_why(self):
        self.assert_refused("plan a.txt --max-total 5 --packing", "--sampler streaming")
        self.assert_refused("plan a.txt --max-total 5 --steps 2", "--sampler streaming")
        self.assert_refused("plan a.txt --max-total 5 --ids", "--output")
        self.assert_refused("plan a.txt --demo text", "--demo", "'a.txt'")
        self.assert_refused("plan a.txt --max-total 5 --sampler packing --max-shapes 2", "--max-shapes")
        self.assert_refused("plan a.txt --max-padded 5 --sampler random --worst-first", "--worst-first")


class BadInput(CommandTest):
    def test_a_line_that_is_not_a_length_is_named(self):
        commands = ["lengths", "plan --max-count 2", "plan --max-count 2 --sampler streaming", "compare --max-count 2"]
        for value, command in itertools.product(["nan", "inf", "-4", "1.2.3"], commands):
            self.write("a.txt", f"1\n\n2\n{value}\n3\n")
            self.assert_refused(f"{command} a.txt", "a.txt:4", value)

    def test_a_sample_over_budget_is_named_with_its_file_line_and_the_choices(self):
        self.write("a.txt", "10\n11\n")
        self.write("b.txt", "\n12\n\n201\n" + "13\n" * 500)
        for sampler in SAMPLERS:
            command = f"plan a.txt b.txt --max-total 200 --sampler {sampler} --buffer-size 300"
            self.assert_refused(command, "b.txt:4", "sample 3", "201", "--max-total", "--oversize", "skip", "alone")
        self.assert_refused("compare a.txt b.txt --max-total 200", "b.txt:4", "201")

    def test_a_late_sample_of_a_stream_is_located(self):
        lines = "1\n" * 5000 + "77\n" + "1\n" * 5000
        command = "plan - --max-padded 8 --sampler streaming --buffer-size 200"
        self.assert_refused(command, "<stdin>:5001", "77", input=lines)

    def test_a_missing_file_or_a_folder_is_named(self):
        self.assert_refused("plan absent.txt --max-count 2", "absent.txt", "no such file")
        self.assert_refused("plan . --max-count 2", "folder")

    def test_a_file_name_cannot_reach_the_terminal_as_control_codes(self):
        self.assert_refused("lengths", "a\\x1b[2J\\x0a`b`\\xff", arguments=[b"a\x1b[2J\n`b`\xff"])
