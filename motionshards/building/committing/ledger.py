"""What became of each episode of a component. Builds read it to know what is left to do."""

import collections
import dataclasses
import json
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

from motionshards import storage
from motionshards.clip import EpisodeTag
from motionshards.dataset.layout import ComponentFiles
from motionshards.dataset.members import json_bytes
from motionshards.errors import DatasetError
from motionshards.storage.streams import open_stream


@dataclasses.dataclass(frozen=True)
class Outcome:
    episode: EpisodeTag
    kind: Literal["written", "rejected", "failed"]
    stage: str = ""
    reason: str = ""
    frames: int = 0
    """Over all cameras, each frame once."""
    fields: tuple[str, ...] = ()
    absent: Mapping[str, str] = dataclasses.field(default_factory=dict)
    shards: int = 0
    """The component's shard count after its build. The entry holds once dataset.json lists that many."""


class Census:
    """What dataset.json and failures.jsonl say of a component's outcomes, gathered as they stream past."""

    def __init__(self, component: str) -> None:
        self._component, self._frames = component, 0
        self._kinds = dict.fromkeys(("written", "rejected", "failed"), 0)
        self._fields: set[str] = set()
        self._absent: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
        self.failures: list[dict[str, str]] = []

    def add(self, outcome: Outcome) -> Outcome:
        self._kinds[outcome.kind] += 1
        self._frames += outcome.frames
        self._fields.update(outcome.fields)
        for field, why in outcome.absent.items():
            self._absent[field][why] += 1
        if outcome.kind != "written":
            whose = {"episode": outcome.episode.id, "component": self._component}
            self.failures.append(whose | {"stage": outcome.stage, "kind": outcome.kind, "reason": outcome.reason})
        return outcome

    def counts(self) -> dict[str, Any]:
        absent = {field: dict(reasons) for field, reasons in self._absent.items()}
        return {"episodes": self._kinds, "frames": self._frames, "fields": sorted(self._fields), "absent": absent}


def read_ledger(files: ComponentFiles, shards: float = math.inf) -> Iterator[Outcome]:
    """The outcomes of the builds that had finished when the component had `shards` shards, in the order of the ids."""
    try:
        with open_stream(files.ledger) as lines:
            for entry in map(json.loads, lines):
                if entry["shards"] <= shards:
                    tag = EpisodeTag(**entry["episode"] | {"parts": tuple(entry["episode"].get("parts", ()))})
                    yield Outcome(**entry | {"episode": tag, "fields": tuple(entry["fields"])})
    except (FileNotFoundError, NotADirectoryError):
        return
    except (ValueError, KeyError, TypeError) as error:
        raise DatasetError(f"{files.ledger} is damaged ({error!r}); build again with --overwrite") from error


def write_ledger(files: ComponentFiles, outcomes: Iterable[Outcome]) -> None:
    with storage.writing(files.ledger) as file:
        for outcome in outcomes:
            file.write(json_bytes(vars(outcome) | {"episode": vars(outcome.episode)}) + b"\n")
