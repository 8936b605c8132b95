"""``snugbatch measure``, and the other commands on data that has to be measured first."""

import json
import subprocess
import sys

import datasets
import pytest
from clips import write_folder
from word_tokenizer import word_tokenizer

from snugbatch._core import command


@pytest.fixture(autouse=True)
def paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return [str(path.relative_to(tmp_path)) for path in write_folder(tmp_path / "clips")]


@pytest.fixture
def run(capfd):
    """In this process, which has imported the libraries already."""

    def run(line, status=0):
        capfd.readouterr()
        found = command.run([word.encode() for word in ["snugbatch", *line.split()]])
        out, err = capfd.readouterr()
        assert found == status, err
        return err if status else out

    return run


def rows(text):
    return [json.loads(line) for line in text.splitlines()]


def test_the_manifest_lists_the_files_in_order_and_plan_reads_it(run, paths, tmp_path):
    done = subprocess.run([sys.executable, "-m", "snugbatch", "measure", "clips"], capture_output=True, check=True)
    assert rows(done.stdout) == [
        {"id": path, "duration": each} for path, each in zip(paths, [1, 0.5, 2, 0.25], strict=True)
    ]
    for _ in range(2):
        run("measure clips --output lengths.jsonl --jobs 2 --no-cache")
    flags = "--max-padded 2 --ids --output -"
    assert run(f"plan lengths.jsonl {flags}") == run(f"plan clips {flags}")
    assert run(f"plan lengths.jsonl --sampler streaming {flags}") == run(f"plan clips --sampler streaming {flags}")
    assert json.loads(run("compare clips --max-padded 2 --json"))["samples"] == 4
    assert "will not overwrite" in run("measure clips --output clips/a.wav", status=2)


def test_lists_and_tables_of_audio(run, paths, tmp_path):
    (tmp_path / "wav.scp").write_text(f"2 {paths[0]}\n1 {paths[2]}\n")
    (tmp_path / "list.txt").write_text(f"{paths[0]}\n{paths[2]}\n")
    (tmp_path / "table.tsv").write_text('path\tsentence\tvoice\na.wav\t"Half quoted\tx\nb/é.flac\tplain\ty\n')
    table = datasets.Dataset.from_dict(
        {"audio": [{"bytes": (tmp_path / paths[at]).read_bytes(), "path": None} for at in (0, 2)]}
    )
    table = table.cast_column("audio", datasets.Audio())
    table.to_parquet("audio.parquet")
    table.save_to_disk("saved")
    assert rows(run("measure wav.scp")) == [{"id": "2", "duration": 1}, {"id": "1", "duration": 2}]
    for data in ("wav.scp", "list.txt", "table.tsv --field path", "audio.parquet", "saved", "clips/a.wav clips/b"):
        assert run(f"lengths {data}") == "1\n2\n"
    assert len(rows(run("plan table.tsv --field path --partition-field voice --max-padded 9 --output -"))) == 2


def test_text_is_counted_by_a_tokenizer(run, tmp_path):
    word_tokenizer().save_pretrained("model")
    (tmp_path / "texts.jsonl").write_text('{"id": "x", "text": "a b"}\n{"id": "y", "text": "c"}\n')
    (tmp_path / "texts.csv").write_text('label,text\n1,"a\nb"\n0,c\n')
    (tmp_path / "texts.txt").write_text("a b\nc\n")
    assert rows(run("measure texts.jsonl --tokenizer model")) == [{"id": "x", "length": 4}, {"id": "y", "length": 3}]
    for data in ("texts.jsonl --field text", "texts.csv", "texts.txt"):
        assert run(f"lengths {data} --tokenizer model") == "4\n3\n"
    assert "--tokenizer" in run("measure texts.jsonl --field text", status=2)


def test_an_error_names_the_file_and_leaves_no_manifest(run, tmp_path):
    (tmp_path / "clips/bad.wav").write_text("no sound")
    for line in ("measure clips --output lengths.jsonl", "plan clips --max-padded 9"):
        assert "clips/bad.wav: soundfile cannot read" in run(line, status=2)
    assert not (tmp_path / "lengths.jsonl").exists()


def test_a_fault_in_a_manifest_is_not_hidden_by_measuring_its_files(run, tmp_path):
    (tmp_path / "nemo.json").write_text('{"audio_filepath": "clips/a.wav", "duration": -1}\n')
    assert "nemo.json:1" in run("plan nemo.json --max-padded 9", status=2)
