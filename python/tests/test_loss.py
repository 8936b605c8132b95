"""Loss scales and packing leave the gradient as it would be in one plain batch."""

import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

from snugbatch import BatchDataset, BatchSampler, PackingCollator

VOCABULARY = 30


def conversations(count):
    """Token sequences whose prompts, of varying length, are masked out of the loss."""
    rng = np.random.default_rng(count)
    samples = []
    for length in rng.integers(3, 25, count):
        tokens = torch.from_numpy(rng.integers(0, VOCABULARY, length))
        samples.append(
            {"input_ids": tokens, "labels": tokens.masked_fill(torch.arange(length) < rng.integers(length), -100)}
        )
    return samples


def targets_in(samples):
    return [int((sample["labels"][1:] != -100).sum()) for sample in samples]


def padded(samples):
    return {
        "input_ids": pad_sequence([sample["input_ids"] for sample in samples], batch_first=True),
        "labels": pad_sequence([sample["labels"] for sample in samples], batch_first=True, padding_value=-100),
    }


def gradient(model, loss):
    return torch.cat([part.flatten() for part in torch.autograd.grad(loss, list(model.parameters()))])


class NextToken(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = torch.nn.Embedding(VOCABULARY, 8)
        self.recur = torch.nn.GRU(8, 8, batch_first=True)
        self.score = torch.nn.Linear(8, VOCABULARY)

    def forward(self, input_ids, labels):
        logits = self.score(self.recur(self.embed(input_ids))[0])
        return torch.nn.functional.cross_entropy(logits[:, :-1].transpose(1, 2), labels[:, 1:])


@pytest.mark.parametrize("scale_by", ["update", "epoch"])
@pytest.mark.parametrize("count", [40, 4], ids=["full updates", "fewer samples than batches"])
def test_the_scaled_gradient_of_an_update_is_that_of_one_batch(count, scale_by):
    torch.manual_seed(0)
    model = NextToken().double()
    samples = conversations(count)
    lengths = [len(sample["input_ids"]) for sample in samples]
    ranks = []
    for rank in range(3):
        sampler = BatchSampler(
            lengths,
            max_padded=60,
            weights=targets_in(samples),
            accumulate=2,
            scale_by=scale_by,
            rank=rank,
            world_size=3,
        )
        ranks.append(DataLoader(BatchDataset(samples), batch_sampler=sampler, collate_fn=lambda batch: batch))

    mean_update = sum(targets_in(samples)) / sampler.updates
    scaled, unscaled, seen, checked = 0, 0, [], 0
    for step in zip(*ranks, strict=True):
        for batch in step:
            of_mean_loss = gradient(model, model(**padded(batch)))
            scaled += of_mean_loss * batch.loss_scale / 3
            unscaled += of_mean_loss / 6
            seen += [] if batch.filler else batch
        if step[0].ends_update:
            factor = sum(targets_in(seen)) / mean_update if scale_by == "epoch" else 1
            expected = factor * gradient(model, model(**padded(seen)))
            torch.testing.assert_close(scaled, expected, rtol=1e-9, atol=1e-12)
            assert not torch.allclose(unscaled, expected, atol=1e-4)
            checked += len(seen)
            scaled, unscaled, seen = 0, 0, []
    assert checked == count


def test_the_packed_loss_and_gradient_equal_the_unpacked_ones():
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=VOCABULARY, initializer_range=0.3, **sizes))
    samples = conversations(16)
    lengths = [len(sample["input_ids"]) for sample in samples]
    sampler = BatchSampler(lengths, sampler="packing", max_total=80, weights=targets_in(samples))
    loader = DataLoader(BatchDataset(samples), batch_sampler=sampler, collate_fn=lambda batch: batch)

    for batch in loader:
        packed = PackingCollator(check=False)(batch)
        assert batch.packed and len(batch) > 1
        assert (packed["offsets"].tolist(), packed["loss_scale"]) == (batch.offsets, batch.loss_scale)
        loss, expected = model(**packed).loss, model(**padded(batch)).loss
        torch.testing.assert_close(loss, expected)
        torch.testing.assert_close(gradient(model, loss), gradient(model, expected))
        assert not torch.isclose(model(input_ids=packed["input_ids"], labels=packed["labels"]).loss, expected)


def test_the_packing_collator_restarts_positions_and_masks_first_labels():
    packed = PackingCollator(return_tensors="np")([[5, 6, 7], [], {"input_ids": [8, 9], "labels": [3, 4]}])
    assert packed["input_ids"].tolist() == [[5, 6, 7, 8, 9]]
    assert packed["labels"].tolist() == [[-100, 6, 7, -100, 4]]
    assert packed["position_ids"].tolist() == [[0, 1, 2, 0, 1]]
    assert (packed["offsets"].tolist(), packed["offsets"].dtype, packed["longest"]) == ([0, 3, 3, 5], np.int32, 3)


@pytest.mark.parametrize(
    "sample", [{"tokens": [1]}, {"input_ids": [1, 2], "labels": [1]}, {"input_ids": [1], "labels": 1}, [1.5], [[1]]]
)
def test_the_packing_collator_names_a_bad_sample(sample):
    with pytest.raises((TypeError, ValueError), match="sample 1 of the batch"):
        PackingCollator()([[1], sample])
