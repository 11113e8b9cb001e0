"""Settings that say what to build and how to run it. None changes a sample's bytes."""

import dataclasses
import re
from typing import Any

from motionshards import sources
from motionshards.errors import UsageError
from motionshards.schema.declare import Declared, folder_name, number, one_of, path, setting, whole


def _byte_count(text: str) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(?:([kmgt])(i?))?b?", text.strip().lower())
    count = match and float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " ")
    if not count or count < 1:
        raise ValueError("expected a size such as 512MB or 1GiB")
    return int(count)


def _part(value: Any) -> tuple[int, int]:
    text = "/".join(map(str, value)) if isinstance(value, list | tuple) else value
    match = re.fullmatch(r"(\d+)/(\d+)", text.strip())
    if not match or int(match[1]) >= int(match[2]):
        raise ValueError("expected I/N with I from 0 to N-1, such as 0/8")
    return int(match[1]), int(match[2])


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunOptions(Declared):
    source: str | None = setting(
        None,
        f"One of {', '.join(sources.SOURCES)}; by default told from the layout.",
        lambda name: one_of(*sources.SOURCES)(name),
        metavar="NAME",
    )
    component: str | None = setting(
        None, "Name of this part of the dataset; by default the source's.", folder_name, metavar="NAME"
    )
    root: str | None = setting(None, "The folder below which paths become episode ids.", path, metavar="URI")
    shard_size: int = setting(
        512_000_000,
        "Target size of a shard, such as 512MB. A sample is never split.",
        _byte_count,
        metavar="BYTES",
    )
    workers: int | None = setting(
        None,
        "Processes of a local build; by default one for each core, or as many as the GPUs have room for.",
        whole(1, 4096),
        metavar="N",
    )
    limit: int | None = setting(
        None, "Take only the first N episodes, and search no further.", whole(1, 10**12), metavar="N"
    )
    reuse: str | None = setting(
        None, "Another dataset, from which to take whatever would be computed identically.", path, metavar="URI"
    )
    commit_every: int = setting(
        5000,
        "Make the dataset readable, and clear what is staged, after every N episodes.",
        whole(1, 10**12),
        metavar="N",
    )
    part: tuple[int, int] | None = setting(
        None, "Stage only share I (from 0) of N. A last plain build packs the shares.", _part, metavar="I/N"
    )
    decode_timeout: float = setting(
        600.0, "Fail an episode whose decoder gives no frame for this long.", number(0.1), metavar="SECONDS"
    )
    dry_run: bool = setting(False, "Write nothing; print what would be built and its estimated size.")
    overwrite: bool = setting(False, "Remove what this tool wrote for this component, and build it anew.")
    verbose: bool = setting(False, "Show Beam's log, and tracebacks.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.part and self.overwrite:
            raise UsageError("--overwrite would remove the other parts' work; run it once without --part")
