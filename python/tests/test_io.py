import csv
import gzip
import json
import os
import pickle
import random
import subprocess
import sys
import threading

import numpy as np
import pytest

import snugbatch


def write(folder, text, name="manifest"):
    path = folder / name
    path.write_text(text, encoding="utf-8")
    return path


def test_lengths_are_an_array_with_a_column_for_each_axis(tmp_path):
    one = snugbatch.read_lengths(write(tmp_path, "1.5\n2\n"))
    assert one.tolist() == [1.5, 2]
    assert one.dtype == np.float64
    path = write(tmp_path, "1.5\t10\n2\t20\n")
    assert snugbatch.read_lengths(path).tolist() == [[1.5, 10], [2, 20]]
    assert snugbatch.read_lengths([path, str(path)], field=2).tolist() == [10, 20, 10, 20]
    assert snugbatch.read_lengths(write(tmp_path, "")).shape == (0,)


def test_a_manifest_has_ids_weights_and_its_format(tmp_path):
    path = write(tmp_path, '{"audio_filepath": "語.wav", "duration": 1.5, "labels": [1, 2, 3]}\n')
    read = snugbatch.read_manifest(path, weight_field="labels", keep_ids=True)
    assert (read.lengths.tolist(), read.weights.tolist(), read.ids) == ([1.5], [3], ["語.wav"])
    assert (read.format, read.fields) == ("NeMo manifest", ("duration",))
    assert pickle.loads(pickle.dumps(read)).lengths.tolist() == [1.5]
    plain = snugbatch.read_manifest(path)
    assert (plain.weights, plain.ids) == (None, None)


def test_a_fault_names_the_file_and_line(tmp_path):
    path = write(tmp_path, "1\n\nabc\n")
    with pytest.raises(snugbatch.ReadError, match=r"manifest:3: .*'abc'") as raised:
        snugbatch.read_lengths(path)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (copy.file, copy.line, str(copy)) == (str(path), 3, str(raised.value))
    with pytest.raises(FileNotFoundError):
        snugbatch.read_lengths(tmp_path / "absent")


def test_shards_are_read_by_pattern_or_by_folder(tmp_path):
    for number in (1, 0):
        write(tmp_path, json.dumps({"duration": number + 0.5}), f"part_{number}.jsonl")
    for source in (tmp_path, tmp_path / "part_*.jsonl", [str(tmp_path / "*0.jsonl"), str(tmp_path / "*1.jsonl")]):
        assert snugbatch.read_lengths(source).tolist() == [0.5, 1.5]
    with pytest.raises(FileNotFoundError):
        snugbatch.read_lengths(["absent one.jsonl", "data/utt2dur"])


def test_a_file_name_need_not_be_utf8(tmp_path):
    assert snugbatch.read_lengths(write(tmp_path, "1\n", os.fsdecode(b"caf\xe9"))).tolist() == [1]
    with pytest.raises(snugbatch.ReadError, match="caf"):
        snugbatch.read_lengths(write(tmp_path, "-1\n", os.fsdecode(b"caf\xe9")))


def test_a_title_gives_a_warning_at_the_call(tmp_path):
    with pytest.warns(UserWarning, match="'My corpus' as a title") as caught:
        assert snugbatch.read_lengths(write(tmp_path, "My corpus\nid,duration\na,1\n")).tolist() == [1]
    assert caught[0].filename == __file__


def test_an_ambiguous_file_is_settled_by_a_keyword(tmp_path):
    path = write(tmp_path, "3,5\n4,25\n")
    with pytest.raises(snugbatch.ReadError, match="`decimal`"):
        snugbatch.read_lengths(path)
    assert snugbatch.read_lengths(path, decimal="comma").tolist() == [3.5, 4.25]


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"source": [1.5]}, TypeError, "`source`"),
        ({"source": {"a", "b"}}, TypeError, "`source`"),
        ({"source": []}, ValueError, "no file"),
        ({"field": 1.5}, TypeError, "`field`"),
        ({"field": ""}, ValueError, "`field`"),
        ({"format": "xml"}, ValueError, "`format`"),
        ({"decimal": None}, TypeError, "`decimal`"),
    ],
)
def test_a_bad_argument_is_named(tmp_path, arguments, error, words):
    with pytest.raises(error, match=words):
        snugbatch.read_lengths(**{"source": write(tmp_path, "1\n"), **arguments})


