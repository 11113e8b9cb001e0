"""Answers planning's questions about the recordings of earlier builds, from as few reads as it can."""

import functools

from motionshards import storage
from motionshards.building.committing.ledger import BY_ENDS
from motionshards.building.planning.content import Content, content_of, matches_released_digest
from motionshards.building.planning.search import Finder
from motionshards.clip import EpisodeTag
from motionshards.errors import MotionShardsError
from motionshards.schema.episode import EpisodeRef
from motionshards.settings import Settings
from motionshards.sources import get_source
from motionshards.storage import uris


class Recordings:
    def __init__(self, source: str, settings: Settings) -> None:
        self.source = get_source(source)
        self._contents: dict[str, Content] = {}
        self._places_in = functools.lru_cache(maxsize=256)(self._list)
        self._episodes_of = functools.lru_cache(maxsize=16)(functools.partial(Finder(settings).locations, source))

    def content(self, ref: EpisodeRef) -> Content:
        if ref.location not in self._contents:
            self._contents[ref.location] = content_of(self.source, ref)
        return self._contents[ref.location]

    def is_same(self, ref: EpisodeRef, tag: EpisodeTag) -> bool:
        """Whether the files hold what those of the tagged episode did. This reads them, if their sizes agree."""
        if ref.source_bytes != tag.source_bytes:
            return False
        if tag.digest.startswith(BY_ENDS):  # That says too little of a file that was written in place.
            return ref.location != tag.location and matches_released_digest(self.source, ref, tag)
        return self.content(ref).digest == tag.digest

    @staticmethod
    def _list(folder: str) -> set[str]:
        """A location may be the stem that an episode's files share."""
        return {place for entry in storage.list_folder(folder) for place in (entry.uri, uris.stem(entry.uri))}

    def is_gone(self, tag: EpisodeTag) -> bool:
        """Whether the recording is no longer where it was. One whose place cannot be looked at is not gone."""
        try:
            if all(place in self._places_in(uris.parent(place)) for place in tag.parts or [tag.location]):
                return False
            if not self.source.owns_subfolders:
                return True
            # An episode among others in shared files has a made-up location, one or two levels below their folder.
            folder = uris.parent(tag.location)
            return all(tag.location not in self._episodes_of(each) for each in (folder, uris.parent(folder)))
        except (OSError, MotionShardsError):
            return False
