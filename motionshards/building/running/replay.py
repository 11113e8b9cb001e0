"""Decodes a camera once for its passes and its clips, by keeping its frames in a temporary file."""

import dataclasses
import pickle
import tempfile
import weakref
from collections.abc import Iterator

import numpy as np

from motionshards.labels.footage import read_frames
from motionshards.schema.episode import Camera, Frame, FrameRequest

MOST_BYTES = 2**30
"""A camera whose frames take more room than this is decoded anew for each reader."""


def replayed(camera: Camera, whole: FrameRequest) -> Camera:
    """The same camera, which reads all of `whole` when it is first asked for any part of that."""
    stored_bytes = 3 * whole.size[0] * whole.size[1]
    label_bytes = 3 * (whole.label_size != whole.size) + 3 * whole.right + 4 * whole.depth
    if len(whole.indices) * (stored_bytes + label_bytes * whole.label_size[0] * whole.label_size[1]) > MOST_BYTES:
        return camera
    return dataclasses.replace(camera, read=_Replay(camera, whole).read)


class _Replay:
    def __init__(self, camera: Camera, whole: FrameRequest) -> None:
        self._camera, self._whole = camera, whole
        self._offsets: dict[int, int] = {}
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def read(self, request: FrameRequest) -> Iterator[Frame]:
        if not self._holds(request):
            yield from self._camera.read(request)
            return
        if not self._offsets:
            self._record()
        for index in request.indices.tolist():
            self._file.seek(self._offsets[index])
            frame: Frame = pickle.load(self._file)
            if not request.right:
                frame = dataclasses.replace(frame, right=None)
            if not request.depth:
                frame = dataclasses.replace(frame, depth_m=None, scene_flow=None)
            yield frame

    def _holds(self, request: FrameRequest) -> bool:
        whole = self._whole
        return (
            (request.size, request.label_size) == (whole.size, whole.label_size)
            and request.right <= whole.right
            and request.depth <= whole.depth
            and bool(np.isin(request.indices, whole.indices).all())
        )

    def _record(self) -> None:
        for index, frame in zip(self._whole.indices.tolist(), read_frames(self._camera, self._whole), strict=True):
            self._offsets[index] = self._file.tell()
            pickle.dump(frame, self._file, pickle.HIGHEST_PROTOCOL)