def test_a_pipe_and_standard_input_lose_no_bytes(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_text, args=["12\n3\n"], daemon=True).start()
    assert snugbatch.read_lengths(pipe).tolist() == [12, 3]
    code = "import snugbatch, sys; print(snugbatch.read_lengths('-').tolist(), 'pyarrow' in sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code], input=gzip.compress(b"12\n3\n"))
    assert printed.strip() == b"[12.0, 3.0] False"


@pytest.mark.parametrize("delimiter", [",", "\t", ";"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_whatever_python_writes_as_csv_is_read_back(tmp_path, delimiter, quoting):
    rng = random.Random(1)
    pieces = ["a", "語", '"', '""', ",", ";", " ", "\n", "\r\n", "\\", "#", "'", "[", "1"]
    for _ in range(60):
        rows = [
            [f"u{row}", "".join(rng.choices(pieces, k=rng.randrange(8))), rng.uniform(0, 30), rng.choice(pieces)]
            for row in range(rng.randint(1, 6))
        ]
        with open(tmp_path / "table", "w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=delimiter, quoting=quoting).writerows(
                [["id", "text", "duration", "note"], *rows]
            )
        assert snugbatch.read_lengths(tmp_path / "table").tolist() == [row[2] for row in rows], rows


@pytest.mark.parametrize("indent", [None, 2])
def test_whatever_python_writes_as_json_is_read_back(tmp_path, indent):
    others = [float("nan"), -float("inf"), 10**30, "\ud83d", '\\"}]', {"duration": -1}, [[], {}], None]
    records = {f"u{at}": {"other": other, "duration": at / 7} for at, other in enumerate(others)}
    for text in (
        json.dumps(records, indent=indent),
        json.dumps(list(records.values()), indent=indent),
        "\n".join(json.dumps(record, indent=indent) for record in records.values()),
    ):
        assert snugbatch.read_lengths(write(tmp_path, text)).tolist() == [at / 7 for at in range(len(others))]


@pytest.mark.parametrize("suffix", ["jsonl", "jsonl.gz", "json", "json.gz"])
def test_lengths_equal_those_that_lhotse_reads(tmp_path, suffix):
    lhotse = pytest.importorskip("lhotse")
    from lhotse.cut import MixedCut, MixTrack
    from lhotse.testing.dummies import dummy_cut, dummy_multi_cut, dummy_recording, dummy_supervision

    rng = random.Random(1)

    def seconds():
        return rng.randrange(8000, 300000) / 22050

    cuts = []
    for at in range(10):
        first, second = (dummy_cut(2 * at + i, duration=seconds(), recording_duration=20) for i in range(2))
        mixed = MixedCut(f"mixed{at}", [MixTrack(first), MixTrack(second, offset=seconds())])
        cuts += [
            first,
            mixed,
            first.pad(20).with_id(f"padded{at}"),
            second.append(first).with_id(f"joined{at}"),
            dummy_multi_cut(at, duration=seconds(), recording_duration=20),
            MixedCut(f"nested{at}", [MixTrack(first), MixTrack(mixed, offset=seconds())]),
            MixedCut(f"muted{at}", [MixTrack(first), MixTrack(second, offset=20, mute=True)]),
        ]
    for manifest, kind in (
        (lhotse.CutSet(cuts), "Lhotse cuts"),
        (lhotse.RecordingSet(dummy_recording(at, duration=seconds()) for at in range(5)), "Lhotse recordings"),
        (lhotse.SupervisionSet([dummy_supervision(at, duration=seconds()) for at in range(5)]), "Lhotse supervisions"),
    ):
        path = tmp_path / f"manifest.{suffix}"
        manifest.to_file(path)
        expected = list(type(manifest).from_file(path))
        read = snugbatch.read_manifest(path, keep_ids=True)
        assert read.lengths.tolist() == [item.duration for item in expected]
        assert (read.ids, read.format) == ([item.id for item in expected], kind)
        assert expected
