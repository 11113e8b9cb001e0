"""Chooses the runner and sets it up."""

import argparse
import dataclasses
import os
from collections.abc import Sequence

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions

from beam_pipeline.options import beam_parser
from beam_pipeline.placement import SPLIT_EXPERIMENT, Placement
from motionshards.errors import UsageError

_LOCAL = ("FnApiRunner", "SwitchingDirectRunner", "BundleBasedDirectRunner", "PrismRunner")
_ACCELERATOR = "accelerator="


def _placement(given: argparse.Namespace) -> Placement:
    """Beam would put the accelerator hint on every step. Here it goes only to those that use it."""
    hints = [hint for hint in given.resource_hints or () if hint.startswith(_ACCELERATOR)]
    return Placement(
        hints[-1].removeprefix(_ACCELERATOR) if hints else None, SPLIT_EXPERIMENT in (given.experiments or ())
    )


def _check_dataflow(given: argparse.Namespace) -> None:
    """Dataflow would report these only after starting its workers."""
    if not (
        given.sdk_container_image or given.worker_harness_container_image or given.setup_file or given.extra_packages
    ):
        raise UsageError(
            "Dataflow's workers need this package: give --sdk_container_image (see run_dataflow.sh), "
            "--setup_file ./setup.py or --extra_package"
        )
    if _placement(given).accelerator and "worker_accelerator" in str(given.dataflow_service_options):
        raise UsageError("ask for GPUs with either --resource_hints or worker_accelerator, not both")


@dataclasses.dataclass(frozen=True)
class Runner:
    arguments: Sequence[str]
    """Beam's options, as typed."""
    name: str
    cores: int
    placement: Placement = dataclasses.field(default_factory=Placement)
    only_describes: bool = False
    """Whether the options ask for a template or a dry run in place of a job."""

    @classmethod
    def from_arguments(cls, arguments: Sequence[str]) -> "Runner":
        """The default is FnApiRunner, since DirectRunner first downloads Prism and so differs between machines."""
        given = beam_parser().parse_args(arguments)
        if "dask" in (given.runner or "").lower():
            raise UsageError("--runner DaskRunner silently gives wrong results for this graph; choose another")
        try:
            name = type(beam.runners.create_runner(given.runner)).__name__ if given.runner else "FnApiRunner"
        except (ImportError, ValueError) as error:
            raise UsageError(f"--runner {given.runner}: {error}") from error
        if given.dry_run and name != "DataflowRunner":
            raise UsageError("--dry_run is Dataflow's; did you mean --dry-run?")
        if name == "DataflowRunner":
            _check_dataflow(given)
        elif _placement(given).accelerator:
            raise UsageError("only Dataflow acts on an accelerator hint; elsewhere use --device cuda alone")
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        named = any(word.startswith("--direct_num_workers") for word in arguments)
        describes = name == "DataflowRunner" and bool(given.dry_run or given.template_location)
        return cls(arguments, name, (named and given.direct_num_workers) or cores or 1, _placement(given), describes)

    @property
    def is_local(self) -> bool:
        return self.name in _LOCAL

    def cluster_pipeline(self, job_name: str) -> beam.Pipeline:
        # Workers import all that they run, so the launcher's __main__ stays behind.
        options = PipelineOptions([f"--job_name={job_name}", "--no_save_main_session", *self.arguments])
        standard = options.view_as(StandardOptions)
        standard.resource_hints = [hint for hint in standard.resource_hints if not hint.startswith(_ACCELERATOR)]
        try:
            return beam.Pipeline(options=options)
        except ValueError as error:
            raise UsageError(str(error)) from error

    def local_pipeline(self) -> beam.Pipeline:
        """It runs in this process alone, since Beam opens ports for any further workers. See workers.py."""
        alone = {"direct_num_workers": 1, "direct_running_mode": "in_memory"}
        return beam.Pipeline(options=PipelineOptions(["--runner=FnApiRunner", *self.arguments], **alone))
