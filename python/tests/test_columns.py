"""Frames, Arrow tables, datasets and Parquet files read as the same records do in JSON Lines."""

import json
import subprocess
import sys
import warnings

import numpy as np
import pytest

import snugbatch

pd = pytest.importorskip("pandas")
pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")
datasets = pytest.importorskip("datasets")

PADDED = {
    "input_ids": [[5, 6, 7, 8], [5, 6, 0, 0], [0, 0, 0, 5]],
    "attention_mask": [[1] * 4, [1, 1, 0, 0], [0, 0, 0, 1]],
}
FEATURES = {"input_features": [[[1, 2, 3], [4, 5, 6]], [[1], [2]]]}
CHAT = {"messages": [[{"content": "Hi"}, {"content": "Yes?"}], [{"content": "Hello"}]]}
MASKED = {
    "input_ids": [[5, 6, 7, 8], [0, 5, 6], []],
    "labels": [[5, 6, -100, 8], [0, 5, 6], []],
    "attention_mask": [[1, 1, 1, 1], [0, 1, 1], []],
    "completion_mask": [[0, 0, 1, 1], [1, 1, 1], []],
}


def parquet(path, columns):
    pq.write_table(pa.table(columns), path)
    return path


def records(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def json_lines(path, columns):
    path.write_text("".join(json.dumps(row) + "\n" for row in records(columns)))
    return path


def reordered(columns):
    backwards = datasets.Dataset.from_dict({name: column[::-1] for name, column in columns.items()})
    return backwards.select(range(len(backwards))[::-1])


HOLDERS = {
    "json": json_lines,
    "parquet": parquet,
    "records": lambda _, columns: records(columns),
    "table": lambda _, columns: pa.table(columns),
    "dataset": lambda _, columns: reordered(columns),
    "frame": lambda _, columns: pd.DataFrame(columns).rename(index=lambda row: -row),
    "frame of arrays": lambda _, columns: pa.table(columns).to_pandas(),
    "frame of arrow": lambda _, columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
}


def read(source, field=None):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        lengths = snugbatch.read_lengths(source, field).tolist()
    assert all(warning.filename == __file__ for warning in caught)
    return lengths, [str(warning.message) for warning in caught]


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize(
    ("columns", "field", "lengths", "doubt"),
    [
        ({"duration": [3.5, 7.25, 1.5]}, None, [3.5, 7.25, 1.5], None),
        ({"input_ids": [[[1, 2, 3]], [[4]], [[]]]}, None, [3, 1, 0], None),
        ({"input_ids": [[[1, 2, 3]], [[4]]]}, "input_ids", [3, 1], None),
        ({"input_ids": [[9], [4]]}, None, [1, 1], None),
        ({"length": [[3], [5]]}, None, [3, 5], None),
        ({"length": [[3], [5]]}, "length", [3, 5], None),
        ({"length": [[2], [1]], "input_ids": [[7, 7], [7]]}, None, [2, 1], None),
        ({"token_count": [2, 9], "input_ids": [[7, 7], [7]]}, None, [2, 1], "'token_count' is 9 but 'input_ids' has 1"),
        ({"token_count": [2, 9], "input_ids": [[7, 7], [7]]}, "token_count", [2, 9], None),
        ({"length": [2.5, 9.0], "tokens": [[7, 7], [7]]}, None, [2.5, 9], None),
        ({"length": [2, 9], "tokens": ["a b", "c"]}, None, [2, 9], None),
        (PADDED, None, [4, 2, 1], "'attention_mask' marks 2 of 4 tokens as padding"),
        (PADDED, "input_ids", [4, 4, 4], None),
        ({name: [[row] for row in rows] for name, rows in PADDED.items()}, None, [4, 2, 1], "as padding"),
        ({"input_ids": [[], [5, 0]], "attention_mask": [[], [True, False]]}, None, [0, 1], "marks 1 of 2"),
        (FEATURES, ["input_features.0", "input_features.length"], [[3, 2], [1, 2]], None),
        (CHAT, "messages.length", [2, 1], None),
        ({"START_REALIGNED": [0.25, 7.5], "END_REALIGNED": [6.75, 20.0]}, None, [6.5, 12.5], None),
        ({"from": [1, 2], "to": [3, 7], "n": [4, 5]}, ["to - from", "n"], [[2, 4], [5, 5]], None),
        (MASKED, ["predicted_tokens", "labelled_tokens", "completion_mask"], [[1, 1, 2], [1, 2, 3], [0, 0, 0]], None),
        ({name: [[row] for row in rows] for name, rows in MASKED.items()}, "predicted_tokens", [1, 1, 0], None),
        ({"input_ids": [[5], [6]], "labels": [[7, 8, -100], [9]]}, "labelled_tokens", [2, 1], None),
        ({"fbank": [[[1, 2], [3, 4], [5, 6]], [[1, 2]]]}, "fbank", [3, 1], None),
        ({"start": [0.1, 2.0], "end": [0.3, 3.5]}, None, [0.2, 1.5], None),
        ({"start": ["0:01.5", "1:00"], "end": ["0:04", "1:02:00"]}, None, [2.5, 3660], None),
        ({"duration": [[3, 4], [5, 6, 7]], "n_frames": [7, 18]}, None, [7, 18], None),
        ({"audio": [{"duration": 2.5}], "turns": [[[1, 2], [3]]]}, ["audio.duration", "turns.1"], [[2.5, 1]], None),
    ],
)
def test_every_holder_gives_the_same_lengths_and_warnings(tmp_path, holder, columns, field, lengths, doubt):
    got, said = read(HOLDERS[holder](tmp_path / "data", columns), field)
    assert got == lengths
    assert [doubt in warning for warning in said] == ([True] if doubt else []), said


@pytest.mark.parametrize("holder", [name for name in HOLDERS if name != "json"])
@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"duration": [1.5, None]}, "in row 1, 'duration' is missing"),
        ({"input_ids": [[1], None]}, "in row 1, 'input_ids' is missing"),
        ({"length": [[3], [-3]]}, "in row 1, 'length' is .*-3"),
        ({"duration": [True, False]}, "'duration' holds bool"),
        ({"start": [1, 5], "end": [2, 4]}, "in row 1, the segment ends at 4, before its start at 5"),
        ({"text": ["a"], "speaker": [7]}, "choose with `field` from 'text', 'speaker'"),
    ],
)
def test_every_holder_names_a_fault(tmp_path, holder, columns, words):
    with pytest.raises(snugbatch.ReadError, match=words):
        snugbatch.read_lengths(HOLDERS[holder](tmp_path / "data", columns))


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize(
    ("columns", "field", "words"),
    [
        (FEATURES, "input_features", r"shape \(2, 1\) here, and \(2, 3\) before.* input_features.0 if"),
        ({"x": [[[1, 2, 3], [4, 5, 6]]] * 2}, "x", r"shape \(2, 3\) in every sample"),
        (CHAT, "messages", "holds turns.* messages.length"),
        ({"x": CHAT["messages"]}, "x", "holds records"),
        ({"x": [["a"], ["How are you?"]]}, "x", "holds sentences"),
        ({"x": [[[1], [2]], [[1], [2], [3, 4]]]}, "x", "holds lists of unequal size"),
        ({"input_ids": [[5, 6, 7]], "attention_mask": [[1, 0]]}, None, "does not have one number for each"),
        ({"start_char": [1, 2], "end_char": [3, 7]}, None, "from 'end_char - start_char'"),
        ({"input_ids": [[5], [6]], "labels": [0, 1]}, "predicted_tokens", "'labels' must be a list"),
        ({"input_ids": [[5], [6]], "completion_mask": [[1], []]}, "predicted_tokens", "has 0 numbers"),
    ],
)
def test_no_holder_guesses(tmp_path, holder, columns, field, words):
    with pytest.raises(snugbatch.ReadError, match=words):
        snugbatch.read_lengths(HOLDERS[holder](tmp_path / "data", columns), field)


