"""The user's own masks: an image of ids for each frame."""

import functools
from collections.abc import Sequence

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.geometry.lens import Undistortion
from motionshards.geometry.masks import resize_ids
from motionshards.media.frame_size import same_shape
from motionshards.media.images import opened_image, upright
from motionshards.processes.isolation import still_working
from motionshards.schema.arrays import Array, Size
from motionshards.schema.objects import MAX_OBJECTS
from motionshards.sources.frames.files import files_named
from motionshards.storage import Entry, uris
from motionshards.storage.threads import read_ahead

_WHITE = 255
_GREYS_OF_A_SOFT_EDGE = 16


def mask_files(annotation_uri: str, pattern: str) -> list[Entry]:
    """What the `masks` glob of an annotation file names, in the order of the frames."""
    return files_named(uris.parent(annotation_uri), pattern, f'{annotation_uri}: "masks"')


def _load_ids(uri: str, size: Size) -> Array:
    """(H,W) uint8, at the file's own size, which must have the shape of `size`. A palette's indices are the ids."""
    with opened_image(uri) as image:
        if image.format == "JPEG":
            raise EpisodeError(f"{uri} is a JPEG, which does not keep ids exactly; save masks as PNG")
        pixels, has_alpha = upright(image, np.asarray)[0], image.mode in ("LA", "RGBA")
    if has_alpha:
        if ((pixels[..., -1] < _WHITE) & (pixels[..., :-1] > 0).any(axis=-1)).any() or (
            np.ptp(pixels[..., -1]) and not pixels[..., :-1].any()
        ):
            raise EpisodeError(f"{uri} marks objects by transparency; save masks as grey or palette images of ids")
        pixels = pixels[..., :-1]
    if pixels.ndim == 3:
        if (pixels != pixels[..., :1]).any():
            raise EpisodeError(f"{uri} is a colour image; save masks as grey or palette images, whose values are ids")
        pixels = pixels[..., 0]
    ids = pixels.astype(np.uint8)
    if (ids != pixels).any():
        raise EpisodeError(f"{uri} holds the value {pixels[ids != pixels][0]}; ids go from 0 to {MAX_OBJECTS}")
    height, width = ids.shape
    if not same_shape((width, height), size):
        raise EpisodeError(f"{uri} is {width}x{height}, another shape than the frames' {size[0]}x{size[1]}")
    return ids


class IdImages:
    def __init__(
        self, files: Sequence[str], frame_size: Size, lens: Undistortion | None, ignore: int | list[int] | None
    ) -> None:
        """Checks every image, since an object that only the last one shows must have its name in the first clip."""
        self._files, self._frame_size, self._lens = files, frame_size, lens
        areas = np.zeros(_WHITE + 1, np.int64)
        for ids in read_ahead(functools.partial(_load_ids, size=frame_size), files):
            areas += np.bincount(ids.ravel(), minlength=len(areas))
            still_working()
        self._ignored = [ignore] if isinstance(ignore, int) else ignore or []
        areas[np.isin(np.arange(len(areas)), self._ignored)] = 0
        greys = areas[1:_WHITE]
        if np.count_nonzero(greys) >= _GREYS_OF_A_SOFT_EDGE and areas[_WHITE] > 10 * np.median(greys[greys > 0]):
            raise EpisodeError(
                f"the masks from {files[0]} on have soft edges: {np.count_nonzero(greys)} greys beside white, each of "
                "which would be an object; threshold them, and resize masks by nearest neighbour only"
            )
        if ignore is None and areas[_WHITE] and greys.any() and not areas[_WHITE // 2 : _WHITE].any() and areas[1]:
            raise EpisodeError(
                f"the masks from {files[0]} on have the value 255 beside small ids, as DAVIS and VOC mark pixels that "
                'are unsure; say "mask_ignore": 255, or "mask_ignore": [] if it is an object'
            )
        highest = int(np.flatnonzero(areas).max(initial=0))
        self._black_and_white = highest == _WHITE and not greys.any()
        """Whether 0 and 255 are the only values. 255 is then read as id 1."""
        self.highest_id = 1 if self._black_and_white else highest

    def read(self, frames: Array, size: Size) -> Array:
        """(T,H,W) ids of those source frames, at `size`."""
        maps = self._lens and functools.cache(self._lens.maps)

        def read_one(frame: int) -> Array:
            ids = _load_ids(self._files[frame], self._frame_size)
            ids[np.isin(ids, self._ignored)] = 0
            if self._lens and maps:
                ids = self._lens.mask(ids, maps(ids.shape[::-1]))
            return resize_ids(np.minimum(ids, 1) if self._black_and_white else ids, size)

        return np.stack(list(read_ahead(read_one, frames.tolist())))
