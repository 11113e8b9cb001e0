"""Beam's import makes a great many long-lived objects, which the collector would walk then and again at exit."""

import gc
import importlib
import sys
from types import ModuleType


def import_for_good(name: str) -> ModuleType:
    """Imports a module, and exempts all that exists by then from garbage collection. For a process's start."""
    if name in sys.modules:
        return sys.modules[name]
    gc.disable()
    try:
        return importlib.import_module(name)
    finally:
        gc.freeze()
        gc.enable()
