"""Keeps a library from loading an optional part that is slow to import and of no use here."""

import contextlib
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def hidden(module: str) -> Iterator[None]:
    """Within this, importing `module` raises ImportError, unless it is loaded already."""
    hiding = sys.modules.setdefault(module, None) is None  # type: ignore[arg-type]
    try:
        yield
    finally:
        if hiding:
            del sys.modules[module]
