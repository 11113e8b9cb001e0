"""Keeps a library from loading an optional part that is slow to import and of no use here."""

import contextlib
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def hidden(*modules: str) -> Iterator[None]:
    """Within this, importing one of `modules` raises ImportError, unless it is loaded already."""
    hiding = [name for name in modules if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hiding))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hiding:
            del sys.modules[name]
