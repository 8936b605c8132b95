"""What is in a Loader's batches: the default collators, the loss's weights, the checks, `map` and `stats`."""

from itertools import islice

import datasets
import numpy as np
import pytest
import soundfile
import tiny_models
import torch
import transformers
from loader_data import EVERY, LENGTHS, ROWS, ids, make

import snugbatch
from snugbatch._loader.meter import Meter

pytestmark = pytest.mark.filterwarnings("ignore:about .* of batch-mates")

SMALL = [{"input_ids": [(index + at) % 30 + 1 for at in range(length)]} for index, length in enumerate(LENGTHS[:40])]
SOUNDS = [np.full(160 * length, index / 256, np.float32) for index, length in enumerate(LENGTHS)]
SECONDS = LENGTHS / 100


def with_columns(**columns):
    return [{**row, **{name: of(row["input_ids"]) for name, of in columns.items()}} for row in SMALL]


class Lazy(torch.utils.data.Dataset):
    def __init__(self, samples):
        self.samples = samples

    def __len__(self):
        return len(self.samples)

    def __getitem__(self, index):
        return self.samples[index]


LOSSES = {
    "causal": (tiny_models.llama(), SMALL),
    "completions": (tiny_models.llama(), with_columns(completion_mask=lambda ids: [int(each % 3 > 0) for each in ids])),
    "classes": (
        tiny_models.bert(transformers.BertForSequenceClassification),
        with_columns(label=lambda ids: ids[0] % 2),
    ),
    "tags": (
        tiny_models.bert(transformers.BertForTokenClassification),
        with_columns(labels=lambda ids: [-100 if each % 3 == 0 else each % 2 for each in ids]),
    ),
}


def gradient(model, losses):
    model.zero_grad()
    sum(losses).backward()
    return torch.cat([each.grad.flatten() for each in model.parameters() if each.grad is not None])


@pytest.mark.parametrize("holder", [list, Lazy, datasets.Dataset.from_list, iter])
@pytest.mark.parametrize("loss", LOSSES)
def test_an_update_has_the_gradient_of_one_large_batch_with_no_word_on_weights(loss, holder):
    build, rows = LOSSES[loss]
    model = build()
    loader = snugbatch.Loader(holder(rows), max_padded=100, accumulate=3, scale_by="update")
    update = list(islice(loader, 3))
    found = gradient(model, [model(**batch.data).loss * batch.loss_scale for batch in update])
    together = snugbatch.PaddingCollator()([rows[index] for batch in update for index in batch.indices])
    torch.testing.assert_close(found, gradient(model, [model(**together).loss]), atol=1e-5, rtol=1e-4)


class Remasked(Lazy):
    def __getitem__(self, index):
        ids = np.array(self.samples[index]["input_ids"])
        return {"input_ids": ids, "labels": np.where(np.random.random(len(ids)) < 0.3, ids + 1, -100)}


@pytest.mark.parametrize(
    ("data", "keywords"),
    [
        (ROWS, {"collate_fn": list}),
        (SOUNDS, {}),
        ([{"input_values": sound, "labels": [1, 2]} for sound in SOUNDS], {}),
        (Remasked(ROWS), {}),
    ],
    ids=["own collator", "no labels", "CTC", "random masks"],
)
def test_the_weights_are_never_guessed(data, keywords):
    batch = next(iter(snugbatch.Loader(data, LENGTHS, max_padded=400, **keywords)))
    with pytest.raises(ValueError, match='weight="samples"'):
        batch.loss_scale  # noqa: B018
    batch = next(iter(snugbatch.Loader(data, LENGTHS, max_padded=400, weight="samples", **keywords)))
    assert batch.weight == len(batch.indices)


def test_packing_needs_a_model_that_keeps_samples_apart():
    keywords = {"sampler": "packing", "max_total": 100}
    with pytest.raises(ValueError, match="`model`"):
        snugbatch.Loader(SMALL, **keywords)
    with pytest.raises(ValueError, match="`model`"):
        snugbatch.Loader(SMALL, max_total=100, collate_fn=snugbatch.PackingCollator())
    leaky = transformers.BloomForCausalLM(transformers.BloomConfig(vocab_size=40, hidden_size=16, n_layer=1, n_head=2))
    with pytest.raises(ValueError, match="see each other"):
        next(iter(snugbatch.Loader(SMALL, model=leaky, **keywords)))
    assert next(iter(snugbatch.Loader(SMALL, check=False, **keywords))).data["input_ids"].shape[0] == 1

    model = tiny_models.llama()()
    batch = next(iter(snugbatch.Loader(SMALL, model=model, num_workers=1, **keywords)))
    padded = snugbatch.PaddingCollator()([SMALL[index] for index in batch.indices])
    torch.testing.assert_close(model(**batch.data).loss, model(**padded).loss)
    assert batch.weight == (batch.data["labels"] != -100).sum()

    def without_boundaries(samples):
        return {"input_ids": torch.tensor([[each for row in samples for each in row["input_ids"]]])}

    with pytest.raises(ValueError, match="see each other"):
        next(iter(snugbatch.Loader(SMALL, model=model, collate_fn=without_boundaries, **keywords)))


