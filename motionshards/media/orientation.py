"""How stored pixels are turned to be upright."""

import dataclasses

import numpy as np

from motionshards.schema.arrays import Array, Size


@dataclasses.dataclass(frozen=True)
class Orientation:
    """Swap the axes, then mirror. The default leaves an image as it is."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    def size(self, size: Size) -> Size:
        """A stored size as upright, or the reverse."""
        return (size[1], size[0]) if self.transpose else size

    def image(self, image: Array) -> Array:
        image = image.swapaxes(0, 1) if self.transpose else image
        return np.ascontiguousarray(image[:: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1])

    def pixel_map(self, upright: Size) -> Array:
        """(3,3): homogeneous stored pixels to upright ones."""
        matrix = np.eye(3)[[1, 0, 2] if self.transpose else [0, 1, 2]]
        for axis, flipped in enumerate((self.flip_x, self.flip_y)):
            if flipped:
                matrix[axis] = (0, 0, upright[axis] - 1) - matrix[axis]
        return matrix

    def axes(self) -> Array:
        """(4,4): the stored image's camera axes to the upright one's. For a mirrored image it is a reflection."""
        matrix = np.eye(4)
        matrix[:2, :2] = self.pixel_map((1, 1))[:2, :2]
        return matrix


EXIF_ORIENTATIONS = {
    2: Orientation(flip_x=True),
    3: Orientation(flip_x=True, flip_y=True),
    4: Orientation(flip_y=True),
    5: Orientation(transpose=True),
    6: Orientation(transpose=True, flip_x=True),
    7: Orientation(transpose=True, flip_x=True, flip_y=True),
    8: Orientation(transpose=True, flip_y=True),
}
