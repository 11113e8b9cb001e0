"""Type names shared by the whole library. Shapes and units are in each user's docstring."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Size = tuple[int, int]
"""Width, then height, in pixels."""
