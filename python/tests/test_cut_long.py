"""`cut_long`, and data sets whose long samples are truncated or split."""

import collections

import datasets
import numpy as np
import pytest
import torch

import snugbatch
from snugbatch._cutting.pieces import cut_to_fit


def cut(samples, oversize="split", lengths=None, **keywords):
    lengths = [len(sample["input_ids"]) for sample in samples] if lengths is None else lengths
    return cut_to_fit(samples, lengths, {"max_padded": 4, "oversize": oversize, **keywords})


def chat(length, prompt):
    ids = list(range(1, length + 1))
    return {"input_ids": ids, "labels": [-100] * prompt + ids[prompt:]}


def test_pieces_cover_each_sample_once():
    assert snugbatch.cut_long([10, 0, 4], 4).tolist() == [[0, 0, 4], [0, 4, 8], [0, 8, 10], [1, 0, 0], [2, 0, 4]]
    assert snugbatch.cut_long(torch.tensor([10]), 4).dtype == np.int64
    assert snugbatch.cut_long([2.5], 2).tolist() == [[0, 0, 2], [0, 2, 2.5]]
    assert snugbatch.cut_long([], 2).shape == (0, 3)


@pytest.mark.parametrize(
    ("lengths", "max_length", "words"),
    [([3], 0, "positive"), ([3], np.nan, "positive"), ([-1], 2, "sample 0"), ([[1, 2]], 2, "2 lengths")],
)
def test_bad_input_to_cut_long_is_refused(lengths, max_length, words):
    with pytest.raises(ValueError, match=words):
        snugbatch.cut_long(lengths, max_length)


def test_columns_are_cut_together_and_positions_start_again():
    sample = {
        **chat(6, 5),
        "completion_mask": torch.tensor([0, 0, 0, 0, 0, 1]),
        "position_ids": np.arange(6),
        "length": 6,
        "text": "abcdef",
    }
    (first, second), _ = cut([sample])
    assert first["input_ids"] == [1, 2, 3, 4]
    assert (second["input_ids"], second["labels"], second["completion_mask"].tolist()) == ([5, 6], [-100, 6], [0, 1])
    assert (second["position_ids"].tolist(), second["length"], second["text"]) == ([0, 1], 2, "abcdef")
    assert [piece["input_ids"] for piece in cut([sample], "truncate")[0]] == [[1, 2, 3, 4]]


def test_sequences_tuples_and_padded_samples_are_cut():
    assert list(cut([[1, 2, 3, 4, 5]], lengths=[5])[0]) == [[1, 2, 3, 4], [5]]
    Tagged = collections.namedtuple("Tagged", "words tags topic")
    assert cut([Tagged([1] * 5, [2] * 5, 7)], lengths=[5])[0][1] == Tagged([1], [2], 7)
    assert cut([(np.zeros((5, 80)), 7)], lengths=[5])[0][1][0].shape == (1, 80)
    padded = {"input_ids": [0, 0, 1, 2, 3, 4, 5], "attention_mask": [0, 0, 1, 1, 1, 1, 1]}
    assert [piece["input_ids"] for piece in cut([padded], lengths=[5])[0]] == [[1, 2, 3, 4], [5]]


@pytest.mark.parametrize(
    ("limits", "longest"),
    [
        ({"max_padded": 100}, 100),
        ({"max_padded": 100, "length_multiple": 16}, 96),
        ({"max_padded": 100, "overhead": 10}, 90),
        ({"max_padded": 100, "quadratic": 50}, 50),
        ({"max_padded": None, "max_total": 70, "sampler": "packing"}, 70),
        ({"max_padded": None, "cost": lambda shape: shape.size * shape.longest() ** 2, "max_cost": 100}, 10),
        ({"max_padded": None, "max_count": 2}, 250),
    ],
)
def test_pieces_are_as_long_as_the_limits_allow(limits, longest):
    pieces, keywords = cut([chat(250, 0)], **limits)
    assert pieces.lengths.max() == longest
    assert (
        sum(pieces.lengths[index] for batch in snugbatch.BatchSampler(pieces.lengths, **keywords) for index in batch)
        == 250
    )


def test_labels_of_samples_follow_their_pieces():
    _, keywords = cut([chat(9, 0), chat(2, 0)], partition=["a", "b"], keep_apart=[5, 6], source_labels=iter("xy"))
    for name in ("partition", "keep_apart", "source_labels"):
        assert keywords[name].codes.tolist() == [0, 0, 0, 1]
    with pytest.raises(ValueError, match="`partition` has 4 labels for 2 samples"):
        cut([chat(9, 0), chat(2, 0)], partition=[0, 0, 0, 1])


@pytest.mark.parametrize("table", [list, datasets.Dataset.from_list])
def test_weights_are_counted_again_for_each_piece(table):
    def weights(samples, given, oversize="split"):
        return cut(table(samples), oversize, weights=given)[1]["weights"].tolist()

    assert weights([chat(10, 0), chat(3, 0)], [10, 3]) == [4, 4, 2, 3]
    assert weights([chat(10, 0), chat(3, 0)], [9, 2]) == [3, 3, 1, 2]
    assert weights([chat(10, 5), chat(3, 1)], [5, 2]) == [0, 3, 1, 2]
    assert weights([chat(10, 5)], [1]) == [1, 1, 1]
    assert weights([{"input_ids": [7] * 6, "labels": [-100, 1, 1, -100, 2, 2]}], [4]) == [2, 2]
    assert weights([{"input_ids": [7] * 6, "label": 1}], [0.5], "truncate") == [0.5]
    with pytest.warns(UserWarning, match="1 samples, such as sample 0, with no token"):
        assert weights([chat(10, 5)], [5], "truncate") == [0]
    with pytest.raises(ValueError, match=r"sample 0: its weight, 0\.5, is not a count"):
        weights([chat(10, 5)], [0.5])


def test_truncation_keeps_targets_whole_even_where_they_are_as_long_as_the_input():
    samples = [{"input_ids": [1] * 6, "labels": [2] * 6}, {"input_ids": [1] * 9, "labels": [2] * 3}]
    assert [len(piece["labels"]) for piece in cut(samples, "truncate")[0]] == [6, 3]


@pytest.mark.parametrize(
    ("sample", "length", "words"),
    [
        ({"audio": np.zeros(6), "text": "hello"}, 6, "`text` may be a transcript"),
        ({"input_values": [0.5] * 6, "labels": [1, 2]}, 6, "`labels` may be a transcript"),
        ((torch.zeros(6, 80), "hello"), 6, "may be a transcript"),
        ({"audio": "a.wav", "text": "hello"}, 6.5, "would not match its transcript"),
        ({"text": "abcdef"}, 6, "tokenise text first"),
        ({"input_ids": [1] * 8}, 6, "its length is 6, but `input_ids` has 8"),
        ({"input_ids": [1] * 6, "labels": [1, 2]}, 6, "`labels` has 2 entries for 6 tokens"),
        ({"input_ids": [1] * 6, "pixel_values": np.zeros((3, 4, 4))}, 6, "`pixel_values`"),
        ({"input_ids": [1] * 6, "start_positions": 5}, 6, "`start_positions`"),
        ({"input_ids": [1] * 6, "position_ids": [0, 1, 2, 0, 1, 2]}, 6, "packed already"),
        ({"input_ids": [1] * 6}, (6, 2), "samples of one length"),
    ],
)
def test_what_cannot_be_cut_rightly_is_refused_by_name(sample, length, words):
    with pytest.raises(ValueError, match=f'`oversize` "split" .*{words}'):
        cut([sample], lengths=[length])
