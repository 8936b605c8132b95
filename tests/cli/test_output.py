"""Output files appear whole or not at all, wherever they are sent."""

import json
import os
import resource
import signal
import subprocess
import time
import unittest

from harness import PROGRAM, CommandTest, json_lines

PLAN = "plan a.txt --max-count 2 --sampler sequential --force --output"


def indices(text):
    return [batch["indices"] for batch in json_lines(text)]


def writing_commands(source, force="--force"):
    """Every command that writes a file, up to the file's name."""
    source = f"{source} {force}"
    return [
        f"plan {source} --max-count 2 --output",
        f"plan {source} --max-count 2 --sampler streaming --output",
        f"compare {source} --max-count 2 --html",
        f"score {source} plan.jsonl --max-count 2 --html",
        f"cluster {source} --model toy --server pipe-torch --strategy data_parallel --html",
    ]


class Output(CommandTest):
    def setUp(self):
        super().setUp()
        self.input = self.write("a.txt", [1, 2, 3])
        self.old = self.write("old", "precious")

    def assert_nothing_changed(self):
        self.assertEqual(self.old.read_text(), "precious")
        self.assertEqual(self.input.read_text(), "1\n2\n3\n")
        self.assertEqual(self.files(), ["a.txt", "old"])

    def test_a_file_is_replaced_and_keeps_its_permissions(self):
        self.old.chmod(0o640)
        self.output(f"{PLAN} old")
        self.assertEqual(indices(self.old.read_text()), [[0, 1], [2]])
        self.assertEqual(self.old.stat().st_mode & 0o777, 0o640)
        self.assertEqual(self.files(), ["a.txt", "old"])

    def test_only_an_earlier_output_of_the_same_kind_is_replaced_without_force(self):
        others = {"dev.jsonl": '{"duration": 1.5}\n', "index.html": "<!DOCTYPE html>\n<p>Mine</p>\n"}
        others["plan.jsonl"] = '{"step": 0, "rank": 0, "indices": [0, 1, 2]}\n'
        others["theirs.jsonl"] = others["plan.jsonl"]
        for name, text in others.items():
            self.write(name, text)
        for command in writing_commands("a.txt", force=""):
            for name in ["dev.jsonl", "index.html", "theirs.jsonl"]:
                self.assert_refused(f"{command} {name}", f"will not overwrite {name}", "--force")
            ours = self.write("ours" + command.split()[-1], "")
            for _ in range(2):
                self.output(f"{command} {ours.name}")
        self.assert_refused("compare --max-count 2 --html dev.jsonl a.txt", "will not overwrite dev.jsonl")
        self.assert_refused("compare a.txt --max-count 2 --html ours--output", "not a page")
        self.assertEqual({name: (self.folder / name).read_text() for name in others}, others)

    def test_a_failed_run_changes_nothing(self):
        self.assert_refused("plan a.txt --max-padded 2 --force --output old")
        self.assert_refused("plan a.txt --max-padded 2 --output new")
        self.assert_refused("compare a.txt --max-padded 2 --force --html old")
        streaming = "plan - --max-padded 4 --sampler streaming --buffer-size 100 --force --output old"
        self.assert_refused(streaming, ":9001", input="1\n" * 9000 + "nan\n")
        self.assert_nothing_changed()

    def test_a_write_that_fails_halfway_changes_nothing(self):
        def limit_file_size():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))

        self.assert_refused(f"{PLAN} old", "cannot write old", preexec_fn=limit_file_size)
        self.assert_nothing_changed()

    @unittest.skipUnless(os.path.exists("/dev/full"), "needs /dev/full")
    def test_a_full_disk_is_an_error(self):
        self.assert_refused(f"{PLAN} /dev/full", "cannot write /dev/full")
        with open("/dev/full", "w") as full:
            self.assert_refused("lengths a.txt", "standard output", stdout=full)
            self.assert_refused(f"{PLAN} old", "standard output", stdout=full)
        self.assert_nothing_changed()

    def test_an_interrupted_run_changes_nothing(self):
        command = [PROGRAM, "plan", "-", "--max-count", "2", "--force", "--output", "old"]
        with subprocess.Popen(command, cwd=self.folder, stdin=subprocess.PIPE) as process:
            deadline = time.monotonic() + 60
            while len(self.files()) == 2 and time.monotonic() < deadline:
                time.sleep(0.01)
            self.assertEqual(len(self.files()), 3, "a draft beside the output")
            process.terminate()
            self.assertEqual(process.wait(), -signal.SIGTERM)
        self.assert_nothing_changed()

    def test_an_input_is_never_overwritten(self):
        link = self.folder / "link"
        link.symlink_to("a.txt")
        for name in ["a.txt", "./a.txt", "link"]:
            self.assert_refused(f"{PLAN} {name}", "will not overwrite", name)
        self.assert_refused("compare a.txt --max-count 2 --html a.txt", "will not overwrite")
        with self.input.open() as source:
            self.assert_refused("plan - --max-count 2 --output a.txt", "will not overwrite", stdin=source)
        link.unlink()
        self.assert_nothing_changed()

    def test_no_file_that_an_input_reads_is_overwritten(self):
        self.write("segments", "u1 rec 0 -1\nu2 rec 1 2\n")
        read = {"reco2dur": "rec 9\n", "part1.txt": "1\n", "part2.txt": "2\n", "cuts.0.jsonl": '{"duration": 1}\n'}
        read["plan.jsonl"] = '{"step": 0, "rank": 0, "indices": [0, 1]}\n'
        for name, text in read.items():
            self.write(name, text)
        for source, target in [("segments", "reco2dur"), ("part{1..2}.txt", "part2.txt"), (".", "cuts.0.jsonl")]:
            for command in writing_commands(source):
                self.assert_refused(f"{command} {target}", f"will not overwrite {target}")
        for command in ["score segments plan.jsonl", "compare segments --plan plan.jsonl"]:
            self.assert_refused(f"{command} --max-count 2 --html plan.jsonl", "will not overwrite plan.jsonl")
        self.assertEqual({name: (self.folder / name).read_text() for name in read}, read)

    def test_closed_standard_output_is_refused_before_any_work(self):
        for command in [*(f"{each} old" for each in writing_commands("a.txt")), "lengths a.txt"]:
            self.assert_refused(command, "standard output is closed", preexec_fn=lambda: os.close(1))
        self.assert_nothing_changed()

    def test_no_warning_lands_in_a_file_when_standard_error_is_closed(self):
        self.write("a.txt", "My corpus\nid,duration\na,1\nb,2\n")
        self.write("plan.jsonl", '{"step": 0, "rank": 0, "indices": [0, 1]}\n')
        for command in writing_commands("a.txt"):
            self.assertIn("as a title", self.call(f"{command} new").stderr)
            self.output(f"{command} old", preexec_fn=lambda: os.close(2))
            self.assertEqual(self.old.read_text(), (self.folder / "new").read_text(), command)
        self.assertEqual(self.call(f"{PLAN} /dev/stderr", preexec_fn=lambda: os.close(2)).returncode, 2)

    def test_closed_standard_input_is_not_an_empty_file(self):
        for source in ["-", "/dev/stdin"]:
            self.assert_refused(f"plan {source} --max-count 2 --force --output old", preexec_fn=lambda: os.close(0))
        self.assert_nothing_changed()
        self.output(f"{PLAN} old", preexec_fn=lambda: os.close(0))
        self.assertEqual(indices(self.old.read_text()), [[0, 1], [2]])

    @unittest.skipUnless(os.path.exists("/dev/full"), "needs /dev/full")
    def test_no_command_replaces_a_file_if_its_report_fails(self):
        plan = self.write("plan.jsonl", '{"step": 0, "rank": 0, "indices": [0, 1, 2]}\n')
        with open("/dev/full", "w") as full:
            for command in writing_commands("a.txt"):
                self.assert_refused(f"{command} old", "cannot write standard output", stdout=full)
        plan.unlink()
        self.assert_nothing_changed()

    def test_a_path_that_cannot_be_written_is_refused(self):
        self.assert_refused(f"{PLAN} absent/plan.jsonl", "absent/plan.jsonl", "folder")
        self.assert_refused(f"{PLAN} .", "cannot write .")

    def test_a_link_is_followed_even_to_a_new_file(self):
        for target in ["old", "new"]:
            link = self.folder / f"to-{target}"
            link.symlink_to(target)
            self.output(f"{PLAN} {link.name}")
            self.assertTrue(link.is_symlink())
            self.assertEqual(indices((self.folder / target).read_text()), [[0, 1], [2]])

    def test_a_plan_on_standard_output_sends_the_report_to_standard_error(self):
        for name in ["-", "/dev/stdout"]:
            result = self.call(f"{PLAN} {name}")
            self.assertEqual(indices(result.stdout), [[0, 1], [2]])
            self.assertIn("waste", result.stderr)

    def test_redirected_standard_output_is_appended_to(self):
        with self.old.open("a") as target:
            self.output(f"{PLAN} /dev/stdout", stdout=target)
        self.assertTrue(self.old.read_text().startswith('precious{"step": 0, "rank": 0, "indices": [0, 1]'))

    def test_a_pipe_is_written_in_place(self):
        reader, writer = os.pipe()
        report = self.output(f"{PLAN} /dev/fd/{writer} --json", pass_fds=[writer])
        os.close(writer)
        with open(reader) as pipe:
            self.assertEqual(indices(pipe.read()), [[0, 1], [2]])
        self.assertEqual(json.loads(report)["steps"], 2)

    def test_a_reader_that_has_left_gets_no_complaint(self):
        reader, writer = os.pipe()
        os.close(reader)
        result = self.call("lengths a.txt", stdout=writer, restore_signals=False)
        os.close(writer)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