@pytest.mark.parametrize("holder", HOLDERS)
def test_a_weight_leaves_out_what_is_masked(tmp_path, holder):
    source = HOLDERS[holder](tmp_path / "data", MASKED)
    for field, weights in [("labels", [3, 3, 0]), ("completion_mask", [2, 3, 0]), ("predicted_tokens", [1, 1, 0])]:
        assert snugbatch.read_manifest(source, "input_ids", weight_field=field).weights.tolist() == weights


def test_predicted_tokens_are_those_that_the_collator_labels():
    rng = np.random.default_rng(0)
    ids = [rng.integers(1, 9, size) for size in rng.integers(2, 9, 1500)]
    columns = {"input_ids": ids, "labels": [np.where(row == 1, -100, row) for row in ids]}
    for name in ("attention_mask", "completion_mask", "assistant_masks"):
        columns[name] = [np.append(rng.random(len(row) - 1) < 0.8, 1).astype(int) for row in ids]
    whole = datasets.Dataset.from_dict(columns)
    dataset = datasets.concatenate_datasets([whole.select(range(7, 90)), whole]).shuffle(seed=0).select(range(200))
    collate = snugbatch.PaddingCollator(return_tensors="np")
    expected = [(collate([row])["labels"][0, 1:] != -100).sum() for row in dataset]
    assert read(dataset, "predicted_tokens") == (expected, [])


