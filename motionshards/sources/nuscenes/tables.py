"""Reads a table one record at a time: the largest would take several gigabytes as Python objects."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import Any

from motionshards import storage
from motionshards.errors import UsageError
from motionshards.schema import limits

Record = dict[str, Any]
BLOCK_BYTES = 16 * 2**20
_SEPARATOR = re.compile(r"\s*(?:,|(\]))\s*")


def _blocks(uri: str) -> Iterator[str]:
    size, decoder = storage.info(uri).size, codecs.getincrementaldecoder("utf-8-sig")()
    for start in range(0, size, BLOCK_BYTES):
        end = min(start + BLOCK_BYTES, size)
        yield decoder.decode(storage.read_bytes(uri, start=start, end=end), final=end == size)


def _values(blocks: Iterator[str]) -> Iterator[Any]:
    """The items of one JSON list."""
    decode, text = json.JSONDecoder().raw_decode, next(blocks, "").lstrip()
    if not text.startswith("["):
        raise ValueError("it must hold one list")
    text = text[1:].lstrip()
    closed = text.startswith("]")
    place = int(closed)
    while not closed:
        try:
            value, end = decode(text, place)
            if not (separator := _SEPARATOR.match(text, end)):
                raise json.JSONDecodeError("Expecting ',' or ']'", text, end)
        except json.JSONDecodeError as error:
            if len(text) - place > limits.MAX_METADATA_BYTES or (more := next(blocks, None)) is None:
                raise ValueError(f"it is cut short or damaged ({error.msg})") from error
            text, place = (text[place:] + more).lstrip(), 0
            continue
        place, closed = separator.end(), bool(separator[1])
        yield value
    if text[place:].strip() or any(block.strip() for block in blocks):
        raise ValueError("more follows the end of its list")


def read_table(uri: str, texts: tuple[str, ...], others: tuple[str, ...] = ()) -> Iterator[Record]:
    """Each record, with only these fields. Those in `texts` must be strings."""
    count = 0
    try:
        for record in _values(_blocks(uri)):
            kept = {name: record[name] for name in texts + others}
            for name in texts:
                if not isinstance(kept[name], str):
                    raise ValueError(f"{name} must be text")
            yield kept
            count += 1
    except FileNotFoundError as error:
        raise UsageError(f"{uri} is missing; unpack the release's metadata archive") from error
    except KeyError as error:
        raise UsageError(f"{uri}: record {count + 1} has no {error}") from error
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise UsageError(f"{uri} cannot be read at record {count + 1}: {error}") from error
