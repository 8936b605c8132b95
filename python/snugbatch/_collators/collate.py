"""Turns a batch's token sequences into tensors: one packed row, or padded rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from snugbatch import _arguments
from snugbatch._batches.batch import Batch, batch_of, with_samples
from snugbatch._batches.dataset import BatchDataset
from snugbatch._collators.packing_verdict import refuse_unchecked_row
from snugbatch._collators.plan_checks import check_lengths, loss_scale_of
from snugbatch._collators.token_samples import Array, TokenSamples, joined
from snugbatch._private.loaders import being_fetched

#: What tells a Transformers model where a packed row's samples end, besides the position ids.
BOUNDARY_KEYS = ("cu_seq_lens_q", "cu_seq_lens_k", "max_length_q", "max_length_k", "seq_idx")
#: Under ``pad_to``, the list of boundaries is filled up to a power of two, and at least to this.
_FEWEST_BOUNDARIES = 64


def checked_by_trainer(samples: Sequence[Any]) -> Sequence[Any]:
    """The same samples, marked as those of a trainer that checks packing and weighs the loss by itself."""
    if not isinstance(samples, Batch):
        return samples
    return batch_of(samples, {**samples._facts(), "checked_by_trainer": True})


class _Collator:
    def __init__(self, pad_token_id: int, ignore_index: int, return_tensors: str, check: bool) -> None:
        if return_tensors not in ("pt", "np"):
            raise ValueError(f'`return_tensors` must be "pt" or "np", got {return_tensors!r}')
        self._pad_token_id = _arguments.integer("pad_token_id", pad_token_id, 0)
        self._ignore_index = _arguments.integer("ignore_index", ignore_index)
        self._return_tensors = return_tensors
        self.check = _arguments.flag("check", check)

    def _read(self, samples: Sequence[Any]) -> TokenSamples:
        read = TokenSamples(samples, self._ignore_index)
        if isinstance(samples, Batch):
            check_lengths(samples, read.lengths, [len(ids) for ids in read.given_ids])
        return read

    def _checks(self, samples: Sequence[Any]) -> bool:
        return self.check and isinstance(samples, Batch) and "checked_by_trainer" not in samples._facts()

    def _filling_of(self, name: str) -> int:
        if name.endswith("labels"):
            return self._ignore_index
        return self._pad_token_id if name.endswith("input_ids") else 0

    def _padded(self, name: str, rows: Sequence[Array], size: int, length: int) -> Array:
        like = max(rows, key=len)
        padded = np.full((size, length, *like.shape[1:]), self._filling_of(name), like.dtype)
        for into, row in zip(padded, rows, strict=False):
            into[: len(row)] = row
        return padded

    def _finished(self, columns: dict[str, Any], samples: Sequence[Any], read: TokenSamples) -> dict[str, Any]:
        if self._return_tensors == "pt":
            columns = {name: _as_tensors(value) for name, value in columns.items()}
        if not isinstance(samples, Batch):
            return columns
        scale = loss_scale_of(samples, read, self._ignore_index) if self._checks(samples) else samples.loss_scale
        return {**columns, "loss_scale": scale}


class PackingCollator(_Collator):
    """A ``collate_fn`` that joins samples into one row, for causal language models that shift their own labels.

    A sample is a sequence of token ids, or a mapping with ``input_ids``. Its ``labels``, ``attention_mask``,
    ``completion_mask`` and ``assistant_masks`` are honoured, and its other numeric columns are joined. The result has:

    - ``input_ids``, ``labels``, ``position_ids`` and ``seq_idx``, each of shape (1, tokens). Positions restart with
      each sample, whose first label is ``ignore_index``, so that no sample is trained to predict the next one;
    - ``cu_seq_lens_q``, ``cu_seq_lens_k``, ``max_length_q`` and ``max_length_k``, as Transformers' models take them,
      and the same as ``offsets`` (int32, one more than the samples) and ``longest``;
    - ``use_cache``, False: with a cache, Transformers' models overlook the restarts and attend across samples;
    - ``loss_scale``, where the samples come as a `Batch`. If labels are masked but the sampler weighs by length, it
      would be wrong, so using it raises an error that says how to give the weights.

    Under the sampler's ``length_multiple``, each sample is padded at its end, and that padding has no labels.
    Not every model keeps packed samples apart, so a sampler's batch is an error until `check_packing` has passed.

    Tokens that ``attention_mask`` marks 0 are removed, and labels that the other two masks mark 0 are ignored. Of the
    other columns, those with one entry for each token follow the tokens. Numbers, vectors and images of shape (3, H, W)
    are stacked, other tensors are joined on their first axis, and text is left out. Vectors of several lengths, and
    values that some samples lack, come as a list with an entry for each sample. Given a `Batch`, it raises if the real
    lengths break the budget, as when a data set was shuffled after its lengths were read.

    Args:
        ignore_index: The label that the loss leaves out.
        return_tensors: "pt" for PyTorch's tensors, or "np" for NumPy's arrays.
        pad_to: Fills each row up to this many tokens with ``pad_token_id``, so that a compiler sees one shape.
        check: False says that your own code keeps the samples apart, and that the sampler's weights suit your loss.
    """

    def __init__(
        self,
        *,
        ignore_index: int = -100,
        return_tensors: Literal["pt", "np"] = "pt",
        pad_to: int | None = None,
        pad_token_id: int = 0,
        check: bool = True,
    ) -> None:
        super().__init__(pad_token_id, ignore_index, return_tensors, check)
        self._pad_to = None if pad_to is None else _arguments.integer("pad_to", pad_to, 1)

    def __call__(self, samples: Sequence[Any]) -> dict[str, Any]:
        read = self._read(samples)
        rooms = _rooms_of(samples, read.lengths)
        offsets = np.concatenate([[0], np.cumsum(rooms)])
        total, longest = int(offsets[-1]), max(rooms)
        if self._checks(samples) or (self.check and _is_in_loader_of_bare_lists()):
            refuse_unchecked_row(total, len(samples))
        length = self._pad_to or total
        if total > length:
            raise ValueError(
                f"the batch has {total} tokens but `pad_to` is {length}; make it the sampler's `max_total`"
            )

        # Padding is one more sample, whose positions stay within those that the model has just been given.
        boundaries = np.unique([*offsets, length])
        sizes = np.diff(boundaries)
        positions = (np.arange(length) - np.repeat(boundaries[:-1], sizes)) % max(longest, 1)
        columns = {**read.per_token, "input_ids": read.tokens, "labels": read.token_labels()}
        if rooms != list(read.lengths):
            columns = {
                name: [self._padded(name, [row], 1, room)[0] for row, room in zip(rows, rooms, strict=True)]
                for name, rows in columns.items()
            }
        packed: dict[str, Any] = {name: joined(name, column) for name, column in read.per_sample.items()}
        packed |= {name: self._padded(name, [np.concatenate(rows)], 1, length) for name, rows in columns.items()}
        packed["labels"][0, positions == 0] = self._ignore_index
        if self._pad_to:
            count = max(_FEWEST_BOUNDARIES, 1 << (len(boundaries) - 1).bit_length())
            boundaries = np.pad(boundaries, (0, count - len(boundaries)), "edge")
        packed |= {
            "position_ids": positions[np.newaxis],
            "seq_idx": np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)[np.newaxis],
            "cu_seq_lens_q": boundaries.astype(np.int32),
            "cu_seq_lens_k": boundaries.astype(np.int32),
            "max_length_q": self._pad_to or longest,
            "max_length_k": self._pad_to or longest,
            "offsets": offsets.astype(np.int32),
            "longest": longest,
            "use_cache": False,
        }
        return self._finished(packed, samples, read)


class PaddingCollator(_Collator):
    """A ``collate_fn`` that pads a `Batch` on the right to its ``pad_shape``, and other lists to their longest sample.

    It reads samples as `PackingCollator` does, and returns ``input_ids``, ``attention_mask``, ``labels``, the other
    numeric columns and ``loss_scale``. Labels may also be a class for each sample, or an encoder-decoder's targets,
    which follow the second axis of ``pad_shape`` if there is one. Rows that only fill the shape have no labels.

    Using ``loss_scale`` raises an error if the sampler weighs by length but the labels show that the loss does not,
    unless ``check`` is False.
    """

    def __init__(
        self,
        *,
        pad_token_id: int = 0,
        ignore_index: int = -100,
        return_tensors: Literal["pt", "np"] = "pt",
        check: bool = True,
    ) -> None:
        super().__init__(pad_token_id, ignore_index, return_tensors, check)

    def __call__(self, samples: Sequence[Any]) -> dict[str, Any]:
        samples = _with_labels_so_named(samples)
        read = self._read(samples)
        size, planned = samples.pad_shape if isinstance(samples, Batch) else (len(samples), ())
        size = max(size, len(samples))
        length = _room_for(read.tokens, planned[:1])
        columns = {**read.per_token, "input_ids": read.tokens}
        columns["attention_mask"] = [np.ones_like(ids) for ids in read.tokens]
        if read.labels_follow_tokens():
            columns["labels"] = read.token_labels()
        else:
            read.per_sample["labels"] = read.given_labels()
        padded = {name: self._padded(name, rows, size, length) for name, rows in columns.items()}
        # A row that attends to nothing gives NaN in some kernels.
        padded["attention_mask"][len(samples) :, :1] = 1
        others = {name: self._column(name, column, size, planned[1:2]) for name, column in read.per_sample.items()}
        return self._finished(padded | others, samples, read)

    def _column(self, name: str, column: Sequence[Array | None], size: int, planned: Sequence[float]) -> Any:
        rows = [values for values in column if values is not None]
        is_target = name == "labels" or name.startswith("decoder_")
        if is_target and len(rows) < len(column):
            raise ValueError(f"only {len(rows)} of the batch's {len(column)} samples have `{name}`")
        if is_target and all(row.ndim == 1 and (row.dtype.kind in "iu" or not row.size) for row in rows):
            return self._padded(name, [row.astype(np.int64) for row in rows], size, _room_for(rows, planned))
        values, spare_rows = joined(name, column), size - len(column)
        if isinstance(values, list) or not spare_rows or rows[0].ndim > 1:
            return values
        if name == "labels" and values.dtype.kind == "i":
            return np.pad(values, (0, spare_rows), constant_values=self._ignore_index)
        raise ValueError(
            f"`max_shapes` asks for {spare_rows} more rows than this batch has, and there is no value of `{name}` that "
            "a loss would ignore; remove that column, or leave out `max_shapes`"
        )


def _is_in_loader_of_bare_lists() -> bool:
    """Without a `BatchDataset`, a DataLoader turns a sampler's batch into a list on the way here."""
    dataset, indices = being_fetched()
    return isinstance(indices, Batch) and not isinstance(dataset, BatchDataset)


def _as_tensors(value: Any) -> Any:
    import torch

    if isinstance(value, list):
        return [_as_tensors(each) for each in value]
    return torch.from_numpy(value) if isinstance(value, np.ndarray) else value


def _rooms_of(samples: Sequence[Any], lengths: Sequence[int]) -> list[int]:
    """Each sample's tokens, rounded up to the ``length_multiple`` that a packed batch was planned with."""
    multiple = 1
    if isinstance(samples, Batch) and samples.packed:
        multiple = max(int(samples._fact("length_multiple")), 1)
    return [-(-length // multiple) * multiple for length in lengths]


def _room_for(rows: Sequence[Array], planned: Sequence[float]) -> int:
    """Planned lengths that are not whole are in another unit than tokens."""
    return max(*map(len, rows), *(length for length in planned if isinstance(length, int)), 0)


def _with_labels_so_named(samples: Sequence[Any]) -> Sequence[Any]:
    """Data sets for classification say ``label``, where models take ``labels``."""
    if not any(isinstance(row, Mapping) and "label" in row and "labels" not in row for row in samples):
        return samples
    renamed = [{"labels" if name == "label" else name: value for name, value in row.items()} for row in samples]
    return with_samples(samples, renamed)
