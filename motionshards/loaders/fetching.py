"""Fetches the next samples' bytes in threads while the present one is decoded, which hides a store's latency."""

import collections
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from motionshards.dataset.clips import Fetched

_MOST_REQUESTS = 64
_FIRST_REQUESTS = 4


def fetched_ahead(fetches: Iterable[Callable[[], Fetched]], budget_bytes: float) -> Iterator[Callable[[], Fetched]]:
    """The same calls, in the same order, but started early. An error is raised by the call that it belongs to.

    More are started whenever the reader has to wait, up to as many as fit the budget, judged by the sizes of the
    latest samples. With a budget of 0, each call is made only when its turn comes.
    """
    if not budget_bytes:
        yield from fetches
        return
    rest, count = iter(fetches), _FIRST_REQUESTS
    running: collections.deque[Future[Fetched]] = collections.deque()
    sizes: collections.deque[int] = collections.deque(maxlen=_MOST_REQUESTS)
    pool = ThreadPoolExecutor(_MOST_REQUESTS, "motionshards-fetch")
    try:
        while True:
            running.extend(map(pool.submit, itertools.islice(rest, max(count + 1 - len(running), 0))))
            if not running:
                return
            first = running.popleft()
            count *= 1 if first.done() else 2
            yield first.result
            if first.exception() is None:
                sizes.append(max(first.result().size, 1))
            fitting = math.ceil(budget_bytes * len(sizes) / sum(sizes)) if sizes else _FIRST_REQUESTS
            count = min(count, fitting, _MOST_REQUESTS)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
