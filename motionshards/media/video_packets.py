"""What a video's packets say without being decoded, held against what its header promises."""

import dataclasses
import os
from typing import Any

import av
import numpy as np

from motionshards.errors import EpisodeError
from motionshards.schema import limits
from motionshards.schema.arrays import Array

INDEXED_CONTAINERS = ("mov", "matroska")
"""Only these stamp decoded frames reliably, which is what makes seeking exact."""
_RATE_PACKETS = 50_000
"""After this many packets, their rate and the stated duration say how many there are."""


def container_kind(container: Any) -> str:
    return container.format.name.split(",")[0]


def nominal_rate(stream: Any) -> float:
    return float(stream.guessed_rate or stream.average_rate or 30)


def stamp_of(packet: Any, kind: str) -> int | None:
    """AVI and ASF store only the order of decoding. FFmpeg's guesses at the rest are not to be trusted."""
    return packet.dts if kind in ("avi", "asf") else packet.pts


@dataclasses.dataclass(frozen=True)
class Packets:
    """One track's packets in the order of decoding. Stamps are in the track's time base."""

    stamps: Array
    """NaN where missing."""
    is_key: Array
    is_shown: Array
    """False where an edit list hides the frame."""
    is_one_to_one: bool
    """Whether each packet is sure to be one frame, with the packet's stamp."""

    @property
    def has_open_groups(self) -> bool:
        """Whether a frame is shown before a keyframe that is decoded before it."""
        last_key = np.maximum.accumulate(np.where(self.is_key, self.stamps, -np.inf))
        return bool((self.stamps < last_key).any())

    @property
    def may_lack_reordering(self) -> bool:
        """Whether the stamps could be those of decoding, as a muxer that is given no others writes them."""
        return bool((np.diff(self.stamps[np.isfinite(self.stamps)]) >= 0).all())


def _missing_frames(path: str, container: Any, stream: Any, stamps: Array, end_s: float) -> int:
    """How many frames the header promises beyond those found, which end at `end_s`."""
    kind, rate = container_kind(container), nominal_rate(stream)
    if kind == "mov":
        return len(stream.index_entries) - len(stamps)
    if kind == "avi":
        with open(path, "rb") as file:  # In a whole file, frames that the recorder dropped are empty, not missing.
            is_whole = int.from_bytes(file.read(8)[4:], "little") + 8 == os.path.getsize(path)
        return 0 if is_whole else round((float(stream.frames * stream.time_base) - end_s) * rate)
    if kind == "matroska" and container.duration:
        # It states only a duration, which takes in the last frame's length and the sound's padding.
        steps_s = np.diff(np.sort(stamps[np.isfinite(stamps)])) * float(stream.time_base)
        slack_s = 1.5 * steps_s.max(initial=1 / rate) + 0.25 * (len(container.streams) > 1)
        short_s = container.duration / av.time_base - end_s
        return round(short_s * rate) if short_s > slack_s else 0
    return 0


def _check_count(uri: str, count: float) -> None:
    if count > limits.MAX_EPISODE_FRAMES:
        raise EpisodeError(
            f"{uri} has about {count:,.0f} frames, past the limit of {limits.MAX_EPISODE_FRAMES:,} frames"
        )


def _likely_count(packets: int, elapsed_s: float, position: int, container: Any) -> float:
    """The whole track's packets, going by those so far. The file's size guards against a false duration."""
    if not (elapsed_s > 0 and position and container.duration):
        return packets
    by_time = (packets - 1) * container.duration / av.time_base / elapsed_s
    return max(packets, min(by_time, 2 * packets * container.size / position))


def _are_frames(stream: Any, kind: str, packets: Packets, smallest: int, states_reordering: bool) -> bool:
    codec, stamps = stream.codec_context, packets.stamps
    if not (packets.is_key[0] and np.isfinite(stamps).all() and len(np.unique(stamps)) == len(stamps)):
        return False
    if kind not in INDEXED_CONTAINERS:
        return bool(codec.codec.intra_only and packets.may_lack_reordering)
    # VP8 has packets that only update a reference, and MPEG-4 has tiny ones that say "no frame here".
    has_hidden_frames = codec.name == "vp8" or (codec.name == "mpeg4" and smallest < 10)
    starts_in_open_group = (stamps[packets.is_shown] < stamps[0]).any()
    hides_reordering = codec.has_b_frames and packets.may_lack_reordering and not states_reordering
    return not (has_hidden_frames or starts_in_open_group or hides_reordering)


def read_packets(uri: str, path: str, container: Any, stream: Any) -> Packets:
    """Raises EpisodeError for a video that is cut short, empty or too long."""
    kind = container_kind(container)
    _check_count(uri, max(stream.frames, len(stream.index_entries)))
    rows: list[tuple[float, bool, bool, bool]] = []
    end_s, smallest, states_reordering = 0.0, np.inf, False
    for packet in filter(lambda packet: packet.size, container.demux()):
        ours, stamp = packet.stream_index == stream.index, stamp_of(packet, kind)
        if stamp is not None and not packet.is_corrupt and (ours or kind == "matroska"):
            base = packet.time_base
            end_s = max(end_s, (stamp + (packet.duration or 0)) * base.numerator / base.denominator)
        if not ours:
            continue
        rows.append((np.nan if stamp is None else stamp, packet.is_keyframe, packet.is_discard, packet.is_corrupt))
        smallest = min(smallest, packet.size)
        states_reordering |= kind == "mov" and packet.pts != packet.dts
        if len(rows) % _RATE_PACKETS == 0:
            elapsed_s = (rows[-1][0] - rows[0][0]) * float(stream.time_base)
            _check_count(uri, _likely_count(len(rows), elapsed_s, packet.pos or 0, container))
    _check_count(uri, len(rows))
    table = np.array(rows, float).reshape(-1, 4)
    stamps, (is_key, is_hidden, is_damaged) = table[:, 0], table[:, 1:].T.astype(bool)
    if kind == "mpegts":  # The packet counter jumps where a recording was cut or joined, just before a keyframe.
        is_damaged &= ~(np.append(is_key, False)[1:] | np.append(is_key, [False] * 2)[2:]) & (is_key.cumsum() > 0)
    whole = stamps[~is_damaged]
    if (missing := max(is_damaged.sum(), _missing_frames(path, container, stream, whole, end_s))) > 0:
        raise EpisodeError(f"{uri} is cut short: found {len(whole)} frames, expected {len(whole) + missing}")
    if is_hidden.all():
        raise EpisodeError(f"{uri} has no frames")
    packets = Packets(stamps, is_key, ~is_hidden, False)
    return dataclasses.replace(
        packets, is_one_to_one=_are_frames(stream, kind, packets, int(smallest), states_reordering)
    )
