"""Reads many small files at once, since each costs a round trip on an object store."""

import contextvars
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
_THREADS = 16


def read_ahead(read: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """As `map`. Only a few results are held at a time, and no thread outlives it, so a fork is safe."""
    rest = iter(items)
    with ThreadPoolExecutor(_THREADS) as pool:
        while some := list(itertools.islice(rest, _THREADS)):
            # Each call keeps the caller's context, which holds the check that a build still has its lease.
            futures = [pool.submit(contextvars.copy_context().run, read, item) for item in some]
            for future in futures:
                yield future.result()
