"""Chooses which of a file's video tracks to read."""

import collections
import itertools
from typing import Any

import av

from motionshards.errors import EpisodeError


def _title(stream: Any) -> str:
    return next((value for key, value in stream.metadata.items() if key.lower() == "title"), "")


def grey_bits(stream: Any) -> int:
    """The bits of a track with one channel, or 0 for any other."""
    layout = stream.codec_context.format
    return layout.components[0].bits if layout and layout.name.startswith("gray") else 0


def _is_named_depth(stream: Any) -> bool:
    return "depth" in _title(stream).lower() and (grey_bits(stream) > 0 or _title(stream).lower() == "depth")


def describe_track(stream: Any) -> str:
    kind = f"{grey_bits(stream)}-bit grey" if grey_bits(stream) else "colour"
    return f"{_title(stream) or f'track {stream.index}'} ({stream.width}x{stream.height}, {kind})"


def video_tracks(container: Any) -> list[Any]:
    """Those that can be decoded, without cover pictures and thumbnails."""
    stills = av.stream.Disposition.attached_pic | av.stream.Disposition.timed_thumbnails
    return [
        each for each in container.streams.video if each.codec_context is not None and not each.disposition & stills
    ]


def choose_track(uri: str, container: Any, *, depth: bool) -> Any:
    """The depth track, or else the main picture: moving rather than still, colour rather than grey, then largest."""
    tracks = video_tracks(container)
    if not tracks:
        raise EpisodeError(f"{uri} has no video track that can be decoded")
    named = [each for each in tracks if _is_named_depth(each)]
    if depth:
        found = named or (tracks if len(tracks) == 1 else [each for each in tracks if grey_bits(each) > 8])
        if len(found) != 1:
            raise EpisodeError(f"{uri} has no one track that is depth; it has {', '.join(map(describe_track, tracks))}")
        return found[0]
    if len(named) == len(tracks):
        raise EpisodeError(f"{uri} has no colour track, only depth: {', '.join(map(describe_track, tracks))}")
    pictures = [each for each in tracks if each not in named]
    if len(pictures) > 1:
        # A cover or a row of previews has very few of the file's first packets.
        packets = itertools.islice(container.demux(container.streams.video), 100)
        seen = collections.Counter(packet.stream_index for packet in packets if packet.size)
        pictures = [each for each in pictures if seen[each.index] * 4 > max(seen.values(), default=0)] or pictures
    is_default = av.stream.Disposition.default
    return max(
        pictures, key=lambda each: (not grey_bits(each), each.width * each.height, bool(each.disposition & is_default))
    )
