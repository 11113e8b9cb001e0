"""Keeps other libraries' logs out of the terminal. Beam logs as it is imported, so this module must not import it."""

import contextlib
import logging
import os
import warnings
from collections.abc import Iterator


@contextlib.contextmanager
def only_our_log() -> Iterator[None]:
    """For all of a command that runs no pipeline, and for reading the arguments of one that does."""
    warnings.filterwarnings("ignore", module=r"google\..*")
    handler = logging.StreamHandler()
    handler.addFilter(logging.Filter("motionshards"))
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)


@contextlib.contextmanager
def beam_silenced(*, unless: bool) -> Iterator[None]:
    if unless:
        yield
        return
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    warnings.filterwarnings("ignore", module=r"(apache_beam|google)\..*")
    usual_level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        yield
    finally:
        logging.disable(usual_level)
