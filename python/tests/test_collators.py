"""PackingCollator and PaddingCollator: what they keep of a sample, and the shapes that they give."""

import pickle
import warnings
from functools import partial

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from snugbatch import BatchDataset, BatchSampler, PackingCollator, PaddingCollator, StreamingSampler, read_lengths
from snugbatch._collators import packing_verdict as verdicts

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
with_both = pytest.mark.parametrize("collator", [PackingCollator(), PaddingCollator()], ids=["packing", "padding"])

LENGTHS = np.random.default_rng(0).integers(2, 60, 400).tolist()
TEXTS = [{"input_ids": list(range(1, length + 1))} for length in LENGTHS]


@pytest.fixture(autouse=True)
def packing_has_passed():
    earlier = verdicts.latest_verdict()
    verdicts.record(verdicts.Verdict(None))
    yield
    verdicts.record(earlier)


def lists(batch):
    return {key: value.tolist() if hasattr(value, "tolist") else value for key, value in batch.items()}


def loader(dataset, collator, lengths=LENGTHS, **settings):
    return DataLoader(BatchDataset(dataset), batch_sampler=BatchSampler(lengths, **settings), collate_fn=collator)


def test_a_packed_row_has_what_transformers_own_collator_gives():
    from transformers import DataCollatorWithFlattening

    theirs = DataCollatorWithFlattening(return_flash_attn_kwargs=True, return_seq_idx=True)(TEXTS[:5])
    ours = PackingCollator()(TEXTS[:5])
    torch.testing.assert_close({key: ours[key] for key in theirs}, dict(theirs))
    assert set(ours) - set(theirs) == {"offsets", "longest", "use_cache"}


@pytest.mark.parametrize(
    ("columns", "tokens", "labels"),
    [
        ({"completion_mask": [0, 0, 1, 1]}, [5, 6, 7, 8], [-100, -100, 7, 8]),
        ({"assistant_masks": [0, 1, 1, 0], "completion_mask": [0, 0, 1, 1]}, [5, 6, 7, 8], [-100, -100, 7, -100]),
        ({"labels": [1, 2, 3, 4], "assistant_masks": [True, True, False, True]}, [5, 6, 7, 8], [-100, 2, -100, 4]),
        ({"attention_mask": [1, 1, 1, 0]}, [5, 6, 7], [-100, 6, 7]),
        ({"attention_mask": [0, 1, 1, 1], "completion_mask": [0, 0, 0, 1]}, [6, 7, 8], [-100, -100, 8]),
        ({"text": "unused", "messages": [{"role": "user"}], "labels": None}, [5, 6, 7, 8], [-100, 6, 7, 8]),
    ],
)
def test_masks_are_honoured(columns, tokens, labels):
    sample = {"input_ids": [5, 6, 7, 8], **columns}
    packed, padded = lists(PackingCollator()([sample])), lists(PaddingCollator()([sample]))
    assert (packed["input_ids"], packed["labels"], packed["offsets"]) == ([tokens], [labels], [0, len(tokens)])
    assert (padded["input_ids"], padded["labels"][0][1:]) == ([tokens], labels[1:])


@with_both
def test_images_and_other_tensors_are_joined(collator):
    image, patches = torch.rand(3, 4, 4), np.ones((3, 7), np.float32)
    batch = collator(
        [
            {
                "input_ids": [1, 2, 3],
                "pixel_values": image,
                "pixel_values_videos": patches,
                "image_grid_thw": [1, 2, 2],
            },
            {"input_ids": [4]},
            {
                "input_ids": [5, 6, 7],
                "pixel_values": torch.stack([image] * 2),
                "image_grid_thw": [[1, 4, 4], [1, 2, 4]],
            },
        ]
    )
    assert torch.equal(batch["pixel_values"], torch.stack([image] * 3))
    assert batch["pixel_values_videos"].shape == (3, 7)
    assert batch["image_grid_thw"].tolist() == [[1, 2, 2], [1, 4, 4], [1, 2, 4]]


def test_columns_with_an_entry_for_each_token_follow_the_tokens():
    samples = [
        {"input_ids": [1, 2, 0], "attention_mask": [1, 1, 0], "token_type_ids": [0, 1, 9], "weight": 0.5},
        {"input_ids": [3], "weight": 2.0},
    ]
    assert lists(PackingCollator()(samples))["token_type_ids"] == [[0, 1, 0]]
    assert lists(PaddingCollator(pad_token_id=7)(samples)) == {
        "input_ids": [[1, 2], [3, 7]],
        "attention_mask": [[1, 1], [1, 0]],
        "labels": [[1, 2], [3, -100]],
        "token_type_ids": [[0, 1], [0, 0]],
        "weight": [0.5, 2.0],
    }


