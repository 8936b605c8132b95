"""The cache of `measure_lengths` is used, is never stale, and lets ranks measure once between them."""

import functools
import operator
import os
import re
import time
from pathlib import Path

import datasets
import pytest
import soundfile
from clips import write_clip, write_folder
from processes import launch
from word_tokenizer import CHATS, word_tokenizer

from snugbatch import measure_lengths
from snugbatch._measuring import measure

SCALE = 1


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SNUGBATCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def runs(monkeypatch):
    """An entry for each time that anything is really measured."""
    seen, measure_all = [], measure.measure_all
    monkeypatch.setattr(measure, "measure_all", lambda *given: seen.append(1) or measure_all(*given))
    return seen


def measured(*arguments, **keywords):
    return measure_lengths(*arguments, **keywords).tolist()


def test_changed_added_renamed_and_removed_files_are_seen(tmp_path, runs):
    folder = tmp_path / "clips"
    first, *_ = write_folder(folder)
    assert measured(folder) == measured(folder) == [1, 0.5, 2, 0.25]
    assert len(runs) == 1
    before = first.stat()
    write_clip(first, 0.5, rate=16000)
    os.utime(first, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert first.stat().st_size == before.st_size
    assert measured(folder) == [0.5, 0.5, 2, 0.25]
    write_clip(folder / "b/a.wav", 3)
    assert measured(folder) == [0.5, 0.5, 3, 2, 0.25]
    first.rename(folder / "z.wav")
    assert measured(folder) == [0.5, 3, 2, 0.25, 0.5]
    (folder / "c.ogg").unlink()
    assert measured(folder) == [0.5, 3, 2, 0.5]


def test_files_that_a_data_set_names_are_watched_too(tmp_path):
    data = datasets.Dataset.from_dict({"path": [str(write_clip(tmp_path / "a.wav", 1))]})
    for seconds in (1, 2):
        write_clip(tmp_path / "a.wav", seconds)
        assert measured(data, "path") == measured(data, lambda row: soundfile.info(row["path"]).duration) == [seconds]


def test_other_text_tokens_templates_and_options_are_seen(runs):
    tokenizer, data = word_tokenizer(), datasets.Dataset.from_dict({"text": ["ab c", "d"], "chat": CHATS[:2]})
    assert measured(data, "text", tokenizer=tokenizer) == [4, 3]
    tokenizer(["a", "b c"], padding=True, truncation=True, max_length=3)
    assert measured(data, "text", tokenizer=tokenizer) == measured(data["text"], tokenizer=word_tokenizer()) == [4, 3]
    assert len(runs) == 1
    assert measured(data.select([1, 0]), "text", tokenizer=tokenizer) == [3, 4]
    assert measured(data, "text", tokenizer=tokenizer, tokenizer_kwargs={"add_special_tokens": False}) == [2, 1]
    assert measured(data, "chat", tokenizer=tokenizer) == [7, 10]
    tokenizer.chat_template = tokenizer.chat_template.replace("<end>", "")
    assert measured(data, "chat", tokenizer=tokenizer) == [5, 8]
    tokenizer.backend_tokenizer.add_tokens(["a", "b"])
    assert measured(data, "text", tokenizer=tokenizer) == [5, 3]


def scaled(text):
    return SCALE * len(text)


def test_a_function_is_known_by_its_code_and_all_that_it_reaches(runs, monkeypatch):
    def plus(extra):
        return lambda text: len(text) + extra[0]

    tokenizer, extra = word_tokenizer(), [1]
    functions = [
        (len, 3),
        (lambda text: len(text) + 1, 4),
        (lambda text: len(text) + 2, 5),
        (lambda text, extra=5: len(text) + extra, 8),
        (lambda text, extra=6: len(text) + extra, 9),
        (plus(extra), 4),
        (plus([2]), 5),
        (functools.wraps(len)(plus([3])), 6),
        (operator.methodcaller("count", " "), 1),
        (functools.partial(lambda extra, text: extra, 7), 7),
        (lambda text: len(re.findall("[a-z]", text)), 2),
        (lambda text: len(tokenizer(text)["input_ids"]), 4),
        (lambda text: sum(scaled(word) for word in text.split()), 2),
    ]
    for _ in range(2):
        assert [measured(["a b"], function) for function, _ in functions] == [[length] for _, length in functions]
    assert len(runs) == len(functions)
    extra[0] = 10
    monkeypatch.setitem(globals(), "SCALE", 3)
    assert [measured(["a b"], functions[at][0]) for at in (5, -1)] == [[13], [6]]


def test_a_function_that_may_read_anything_else_is_not_cached(tmp_path, cache, monkeypatch):
    path = tmp_path / "length"
    name = str(path)

    def importing(_):
        import os

        return int(os.environ["LENGTH"])

    def opening(_):
        with open(name) as file:
            return int(file.read())

    cases = [([1], importing), ([1], opening), ([1], lambda _: int(path.read_text()))]
    cases += [([path], lambda given: int(given.read_text())), ([name], lambda given: int(Path(given).read_text()))]
    for length in (1, 2):
        path.write_text(str(length))
        monkeypatch.setenv("LENGTH", str(length))
        assert [measured(*case) for case in cases] == [[length]] * len(cases)
    assert not cache.exists()


def test_a_damaged_or_unusable_cache_costs_only_time(tmp_path, cache):
    assert measured(["ab"], len, cache=False) == [2]
    assert not cache.exists()
    measured(["ab"], len)
    (entry,) = cache.iterdir()
    whole = entry.read_bytes()
    two, three = b"\0\0\0\0\0\0\0\x40", b"\0\0\0\0\0\0\x08\x40"
    assert two in whole
    for damaged in (b"", whole[:-30], whole.replace(two, three)):
        entry.write_bytes(damaged)
        assert measured(["ab"], len) == [2]
    with pytest.warns(UserWarning, match="cannot be cached"):
        assert measured(["ab"], len, cache=entry / "below a file") == [2]


def test_ranks_measure_once_between_them(tmp_path, runs):
    write_folder(tmp_path / "clips")
    found = launch(3, lambda: (measured(tmp_path / "clips"), len(runs)))
    assert sorted(found) == [([1, 0.5, 2, 0.25], count) for count in (0, 0, 1)]


@pytest.mark.parametrize("depends_on_rank", [False, True])
def test_a_rank_that_waited_takes_what_may_not_be_cached(tmp_path, runs, cache, depends_on_rank):
    def is_second_waiting():
        return (tmp_path / "opened").exists()

    def length(number):
        (tmp_path / "began").touch()
        while not is_second_waiting():
            time.sleep(0.01)
        return number + depends_on_rank * int(os.environ["RANK"])

    def work():
        if os.environ["RANK"] == "1":
            while not (tmp_path / "began").exists():
                time.sleep(0.01)
            lockf = os.lockf
            os.lockf = lambda *given: (tmp_path / "opened").touch() or lockf(*given)
        return measured(list(range(20)), length, jobs=1)[-1], len(runs)

    assert launch(2, work) == [(19, 1), (20, 1) if depends_on_rank else (19, 0)]
    assert not list(cache.iterdir())


def test_one_rank_may_measure_alone(tmp_path):
    import torch

    write_folder(tmp_path / "clips")

    def work():
        torch.distributed.init_process_group("gloo")
        if torch.distributed.get_rank() == 1:
            return measured(tmp_path / "clips"), measured([tmp_path], lambda path: len(os.listdir(path / "clips/b")))

    assert launch(2, work) == [None, ([1, 0.5, 2, 0.25], [1])]
