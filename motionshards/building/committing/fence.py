"""Stops a build that has lost its lease before it changes the output.

A build that was suspended, or whose launcher is gone, may wake to find that another has taken over. The other has
then removed the build's fence file, which is written only once.
"""

import contextlib
from collections.abc import Iterator

from motionshards import storage
from motionshards.errors import StoreError
from motionshards.storage.stores import before_each_change

HELD: dict[str, str] = {}
"""The fence file of each output whose lease this process holds."""


@contextlib.contextmanager
def fenced(fence: str | None) -> Iterator[None]:
    """Within the block, every write and removal first checks that the fence file is still there."""

    def check() -> None:
        if fence and not storage.exists(fence):
            raise StoreError(
                "this build has lost its lease on the output, since it was interrupted or another build took over "
                "while it stood still; it stops before writing more. Run it again when the other has ended"
            )

    with before_each_change(check):
        yield
