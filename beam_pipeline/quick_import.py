"""Beam's import makes a great many long-lived objects, which the collector would walk then and again at exit."""

import gc
import importlib


def import_for_good(name: str, *more: str) -> None:
    """Imports modules, and exempts all that exists by then from garbage collection. For a process's start."""
    gc.disable()
    try:
        for each in name, *more:
            importlib.import_module(each)
    finally:
        gc.freeze()
        gc.enable()