def assert_padded(inputs, lengths, mask, originals):
    assert lengths.tolist() == mask.sum(1).tolist() == list(map(len, originals))
    for row, original in zip(inputs, originals, strict=True):
        assert row.dtype == torch.float32
        np.testing.assert_allclose(row[: len(original)], original)
        assert not row[len(original) :].any()


def test_arrays_tuples_and_rows_are_padded_with_their_lengths_and_masks():
    rows = [{"audio": {"array": sound.astype(float), "sampling_rate": 16000}, "text": "hi"} for sound in SOUNDS]
    bare, pairs, named = (
        list(snugbatch.Loader(data, SECONDS, max_padded=2))
        for data in (SOUNDS, [(torch.from_numpy(sound), index) for index, sound in enumerate(SOUNDS)], rows)
    )
    for one, pair, row in zip(bare, pairs, named, strict=True):
        assert_padded(**one.data, originals=[SOUNDS[index] for index in one.indices])
        assert_padded(**pair.data[0], originals=[SOUNDS[index] for index in pair.indices])
        assert pair.data[1].tolist() == pair.indices
        assert pair.weight == len(pair.indices)
        sounds, data = [SOUNDS[index] for index in row.indices], row.data
        assert_padded(data["audio"], data["audio_lengths"], data["audio_mask"], sounds)
        assert (data["sampling_rate"], data["text"]) == (16000, ["hi"] * len(sounds))


@pytest.mark.parametrize("time_axis", [0, 1])
def test_the_axis_of_time_is_found_even_in_a_batch_of_one(time_axis):
    features = [np.ones((length, 80) if time_axis == 0 else (80, length)) for length in LENGTHS]
    batch = next(iter(snugbatch.Loader(features, SECONDS, max_count=1)))
    assert batch.data["lengths"].tolist() == LENGTHS[batch.indices].tolist()


def test_a_hugging_face_data_set_goes_straight_into_wav2vec2():
    rows = [
        {"input_values": np.random.rand(8 * n).tolist(), "labels": [3] * (1 + n % 2), "text": "a"} for n in range(4, 20)
    ]
    loader = snugbatch.Loader(datasets.Dataset.from_list(rows), "input_values", max_padded=600, length_multiple=32)
    model = tiny_models.wav2vec2("sum")()
    for batch in loader:
        assert batch.data["input_values"].shape[1] % 32 == 0
        alone = [
            model(torch.tensor([rows[i]["input_values"]]), labels=torch.tensor([rows[i]["labels"]]))
            for i in batch.indices
        ]
        torch.testing.assert_close(model(**batch.data).loss, sum(each.loss for each in alone), rtol=1e-3, atol=0)


def test_audio_files_are_read_and_two_sampling_rates_are_refused(tmp_path):
    for index in range(6):
        soundfile.write(tmp_path / f"{index}.{'wav' if index % 2 else 'flac'}", SOUNDS[index], 16000)
    for batch in snugbatch.Loader(
        snugbatch.audio_files(tmp_path), snugbatch.measure_lengths(tmp_path, cache=False), max_padded=1
    ):
        assert batch.data.pop("sampling_rate") == 16000
        assert_padded(**batch.data, originals=[SOUNDS[index] for index in batch.indices])
    soundfile.write(tmp_path / "6.wav", SOUNDS[6], 8000)
    for count in (1, 7):
        with pytest.raises(ValueError, match="resample"):
            list(snugbatch.Loader(snugbatch.audio_files(tmp_path), [1] * 7, max_count=count))


def masks_of(texts):
    sizes = torch.tensor(sorted(map(len, texts), reverse=True))
    return {"attention_mask": torch.arange(max(sizes)) < sizes[:, None]}


@pytest.mark.parametrize(
    ("data", "collate_fn"), [(SOUNDS, None), (SOUNDS, list), (ROWS, list), (["a" * n for n in LENGTHS], masks_of)]
)
def test_lengths_of_other_samples_are_refused_in_any_unit(data, collate_fn):
    for seed in range(10):
        shuffled = np.random.default_rng(seed).permutation(SECONDS)
        with pytest.raises(ValueError, match="not those of the samples"):
            list(snugbatch.Loader(data, shuffled, max_padded=2, collate_fn=collate_fn))
    assert list(snugbatch.Loader(data, shuffled, max_padded=2, collate_fn=collate_fn, check=False))
    for sampler in ("bucketing", "random"):
        assert list(snugbatch.Loader(data, SECONDS, max_padded=2, collate_fn=collate_fn, sampler=sampler))


