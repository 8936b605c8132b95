"""Lengths from named columns, whoever holds them. The rules for names and lists are those of the C++ readers."""

from __future__ import annotations

import contextlib
import dataclasses
import reprlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from snugbatch._arguments.lengths import is_number
from snugbatch._core import io as _io
from snugbatch._manifest import Manifest, ReadError
from snugbatch._manifest.fields import LengthField, length_field, path_of
from snugbatch._manifest.table import ROWS_AT_ONCE, Path, Table, label

TEXT_ADVICE = ", which is not a length; tokenise it and read the token ids, or give the sampler each text's len()"


@dataclasses.dataclass(frozen=True)
class Wanted:
    """What the caller asked for. A path in `fields` is taken as it is."""

    fields: Sequence[str | Path] = ()
    weight_field: str = ""
    id_field: str = ""
    keep_ids: bool = False
    label_fields: Sequence[str] = ()


class _Tokens(NamedTuple):
    """What lies beside token ids that the caller did not name."""

    mask: Path | None
    stored_count: Path | None


class ColumnReader:
    """Gathers the wanted columns of tables or files, a batch of rows at a time.

    The first table chooses the length, and later ones must hold the same field, so that the units agree.
    """

    def __init__(self, wanted: Wanted) -> None:
        self._wanted = wanted
        self._fields = list(wanted.fields)
        self._axes: list[LengthField] = []
        self._count_field = ""
        self._token_meter: _io.TokenMeter | None = None
        self._meters: dict[tuple[str, Path], _io.ListMeter] = {}
        self._lengths: list[NDArray[np.float64]] = []
        self._weights = [np.empty(0)]
        self._ids: list[str] = []
        self._has_ids = False
        self.labels: list[list[str]] = [[] for _ in wanted.label_fields]
        self.warnings: list[str] = []
        #: The name of each table, and its rows so far.
        self.sources: list[tuple[str, int]] = []

    def open(self, name: str, head: Table) -> list[Path]:
        """Starts a table, of which `head` has the first rows. Returns the paths that `add` will read."""
        wanted = self._wanted
        self.sources.append((name, 0))
        with self._naming_the_source():
            if not self._fields:
                self._choose(head)
            earlier, self._axes = self._axes, [length_field(head, field, "field") for field in self._fields]
            for before, axis in zip(earlier, self._axes, strict=False):
                _io.check_joinable(before.name, axis.name)
            self._tokens = self._beside_tokens(head) if self._token_meter else _Tokens(None, None)
            self._weight = length_field(head, wanted.weight_field, "weight_field") if wanted.weight_field else None
            self._id = self._find_id(head)
            self._labels = [path_of(head, field, "label_fields") for field in wanted.label_fields]
        self._has_ids = self._has_ids or self._id is not None
        measured = [path for field in (*self._axes, self._weight) if field for path in field.paths]
        self._of_recording = next((path for path in measured if _is_of_whole_recording(head, path)), None)
        durations = [] if self._of_recording is None else [("duration",), (self._of_recording[0], "duration")]
        paths = [*measured, *self._tokens, self._id, *self._labels, *durations]
        return [path for path in paths if path is not None]

    def add(self, table: Table) -> None:
        """Reads the next rows of the table that is open."""
        if self._token_meter is not None:
            axes = [self._token_lengths(table, self._token_meter)]
        else:
            axes = [self._measure(table, axis, "field") for axis in self._axes]
        self._lengths.append(np.column_stack(axes))
        if self._of_recording is not None:
            self._check_cuts_are_whole(table, self._of_recording)
        if self._weight is not None:
            self._weights.append(self._measure(table, self._weight, "weight_field"))
        if self._wanted.keep_ids:
            self._ids += [""] * len(axes[0]) if self._id is None else _texts(table, self._id)
        for path, column in zip(self._labels, self.labels, strict=True):
            texts = _texts(table, path)
            if "" in texts:
                raise self._row_error(texts.index(""), f"{label(path)!r} is empty; give every sample a label")
            column += texts
        name, rows = self.sources[-1]
        self.sources[-1] = (name, rows + len(axes[0]))

    def manifest(self, format: str) -> Manifest:
        """All that was read."""
        with self._naming_the_source():
            for meter in (*self._meters.values(), self._token_meter):
                if meter is not None:
                    meter.finish()
        lengths = np.concatenate([np.empty((0, len(self._axes))), *self._lengths])
        fields = tuple(axis.name for axis in self._axes)
        weights = np.concatenate(self._weights) if self._wanted.weight_field else None
        ids = self._ids if self._has_ids else None
        return Manifest(lengths[:, 0] if len(fields) == 1 else lengths, weights, ids, format, fields)

    @contextlib.contextmanager
    def _naming_the_source(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            if type(error) is not ValueError:  # Such as pyarrow's, for a damaged file.
                raise
            raise self._error(str(error)) from None

    def _error(self, problem: str) -> ReadError:
        name = self.sources[-1][0]
        return ReadError(f"{name}: {problem}", name)

    def _in_row(self, row: int, text: str) -> str:
        return f"in row {self.sources[-1][1] + row}, {text}"

    def _row_error(self, row: int, problem: str) -> ReadError:
        return self._error(self._in_row(row, problem))

    def _choose(self, head: Table) -> None:
        names = head.keys(())

        def holds_several(column: int) -> bool:
            return head.holds_lists((names[column],)) and bool((head.cells((names[column],)).sizes[:, 0] > 1).any())

        def holds_times(column: int) -> bool:
            values = head.values((names[column],), slice(ROWS_AT_ONCE))
            return any(
                isinstance(value, float) or (isinstance(value, str) and not value.isdecimal()) for value in values
            )

        length, start, ids = _io.choose_length(names, holds_several, holds_times)
        if start is not None:
            self._fields = [f"{names[length]} - {names[start]}"]
            return
        if ids is not None and not head.holds_lists((names[ids],)):
            ids = None
        if ids is not None and ids != length:
            counts = head.cells((names[length],), firsts=True).numbers
            if (counts[np.isfinite(counts)] % 1).any():  # Not a count of tokens, then.
                ids = None
            else:
                self._count_field = names[length]
        self._fields = [names[length if ids is None else ids]]
        if ids is not None:
            mask = _io.find_mask(names)
            self._token_meter = _io.TokenMeter(
                names[ids], "attention_mask" if mask is None else names[mask], names[length]
            )

    def _beside_tokens(self, head: Table) -> _Tokens:
        names = head.keys(())
        mask = _io.find_mask(names)
        count = (self._count_field,) if self._count_field and self._count_field in names else None
        return _Tokens(None if mask is None else (names[mask],), count)

    def _find_id(self, head: Table) -> Path | None:
        if self._wanted.id_field:
            return path_of(head, self._wanted.id_field, "id_field")
        if not self._wanted.keep_ids:
            return None
        scalars = [name for name in head.keys(()) if not head.holds_lists((name,)) and not head.keys((name,))]
        found = _io.find_id(scalars)
        return None if found is None else (scalars[found],)

    def _measure(self, table: Table, field: LengthField, setting: str) -> NDArray[np.float64]:
        if field.kind == "loss tokens":
            return self._loss_tokens(table, field)
        if field.kind == "span":
            return self._spans(table, start=field.paths[1], end=field.paths[0])
        (path,) = field.paths
        if field.kind == "elements":
            sizes = table.cells(path).sizes
            return self._checked(table, path, np.column_stack([sizes, np.full(len(sizes), -1.0)])[:, 0])
        if (setting, path) not in self._meters:
            self._meters[setting, path] = _io.ListMeter(label(path), setting)
        meter = self._meters[setting, path]
        cells = table.cells(path, firsts=meter.reads_first_number, uncounted=meter.uncounted)
        if cells.sizes.shape[1] == 0:
            return self._checked(table, path, cells.numbers)
        lengths = np.empty(len(cells.numbers))
        self._report(*meter.measure(cells, lengths))
        return self._checked(table, path, lengths)

    def _token_lengths(self, table: Table, meter: _io.TokenMeter) -> NDArray[np.float64]:
        (path,) = self._axes[0].paths
        ids = table.cells(path)
        mask = None if self._tokens.mask is None else table.cells(self._tokens.mask, uncounted=0)
        count = None if self._tokens.stored_count is None else table.cells(self._tokens.stored_count, firsts=True)
        lengths = np.empty(len(ids.numbers))
        self._report(*meter.measure(ids, mask, count, lengths))
        return self._checked(table, path, lengths)

    def _loss_tokens(self, table: Table, field: LengthField) -> NDArray[np.float64]:
        positions, counts = [np.empty(0, np.int64)], [np.empty(0)]
        for rows, lists in table.lists(field.paths):
            by_path = dict(zip(field.paths, lists, strict=True))
            positions.append(rows)
            counts.append(np.empty(len(rows)))
            columns = [by_path.get((name,)) for name in _io.loss_columns()]
            if fault := _io.count_loss_tokens(field.name, columns, counts[-1])[1]:
                raise self._row_error(rows[fault[0]], fault[1])
        return np.concatenate(counts)[np.argsort(np.concatenate(positions))]

    def _spans(self, table: Table, start: Path, end: Path) -> NDArray[np.float64]:
        starts, ends = self._times(table, start), self._times(table, end)
        for row in np.flatnonzero(ends < starts)[:1]:
            problem = f"the segment ends at {ends[row]:g}, before its start at {starts[row]:g}; fix or remove it"
            raise self._row_error(row, problem)
        lengths = ends - starts
        _io.round_seconds(lengths)
        return lengths

    def _times(self, table: Table, path: Path) -> NDArray[np.float64]:
        times = np.array(table.cells(path).numbers)
        if np.isnan(times).any():
            for row, value in enumerate(table.values(path, slice(None))):
                if isinstance(value, str) and ":" in value and (seconds := _io.parse_clock(value.strip())) is not None:
                    times[row] = seconds
        return self._checked(table, path, times)

    def _check_cuts_are_whole(self, table: Table, path: Path) -> None:
        is_part = table.cells(("duration",)).numbers < table.cells((path[0], "duration")).numbers
        for row in np.flatnonzero(is_part)[:1]:
            problem = f"{label(path)!r} is that of the whole recording, and this cut is a part of it"
            raise self._row_error(row, f"{problem}; set `field` to duration for the cut's own length")

    def _report(self, doubts: list[tuple[int, str]], fault: tuple[int, str] | None) -> None:
        if fault is not None:
            raise self._row_error(*fault)
        self.warnings += [f"{self.sources[-1][0]}: {self._in_row(row, doubt)}" for row, doubt in doubts]

    def _checked(self, table: Table, path: Path, lengths: NDArray[np.float64]) -> NDArray[np.float64]:
        for row in np.flatnonzero(~(np.isfinite(lengths) & (lengths >= 0)))[:1]:
            (value,) = table.values(path, slice(row, row + 1))
            if value is not None and not isinstance(value, str | list | tuple | np.ndarray) and not is_number(value):
                kind = type(value).__name__
                raise self._error(f"{label(path)!r} holds {kind}, not numbers or lists; choose another `field`")
            if isinstance(value, str) and np.isnan(lengths).all():
                raise self._error(f"{label(path)!r} holds text, such as {reprlib.repr(value)}{TEXT_ADVICE}")
            shown = "missing" if value is None else f"{reprlib.repr(value)}, which is not a length"
            raise self._row_error(row, f"{label(path)!r} is {shown}; fix or remove this sample")
        return lengths


def _is_of_whole_recording(head: Table, path: Path) -> bool:
    """Whether `path` leads to the size of the audio file that a Lhotse cut is taken from."""
    is_size = path[0] in ("features", "recording") and path[1:] in [("num_frames",), ("num_samples",), ("duration",)]
    return is_size and "duration" in head.keys(()) and "duration" in head.keys(path[:1])


def _texts(table: Table, path: Path) -> list[str]:
    return ["" if value is None else str(value) for value in table.values(path, slice(None))]
