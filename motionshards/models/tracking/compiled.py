"""The one way in which the tracker's inner loops are compiled.

Indices are not checked in compiled code, so each function clamps the places that it reads.
"""

import zlib
from pathlib import Path

import numba
from numba.extending import register_jitable

compiled = numba.njit(cache=True, fastmath=True, error_model="numpy", nogil=True)
"""For a function that Python calls."""
inner = register_jitable(forceinline=True, fastmath=True, error_model="numpy")
"""For a function that only compiled code calls.

Unless it is inlined, the process that compiles it calls another copy than Numba caches, and so rounds differently.
"""

_CALLED = "background.py", "compiled.py", "looks.py", "patches.py", "poses.py"
SOURCES = zlib.crc32(b"".join(Path(__file__).with_name(name).read_bytes() for name in _CALLED))
"""Numba's cache misses a change to a function that is called from another file, unless this is a default argument."""
