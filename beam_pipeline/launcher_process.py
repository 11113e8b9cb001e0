"""What a build does to its process when it has that to itself."""

import contextlib
import os
import platform
from collections.abc import Iterator

from beam_pipeline.quick_import import import_for_good
from motionshards.imports import hidden
from motionshards.processes.isolation import ONE_THREAD, keep_freed_memory

_CLOUD_CLIENTS = ("apache_beam.io.gcp.bigquery", "google.api_core", "google.auth", "google.cloud", "boto3")
"""Half of Beam's import, where they are installed. The graph reads and writes through fsspec instead."""


@contextlib.contextmanager
def prepared_process(*, beam_needs_cloud: bool) -> Iterator[None]:
    """Imports the pipeline, and readies this process to be a worker or to have workers forked from it."""
    os.environ.update(ONE_THREAD)  # The libraries read these as they are imported.
    with hidden(*(() if beam_needs_cloud else _CLOUD_CLIENTS)):
        import_for_good("beam_pipeline.building")
    # Elsewhere each worker is a new interpreter: macOS's own libraries do not survive a fork.
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    from beam_pipeline.forking import forked_workers

    keep_freed_memory()
    with forked_workers():
        yield
