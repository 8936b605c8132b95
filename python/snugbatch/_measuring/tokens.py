"""Counts the tokens of texts and chats, many at a time."""

from __future__ import annotations

import itertools
import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

from snugbatch import _arguments
from snugbatch._measuring import optional_library

#: The columns beside a chat that TRL's trainers give to its template.
CHAT_COLUMNS = ("tools", "chat_template_kwargs")


def loaded(tokenizer: Any) -> Any:
    """A name or a folder stands for the tokenizer of a Hugging Face model."""
    if isinstance(tokenizer, str | os.PathLike):
        return optional_library("transformers", "text").AutoTokenizer.from_pretrained(tokenizer)
    if not callable(tokenizer) and not hasattr(tokenizer, "encode"):
        raise _arguments.wrong_type("tokenizer", "a tokenizer, a model's name, or a function of a text", tokenizer)
    return tokenizer


def _counts_in(encoded: Mapping[str, Any]) -> list[int]:
    """Without any padding."""
    if encoded.get("attention_mask") is not None:
        return [int(sum(mask)) for mask in encoded["attention_mask"]]
    return [len(ids) for ids in encoded["input_ids"]]


def count_texts(tokenizer: Any, texts: list[Any], options: Mapping[str, Any]) -> list[int]:
    if hasattr(tokenizer, "apply_chat_template"):
        # A processor's first argument is an image or a sound.
        is_processor = hasattr(tokenizer, "tokenizer")
        return _counts_in(tokenizer(text=texts, **options) if is_processor else tokenizer(texts, **options))
    if hasattr(tokenizer, "encode_batch"):
        encodings = tokenizer.encode_batch(texts, **options)
        return [sum(each.attention_mask) if hasattr(each, "attention_mask") else len(each) for each in encodings]
    encode = tokenizer if callable(tokenizer) else tokenizer.encode
    first = encode(texts[0], **options)
    if isinstance(first, Mapping):
        return _counts_in(encode(texts, **options))
    return [len(first), *(len(encode(text, **options)) for text in texts[1:])]


def count_chats(tokenizer: Any, rows: Sequence[Sequence[Any]], options: Mapping[str, Any]) -> list[int]:
    """A row has a chat, and then its value of each of `CHAT_COLUMNS`."""
    if not hasattr(tokenizer, "apply_chat_template"):
        raise ValueError("a chat needs a `tokenizer` with a chat template, such as Transformers' are")
    counts = []
    for (tools, own_options), alike in itertools.groupby(rows, key=lambda row: row[1:]):
        chats = [_checked(row[0]) for row in alike]
        tools = json.loads(tools) if isinstance(tools, str) else tools
        given = {**({"tools": list(tools)} if tools else {}), **options, **(own_options or {})}
        counts += _counts_in(tokenizer.apply_chat_template(chats, tokenize=True, return_dict=True, **given))
    return counts


def _checked(chat: Any) -> list[Any]:
    """A template would pass over these faults, and give too few tokens."""
    for message in chat:
        if not isinstance(message, Mapping) or "role" not in message:
            raise ValueError(f"each message needs a `role` and a `content`, got {list(message)[:5]}; rename its keys")
        parts = message.get("content")
        if isinstance(parts, list) and any(isinstance(part, Mapping) and part.get("type") != "text" for part in parts):
            raise ValueError("the tokens of a picture or a sound are not counted; measure such chats with a function")
    if not len(chat):
        raise ValueError("the chat has no messages")
    return list(chat)
