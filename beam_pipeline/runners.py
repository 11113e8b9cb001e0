"""Chooses the runner and sets it up."""

import dataclasses
import logging
import os
import shlex
import warnings
from collections.abc import Sequence

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner
from apache_beam.transforms.environments import SubprocessSDKEnvironment

from beam_pipeline.options import beam_parser
from motionshards.building.isolation import python_command, python_environment
from motionshards.errors import UsageError

_LOCAL = ("FnApiRunner", "SwitchingDirectRunner", "BundleBasedDirectRunner", "PrismRunner")


def silence_beam() -> None:
    logging.disable(logging.CRITICAL)
    warnings.filterwarnings("ignore", module=r"(apache_beam|google)\..*")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")


@dataclasses.dataclass(frozen=True)
class Runner:
    arguments: Sequence[str]
    """Beam's options, as typed."""
    name: str
    cores: int

    @classmethod
    def from_arguments(cls, arguments: Sequence[str]) -> "Runner":
        """The default is FnApiRunner, since DirectRunner first downloads Prism and so differs between machines."""
        given = beam_parser().parse_args(arguments)
        if "dask" in (given.runner or "").lower():
            raise UsageError(
                "--runner DaskRunner silently gives wrong results for this graph; choose another"
            )
        try:
            name = type(beam.runners.create_runner(given.runner)).__name__ if given.runner else "FnApiRunner"
        except (ImportError, ValueError) as error:
            raise UsageError(f"--runner {given.runner}: {error}") from error
        if given.dry_run and name != "DataflowRunner":
            raise UsageError("--dry_run is Dataflow's; did you mean --dry-run?")
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        named = any(word.startswith("--direct_num_workers") for word in arguments)
        return cls(arguments, name, (named and given.direct_num_workers) or cores or 1)

    @property
    def is_local(self) -> bool:
        return self.name in _LOCAL

    def pipeline(self, workers: int) -> beam.Pipeline:
        if not self.is_local:
            return beam.Pipeline(options=PipelineOptions(list(self.arguments)))
        os.environ.update(python_environment())
        defaults = [f"--direct_num_workers={workers}"]
        if self.name != "FnApiRunner":
            defaults += ["--direct_running_mode=multi_processing"] * (workers > 1)
            return beam.Pipeline(options=PipelineOptions([*defaults, *self.arguments]))
        command = "exec " + shlex.join(python_command("beam_pipeline.worker"))
        runner = FnApiRunner(SubprocessSDKEnvironment.from_command_string(command) if workers > 1 else None)
        return beam.Pipeline(runner, PipelineOptions([*defaults, *self.arguments]))
