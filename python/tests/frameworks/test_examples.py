"""The programs in examples/python, with tiny models. The slow variants download the pretrained ones."""

import csv
import json
import math
import os
import re
import runpy
import signal
import string
import sys
from pathlib import Path

import datasets
import huggingface_hub
import numpy as np
import processes
import pytest
import soundfile
import torch
import transformers as hf
from marks import slow
from processes import alone, launch
from word_tokenizer import word_tokenizer

EXAMPLES = Path(__file__).parents[3] / "examples/python"
TINY = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8, "vocab_size": 30}


@pytest.fixture(autouse=True)
def time_for_pretrained_models(name, monkeypatch):
    monkeypatch.setattr(processes, "TIMEOUT", 900 if name else processes.TIMEOUT)


def some_texts(count, longest):
    rng = np.random.default_rng(0)
    return [" ".join(rng.choice(list(string.ascii_lowercase), rng.integers(1, longest))) for _ in range(count)]


def tiny_bert(folder):
    tokenizer = word_tokenizer()
    tokenizer.model_max_length = 512
    tokenizer.save_pretrained(folder)
    hf.BertModel(hf.BertConfig(**TINY)).save_pretrained(folder)
    return folder


def tiny_wav2vec2(folder):
    folder.mkdir()
    letters = ["<pad>", "<unk>", "|", *string.ascii_uppercase]
    (folder / "vocab.json").write_text(json.dumps({letter: at for at, letter in enumerate(letters)}))
    tokenizer = hf.Wav2Vec2CTCTokenizer(str(folder / "vocab.json"))
    hf.Wav2Vec2Processor(hf.Wav2Vec2FeatureExtractor(), tokenizer).save_pretrained(folder)
    convolution = {"conv_dim": [8], "conv_kernel": [800], "conv_stride": [800], "num_conv_pos_embedding_groups": 2}
    hf.Wav2Vec2ForCTC(hf.Wav2Vec2Config(**TINY, **convolution)).save_pretrained(folder)
    return folder


def downloaded(name):
    """The ranks work offline."""

    def download():
        huggingface_hub.constants.HF_HUB_OFFLINE = False
        return huggingface_hub.snapshot_download(name, allow_patterns=["*.json", "vocab.txt", "model.safetensors"])

    return alone(download)


def run(example, *arguments, **names):
    sys.argv = [example, *map(str, arguments)]
    runpy.run_path(str(EXAMPLES / example), names, run_name="__main__")


def logged(log, example, arguments, killed_at=None):
    """Each rank's lines go to a file of its own, and the last rank is killed after one of its steps."""

    def write(line):
        with open(f"{log}.{os.environ.get('RANK', 0)}", "a") as file:
            file.write(f"{line}\n")
        if line.startswith(f"epoch 0, step {killed_at}:") and os.environ["RANK"] == "1":
            os.kill(os.getpid(), signal.SIGKILL)

    def work():
        for name, value in {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "1"}.items():
            os.environ.setdefault(name, value)
        run(example, *arguments, print=write)

    return work


def steps_in(log):
    lines = "".join(path.read_text() for path in log.parent.glob(f"{log.name}.*"))
    for epoch, step, loss, indices in re.findall(r"epoch (\d+), step (\d+): loss (\S+) on (.*)", lines):
        assert math.isfinite(float(loss))
        yield int(epoch), int(step), json.loads(indices)


def check_killed_and_resumed(folder, example, data, model, samples, ranks, epochs):
    checkpoint = folder / "checkpoint.pt"
    arguments = (data, model, checkpoint, epochs, 2)
    with pytest.raises(AssertionError, match="a rank failed"):
        launch(2, logged(folder / "first", example, arguments, killed_at=1))
    saved = torch.load(checkpoint, mmap=True)["loader"]
    assert (saved["epoch"], saved["step"], saved["finished"]) == (0, 1, False)
    assert max(step for _, step, _ in steps_in(folder / "first")) == 1

    launch(ranks, logged(folder / "second", example, arguments))
    steps = [*(each for each in steps_in(folder / "first") if each[1] < saved["step"]), *steps_in(folder / "second")]
    for epoch in range(epochs):
        assert sorted(index for at, _, indices in steps if at == epoch for index in indices) == list(range(samples))
    final = torch.load(checkpoint, mmap=True)
    assert final["loader"]["finished"]
    assert max(state["step"] for state in final["optimizer"]["state"].values()) == len({each[:2] for each in steps})


@pytest.mark.parametrize("name", [None, slow("facebook/wav2vec2-base-960h")])
def test_ctc_is_killed_and_resumed_on_other_ranks(tmp_path, name):
    rng, texts = np.random.default_rng(0), some_texts(14 if name else 26, 6)
    (tmp_path / "clips").mkdir()
    for number, text in enumerate(texts):
        path = tmp_path / "clips" / f"{number}.{'wav' if number % 2 else 'flac'}"
        soundfile.write(path, rng.uniform(-0.1, 0.1, rng.integers(4 * 16000, 10 * 16000)), 16000)
        path.with_suffix(".txt").write_text(text)
    model = downloaded(name) if name else tiny_wav2vec2(tmp_path / "model")
    check_killed_and_resumed(tmp_path, "ctc.py", tmp_path / "clips", model, len(texts), *((1, 1) if name else (3, 2)))


@pytest.mark.parametrize("name", [None, slow("distilbert/distilbert-base-uncased")])
def test_the_classifier_is_killed_and_resumed_on_other_ranks(tmp_path, name, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "datasets")
    texts = [*some_texts(90, 200), "a " * 600, ""]
    with open(tmp_path / "texts.csv", "w", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *((text, len(text) % 3) for text in texts)])
    model = downloaded(name) if name else tiny_bert(tmp_path / "model")
    check_killed_and_resumed(tmp_path, "classify.py", tmp_path / "texts.csv", model, len(texts), 1, 1 if name else 2)


@pytest.mark.parametrize("name", [None, slow("sentence-transformers/all-MiniLM-L6-v2")])
def test_embeddings_are_those_of_each_line_alone(tmp_path, name):
    texts = [*some_texts(60, 200), "a " * 600, ""]
    (tmp_path / "texts.txt").write_text("".join(f"{text}\n" for text in texts))
    folder = downloaded(name) if name else tiny_bert(tmp_path / "model")

    def one_by_one():
        tokenizer, model = hf.AutoTokenizer.from_pretrained(folder), hf.AutoModel.from_pretrained(folder)
        with torch.no_grad():
            means = [model(**tokenizer(text, truncation=True, return_tensors="pt"))[0][0].mean(0) for text in texts]
        return torch.nn.functional.normalize(torch.stack(means)).numpy()

    expected = alone(one_by_one)
    for ranks in (1, 2):
        launch(ranks, lambda: run("embed.py", tmp_path / "texts.txt", folder, tmp_path / "vectors.npy"))
        np.testing.assert_allclose(np.load(tmp_path / "vectors.npy"), expected, atol=1e-5)
        (tmp_path / "vectors.npy").unlink()
