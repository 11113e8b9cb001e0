"""What an episode's files hold, wherever they lie and whenever they were written. All their bytes count."""

import contextlib
import dataclasses
import hashlib
from collections.abc import Iterable

from motionshards import storage
from motionshards.building.committing.ledger import BY_ENDS
from motionshards.clip import EpisodeTag
from motionshards.hashing import stable_hash
from motionshards.schema.episode import EpisodeRef
from motionshards.sources.base import Source
from motionshards.storage import Entry
from motionshards.storage.checksums import crc32c
from motionshards.storage.threads import read_ahead

_SKETCHED_FILES = 8
_END_BYTES = 65_536


@dataclasses.dataclass(frozen=True)
class Content:
    digest: str
    sketch: str
    """The checksum and size of a few files. The least checksums are chosen, so most stay when one file changes."""

    def is_mostly(self, tag: EpisodeTag) -> bool:
        """Whether more than half of the sketched bytes are in files that the other episode had too."""
        mine = self.sketch.split()
        return 2 * _bytes_of(set(mine).intersection(tag.sketch.split())) > _bytes_of(mine)


def _bytes_of(sketched: Iterable[str]) -> int:
    return sum(int(each.partition(":")[2]) for each in sketched)


def _checksum(file: Entry) -> str:
    try:
        return f"{crc32c(file):08x}"
    except OSError:  # Opening the episode reports it, if the file is needed.
        return file.stamp


def _own_name(ref: EpisodeRef, file: Entry) -> str:
    """The part of a file's name that stays when its episode is moved or renamed."""
    if file.uri.startswith(ref.location):
        return file.uri.removeprefix(ref.location)
    return file.name


def content_of(source: Source, ref: EpisodeRef) -> Content:
    files = list(source.all_files(ref))
    checksums = list(read_ahead(_checksum, files))
    digest = stable_hash([_own_name(ref, file) for file in files], checksums, ref.source_bytes, source.facts(ref))
    sized = {f"{stable_hash(checksum)[:8]}:{file.size}" for checksum, file in zip(checksums, files, strict=True)}
    return Content(digest[:24], " ".join(sorted(sized)[:_SKETCHED_FILES]))


def matches_released_digest(source: Source, ref: EpisodeRef, tag: EpisodeTag) -> bool:
    """Holds an episode against the hash of its ends that an earlier release kept, and against its old files if any."""
    ends = hashlib.sha256()
    with contextlib.suppress(OSError):
        for file in ref.files[:3]:
            for start in sorted({0, max(0, file.size - _END_BYTES)}):
                ends.update(storage.read_bytes(file.uri, start=start, end=min(file.size, start + _END_BYTES)))
    if tag.digest != BY_ENDS + ends.hexdigest()[:16]:
        return False
    for file in source.all_files(ref):
        with contextlib.suppress(OSError):
            if crc32c(storage.info(tag.location + _own_name(ref, file))) != crc32c(file):
                return False
    return True
