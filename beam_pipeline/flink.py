"""Finds and cancels jobs by Flink's REST interface. Beam's own request to cancel goes to a path that Flink lacks."""

import dataclasses
from typing import Any

import requests
from apache_beam.options.pipeline_options import FlinkRunnerOptions, PipelineOptions, PortableOptions
from apache_beam.runners.portability.flink_runner import FlinkRunner

from motionshards.errors import MotionShardsError

_TIMEOUT_S = 60
_ENDED = ("FINISHED", "FAILED", "CANCELED")


@dataclasses.dataclass(frozen=True)
class JobManager:
    url: str

    @classmethod
    def named_in(cls, options: PipelineOptions) -> "JobManager | None":
        """None if Beam is to start a Flink of its own, or if only a job server knows where the cluster is."""
        url = FlinkRunner.add_http_scheme(options.view_as(FlinkRunnerOptions).flink_master)
        return cls(url) if url.startswith("http") and not options.view_as(PortableOptions).job_endpoint else None

    def _ask(self, method: str, path: str) -> Any:
        try:
            response = requests.request(method, f"{self.url}/v1/{path}", timeout=_TIMEOUT_S)
            response.raise_for_status()
            return response.json()
        except requests.RequestException as error:
            raise MotionShardsError(
                f"--flink_master {self.url} does not answer as a Flink job manager does on its web port: {error}"
            ) from error

    def running(self, name: str) -> set[str]:
        """The ids of the jobs of this name that have not ended."""
        jobs = self._ask("GET", "jobs/overview")["jobs"]
        return {job["jid"] for job in jobs if job["name"] == name and job["state"] not in _ENDED}

    def link(self, job_id: str) -> str:
        return f"{self.url}/#/job/running/{job_id}/overview"

    def cancel(self, job_id: str) -> None:
        self._ask("PATCH", f"jobs/{job_id}?mode=cancel")
