"""`measure_lengths` on each kind of data."""

import gzip
import os

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile
import tokenizers
import torch
from clips import clip_bytes, write_clip, write_folder
from word_tokenizer import CHATS, word_tokenizer

from snugbatch import ReadError, audio_files, measure_lengths

SECONDS = [1, 0.5, 2, 0.25]
TEXTS = ["a b c", "", "b b b b b"]


def measured(*arguments, **keywords):
    return measure_lengths(*arguments, **keywords).tolist()


def audio_dataset(rows):
    """As Hugging Face stores audio. Its own encoder and decoder need a library that measuring does not."""
    column = pa.array(rows, pa.struct({"bytes": pa.binary(), "path": pa.string()}))
    info = datasets.DatasetInfo(features=datasets.Features({"audio": datasets.Audio()}))
    return datasets.Dataset(pa.table({"audio": column}), info)


def test_a_folder_is_measured_in_the_order_of_its_paths(tmp_path):
    paths = write_folder(tmp_path / "clips")
    (tmp_path / "clips/b/circle").symlink_to(tmp_path / "clips")
    assert audio_files(tmp_path / "clips") == list(map(str, paths))
    assert measured(tmp_path / "clips") == SECONDS
    assert measured(paths[::-1]) == SECONDS[::-1]
    assert measured(f"{tmp_path}/clips/*.wav") == [1]
    assert measured(tmp_path / "clips", os.path.getsize) == [path.stat().st_size for path in paths]


@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: text.replace("\n", " \r\n\r\n").encode("utf-8-sig"),
        lambda text: f"# my clips\n{text}".encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_lists_keep_their_order_however_they_are_saved(tmp_path, saved):
    paths = write_folder(tmp_path / "clips")
    (tmp_path / "list.txt").write_bytes(saved('"clips/b c.FLAC"\nclips/a.wav\n'))
    (tmp_path / "wav.scp").write_bytes(saved(f"7\t{paths[1]}\n3 flac -c -d -s {paths[2]} |\n"))
    assert measured(tmp_path / "list.txt") == [0.5, 1]
    assert audio_files(tmp_path / "list.txt") == [str(paths[1]), str(paths[0])]
    assert measured(tmp_path / "wav.scp") == [0.5, 2]


@pytest.mark.parametrize(
    ("line", "words"),
    [("u sox a.wav -t wav - speed 0.9 |", "is a command"), ("u", "expected an id"), ("u a.ark:12", "names no audio")],
)
def test_a_line_of_a_wav_scp_that_names_no_file_is_refused(tmp_path, line, words):
    (tmp_path / "wav.scp").write_text(f"first a.wav\n{line}\n")
    with pytest.raises(ReadError, match=f"wav.scp:2: .*{words}"):
        measure_lengths(tmp_path / "wav.scp")


@pytest.mark.parametrize("name", ["empty.wav", "text.flac", "other.m4a", "link.wav", "pipe.wav", "piped.flac"])
def test_an_unreadable_file_is_named(tmp_path, name):
    write_folder(tmp_path)
    path = tmp_path / name
    if name == "link.wav":
        path.symlink_to(tmp_path / "gone")
    elif name == "pipe.wav":
        os.mkfifo(path)
    elif name == "piped.flac":
        whole = clip_bytes(1)
        path.write_bytes(whole[:22] + bytes(4) + whole[26:])  # The count of samples.
    else:
        path.write_text("" if name == "empty.wav" else "no sound" * 20)
    with pytest.raises(ReadError, match=name) as raised:
        measure_lengths(tmp_path)
    assert raised.value.file == str(path)


@pytest.mark.parametrize("text", ["Report,,\nid,path,text\n", "Report\nid,text\n", "text,text\na,b\n"])
def test_a_table_that_does_not_start_with_its_names_is_refused(tmp_path, text):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(ReadError, match=r"table\.csv:\d: .* starts with its columns' names"):
        measure_lengths(tmp_path / "table.csv", "text", tokenizer=str.split)


def test_an_mp3_without_a_header_is_not_guessed_at(tmp_path, monkeypatch):
    sound = np.concatenate([np.zeros(48000), np.random.default_rng(0).uniform(-0.3, 0.3, 96000)])
    soundfile.write(tmp_path / "whole.mp3", sound, 48000)
    whole = (tmp_path / "whole.mp3").read_bytes()
    (tmp_path / "bare.mp3").write_bytes(bare := whole[whole.index(b"\xff\xfb", 10) :])
    assert measured([tmp_path / "bare.mp3"]) == pytest.approx([3], abs=0.1)
    assert measured(audio_dataset([{"bytes": bare}])) == pytest.approx([3], abs=0.1)
    monkeypatch.delattr(soundfile, "read")
    assert measured([whole, b"ID3\3\0\0\0\0\1\0" + bytes(128) + whole]) == [3, 3]


