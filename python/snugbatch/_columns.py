"""Lengths from named columns, whoever holds them. The rules for names and lists are those of the C++ readers."""

from __future__ import annotations

import dataclasses
import numbers
import re
import reprlib
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from snugbatch._core import io as _io
from snugbatch._manifest import Manifest, ReadError

#: A column's name, then the keys and the positions in lists that lead to a value.
Path = tuple[str | int, ...]


@dataclasses.dataclass(frozen=True)
class Wanted:
    """What the caller asked for. A path in `fields` is taken as it is."""

    fields: Sequence[str | Path] = ()
    weight_field: str = ""
    id_field: str = ""
    keep_ids: bool = False
    label_fields: Sequence[str] = ()


class Cells(NamedTuple):
    """As much of each row's value as a length can depend on."""

    #: The value, or the first number inside it. NaN if it has none.
    numbers: NDArray[np.float64]
    #: For each row, the size of its list, of that list's first list, and so on; -1 where there is none.
    sizes: NDArray[np.int64]
    #: The elements of the innermost of those lists that are not 0. All 0 unless asked for.
    nonzeros: NDArray[np.int64]


class Table(Protocol):
    """Some rows of an Arrow table or of a frame."""

    def keys(self, path: Path) -> list[str]:
        """The names under `path`; under the empty path, the columns."""

    def holds_lists(self, path: Path) -> bool:
        """Whether the values at `path` are lists."""

    def cells(self, path: Path, *, firsts: bool = False, nonzeros: bool = False) -> Cells:
        """The values at `path`. Lists are looked into only for what is asked."""

    def values(self, path: Path, rows: slice) -> list[Any]:
        """The values at `path` as Python objects, with None where one is missing."""


def label(path: Path) -> str:
    """The path as `field` spells it."""
    return ".".join(map(str, path))


def is_number(value: Any) -> bool:
    """True and False are not."""
    return isinstance(value, numbers.Number) and not isinstance(value, bool | complex | np.timedelta64)


