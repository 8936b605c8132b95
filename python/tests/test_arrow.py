import numpy as np
import pytest

import snugbatch

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")
datasets = pytest.importorskip("datasets")


def columns(count):
    return {
        "id": [f"u{row}" for row in range(count)],
        "input_ids": [[7] * (row % 13) for row in range(count)],
        "audio": [{"bytes": b"RIFF", "duration": row / 4} for row in range(count)],
        "turns": [[{"tokens": [1] * (row % 3)}] for row in range(count)],
    }


def parquet(folder, data, name="data"):
    pq.write_table(pa.table(data), folder / name, row_group_size=700)
    return folder / name


def test_a_parquet_file_gives_numbers_list_lengths_and_nested_fields(tmp_path):
    path = parquet(tmp_path, columns(2500))
    read = snugbatch.read_manifest([path, path], keep_ids=True, weight_field="audio.duration")
    assert read.lengths.tolist() == [row % 13 for row in range(2500)] * 2
    assert read.weights.tolist() == [row / 4 for row in range(2500)] * 2
    assert (read.ids, read.format, read.fields) == (columns(2500)["id"] * 2, "Parquet", ("input_ids",))
    both = snugbatch.read_lengths(path, ["Audio.Duration", 2, "turns.0.tokens"])
    assert both.tolist() == [[row / 4, row % 13, row % 3] for row in range(2500)]
    assert snugbatch.read_lengths(parquet(tmp_path, pa.table(columns(1)).slice(0, 0))).shape == (0,)


@pytest.mark.parametrize(
    "column",
    [
        pa.array([2, 2], pa.uint8()),
        pa.array([2, 2], pa.float32()),
        pa.array([2, 2], pa.decimal128(5, 2)),
        pa.array(["2", " 2.0"]),
        pa.array([2, 2]).dictionary_encode(),
        pa.array([[1, 2], [3, 4]], pa.large_list(pa.int32())),
        pa.array([[1, 2], [3, 4]], pa.list_(pa.int32(), 2)),
        pa.chunked_array([[[1, 2]], [[3, 4]]]),
    ],
)
def test_every_kind_of_number_and_list_is_read(column):
    assert snugbatch.read_lengths(pa.table({"x": column}), "x").tolist() == [2, 2]


@pytest.mark.parametrize(("value", "words"), [(None, "missing"), (-1.0, "-1.0"), (float("nan"), "nan")])
def test_a_bad_value_is_named_with_its_row(tmp_path, value, words):
    path = parquet(tmp_path, {"duration": [1.0] * 1500 + [value]})
    with pytest.raises(snugbatch.ReadError, match=f"data: in row 1500, 'duration' is {words}"):
        snugbatch.read_lengths(path)


@pytest.mark.parametrize(
    ("field", "words"),
    [
        ("text", "holds text, such as 'hello'"),
        ("flag", "holds bool"),
        ("words", "row 1, 'words' is missing"),
        ("words.1", "row 0, 'words.1' is missing"),
        ("absent", "set `field` to one of 'text', 'flag', 'words'"),
        (None, "choose with `field` from 'text', 'flag', 'words'"),
    ],
)
def test_a_column_without_lengths_is_refused(field, words):
    table = pa.table({"text": ["hello", "you"], "flag": [True, False], "words": [[1], None]})
    with pytest.raises(snugbatch.ReadError, match=words):
        snugbatch.read_lengths(table, field)


def test_parquet_files_must_be_whole_and_agree(tmp_path):
    path = parquet(tmp_path, {"duration": [1.0]})
    with pytest.raises(snugbatch.ReadError, match="other: there is no column 'duration'"):
        snugbatch.read_lengths([path, parquet(tmp_path, {"n_frames": [100]}, "other")])
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(snugbatch.ReadError, match="cut off or damaged"):
        snugbatch.read_lengths(path)


def test_a_dataset_is_read_in_the_order_that_it_was_left_in():
    whole = datasets.Dataset.from_dict(columns(200))
    shuffled = whole.shuffle(seed=1)
    for dataset in (
        whole,
        shuffled,
        whole.select(range(20, 60)),
        shuffled.select([5, 3, 3, 150]).rename_column("audio", "sound"),
        shuffled.shard(3, 1).with_format("numpy"),
        datasets.concatenate_datasets([shuffled.select(range(9)), whole]),
        whole.select([]),
    ):
        read = snugbatch.read_manifest(dataset, keep_ids=True)
        assert read.lengths.tolist() == [len(row["input_ids"]) for row in dataset]
        assert read.ids == [row["id"] for row in dataset]


def test_rows_are_not_decoded_and_rows_left_out_are_not_checked():
    def refuse(batch):
        raise AssertionError("a row was decoded")

    dataset = datasets.Dataset.from_dict({"duration": [1.0, None, 3.0]}).select([2, 0]).with_transform(refuse)
    assert snugbatch.read_lengths(dataset).tolist() == [3, 1]


def test_a_dataset_of_feature_matrices_gives_their_frames():
    features = datasets.Features({"fbank": datasets.Array2D((None, 4), "float32")})
    dataset = datasets.Dataset.from_dict({"fbank": [np.zeros((3, 4)), np.zeros((5, 4))]}, features)
    assert snugbatch.read_lengths(dataset, "fbank").tolist() == [3, 5]


def test_splits_and_streams_are_refused_with_advice():
    dataset = datasets.Dataset.from_dict(columns(2))
    with pytest.raises(TypeError, match=r"splits \['train'\]"):
        snugbatch.read_lengths(datasets.DatasetDict(train=dataset))
    with pytest.raises(TypeError, match="StreamingSampler"):
        snugbatch.read_lengths(dataset.to_iterable_dataset())