def test_parquet_files_in_different_units_are_not_joined(tmp_path):
    files = [parquet(tmp_path / unit, {f"duration [{unit}]": [1.5]}) for unit in ("s", "ms")]
    with pytest.raises(snugbatch.ReadError, match="in milliseconds here"):
        snugbatch.read_lengths(files, "duration")


@pytest.mark.parametrize("texts", [["MKV" * 100, "GSHM" * 20], ["MKV", "GSHM"], ["Is it so?", "Yes, and/or no."]])
def test_a_column_of_text_is_not_taken_for_paths(texts):
    for source in (texts, np.array(texts), pd.Series(texts), pa.array(texts), reordered({"text": texts})["text"]):
        with pytest.raises((snugbatch.ReadError, TypeError), match=r"holds text.*tokenise"):
            snugbatch.read_lengths(source)


def test_a_column_of_anything_is_read_as_if_it_were_named():
    columns = {**PADDED, "length": [[3], [5], [7]], "audio": [{"duration": seconds} for seconds in (1.5, 2.5, 3.5)]}
    dataset, frame, table = reordered(columns), pd.DataFrame(columns), pa.table(columns)
    for source in (dataset, dataset.with_format("numpy"), frame):
        assert read(source["input_ids"]) == ([4, 4, 4], [])
    assert read(table["audio"].flatten()[0]) == ([1.5, 2.5, 3.5], [])
    for source in (dataset, frame):
        assert read(source["length"]) == ([3, 5, 7], [])
    assert read(dataset["audio"]["duration"]) == ([1.5, 2.5, 3.5], [])
    assert read(pd.Series([1.5, 2])) == ([1.5, 2], [])
    assert read([[1, 2, 3], np.ones((1, 2)), ()]) == ([3, 2, 0], [])
    cut = dataset.with_transform(lambda rows: {"input_ids": [ids[:3] for ids in rows["input_ids"]]})
    assert read(cut["input_ids"]) == ([3, 3, 3], [])
    with pytest.raises(ValueError, match="one column already"):
        snugbatch.read_lengths(frame["length"], "length")


def test_a_column_that_may_hold_lengths_is_not_counted_in_silence():
    for column in ([[3], [5]], pa.array([[3], [5]])):
        with pytest.raises(snugbatch.ReadError, match="pass lengths straight to the sampler"):
            snugbatch.read_lengths(column)
        assert read(column, "value.length") == ([1, 1], [])
    with pytest.raises(TypeError, match="lengths already"):
        snugbatch.read_lengths([3, 5])


def test_the_advice_on_a_column_of_matrices_works():
    spectra = [np.zeros((80, frames)) for frames in (3, 5)]
    with pytest.raises(snugbatch.ReadError, match=r"or to value\.0 if it is the second"):
        snugbatch.read_lengths(spectra)
    assert read(spectra, "value.0") == ([3, 5], [])
    assert read(reordered(FEATURES)["input_features"], "input_features.0") == ([3, 1], [])


def test_records_may_hold_tensors_and_differ_in_their_keys():
    torch = pytest.importorskip("torch")
    rows = [{"input_ids": torch.arange(4), "completion_mask": torch.arange(4) > 1}, {"input_ids": np.arange(2)}]
    assert read(rows) == ([4, 2], [])
    assert read(rows, "predicted_tokens") == ([2, 1], [])


