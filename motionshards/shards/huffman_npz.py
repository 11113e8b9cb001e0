"""An .npz writer for noisy bytes.

Deflate's search for repeated strings is slow on noise and makes it larger. `zipfile` cannot turn that search
off, so the few records of a zip file are written here.
"""

import io
import struct
import zlib
from collections.abc import Mapping

import numpy as np

from motionshards.schema.arrays import Array

_VERSION, _DEFLATE, _FIRST_OF_1980 = 20, 8, 33


def huffman_npz(arrays: Mapping[str, Array]) -> bytes:
    """A file that `np.load` reads. Its bytes depend only on the arrays."""
    members, directory = b"", b""
    for name, array in arrays.items():
        stream = io.BytesIO()
        np.save(stream, array, allow_pickle=False)
        raw, path = stream.getvalue(), f"{name}.npy".encode()
        deflate = zlib.compressobj(wbits=-15, strategy=zlib.Z_RLE)
        packed = deflate.compress(raw) + deflate.flush()
        if max(len(raw), len(members) + len(packed)) >= 2**32 - 1:
            raise ValueError("a field of over 4 GB cannot be stored; use a smaller --clip-frames or --size")
        entry = struct.pack("<5H", _VERSION, 0, _DEFLATE, 0, _FIRST_OF_1980)
        entry += struct.pack("<3I2H", zlib.crc32(raw), len(packed), len(raw), len(path), 0)
        directory += b"PK\1\2" + struct.pack("<H", _VERSION) + entry
        directory += struct.pack("<3H2I", 0, 0, 0, 0, len(members)) + path
        members += b"PK\3\4" + entry + path + packed
    end = struct.pack("<4H2IH", 0, 0, len(arrays), len(arrays), len(directory), len(members), 0)
    return members + directory + b"PK\5\6" + end
