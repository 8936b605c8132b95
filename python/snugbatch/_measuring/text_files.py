"""Lists and tables that name audio files or hold text."""

from __future__ import annotations

import codecs
import csv
import gzip
import io
import json
import os
import zlib
from typing import Any

from snugbatch._manifest import ReadError

_DELIMITERS = "\t,;|"
_HEADER_FIRST = "; a table starts with its columns' names, with no title above them"
TABLE_ENDINGS = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".psv")


def ending_of(path: str) -> str:
    return os.path.splitext(path.lower().removesuffix(".gz"))[1]


def text_of(path: str) -> str:
    """With plain line ends. "-" is standard input."""
    with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
        data = file.read()
    try:
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        text = data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ReadError(f"{path}: this gzip file is damaged: {error}", path) from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ReadError(f"{path}:{line}: this is not UTF-8 text; save the file as UTF-8", path, line) from None
    if "\0" in text:
        raise ReadError(f"{path}: this is not UTF-8 text, as it holds zero bytes; save the file as UTF-8", path)
    return text


def lines_of(path: str) -> list[str]:
    """Unlike `str.splitlines`, it ends a line only where an editor does."""
    return [line.removesuffix("\n") for line in io.StringIO(text_of(path), newline=None)]


def rows_of(path: str) -> list[dict[str, Any]]:
    """The records of JSON, JSON Lines, or a table with a header."""
    text = text_of(path)
    is_json = "json" in ending_of(path) or text.lstrip().startswith(("{", "[{"))
    return _json_rows(text, path) if is_json else _table_rows(text, path)


def _json_rows(text: str, path: str) -> list[dict[str, Any]]:
    rows: list[Any] = []
    decoder, at = json.JSONDecoder(), 0
    while True:
        while text[at : at + 1].isspace():
            at += 1
        if at == len(text):
            break
        try:
            value, at = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            raise ReadError(f"{path}:{error.lineno}: this is not JSON: {error.msg}", path, error.lineno) from None
        rows += value if isinstance(value, list) else [value]
    for number, row in enumerate(rows):
        if not isinstance(row, dict):
            raise ReadError(f'{path}: sample {number} is no JSON object; write each as {{"text": ...}}', path)
    return rows


def _table_rows(text: str, path: str) -> list[dict[str, Any]]:
    header = next((line for line in io.StringIO(text, newline=None) if line.strip()), "")
    delimiter = max(_DELIMITERS, key=header.count)
    if delimiter not in header:
        delimiter = "\t" if ending_of(path) == ".tsv" else ","
    try:
        return _split_rows(text, path, delimiter, csv.QUOTE_MINIMAL)
    except ReadError:
        if delimiter in ",;":
            raise
        return _split_rows(text, path, delimiter, csv.QUOTE_NONE)  # In Common Voice's tables, quotes are only text.


def _split_rows(text: str, path: str, delimiter: str, quoting: Any) -> list[dict[str, Any]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, quoting=quoting, strict=True)
    rows, names = [], list[str]()
    usual_limit = csv.field_size_limit(len(text) + 1)
    try:
        for cells in reader:
            if not "".join(cells).strip():
                continue
            if not names:
                names = [name.strip() for name in cells]
                if len({*names} - {""}) < sum(map(bool, names)) or (len(names) > 2 and not any(names[1:])):
                    raise csv.Error(f"this row does not give each column a name of its own{_HEADER_FIRST}")
            elif len(cells) != len(names):
                raise csv.Error(f"this row has {len(cells)} cells, but the first has {len(names)}{_HEADER_FIRST}")
            else:
                rows.append(dict(zip(names, cells, strict=True)))
    except csv.Error as error:
        raise ReadError(f"{path}:{reader.line_num}: {error}", path, reader.line_num) from None
    finally:
        csv.field_size_limit(usual_limit)
    return rows
