"""Sends values with large arrays between processes. `Connection.send` would copy each array five times."""

import os
import pickle
from multiprocessing.connection import Connection
from typing import Any


def send(pipe: Connection, value: Any) -> None:
    buffers: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(value, 5, buffer_callback=buffers.append)
    views = [buffer.raw() for buffer in buffers]
    pipe.send((rest, [len(view) for view in views]))
    for view in views:
        while view:
            view = view[os.write(pipe.fileno(), view) :]


def receive(pipe: Connection) -> Any:
    """Raises EOFError if the sender is gone, even in the middle of a value."""
    try:
        rest, sizes = pipe.recv()
    except OSError as error:
        raise EOFError from error
    buffers = [bytearray(size) for size in sizes]
    for buffer in buffers:
        view = memoryview(buffer)
        while view:
            if not (count := os.readv(pipe.fileno(), [view])):
                raise EOFError
            view = view[count:]
    return pickle.loads(rest, buffers=buffers)
