"""failures.jsonl: a line for each episode that is left out."""

import json
from collections.abc import Iterable, Mapping

from motionshards import storage
from motionshards.dataset import layout
from motionshards.errors import DatasetError
from motionshards.storage import uris


def _parsed(line: bytes) -> dict[str, str]:
    failure = json.loads(line)
    for name in ("episode", "stage", "kind", "reason"):
        if not isinstance(failure, dict) or not isinstance(failure.get(name), str):
            raise ValueError(f"a line has no {name}")
    return failure


def read_failures(dataset: str) -> list[dict[str, str]]:
    uri = uris.join(dataset, layout.FAILURES)
    try:
        return [_parsed(line) for line in storage.read_bytes(uri).splitlines() if line.strip()]
    except FileNotFoundError:
        return []
    except ValueError as error:
        raise DatasetError(f"{uri} is damaged: {error}") from error


def replace_failures(dataset: str, component: str, lines: Iterable[Mapping[str, str]]) -> None:
    """Replaces one component's lines."""
    uri, old = uris.join(dataset, layout.FAILURES), read_failures(dataset)
    kept = [line for line in old if line.get("component") != component]
    every = sorted([*kept, *lines], key=lambda line: line.get("component", ""))
    if every == old and storage.exists(uri):
        return
    text = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in every)
    storage.write_bytes(uri, text.encode(errors="backslashreplace"))
