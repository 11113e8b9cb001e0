"""A local worker process: Beam's own, but one that does not outlive a killed launcher."""

import logging
import threading

from beam_pipeline.quick_import import import_for_good
from beam_pipeline.quiet import beam_silenced
from motionshards.processes.isolation import exit_with_parent


def serve() -> None:
    """Works for the launcher that the environment names."""
    from apache_beam.runners.worker import sdk_worker_main

    # Beam's threads die noisily when the launcher goes. As log records they show only with --verbose.
    threading.excepthook = lambda failure: logging.error("a thread failed", exc_info=failure.exc_value)
    # Without its gcp extra, Beam's import leaves a handler that prints. The launcher gets the log anyway.
    logging.getLogger().handlers.clear()
    sdk_worker_main.main([])


def main() -> None:
    exit_with_parent()
    with beam_silenced():
        import_for_good("transforms", "apache_beam.runners.worker.sdk_worker_main")
    serve()