def test_hugging_face_audio_is_measured_without_decoding(tmp_path):
    path = write_clip(tmp_path / "a.wav", 3)
    rows = [{"bytes": clip_bytes(1), "path": "x.flac"}, {"path": str(path)}, {"bytes": clip_bytes(2, "WAV")}]
    audio_dataset(rows).save_to_disk(tmp_path / "saved")
    for data in (audio_dataset(rows), datasets.load_from_disk(tmp_path / "saved")):
        assert measured(data, "audio") == measured(data) == measured(data["audio"]) == [1, 3, 2]
        assert measured(data.select([2, 0]), "audio") == [2, 1]
        assert measured(data.select([0, 2]), "audio") == [1, 2]
    with pytest.raises(ReadError, match=r"'audio' of sample 1 \(bad.wav\)"):
        measure_lengths(audio_dataset([rows[0], {"bytes": b"nothing", "path": "bad.wav"}]), "audio")
    with pytest.raises(ReadError, match="'audio' of sample 1 is missing"):
        measure_lengths(audio_dataset([rows[0], None]), "audio")


def test_parquet_shards_are_read_across_their_groups_and_never_stale(tmp_path, monkeypatch):
    def write(seconds):
        rows = [{"audio": {"bytes": clip_bytes(each), "path": None}, "ids": [1] * each} for each in seconds]
        for shard, part in enumerate((rows[:5], rows[:0], rows[5:])):
            table = pa.Table.from_pylist(part, pa.Table.from_pylist(rows).schema)
            table = table.cast(table.schema.set(0, audio_dataset([]).data.schema.field(0)))
            pq.write_table(table, path := tmp_path / f"train-{shard}.parquet", row_group_size=2)
            os.utime(path, (0, 0))

    for seconds in ([1, 2, 3, 4, 5, 6, 7], [7, 6, 5, 4, 3, 2, 1]):
        write(seconds)
        assert measured(tmp_path) == measured(tmp_path, "ids") == seconds
        assert measured(tmp_path, lambda row: len(row["ids"])) == seconds
    monkeypatch.delattr(soundfile, "SoundFile")
    assert measured(tmp_path) == seconds


class Rows(torch.utils.data.Dataset):
    def __init__(self, rows):
        self.rows = rows

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        return self.rows[index]


TABLES = [
    list,
    Rows,
    datasets.Dataset.from_list,
    lambda rows: datasets.Dataset.from_list(rows[::-1]).select([2, 1, 0]).with_format("torch"),
    lambda rows: datasets.Dataset.from_list(rows).with_transform(lambda batch: batch),
    lambda rows: pd.DataFrame(rows, index=[5, 1, 3]),
    pa.Table.from_pylist,
    lambda rows: {name: [row[name] for row in rows] for name in rows[0]},
]


@pytest.mark.parametrize("table", TABLES)
def test_each_kind_of_column_in_each_kind_of_table(tmp_path, table):
    paths, tokenizer = write_folder(tmp_path), word_tokenizer()
    data = table(
        [
            {
                "file": str(paths[at]),
                "ids": [7] * (2 * at),
                "frames": [[0.5] * 80] * (at + 1),
                "stereo": [[0.5] * (at + 5)] * 2,
                "sound": {"array": [0.5] * 10 * (at + 1), "sampling_rate": 10},
                "pair": {"en": TEXTS[at]},
                "text": TEXTS[at],
                "chat": CHATS[at],
            }
            for at in range(3)
        ]
    )
    assert measured(data, "file") == SECONDS[:3]
    assert measured(data, "ids") == [0, 2, 4]
    assert measured(data, "frames") == measured(data, "sound") == [1, 2, 3]
    assert measured(data, "stereo") == [5, 6, 7]
    assert measured(data, "text", tokenizer=tokenizer) == measured(data, "pair.en", tokenizer=tokenizer) == [5, 2, 7]
    assert measured(data, ["file", "text"], tokenizer=tokenizer) == [[1, 5], [0.5, 2], [2, 7]]
    seen = [len(tokenizer.apply_chat_template(chat, return_dict=True)["input_ids"]) for chat in CHATS]
    assert measured(data, "chat", tokenizer=tokenizer) == seen
    assert measured(data, lambda row: (len(row["ids"]), len(row["text"]))) == [[0, 5], [2, 0], [4, 9]]


