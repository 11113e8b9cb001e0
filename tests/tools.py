"""Finds the programs that some tests need."""

import os
import shutil
import sys

import pytest


def tool(name):
    """The program's path, beside this Python or on PATH. Without it the test is skipped, or in CI fails."""
    path = shutil.which(name, path=os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]))
    return path or (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name}")
