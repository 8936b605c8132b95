"""`check_ranks` on real processes, and results that lack a rank."""

import warnings

import pytest
import torch
import trainers
from lhotse_cuts import cuts_of, speech
from processes import launch

from snugbatch import BatchSampler, StreamingSampler, check_ranks, in_input_order
from snugbatch.lhotse import DynamicBucketingSampler

LENGTHS = [1 + number % 17 for number in range(200)]


def of_lengths(lengths=LENGTHS, epoch=0, step=0, **settings):
    sampler = BatchSampler(lengths, **{"max_padded": 60, **settings})
    sampler.set_epoch(epoch)
    if step:
        sampler.load_state_dict(sampler.state_dict(consumed=step))
    return sampler


def of_cuts(count=50, **keywords):
    return DynamicBucketingSampler(cuts_of(speech(count)), **{"max_duration": 60, **keywords})


def test_every_difference_is_named_on_every_process():
    def work():
        trainers.start_process_group()
        rank = torch.distributed.get_rank()
        for sampler, message in [
            (of_lengths(LENGTHS[rank:]), "differ in their lengths: 200 .* but 199"),
            (of_lengths(LENGTHS[:: 1 - 2 * rank]), "differ in their lengths"),
            (of_lengths(weights=[1 + rank] * 200), "differ in their `weights`"),
            (of_lengths(seed=rank), "differ in `seed`"),
            (of_lengths(max_count=[None, 3][rank]), "`max_count`: the default in process 0, but 3"),
            (of_lengths(cost=lambda shape: shape.size * (1 + rank), max_cost=6), "differ in their plans"),
            (of_lengths(epoch=rank), "differ in their epoch"),
            (of_lengths(step=rank), "differ in their restored step"),
            (of_lengths(rank=0), r"have the ranks \[0, 0\]"),
            (of_lengths(rank=rank, world_size=8), "samples would never be seen"),
            (of_lengths(world_size=1), "samples would be seen several times"),
            (of_lengths(world_size=[None, 3][rank]), "in process 1, `world_size` is 3 but"),
            (StreamingSampler(LENGTHS, max_padded=60, buffer_size=100 + rank), "differ in `buffer_size`"),
            (StreamingSampler(LENGTHS, max_padded=60, sharded=True, steps=5 + rank), "differ in `steps`"),
            (of_cuts(max_duration=60 + rank), "differ in `max_duration`"),
            (of_cuts(50 + rank), "differ in their lengths"),
        ]:
            with pytest.raises(ValueError, match=message):
                check_ranks(sampler)

        with pytest.warns(UserWarning, match="right only if each has data of its own"):
            check_ranks(of_lengths(LENGTHS[rank::2], world_size=1))
        warnings.simplefilter("error")
        own_group = [torch.distributed.new_group([each]) for each in range(2)][rank]
        check_ranks(of_lengths(world_size=1), own_group)
        for sampler in (
            of_lengths(step=2),
            of_lengths(rank="all"),
            of_cuts(),
            StreamingSampler(LENGTHS, max_padded=60),
        ):
            check_ranks(sampler)
        return len(list(sampler))

    first, second = launch(2, work)
    assert first == second > 0


def test_only_a_sampler_can_be_checked():
    with pytest.raises(TypeError, match="`sampler` must be one of snugbatch's samplers"):
        check_ranks([[0, 1]])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", [BatchSampler, StreamingSampler])
@pytest.mark.parametrize("settings", [{}, {"tail": "uneven"}, {"accumulate": 2}])
def test_results_that_lack_a_rank_are_refused_and_other_gaps_keep_their_places(kind, settings):
    def results(lengths):
        sampler = kind(lengths, max_padded=60, world_size=4, rank="all", shuffle=False, **settings)
        return [(batch, batch.indices) for batch in sampler]

    whole = results(LENGTHS)
    assert in_input_order(whole) == list(range(200))
    for ranks in ([0], [3], [0, 1, 2]):
        with pytest.raises(ValueError, match=f"{4 - len(ranks)} missing of the 4 ranks"):
            in_input_order(pair for pair in whole if pair[0].rank in ranks)
    for part in (whole[:8], whole[8:], whole[:5] + whole[6:]):
        present = {index for _, indices in part for index in indices}
        ordered = in_input_order(part)
        assert len(ordered) == 200 or (kind is StreamingSampler and len(ordered) > max(present))
        assert ordered == [index if index in present else None for index in range(len(ordered))]
    with warnings.catch_warnings():  # Ranks that had only fillers may be left out.
        warnings.simplefilter("ignore")
        assert in_input_order(pair for pair in results([3, 4]) if not pair[0].filler) == [0, 1]
