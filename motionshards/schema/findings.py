"""What a pass has found out about one camera of a whole episode."""

import dataclasses
import io
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from motionshards.schema.arrays import Array


@dataclasses.dataclass(frozen=True, eq=False)
class Findings:
    """Small, since it is stored while its episode is built and is handed to every clip."""

    arrays: Mapping[str, Array] = dataclasses.field(default_factory=dict)
    notes: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """JSON values."""
    by_frame: Mapping[int, bytes] = dataclasses.field(default_factory=dict)
    """What grows with the episode, such as compressed masks, by source frame. A clip gets only its own part."""

    def around(self, first_frame: int, last_frame: int) -> "Findings":
        """With `by_frame` cut down to this span of frames, and the nearest entry beyond each of its ends."""
        start = max((frame for frame in self.by_frame if frame <= first_frame), default=first_frame)
        end = min((frame for frame in self.by_frame if frame >= last_frame), default=last_frame)
        near = {frame: data for frame, data in self.by_frame.items() if start <= frame <= end}
        return dataclasses.replace(self, by_frame=near)

    def to_bytes(self) -> bytes:
        frames = sorted(self.by_frame)
        lengths = [(int(frame), len(self.by_frame[frame])) for frame in frames]
        file = io.BytesIO()
        file.write(json.dumps({"notes": self.notes, "arrays": list(self.arrays), "frames": lengths}).encode() + b"\n")
        for array in self.arrays.values():
            np.save(file, array, allow_pickle=False)
        file.writelines(self.by_frame[frame] for frame in frames)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Findings":
        file = io.BytesIO(data)
        header = json.loads(file.readline())
        arrays = {name: np.load(file) for name in header["arrays"]}
        return cls(arrays, header["notes"], {frame: file.read(length) for frame, length in header["frames"]})
