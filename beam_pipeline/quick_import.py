"""Beam's import makes a great many long-lived objects, which the collector would walk then and again at exit."""

import gc
import importlib


def import_for_good(name: str) -> None:
    """Imports a module, and exempts all that exists by then from garbage collection. For a process's start."""
    gc.disable()
    try:
        importlib.import_module(name)
    finally:
        gc.freeze()
        gc.enable()
