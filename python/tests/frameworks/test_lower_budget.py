"""Under `auto_find_batch_size`, a lack of memory lowers the budget and changes no update."""

import pytest
import torch
from gradients import trainer_of, worst_error
from marks import slow
from processes import in_own_process, launch
from tiny_models import PACKED, answer, classified, classifier, llama, samples_of, with_room_for


@pytest.mark.parametrize("world_size", [1, slow(2)])
def test_the_updates_keep_their_samples_and_gradients(world_size, tmp_path):
    def work():
        arguments = {"auto_find_batch_size": True, "gradient_accumulation_steps": 2, "per_device_train_batch_size": 1}
        for build, sample, batching, in_backward in [
            (llama(), answer, {"max_padded": 100}, False),
            (llama(), answer, {**PACKED, "max_total": 80}, True),
            (classifier, classified, {"max_padded": 100}, True),
        ]:
            is_short = not torch.distributed.is_initialized() or torch.distributed.get_rank() == 0
            model, failures = with_room_for(build(), 45 if is_short else 1000, in_backward)
            trainer = trainer_of(tmp_path, model, samples_of(sample, 40), batching, **arguments)
            with pytest.warns(UserWarning, match="in pieces under a budget of"):
                assert worst_error(trainer, build()) < 1e-4
            assert len(failures) <= 3 and trainer.args.auto_find_batch_size

    launch(world_size, work)


@in_own_process
def test_a_sample_that_fits_under_no_budget_ends_the_training(tmp_path):
    model, failures = with_room_for(llama()(), 1)
    trainer = trainer_of(tmp_path, model, samples_of(answer), {"max_padded": 40}, auto_find_batch_size=True)
    with pytest.raises(RuntimeError, match=r"not even one sample fits in memory.*Tried to allocate"):
        trainer.train()
    assert len(failures) <= 4
