"""Finds each episode's annotation files, and the files that belong to no episode."""

import contextlib
import dataclasses
import hashlib
import posixpath
from collections.abc import Collection, Iterator, Sequence

from motionshards import storage
from motionshards.errors import EpisodeError, UsageError
from motionshards.schema import limits
from motionshards.schema.episode import EpisodeRef
from motionshards.sources.annotations.file import AnnotationFile
from motionshards.sources.annotations.id_images import mask_files
from motionshards.sources.base import Folder
from motionshards.storage import uris
from motionshards.storage.text import printable, read_limited
from motionshards.storage.threads import read_ahead
from motionshards.wording import counted

_STRAYS_SHOWN = 10
_MAX_DEPTH = 32
"""Ends the search in a folder that links to itself."""


@dataclasses.dataclass(frozen=True)
class Matches:
    """How the folder of annotations fits the episodes, for the summary."""

    annotated: int = 0
    without: int = 0
    strays: tuple[str, ...] = ()
    """Files that match no episode."""
    example: str = ""
    """The folder for one of the episodes, to show where files belong."""


def _json_files(root: str) -> Iterator[str]:
    level = [root]
    for _ in range(_MAX_DEPTH):
        folders, level = read_ahead(lambda uri: Folder.of(uri, storage.list_folder(uri)), level), []
        for folder in folders:
            yield from (file.uri for file in folder.files.values() if uris.suffix(file.uri) == ".json")
            level += [each.uri for each in folder.folders.values()]


def _owner(path: str, ids: Collection[str]) -> str | None:
    """The episode in or below whose folder a file lies, or "" for a file at the top, which serves all episodes."""
    folder = posixpath.dirname(path)
    if not folder:
        return ""
    while folder and folder not in ids:
        folder = posixpath.dirname(folder)
    return folder or None


def _digest(files: Sequence[str]) -> str:
    """Changes when a file's content does, or the size or modification time of one of its masks."""
    digest = hashlib.sha256()
    for uri in files:
        with contextlib.suppress(EpisodeError, OSError):  # Opening the episode reports it.
            digest.update(ascii(uris.name(uri)).encode() + read_limited(uri, limits.MAX_METADATA_BYTES))
            if pattern := AnnotationFile.read(uri).masks:
                digest.update(ascii([(each.name, each.size, each.stamp) for each in mask_files(uri, pattern)]).encode())
    return digest.hexdigest()[:12]


def with_annotations(
    refs: Sequence[EpisodeRef], folder: str, other_ids: Collection[str] = ()
) -> tuple[list[EpisodeRef], Matches]:
    """`refs`, which have their final ids, each with its annotation files.

    `other_ids` are episodes that exist but are not among `refs`, so that their files are no strays.
    """
    if not storage.exists(folder) or not storage.info(folder).is_folder:
        raise UsageError(f"--annotations {folder} is not a folder; it should hold <episode id>/<camera>.json")
    root, ids = uris.absolute(folder), {*other_ids, *(ref.id for ref in refs)}
    by_id: dict[str | None, list[str]] = {}
    for uri in sorted(_json_files(root)):
        by_id.setdefault(_owner(uris.below(uri, root), ids), []).append(uri)
    strays = by_id.pop(None, [])

    def annotated(ref: EpisodeRef) -> EpisodeRef:
        own = {file.uri for file in ref.files}  # Annotations may lie among the recordings.
        files = tuple(uri for uri in (*by_id.get("", ()), *by_id.get(ref.id, ())) if uri not in own)
        return dataclasses.replace(ref, annotations=files, annotations_digest=_digest(files)) if files else ref

    found = list(read_ahead(annotated, refs))
    count = sum(bool(ref.annotations) for ref in found)
    return found, Matches(count, len(found) - count, tuple(strays), uris.join(folder, found[0].id) if found else folder)


def report_lines(matches: Matches) -> tuple[str, list[str]]:
    """The summary's line, and its warnings."""
    line = f"annotations: {counted(matches.annotated, 'episode')} with a file, {matches.without:,} without"
    warnings = [f"warning: {printable(uri)} matches no episode" for uri in matches.strays[:_STRAYS_SHOWN]]
    if (more := len(matches.strays) - _STRAYS_SHOWN) > 0:
        warnings.append(f"warning: {counted(more, 'more annotation file')} match no episode")
    if warnings:
        warnings[-1] += f"; a file should be at a path such as {printable(matches.example)}/<camera>.json"
    return line, warnings
