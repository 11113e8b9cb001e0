"""Shortens the start and the end of our own processes, by sparing the garbage collector needless work."""

import atexit
import gc
import importlib
import sys


def import_for_good(*modules: str) -> None:
    """Imports modules whose objects last as long as the process, so the collector never needs to go through them."""
    if all(module in sys.modules for module in modules):
        return
    gc.disable()
    try:
        for module in modules:
            importlib.import_module(module)
    finally:
        gc.freeze()
        gc.enable()
    atexit.register(_skip_the_last_collection)


def _skip_the_last_collection() -> None:
    if "triton" in sys.modules:  # torch loads it, and it prints a line for each object that is left uncollected.
        gc.unfreeze()
    else:
        gc.freeze()
