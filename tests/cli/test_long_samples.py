"""--cut-long, and what the plain program says of data that only the Python package measures."""

from harness import CommandTest, json_lines


class CutLong(CommandTest):
    def test_lengths_lists_the_pieces_that_plan_counts(self):
        self.write("texts.csv", "id,length,topic\nlong,10,a\nshort,2,b\n")
        listed = self.output("lengths texts.csv --cut-long 4")
        self.assertEqual(listed, "index\tstart\tstop\n0\t0\t4\n0\t4\t8\n0\t8\t10\n1\t0\t2\n")
        flags = "--sampler sequential --max-padded 4 --partition-field topic --ids --output -"
        batches = json_lines(self.output(f"plan texts.csv --cut-long 4 {flags}"))
        self.assertEqual(
            sorted((batch["indices"], batch["ids"]) for batch in batches),
            [([0], ["long[0:4]"]), ([1], ["long[4:8]"]), ([2], ["long[8:10]"]), ([3], ["short"])],
        )

    def test_what_cannot_be_cut_is_refused(self):
        self.write("texts.csv", "length,labels\n10,3\n")
        for flags, words in [
            ("--oversize split", "use --cut-long"),
            ("--cut-long 0", "must be positive"),
            ("--cut-long 4 --weight-field labels", "leave out --weight-field"),
            ("--cut-long 4 --field length --field labels", "2 lengths cannot be cut"),
            ("--cut-long 4 --sampler streaming", "needs known lengths"),
        ]:
            self.assertIn(words, self.call(f"plan texts.csv --max-padded 4 {flags}").stderr)


class Measuring(CommandTest):
    def test_audio_and_text_are_left_to_the_python_package(self):
        (self.folder / "clips").mkdir()
        self.write("wav.scp", "a a.wav\n")
        for command in ("measure clips", "lengths clips", "lengths wav.scp", "lengths texts.jsonl --tokenizer model"):
            self.assertIn("command of the Python package", self.call(command).stderr)
