"""How stored pixels are turned to be upright."""

import dataclasses

import numpy as np

from motionshards.arrays import Array, Size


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
