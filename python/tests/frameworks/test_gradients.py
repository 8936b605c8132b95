"""Under the Transformers Trainer, every kind of head gets the gradient of one large batch."""

import tempfile
import traceback
import warnings
from functools import cache

import pytest
from gradients import trainer_of, worst_error
from marks import slow
from processes import launch
from tiny_models import HEADS, samples_of


@cache
def errors_of_all_heads(world_size, accumulate):
    """One group of processes serves all heads, since starting it takes longer than they do."""

    def error_of(head, folder):
        arguments = {"gradient_accumulation_steps": accumulate, **head.arguments}
        dataset = samples_of(head.sample)
        try:
            trainer = trainer_of(
                folder, head.build(), dataset, head.batching, head.trainer, options=head.options, **arguments
            )
            return worst_error(trainer, head.build(), head.loss)
        except Exception:
            return traceback.format_exc()

    def work():
        warnings.filterwarnings("error", "snugbatch|the sampler's lengths|the loss of")
        with tempfile.TemporaryDirectory() as folder:
            return {name: error_of(head, folder) for name, head in HEADS.items()}

    return launch(world_size, work)


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize(("world_size", "accumulate"), [(1, 4), slow(2, 1), slow(2, 4)])
def test_each_update_has_the_gradient_of_one_large_batch(head, world_size, accumulate):
    for errors in errors_of_all_heads(world_size, accumulate):
        assert isinstance(errors[head], float), errors[head]
        print(f"{head}: {errors[head]:.1e}")
        assert errors[head] < 1e-4
