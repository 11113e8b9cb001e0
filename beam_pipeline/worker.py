"""A local worker process: Beam's own, but one that does not outlive a killed launcher."""

from motionshards.building.isolation import exit_with_parent


def main() -> None:
    exit_with_parent()
    from apache_beam.runners.worker import sdk_worker_main

    sdk_worker_main.main([])