def test_tokenizers_of_each_kind_and_their_options(tmp_path):
    tokenizer = word_tokenizer()
    tokenizer.save_pretrained(tmp_path / "model")
    padding = tokenizers.Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    padding.enable_padding()
    assert measured(TEXTS, tokenizer=str(tmp_path / "model")) == measured(TEXTS, tokenizer=padding) == [5, 2, 7]
    assert measured(TEXTS, tokenizer=str.split) == [3, 0, 5]
    assert measured(TEXTS, tokenizer=tokenizer, tokenizer_kwargs={"truncation": True, "max_length": 4}) == [4, 2, 4]
    assert measured(TEXTS, tokenizer=tokenizer, tokenizer_kwargs={"padding": True}) == [5, 2, 7]
    assert measured([["a", "b"]], tokenizer=tokenizer, tokenizer_kwargs={"is_split_into_words": True}) == [4]


@pytest.mark.parametrize("table", [list, datasets.Dataset.from_list])
def test_without_a_field_ids_are_counted_without_their_padding(table):
    rows = [{"input_ids": [5, 6, 0], "attention_mask": mask} for mask in ([1, 1, 0], [0, 0, 0], [1, 1, 1])]
    assert measured(table(rows)) == [2, 0, 3]
    assert measured(table(rows), "input_ids") == [3, 3, 3]


def test_an_input_and_its_label_are_not_taken_for_two_tokens():
    pairs = [(torch.zeros(7, 80), 1), (torch.zeros(9, 80), 0)]
    assert measured(pairs) == measured([list(pair) for pair in pairs], 0) == [7, 9]
    assert measured([(5, 6, 7)]) == [3]
    with pytest.raises(ReadError, match="parts are of several kinds"):
        measure_lengths([list(pair) for pair in pairs])


def test_a_chats_tools_are_counted():
    rows = [{"messages": CHATS[0], "tools": tools} for tools in (None, '[{"name": "a"}, {"name": "b"}]')]
    plain, with_tools = measured(rows, tokenizer=word_tokenizer())
    assert with_tools == plain + 2


def test_arrays_on_the_disk_are_measured_by_their_headers(tmp_path):
    for frames in (3, 90):
        np.save(tmp_path / f"{frames}.npy", np.zeros((80, frames)))
    assert measured([tmp_path / "3.npy", tmp_path / "90.npy"]) == [3, 90]


@pytest.mark.parametrize(
    ("data", "field", "words"),
    [
        ([{"text": "a"}], "txet", "no column 'txet'; try 'text'"),
        ([{"text": "a"}, {"text": None}], "text", "'text' of sample 1 is missing"),
        ([{"text": "a"}, {"text": 5}], "text", "'text' of sample 1 is 5: it is no text"),
        ([{"a": "a", "b": "b"}], None, "name the `field`"),
        ([[{"from": "human", "value": "a"}]], None, "sample 0 .* needs a `role`"),
        ([[{"role": "user", "content": [{"type": "image"}]}]], None, "sample 0 .* a picture"),
        ({"a", "b"}, None, "samples in an order"),
        (datasets.DatasetDict(train=datasets.Dataset.from_dict({"text": ["a"]})), "text", "the splits train"),
    ],
)
def test_text_that_cannot_be_counted_is_named(data, field, words):
    with pytest.raises((TypeError, ValueError), match=words):
        measure_lengths(data, field, tokenizer=word_tokenizer())


@pytest.mark.parametrize(
    ("field", "words"),
    [
        (None, "sample 0 is 'a b c': .*`tokenizer`"),
        (lambda text: 1 / len(text), "sample 1: the function raised ZeroDivisionError"),
        (lambda text: len(text) - 1, "sample 1: the function gave -1"),
        (lambda text: text, "sample 0: the function gave 'a b c'"),
        (lambda text: (1, 2) if text else 1, r"sample \d has \d lengths, but sample \d has"),
    ],
)
def test_what_is_no_length_is_named(field, words):
    with pytest.raises(ValueError, match=words):
        measure_lengths(TEXTS, field)


def test_workers_keep_the_order_and_report_errors(capsys):
    parent = os.getpid()
    rows = measure_lengths(Rows(range(500)), lambda number: (number, int(os.getpid() != parent)), jobs=2, progress=True)
    assert rows.tolist() == [[number, 1] for number in range(500)]
    assert "500/500" in capsys.readouterr().err
    with pytest.raises(ReadError, match="sample 400: the function raised"):
        measure_lengths(Rows(range(500)), lambda number: 1 / abs(number - 400), jobs=2)


def test_no_samples_have_no_lengths():
    assert measured([]) == measured([], len) == measured([], "text", tokenizer=word_tokenizer()) == []


def test_a_part_of_a_file_is_not_given_the_whole_files_length(tmp_path):
    path = str(write_folder(tmp_path / "clips")[0])
    rows = [{"audio_filepath": path, "offset": offset, "duration": 0.25} for offset in (0, 0.5)]
    with pytest.raises(ReadError, match=r"sample 1 starts at an `offset` of 0\.5"):
        measured(rows)
    assert measured(rows, "duration") == [0.25, 0.25]