@with_both
@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"completion_mask": [1]}, "`completion_mask` must hold a 0 or a 1 for each of the 2"),
        ({"attention_mask": [1, 2]}, "`attention_mask` must hold a 0 or a 1"),
        ({"position_ids": [0, 0]}, "`position_ids` that do not count from 0"),
        ({"seq_lengths": [1, 1]}, "already packed"),
        ({"pixel_values": np.ones((3, 2, 2))}, "`pixel_values` cannot be joined"),
    ],
)
def test_a_column_that_would_be_lost_is_refused(collator, columns, message):
    with pytest.raises(ValueError, match=message):
        collator([{"input_ids": [1], "pixel_values": np.ones((3, 4, 4))}, {"input_ids": [1, 2], **columns}])


@with_both
def test_ragged_and_incomplete_columns_keep_an_entry_for_each_sample(collator):
    batch = collator(
        [{"input_ids": [1, 2, 3], "target_ids": [7]}, {"input_ids": [1, 2, 3], "target_ids": [8, 9], "score": 0.5}]
    )
    assert [each.tolist() for each in batch["target_ids"]] == [[7], [8, 9]]
    assert batch["score"] == [None, torch.tensor(0.5)]


def answered(text, column="completion_mask"):
    ids = text["input_ids"]
    mask = [0] * (len(ids) - 1 - len(ids) % 5 // 2) + [1] * (1 + len(ids) % 5 // 2)
    return {**text, column: np.where(mask, ids, -100) if column == "labels" else mask}


@pytest.mark.parametrize(
    ("sample", "cure"),
    [
        (answered, 'field="predicted_tokens"'),
        (partial(answered, column="assistant_masks"), 'field="predicted_tokens"'),
        (partial(answered, column="labels"), 'field="predicted_tokens"'),
        (lambda text: {**text, "label": 1}, 'weight="samples"'),
        (lambda text: {**text, "labels": [9] * 70}, 'field="labelled_tokens"'),
    ],
)
@pytest.mark.parametrize("weights", [None, [length - 1 for length in LENGTHS]], ids=["lengths", "all but the first"])
def test_a_loss_scale_that_overlooks_the_labels_raises_when_it_is_used(sample, cure, weights):
    dataset, settings = list(map(sample, TEXTS)), {"max_padded": 400, "accumulate": 4, "weights": weights}
    (batch, padded), *_ = loader(dataset, lambda batch: (batch, PaddingCollator()(batch)), **settings)
    scale = pickle.loads(pickle.dumps(padded["loss_scale"]))
    for use in (lambda: torch.ones(1) * scale, lambda: scale * 2, lambda: float(scale), lambda: batch.loss_scale):
        with pytest.raises(ValueError, match=cure):
            use()
    assert all(each["loss_scale"] > 0 for each in loader(dataset, PaddingCollator(check=False), **settings))


def test_a_loss_scale_for_samples_that_were_cut_after_measuring_raises_when_it_is_used():
    cut = [{"input_ids": text["input_ids"][:20]} for text in TEXTS]
    with pytest.warns(UserWarning), pytest.raises(ValueError, match="Read the lengths from the data set as"):
        sum(batch["loss_scale"] for batch in loader(cut, PaddingCollator(), max_padded=400, accumulate=4))


@pytest.mark.parametrize(
    ("sample", "settings"),
    [
        (dict, {}),
        (answered, {"weight": "samples"}),
        (answered, {"accumulate": 1, "scale_by": "update"}),
        (lambda text: {**text, "label": 1}, {"weight": "samples"}),
        (lambda text: {**text, "labels": [9] * 70}, {"weights": [70] * len(TEXTS)}),
        (lambda text: {**text, "labels": [-100, *text["input_ids"][1:]]}, {}),
    ],
)
def test_a_loss_scale_that_suits_the_labels_is_a_number(sample, settings):
    batches = loader(list(map(sample, TEXTS)), PaddingCollator(), **{"max_padded": 400, "accumulate": 4, **settings})
    assert all(type(batch["loss_scale"]) is float for batch in batches)


@pytest.mark.parametrize(
    ("collator", "settings"),
    [(PackingCollator(), {"sampler": "packing", "max_total": 200}), (PaddingCollator(), {"max_padded": 200})],
)
def test_the_weights_that_the_error_names_give_the_mean_over_an_updates_labels(collator, settings):
    dataset = list(map(answered, TEXTS))
    weights = read_lengths(dataset, field="predicted_tokens")
    update = list(loader(dataset, collator, weights=weights, accumulate=4, scale_by="update", **settings))[:4]
    labels = [batch["labels"][:, 1:][batch["labels"][:, 1:] >= 0].double() for batch in update]
    scaled = sum(each.mean() * batch["loss_scale"] for each, batch in zip(labels, update, strict=True))
    assert scaled == pytest.approx(torch.cat(labels).mean())


def test_padding_takes_classes_and_targets():
    assert lists(PaddingCollator()([{"input_ids": [1], "label": 2}, {"input_ids": [1, 2], "label": 0}]))["labels"] == [
        2,
        0,
    ]
    pairs = [{**text, "labels": [9] * (1 + number % 11)} for number, text in enumerate(TEXTS)]
    lengths = [(len(pair["input_ids"]), len(pair["labels"])) for pair in pairs]
    batches = loader(pairs, lambda batch: (batch, PaddingCollator()(batch)), lengths, max_padded=400, max_shapes=4)
    for batch, padded in batches:
        size, (source, target) = batch.pad_shape
        assert (padded["input_ids"].shape, padded["labels"].shape) == ((size, source), (size, target))
        assert (padded["labels"] == 9).sum() == sum(len(pair["labels"]) for pair in batch)


def test_rows_that_fill_a_shape_need_labels_that_a_loss_ignores():
    scored = [{"input_ids": [1] * 50, "labels": 0.5}] * 7
    with pytest.raises(ValueError, match="no value of `labels` that a loss would ignore"):
        list(loader(scored, PaddingCollator(), [50] * 7, max_padded=200, max_shapes=1))


def compiles_for(batches, *keys):
    graphs = []
    torch.compiler.reset()

    @torch.compile(dynamic=False, backend=lambda graph, _: graphs.append(graph) or graph)
    def model(**batch):
        return sum(batch[key].sum() for key in keys) * batch.get("max_length_q", 1)

    for batch in batches:
        model(**batch)
    return len(graphs)


def test_four_shapes_give_four_compiles_and_a_fixed_row_one():
    padded = loader(TEXTS, PaddingCollator(), max_padded=400, max_shapes=4)
    assert compiles_for(padded, "input_ids", "attention_mask", "labels") == 4
    packed = loader(TEXTS, PackingCollator(pad_to=400), sampler="packing", max_total=400)
    assert compiles_for(packed, "input_ids", "labels", "position_ids", "seq_idx", "cu_seq_lens_q") == 1


def test_the_padding_of_a_packed_row_is_one_more_sample_with_no_labels():
    packed = lists(PackingCollator(pad_to=8, pad_token_id=9)([[1, 2], [3]]))
    assert packed["input_ids"] == [[1, 2, 3, 9, 9, 9, 9, 9]]
    assert packed["labels"] == [[-100, 2, *[-100] * 6]]
    assert packed["position_ids"] == [[0, 1, 0, 0, 1, 0, 1, 0]]
    assert packed["seq_idx"] == [[0, 0, 1, 2, 2, 2, 2, 2]]
    assert (packed["cu_seq_lens_q"], packed["offsets"]) == ([0, 2, 3, *[8] * 61], [0, 2, 3])
    with pytest.raises(ValueError, match="has 3 tokens but `pad_to` is 2"):
        PackingCollator(pad_to=2)([[1, 2], [3]])


@pytest.mark.parametrize(
    ("collator", "settings"),
    [(PackingCollator(), {"sampler": "packing", "max_total": 200}), (PaddingCollator(), {"max_padded": 200})],
)
def test_lengths_that_are_not_the_samples_are_an_error_where_they_break_the_budget(collator, settings):
    (limit,) = set(settings) - {"sampler"}
    warnings.filterwarnings("ignore", "the sampler's lengths")  # The first batches may stay within the budget.
    with pytest.raises(ValueError, match=rf"sample \d+ has \d+ tokens but was planned with \d+, .* `{limit}` is 200"):
        list(loader(TEXTS[::-1], collator, **settings))
    with pytest.raises(ValueError, match="tokenised after the lengths were read"):
        list(map(collator, StreamingSampler(TEXTS, lambda text: len(text["input_ids"]) // 2, **settings)))
    with pytest.warns(UserWarning, match="padding and loss scales are off"):
        list(loader(TEXTS, collator, [length + 10 for length in LENGTHS], **settings))
    for harmless in ([length - 1 for length in LENGTHS], [length / 7 + 0.01 for length in LENGTHS]):
        assert sum((batch["input_ids"] > 0).sum() for batch in loader(TEXTS, collator, harmless, **settings)) == sum(
            LENGTHS
        )