def test_several_frames_are_not_taken_for_samples():
    frame = pd.DataFrame({"duration": [1.5, 2]})
    for source in ([frame, frame], frame.groupby("duration")):
        with pytest.raises(TypeError, match="`source` must be"):
            snugbatch.read_lengths(source)


def test_a_series_of_paths_still_names_files(tmp_path):
    (tmp_path / "a").write_text("3\n5\n")
    assert read(pd.Series([str(tmp_path / "a")] * 2)) == ([3, 5, 3, 5], [])


def test_a_frame_gives_ids_and_weights_without_pyarrow():
    code = """if True:
        import sys
        sys.modules["pyarrow"] = None
        import pandas, snugbatch
        frame = pandas.DataFrame({"id": ["a", "b"], "dur": [1.5, 2], "labels": [[1, 2], [3]]}).iloc[::-1]
        read = snugbatch.read_manifest(frame, keep_ids=True, weight_field="labels")
        print(read.lengths.tolist(), read.weights.tolist(), read.ids, read.format)
    """
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed == "[2.0, 1.5] [1.0, 2.0] ['b', 'a'] pandas frame\n"


def test_masks_are_counted_in_every_chunk_of_a_shuffled_dataset():
    real = np.random.default_rng(0).integers(0, 6, 2500)
    masks = (np.arange(5) < real[:, None]).astype(np.int8).tolist()
    whole = datasets.Dataset.from_dict({"input_ids": masks, "attention_mask": masks, "real": real})
    dataset = datasets.concatenate_datasets([whole.select(range(7, 1300)), whole]).shuffle(seed=0).select(range(900))
    assert read(dataset)[0] == list(dataset["real"])


@pytest.fixture
def shards(tmp_path):
    parquet(tmp_path / "train-0.parquet", {"id": ["a", "b", "c"], "lang": ["en", "de", "en"], **PADDED})
    parquet(
        tmp_path / "train-1.parquet",
        {"id": ["d"], "lang": ["de"], **{name: rows[1:2] for name, rows in PADDED.items()}},
    )
    return tmp_path


def test_a_folder_or_a_pattern_of_shards_is_read_in_order_with_one_warning(shards):
    for source in (shards, shards / "train-{0..1}.parquet", shards / "train-_OP_0..1_CL_.parquet"):
        lengths, said = read(source)
        assert lengths == [4, 2, 1, 2]
        assert len(said) == 1 and "train-0.parquet: in row 1, 'attention_mask'" in said[0]


def command(*arguments):
    return subprocess.run([sys.executable, "-m", "snugbatch", *map(str, arguments)], capture_output=True, text=True)


def test_the_command_reads_parquet(shards):
    done = command("lengths", shards)
    assert done.stdout.split() == ["4", "2", "1", "2"]
    assert "Set --field to input_ids" in done.stderr
    for sampler in ("bucketing", "streaming"):
        flags = f"--max-count 4 --sampler {sampler} --partition-field lang --ids --output -"
        done = command("plan", shards, *flags.split())
        assert sorted(sorted(json.loads(line)["ids"]) for line in done.stdout.splitlines()) == [["a", "c"], ["b", "d"]]


def test_the_command_names_a_fault_in_parquet_and_keeps_its_shards(shards):
    for arguments, words in [
        (["lengths", shards, "--field", "absent"], "train-0.parquet: there is no column 'absent'"),
        (["plan", shards, "--max-padded", 3], "train-0.parquet:1: sample 0 has length 4"),
        (["plan", shards, "--max-count", 2, "--output", shards / "train-1.parquet"], "will not overwrite"),
    ]:
        done = command(*arguments)
        assert (done.returncode, done.stdout) == (2, "")
        assert words in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("holder", [pd.DataFrame, pa.table], ids=["frame", "arrow"])
def test_the_frames_of_a_whole_recording_are_not_taken_for_a_cuts_in_silence(holder):
    features = [{"duration": 10.0, "num_frames": 1000}] * 2
    with pytest.raises(snugbatch.ReadError, match=r"in row 1, 'features\.num_frames' is that of the whole recording"):
        snugbatch.read_lengths(holder({"duration": [10.0, 2.5], "features": features}), "features.num_frames")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        whole = holder({"duration": [10.0, 10.0], "features": features})
        assert snugbatch.read_lengths(whole, "features.num_frames").tolist() == [1000, 1000]