@pytest.mark.parametrize(
    "changed",
    [
        lambda sound, draw: sound[:: draw.choice([1, 2, 3])],
        lambda sound, draw: sound[: 1 + int(len(sound) * draw.random())],
        lambda sound, draw: sound[:1600],
        lambda sound, draw: np.ones((80, len(sound) // 160)),
        lambda sound, draw: {"path": "a.bin", "input_ids": [1] * draw.integers(1, 50)},
    ],
    ids=["several rates", "random crops", "clipped", "frames", "a transcript"],
)
def test_samples_that_only_differ_from_their_lengths_are_no_alarm(changed):
    for seed in range(10):
        draw = np.random.default_rng(seed)
        data = [changed(sound, draw) for sound in SOUNDS]
        batches = snugbatch.Loader(data, SECONDS, max_padded=2, collate_fn=len, seed=seed)
        assert sum(batch.data for batch in batches) == len(data)


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ((ROWS, LENGTHS[:9]), {}, "9 lengths but the data set has 150"),
        ((ROWS, LENGTHS), {"batch_size": 8}, "max_count"),
        ((ROWS, LENGTHS), {"in_order": False}, "in_order"),
        ((ROWS, LENGTHS), {"rank": "all"}, "one rank's"),
        ((ROWS, LENGTHS), {"steps": 3}, "for streams"),
        ((iter(ROWS), LENGTHS), {}, "must be a function"),
        (("clips/", LENGTHS), {}, "must be a data set"),
        ((["a text"], [2]), {}, "tokenise"),
    ],
)
def test_bad_arguments_are_named(arguments, keywords, message):
    with pytest.raises((TypeError, ValueError), match=message):
        list(snugbatch.Loader(*arguments, max_padded=99, **keywords))


def test_batches_move_to_a_device_with_all_that_they_know():
    batch = next(
        iter(make(collate_fn=lambda rows: ([torch.ones(2)], {"a": torch.ones(1), "b": "text"}), device="meta"))
    )
    assert batch.data[0][0].is_meta and batch.data[1]["a"].is_meta and batch.data[1]["b"] == "text"
    assert batch.indices == next(iter(make())).indices


@pytest.mark.parametrize(
    "keywords",
    [
        {"accumulate": 4, "tail": "drop", "max_shapes": 3},
        {"source_labels": [index % 2 for index in EVERY], "proportions": {0: 9, 1: 1}, "num_workers": 1},
        {"kind": "stream"},
        {"kind": "parts", "num_workers": 2},
    ],
)
def test_map_gives_each_sample_its_result_and_leaves_the_position(keywords):
    loader = make(**keywords)
    first = list(map(ids, islice(loader, 2)))
    results = loader.map(lambda data: {"id": data["input_ids"][:, 0], "length": data["attention_mask"].sum(1).numpy()})
    assert [(int(each["id"]), each["length"]) for each in results] == list(enumerate(LENGTHS))
    assert results[0]["id"].untyped_storage().nbytes() == 8
    assert first + list(map(ids, loader)) == list(map(ids, make(**keywords)))


@pytest.mark.filterwarnings("ignore:.*skip")
def test_map_keeps_places_and_refuses_what_is_not_a_result_for_each():
    results = make(max_padded=30, oversize="skip").map(lambda data: data["input_ids"][:, 0].tolist())
    assert results == [index if length <= 30 else None for index, length in enumerate(LENGTHS)]
    assert snugbatch.Loader([], [], max_padded=9).map(len) == []
    for function in (lambda data: data["input_ids"].sum(), lambda data: (data["input_ids"], data["labels"])):
        with pytest.raises(ValueError, match="a result for each"):
            make(max_count=2).map(function)
    with pytest.raises(ValueError, match="process group"):
        make(rank=0, world_size=2).map(len)


def test_stats_measure_the_padding_that_the_collator_made():
    def to_64(rows):
        return torch.tensor([row["input_ids"] + [0] * (64 - len(row["input_ids"])) for row in rows])

    for loader, tensor_of in ((make(), lambda data: data["input_ids"]), (make(collate_fn=to_64), lambda data: data)):
        assert set(loader.stats().values()) == {0.0}
        room = sum(tensor_of(batch.data).numel() for batch in loader)
        stats = loader.stats()
        assert stats["padding"] == pytest.approx(1 - LENGTHS.sum() / room)
        assert stats["length_per_second"] / stats["samples_per_second"] == pytest.approx(LENGTHS.mean())
        assert {type(value) for value in stats.values()} == {float}


def test_the_meter_parts_waiting_from_stepping():
    meter = Meter()
    for _ in range(2):
        meter.add_batch(samples=8, length=90, room=100, seconds_waited=1)
        meter.add_step(3, predicted=2.5)
    assert meter.figures() == {
        "padding": 0.1,
        "data_wait": 0.25,
        "samples_per_second": 2,
        "length_per_second": 22.5,
        "step_seconds": 3,
        "predicted_step_seconds": 2.5,
    }


def test_a_causal_classifier_never_scores_the_padding():
    config = transformers.GPT2Config(vocab_size=32, n_embd=8, n_layer=1, n_head=1, pad_token_id=31)
    model = transformers.GPT2ForSequenceClassification(config).eval()

    def scores(**keywords):
        def score(data):
            return model(data["input_ids"], attention_mask=data["attention_mask"]).logits

        return torch.stack(snugbatch.Loader(SMALL, **keywords).map(score))

    with pytest.raises(ValueError, match="pad_token_id=31"):
        scores(max_count=8)
    assert torch.allclose(scores(max_count=8, model=model), scores(max_count=1, model=model), atol=1e-6)
