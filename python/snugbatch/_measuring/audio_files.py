"""Which audio files a folder, a pattern or a list stands for, and in which order."""

from __future__ import annotations

import glob
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from snugbatch._manifest import ReadError
from snugbatch._measuring.text_files import ending_of, lines_of

#: The last row is of formats that soundfile cannot read. They are listed to be an error, and not passed over.
_ENDINGS = (
    *(".wav", ".wave", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".sph", ".nist"),
    *(".aif", ".aiff", ".aifc", ".au", ".caf", ".w64", ".rf64"),
    *(".m4a", ".aac", ".wma", ".amr", ".webm", ".mka", ".ape", ".wv"),
)
#: The commands of Kaldi's recipes that only change a file's format.
_CONVERSION = re.compile(r"(?:\S*/)?(?:flac(?: -[cds]+)+|sph2pipe(?: -f \w+| -p| -c \d)*|cat) (\S+) ?\|")


class Listing(NamedTuple):
    paths: list[str]
    #: Those of a wav.scp, and else the paths.
    ids: list[str]


def names_audio(path: str) -> bool:
    return path.lower().endswith(_ENDINGS)


def audio_files(source: str | os.PathLike[str]) -> list[str]:
    """The paths of the audio files that `measure_lengths` measures for this source, in the same order.

    A folder is searched with all folders below it, but for hidden ones, and its files are sorted by their paths as
    strings. So are those that match a pattern such as ``clips/**/*.flac``. A ``wav.scp``, or a text file with one path
    a line, keeps its order. Its relative paths start at the working folder or at its own, whichever holds the first.
    """
    return listing_of(os.fsdecode(source)).paths


def listing_of(source: str) -> Listing:
    source = os.path.expanduser(source)
    if os.path.isdir(source):
        paths = sorted(_files_below(source, ()))
        if not paths:
            raise ReadError(f"{source}: this folder holds no audio files, such as .wav or .flac", source)
    elif source != "-" and not os.path.lexists(source) and re.search(r"[*?[]", source):
        matches = glob.glob(source, recursive=True)
        below = (path for match in matches if os.path.isdir(match) for path in _files_below(match, ()))
        paths = sorted({*filter(names_audio, matches), *below})
        if not paths:
            raise ReadError(f"{source}: no audio file matches this pattern", source)
    elif names_audio(source):
        paths = [source]
    else:
        return _listed_in(source)
    return Listing(paths, paths)


def _files_below(folder: str, above: tuple[str, ...]) -> Iterator[str]:
    """Links are followed, but not in a circle. Unlike `os.walk`, it raises for a folder that cannot be listed."""
    real = os.path.realpath(folder)
    if real in above:
        return
    with os.scandir(folder) as listed:
        entries = [entry for entry in listed if not entry.name.startswith(".")]
    for entry in entries:
        if entry.is_dir():
            yield from _files_below(entry.path, (*above, real))
        elif names_audio(entry.name):
            yield entry.path


def _listed_in(file: str) -> Listing:
    lines = {number: line.strip() for number, line in enumerate(lines_of(file), 1)}
    lines = {number: line for number, line in lines.items() if line and not _is_comment(line)}
    if not lines:
        raise ReadError(f"{file}: this list names no audio file", file)
    first = next(iter(lines.values()))
    has_ids = len(first.split()) > 1 and not _folders_holding(_unquoted(first), file)
    if not has_ids and ending_of(file) != ".scp":
        paths = located([_path_in(line, file, number) for number, line in lines.items()], file)
        return Listing(paths, paths)
    if os.path.exists(segments := os.path.join(os.path.dirname(file), "segments")):
        warnings.warn(f"{file} lists whole recordings; the utterances' lengths are in {segments}", stacklevel=2)
    ids, paths = [], []
    for number, line in lines.items():
        name, *path = line.split(maxsplit=1)
        if not path:
            raise ReadError(f"{file}:{number}: expected an id and then a path, got {line!r}", file, number)
        ids.append(name)
        paths.append(_path_in(path[0], file, number))
    return Listing(located(paths, file), ids)


def _is_comment(line: str) -> bool:
    return line.startswith("# ") or (line.startswith("#") and not names_audio(line))


def _unquoted(text: str) -> str:
    return text[1:-1] if text[0] == text[-1] and text[0] in "\"'" else text


def _path_in(text: str, file: str, line: int) -> str:
    if text.endswith("|"):
        conversion = _CONVERSION.fullmatch(" ".join(text.split()))
        if not conversion:
            raise ReadError(
                f"{file}:{line}: {text!r} is a command, which is never run and may change the length; name the audio "
                "file itself, or read the lengths from utt2dur",
                file,
                line,
            )
        text = conversion[1]
    path = _unquoted(text)
    if not names_audio(path) and not _folders_holding(path, file):
        raise ReadError(
            f"{file}:{line}: {path[:200]!r} names no audio file. A list has a path on each line, or an id and a path; "
            "text needs a `tokenizer`, and a table the `field` to measure",
            file,
            line,
        )
    return path


def _folders_holding(path: str, file: str) -> list[str]:
    """Those from which a path in ``file`` leads somewhere. Common Voice keeps its audio in "clips"."""
    beside = os.path.dirname(file)
    folders = ("", beside, os.path.join(beside, "clips"))
    return [folder for folder in folders if os.path.isfile(os.path.join(folder, path))]


def located(paths: Sequence[str], file: str) -> list[str]:
    """The paths that ``file`` lists, as seen from the working folder."""
    first = next((path for path in paths if not os.path.isabs(path)), None)
    folders = [] if first is None else _folders_holding(first, file)
    found = sorted({os.path.realpath(os.path.join(folder, first or "")) for folder in folders})
    if len(found) > 1:
        raise ReadError(f"{file}: {first!r} could be {found[0]} or {found[1]}; list whole paths", file)
    return [os.path.join(folders[0], path) for path in paths] if folders else list(paths)
