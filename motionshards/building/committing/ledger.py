"""What became of each episode of a component. Builds read it to know what is left to do."""

import dataclasses
import json
from collections.abc import Iterable, Mapping
from typing import Literal

from motionshards import storage
from motionshards.schema.clip import EpisodeTag
from motionshards.schema.errors import DatasetError
from motionshards.shards.layout import ComponentFiles
from motionshards.shards.members import json_bytes


@dataclasses.dataclass(frozen=True, slots=True)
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


def read_ledger(files: ComponentFiles, shards: int) -> list[Outcome]:
    """The outcomes of the builds that had finished when the component had `shards` shards."""
    try:
        entries = map(json.loads, storage.read_bytes(files.ledger).splitlines())
        return [
            Outcome(**entry | {"episode": EpisodeTag(**entry["episode"]), "fields": tuple(entry["fields"])})
            for entry in entries
            if entry["shards"] <= shards
        ]
    except FileNotFoundError:
        return []
    except (ValueError, KeyError, TypeError) as error:
        raise DatasetError(f"{files.ledger} is damaged ({error!r}); build again with --overwrite") from error


def write_ledger(files: ComponentFiles, outcomes: Iterable[Outcome]) -> None:
    with storage.writing(files.ledger) as file:
        for outcome in outcomes:
            entry = {name: getattr(outcome, name) for name in Outcome.__slots__}
            file.write(json_bytes(entry | {"episode": vars(outcome.episode)}) + b"\n")
