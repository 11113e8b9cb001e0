"""Where each file of a dataset lies."""

import dataclasses

from motionshards.storage import uris

FORMAT_VERSION = 1
INDEX = "dataset.json"
FAILURES = "failures.jsonl"
CARD = "README.md"
STATE = "state"
STAGING = "staging"


def shard_path(component: str, split: str, number: int) -> str:
    return f"data/{component}/{split}/shard-{number:06d}.tar"


def owner_of(shard: str) -> tuple[str, str]:
    """The component and the split in a shard's path."""
    _, component, split, _ = shard.split("/")
    return component, split


def manifest_path(shard: str) -> str:
    return "manifests/shards/" + shard.removeprefix("data/").removesuffix(".tar") + ".json"


@dataclasses.dataclass(frozen=True)
class ComponentFiles:
    """The files that builds keep for themselves. Readers need none of them."""

    output: str
    component: str

    @property
    def staging(self) -> str:
        return uris.join(self.output, STAGING, self.component)

    @property
    def state(self) -> str:
        return uris.join(self.output, STATE, self.component)

    @property
    def record(self) -> str:
        """The settings that everything staged and packed was made with."""
        return uris.join(self.state, "settings.json")

    def ledger(self, version: str) -> str:
        return uris.join(self.state, f"episodes-{version}.jsonl.gz")

    @property
    def released_ledger(self) -> str:
        """Where releases up to 0.3 kept the ledger."""
        return uris.join(self.state, "episodes.jsonl")

    @property
    def plan(self) -> str:
        """The shards that may exist though dataset.json does not list them. It is there until a change ends."""
        return uris.join(self.state, "plan.json")

    @property
    def seconds(self) -> str:
        return uris.join(self.state, "seconds.json")