def number_in(text: str) -> float:
    """NaN if the text is no number."""
    try:
        return float(text)
    except ValueError:
        return float("nan")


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
        self._start_field = ""  # If set, the one axis is an end, from which this is taken.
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
        if not self._fields:
            self._choose(head)
        self._axes = [self._resolve(head, field, "field") for field in self._fields]
        self._start = self._resolve(head, self._start_field, "field") if self._start_field else None
        self._tokens = self._beside_tokens(head) if self._token_meter else _Tokens(None, None)
        self._weight = self._resolve(head, wanted.weight_field, "weight_field") if wanted.weight_field else None
        self._id = self._find_id(head)
        self._has_ids = self._has_ids or self._id is not None
        self._labels = [self._resolve(head, field, "label_fields") for field in wanted.label_fields]
        self._of_recording = next((axis for axis in self._axes if _is_of_whole_recording(head, axis)), None)
        durations = [] if self._of_recording is None else [("duration",), (self._of_recording[0], "duration")]
        paths = [*self._axes, self._start, *self._tokens, self._weight, self._id, *self._labels, *durations]
        return [path for path in paths if path is not None]

    def add(self, table: Table) -> None:
        """Reads the next rows of the table that is open."""
        if self._start is not None:
            axes = [self._spans(table, self._start, self._axes[0])]
        elif self._token_meter is not None:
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
        lengths = np.concatenate([np.empty((0, len(self._axes))), *self._lengths])
        fields = tuple(map(label, self._axes))
        if self._start is not None:
            fields = (f"{fields[0]} - {label(self._start)}",)
        weights = np.concatenate(self._weights) if self._wanted.weight_field else None
        ids = self._ids if self._has_ids else None
        return Manifest(lengths[:, 0] if len(fields) == 1 else lengths, weights, ids, format, fields)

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

        try:
            length, start, ids = _io.choose_length(names, holds_several)
        except ValueError as error:
            raise self._error(str(error)) from None
        if ids is not None and not head.holds_lists((names[ids],)):
            ids = None
        if ids is not None and ids != length:
            counts = head.cells((names[length],), firsts=True).numbers
            if (counts[np.isfinite(counts)] % 1).any():  # Not a count of tokens, then.
                ids = None
            else:
                self._count_field = names[length]
        self._fields = [names[length if ids is None else ids]]
        self._start_field = "" if start is None else names[start]
        if ids is not None:
            mask = _io.find_mask(names)
            self._token_meter = _io.TokenMeter(
                names[ids], "attention_mask" if mask is None else names[mask], names[length]
            )

    def _beside_tokens(self, head: Table) -> _Tokens:
        names = head.keys(())
        mask = _io.find_mask(names)
        count = (self._count_field,) if self._count_field and self._count_field in names else None
        return _Tokens(None if mask is None else self._resolve(head, names[mask], "field"), count)

    def _find_id(self, head: Table) -> Path | None:
        if self._wanted.id_field:
            return self._resolve(head, self._wanted.id_field, "id_field")
        if not self._wanted.keep_ids:
            return None
        scalars = [name for name in head.keys(()) if not head.holds_lists((name,)) and not head.keys((name,))]
        found = _io.find_id(scalars)
        return None if found is None else self._resolve(head, scalars[found], "id_field")

    def _resolve(self, head: Table, field: str | Path, setting: str) -> Path:
        if not isinstance(field, str):
            return field
        names = head.keys(())
        if field not in names and field.isdecimal() and 1 <= int(field) <= len(names):
            field = names[int(field) - 1]
        path: Path = ()
        for step in [field] if _io.find_named(names, field) else re.findall(r"[^.\[\]]+", field) or [field]:
            names = head.keys(path)
            found = _io.find_named(names, step)
            if path and step.isdecimal() and head.holds_lists(path):
                path += (int(step),)
            elif len(found) == 1:
                path += (names[found[0]],)
            else:
                choices = f"; set `{setting}` to one of {', '.join(map(repr, names))}" if names else ""
                raise self._error(f"there is no column {field!r}, or more than one{choices}")
        return path

    def _measure(self, table: Table, path: Path, setting: str) -> NDArray[np.float64]:
        cells = table.cells(path, firsts=_io.names_a_number(label(path)))
        if cells.sizes.shape[1] == 0:
            return self._checked(table, path, cells.numbers)
        if (setting, path) not in self._meters:
            named = setting != "field" or bool(self._wanted.fields)
            self._meters[setting, path] = _io.ListMeter(label(path), named)
        lengths = np.empty(len(cells.numbers))
        self._warn(self._meters[setting, path].measure(cells, lengths))
        return self._checked(table, path, lengths)

    def _token_lengths(self, table: Table, meter: _io.TokenMeter) -> NDArray[np.float64]:
        ids = table.cells(self._axes[0])
        mask = None if self._tokens.mask is None else table.cells(self._tokens.mask, nonzeros=True)
        count = None if self._tokens.stored_count is None else table.cells(self._tokens.stored_count, firsts=True)
        lengths = np.empty(len(ids.numbers))
        self._warn(meter.measure(ids, mask, count, lengths))
        return self._checked(table, self._axes[0], lengths)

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
            doubt = f"{label(path)!r} is that of the whole recording, and this cut is a part of it"
            self._warn([(row, f"{doubt}; set `field` to duration for the cut's own length")])
            self._of_recording = None  # Once is enough.

    def _warn(self, doubts: list[tuple[int, str]]) -> None:
        self.warnings += [f"{self.sources[-1][0]}: {self._in_row(row, doubt)}" for row, doubt in doubts]

    def _checked(self, table: Table, path: Path, lengths: NDArray[np.float64]) -> NDArray[np.float64]:
        for row in np.flatnonzero(~(np.isfinite(lengths) & (lengths >= 0)))[:1]:
            (value,) = table.values(path, slice(row, row + 1))
            if value is not None and not isinstance(value, str | list | tuple | np.ndarray) and not is_number(value):
                kind = type(value).__name__
                raise self._error(f"{label(path)!r} holds {kind}, not numbers or lists; choose another `field`")
            shown = "missing" if value is None else f"{reprlib.repr(value)}, which is not a length"
            raise self._row_error(row, f"{label(path)!r} is {shown}; fix or remove this sample")
        return lengths


def _is_of_whole_recording(head: Table, path: Path) -> bool:
    """Whether `path` leads to the size of the audio file that a Lhotse cut is taken from."""
    is_size = path[0] in ("features", "recording") and path[1:] in [("num_frames",), ("num_samples",), ("duration",)]
    return is_size and "duration" in head.keys(()) and "duration" in head.keys(path[:1])


def _texts(table: Table, path: Path) -> list[str]:
    return ["" if value is None else str(value) for value in table.values(path, slice(None))]
