"""Where each file of a dataset lies."""

import dataclasses

from motionshards.storage import uris

FORMAT_VERSION = 1
INDEX = "dataset.json"
FAILURES = "failures.jsonl"
CARD = "README.md"


def shard_path(component: str, split: str, number: int) -> str:
    return f"data/{component}/{split}/shard-{number:06d}.tar"


def manifest_path(shard: str) -> str:
    return "manifests/shards/" + shard.removeprefix("data/").removesuffix(".tar") + ".json"


@dataclasses.dataclass(frozen=True)
class ComponentFiles:
    """The files that builds keep for themselves. Readers need none of them."""

    output: str
    component: str

    @property
    def staging(self) -> str:
        return uris.join(self.output, "staging", self.component)

    @property
    def state(self) -> str:
        return uris.join(self.output, "state", self.component)

    @property
    def record(self) -> str:
        """The settings that everything staged and packed was made with."""
        return uris.join(self.state, "settings.json")

    @property
    def ledger(self) -> str:
        return uris.join(self.state, "episodes.jsonl")

    @property
    def plan(self) -> str:
        """The shards that may exist though dataset.json does not list them yet."""
        return uris.join(self.state, "plan.json")

    @property
    def seconds(self) -> str:
        return uris.join(self.state, "seconds.json")
