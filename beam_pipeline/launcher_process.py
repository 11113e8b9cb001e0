"""What a build does to its process when it has that to itself."""

import contextlib
import os
import platform
from collections.abc import Iterator

from beam_pipeline.quick_import import import_for_good
from motionshards.imports import hidden
from motionshards.isolation import ONE_THREAD, keep_freed_memory


@contextlib.contextmanager
def prepared_process(default_runner: bool) -> Iterator[None]:
    """Imports the pipeline, and readies this process to be a worker or to have workers forked from it."""
    os.environ.update(ONE_THREAD)  # The libraries read these as they are imported.
    # With the gcp extra, Beam's connectors for BigQuery and Pub/Sub are a quarter of its import.
    with hidden("apache_beam.io.gcp.bigquery") if default_runner else contextlib.nullcontext():
        import_for_good("beam_pipeline.building")
    # Elsewhere each worker is a new interpreter: macOS's own libraries do not survive a fork.
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    from beam_pipeline.forking import forked_workers

    keep_freed_memory()
    with forked_workers():
        yield
