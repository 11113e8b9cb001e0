"""Groups the episodes that were left out by their cause."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

MAX_EPISODES = 100
"""Listed for each cause."""
_LONGEST_REASON = 250
_LEADING_PATH = re.compile(r"^(?:/|\w+://).*?(?:: |(\.\w{2,5} ))")
"""It may hold spaces. Before a colon it only says where; otherwise it is what the sentence is about."""
_PATH = re.compile(r"(?<!\S)[^\s/]*/\S*[^\s:;,]")
_FILE_NAME = re.compile(r"[\w-]+\.[A-Za-z]\w{1,4}\b")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_FOLDERS = re.compile(r"/(?:(?! /)[^:]){20,}/")
"""The folders of a long path, which may hold spaces."""


def cause_of(reason: str) -> str:
    """The reason without the paths, files and numbers that differ from one episode to the next."""
    rest = _LEADING_PATH.sub(lambda match: "FILE " if match[1] else "", shortened(reason, 0))
    return _NUMBER.sub("N", _FILE_NAME.sub("FILE", _PATH.sub("FILE", rest)))


def shortened(reason: str, longest: int) -> str:
    """A long reason loses the folders of its paths, so that its cause still fits."""
    if len(reason) <= longest:
        return reason
    return _FOLDERS.sub("/…/", reason)


def group_by_cause(failures: Iterable[Mapping[str, str]]) -> list[dict[str, Any]]:
    """The commonest first, each with its first lines. `cause` is only what they have in common, and not for reading."""
    groups: dict[tuple[str, ...], dict[str, Any]] = {}
    for line in failures:
        about = {"kind": line["kind"], "stage": line["stage"], "cause": cause_of(line["reason"])}
        group = groups.setdefault(tuple(about.values()), {**about, "count": 0, "examples": []})
        group["count"] += 1
        if group["count"] <= MAX_EPISODES:
            group["examples"].append({"episode": line["episode"], "reason": shortened(line["reason"], _LONGEST_REASON)})
    return sorted(groups.values(), key=lambda group: -group["count"])
