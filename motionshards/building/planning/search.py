"""Walks folders to find episodes. Each folder is listed once, and no file is asked about again."""

import collections
import dataclasses
import functools
import heapq
import itertools
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from motionshards import storage
from motionshards.building.planning.spool import Spool
from motionshards.building.reading import reading_of
from motionshards.errors import UsageError
from motionshards.schema.episode import EpisodeRef
from motionshards.settings import Settings
from motionshards.sources import PLAIN_SOURCE, SOURCES, get_source
from motionshards.sources.base import Folder
from motionshards.storage import Entry, uris

LISTING_THREADS = 16
_DETECTION_FOLDERS = 64
_FOLDERS_AT_ONCE = 64


@dataclasses.dataclass(frozen=True)
class Search:
    """A folder still to be searched."""

    folder: str
    root: str
    """Episode ids are paths below it."""
    input: str
    """As the user typed it."""
    output: str
    only: frozenset[str] | None = None
    """The files that the input named, if not the whole folder."""
    ancestors: tuple[str, ...] = ()
    """The real paths of the local folders that led here."""
    in_episode: bool = False


Found = EpisodeRef | Search


class Finder:
    """Remembers recent listings, since detection and an @FILE's lines ask for the same folders again."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self._reading = settings, reading_of(settings)
        self._folder = functools.lru_cache(maxsize=4 * _DETECTION_FOLDERS)(self._list)
        self._episodes = functools.lru_cache(maxsize=64)(self._find)
        self._by_file = functools.lru_cache(maxsize=64)(self._index_episodes)
        self._by_stem = functools.lru_cache(maxsize=64)(self._index_files)
        self.others: dict[str, list[str]] = collections.defaultdict(list)
        """The folders met that are laid out as another source's than the one searched for, by that source."""

    @staticmethod
    def _list(uri: str) -> Folder:
        try:
            return Folder.of(uri, storage.list_folder(uri))
        except OSError as error:
            raise UsageError(f"{uri} cannot be listed, so episodes in it would be missed: {error}") from error

    def _find(self, source: str, uri: str) -> list[EpisodeRef]:
        return list(get_source(source).find(self._folder(uri), self._reading))

    def locations(self, source: str, uri: str) -> set[str]:
        """Those of the episodes of a folder that is laid out as the source's."""
        if not get_source(source).recognises(self._folder(uri)):
            return set()
        return {ref.location for ref in self._episodes(source, uri)}

    def _index_episodes(self, source: str, uri: str) -> dict[str, list[EpisodeRef]]:
        index = collections.defaultdict(list)
        for ref in self._episodes(source, uri):
            for file in ref.files:
                index[file.name].append(ref)
        return index

    def _index_files(self, uri: str) -> dict[str, list[Entry]]:
        index = collections.defaultdict(list)
        for name, file in self._folder(uri).files.items():
            index[uris.stem(name)].append(file)
        return index

    def _subfolders(self, search: Search) -> Iterator[Search]:
        if search.only is not None:
            return
        local = not uris.is_remote(search.folder)
        chain = (*search.ancestors, os.path.realpath(search.folder)) if local else ()
        for entry in self._folder(search.folder).folders.values():
            real = os.path.realpath(entry.uri) if local else entry.uri
            is_link = local and real != os.path.join(chain[-1], entry.name)
            # A link into the input, or to a folder above it, leads only to what the walk sees anyway.
            if is_link and (uris.is_within(real, chain[0]) or any(uris.is_within(each, real) for each in chain)):
                continue
            if search.output not in (entry.uri, real):
                yield dataclasses.replace(search, folder=entry.uri, ancestors=chain)

    def _layout(self, search: Search) -> str | None:
        """The source that recognises this one folder; plain videos come last."""
        folder = self._folder(search.folder)
        if search.only is not None:
            by_stem = self._by_stem(folder.uri)
            folder = Folder.of(folder.uri, (file for name in search.only for file in by_stem.get(uris.stem(name), ())))
        return next((name for name in SOURCES if get_source(name).recognises(folder)), None)

    def detect(self, searches: Sequence[Search]) -> str:
        """The source of one input, from a depth-first look at some of its folders."""
        pending, looked = list(reversed(searches)), 0
        layouts: set[str] = set()
        while pending and (looked < _DETECTION_FOLDERS or not layouts):
            search, looked = pending.pop(), looked + 1
            if layout := self._layout(search):
                layouts.add(layout)
            if not (layout and get_source(layout).owns_subfolders):
                pending.extend(reversed(list(self._subfolders(search))))
        datasets = sorted(layouts - {PLAIN_SOURCE})
        if len(datasets) > 1:
            raise UsageError(f"{searches[0].input} holds {' and '.join(datasets)} recordings; choose with --source")
        if not layouts:
            raise UsageError(f"{searches[0].input} holds no recording of a known source ({', '.join(SOURCES)})")
        return datasets[0] if datasets else PLAIN_SOURCE

    def step(self, source_name: str, search: Search) -> list[Found]:
        """The episodes of one folder, and the subfolders to search next."""
        source = get_source(source_name)
        owned = source.owns_subfolders and source.recognises(self._folder(search.folder))
        refs = self._episodes(source_name, search.folder) if owned or not source.owns_subfolders else []
        if search.only is not None and refs:
            by_file = self._by_file(source_name, search.folder)
            refs = list({ref.location: ref for name in sorted(search.only) for ref in by_file.get(name, ())}.values())
        other = None if search.in_episode else self._layout(search)
        if other and other != source_name and not (refs and other == PLAIN_SOURCE):
            self.others[other].append(search.folder)
        search = dataclasses.replace(search, in_episode=search.in_episode or bool(refs and other != PLAIN_SOURCE))
        return [*(_named(ref, search.root) for ref in refs), *(() if owned else self._subfolders(search))]

    def expand(self, source: str, found: Sequence[Found], until_searches: int | None = None) -> Spool[Found]:
        """Searches to the end, or else level by level until there are enough folders to share out."""
        return Spool(self._walk(source, found, until_searches))

    def _walk(self, source: str, found: Sequence[Found], until_searches: int | None) -> Iterator[Found]:
        pending: list[Search] = []
        with ThreadPoolExecutor(LISTING_THREADS) as pool:
            while True:
                yield from (each for each in found if isinstance(each, EpisodeRef))
                pending += [each for each in found if isinstance(each, Search)]
                if not pending or (until_searches and len(pending) >= until_searches):
                    yield from pending
                    return
                # The deepest folders first, and a few at a time, so that little is held however large the tree.
                searches = pending[-(until_searches or _FOLDERS_AT_ONCE) :]
                del pending[-len(searches) :]
                mapper = pool.map if uris.is_remote(searches[0].folder) else map
                found = [each for step in mapper(functools.partial(self.step, source), searches) for each in step]

    def first(self, source: str, searches: Sequence[Search], count: int) -> list[EpisodeRef]:
        """Searches in the order of the paths until the first `count` episodes are known. Gives all that it met."""
        refs: list[EpisodeRef] = []
        passed: set[str] = set()
        tickets = itertools.count()
        pending: list[tuple[Any, int, Found]] = [(_place(each), next(tickets), each) for each in searches]
        heapq.heapify(pending)
        while pending and len(passed) < count:
            *_, nearest = heapq.heappop(pending)
            if isinstance(nearest, EpisodeRef):
                passed.add(nearest.location)
                continue
            for each in self.step(source, nearest):
                refs += [each] if isinstance(each, EpisodeRef) else []
                heapq.heappush(pending, (_place(each, nearest.root), next(tickets), each))
        return refs


def _place(found: Found, root: str = "") -> Any:
    path, root = (found.folder, found.root) if isinstance(found, Search) else (found.location, root)
    return uris.natural_order("" if path == root else uris.below(path, root))


def _named(ref: EpisodeRef, root: str) -> EpisodeRef:
    if ref.id:
        return ref
    path = uris.name(root) if ref.location == root else uris.below(ref.location, root)
    return dataclasses.replace(ref, id=uris.stem(path) if ref.is_one_file else path)
