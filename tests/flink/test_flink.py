"""Builds on a real Flink, with parallelism 2 and Python workers in processes of their own: `make flink-test`."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time

import grpc
import pytest
from apache_beam.metrics import monitoring_infos
from apache_beam.portability.api import beam_job_api_pb2, beam_job_api_pb2_grpc

import motionshards
from tests.cluster_inputs import FLAGS, write_rigs
from tests.stores import LOOPBACK, free_port, new_bucket
from tests.support import build, failures, public_hashes

JARS = os.environ.get("MOTIONSHARDS_FLINK_JARS")
pytestmark = pytest.mark.skipif(not JARS, reason="run by make flink-test")
_JAVA_PACKAGES = ("lang", "util", "nio", "net", "io", "util.concurrent", "util.concurrent.atomic")


@contextlib.contextmanager
def serving(command, port, log):
    # The worker pool starts a bare `python`.
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    with log.open("w") as output:
        server = subprocess.Popen(
            command, stdout=output, stderr=output, env=os.environ | {"PATH": path}, start_new_session=True
        )
    try:
        deadline = time.monotonic() + 600
        while True:
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            with contextlib.suppress(ConnectionRefusedError), socket.create_connection((LOOPBACK, port)):
                break
            time.sleep(0.2)
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@pytest.fixture(scope="module")
def gcs():
    return new_bucket("gs")


@pytest.fixture(scope="module")
def flink(tmp_path_factory, gcs):
    """The flags that send a build to Flink. The bucket comes first, so that workers inherit its address."""
    folder, job_port, pool_port = tmp_path_factory.mktemp("flink"), free_port(), free_port()
    job_server = [
        *("java", "-Xmx2g", "-XX:TieredStopAtLevel=1", f"-Djava.io.tmpdir={folder}"),
        *(f"--add-opens=java.base/java.{name}=ALL-UNNAMED" for name in _JAVA_PACKAGES),
        *("-cp", f"{JARS}/*", "org.apache.beam.runners.flink.FlinkJobServerDriver"),
        *("--flink-master=[local]", f"--job-host={LOOPBACK}", f"--job-port={job_port}"),
        *("--artifact-port=0", "--expansion-port=0"),
    ]
    pool = [sys.executable, "-m", "apache_beam.runners.worker.worker_pool_main", f"--service_port={pool_port}"]
    with serving(job_server, job_port, folder / "flink.log"), serving(pool, pool_port, folder / "pool.log"):
        yield [
            *("--runner=FlinkRunner", f"--job_endpoint={LOOPBACK}:{job_port}", "--parallelism=2"),
            *("--environment_type=EXTERNAL", f"--environment_config={LOOPBACK}:{pool_port}"),
            "--environment_cache_millis=30000",
            "--experiments=disable_logging_submission_environment",
        ]


@pytest.fixture(scope="module")
def rigs(tmp_path_factory):
    return write_rigs(tmp_path_factory.mktemp("rigs"))


def counted(flink, counter):
    """What Flink has counted, over all its jobs."""
    [endpoint] = [flag.partition("=")[2] for flag in flink if flag.startswith("--job_endpoint")]
    with grpc.insecure_channel(endpoint) as channel:
        service = beam_job_api_pb2_grpc.JobServiceStub(channel)
        return sum(
            monitoring_infos.extract_counter_value(metric)
            for job in service.GetJobs(beam_job_api_pb2.GetJobsRequest()).job_info
            for metric in service.GetJobMetrics(
                beam_job_api_pb2.GetJobMetricsRequest(job_id=job.job_id)
            ).metrics.attempted
            if metric.labels.get("NAME") == counter
        )


def test_flink_gives_the_local_bytes_and_goes_on_past_a_bad_episode(flink, tmp_path):
    rigs = write_rigs(tmp_path / "rigs")
    (rigs / "lab+1/Fri 09:43/left.mp4").write_bytes(b"no video")
    assert build(rigs, "--output", tmp_path / "local", *FLAGS) == 3
    assert build(rigs, "--output", tmp_path / "flink", *FLAGS, *flink) == 3
    assert public_hashes(tmp_path / "flink") == public_hashes(tmp_path / "local")
    assert [line["episode"] for line in failures(tmp_path / "flink")] == ["lab+1/Fri 09:43"]
    assert "scene_flow" in motionshards.open_dataset(tmp_path / "flink")[3]

    write_rigs(tmp_path / "mended")
    (tmp_path / "mended/lab+1/Fri 09:43/left.mp4").replace(rigs / "lab+1/Fri 09:43/left.mp4")
    before = counted(flink, "samples_computed")
    assert build(rigs, "--output", tmp_path / "flink", *FLAGS, *flink) == 0
    assert counted(flink, "samples_computed") - before == 2
    assert len(motionshards.open_dataset(tmp_path / "flink")) == 6


def test_workers_search_a_bucket_and_write_to_it(flink, gcs, rigs, tmp_path, monkeypatch):
    monkeypatch.setattr("beam_pipeline.building.FOLDERS_TO_SHARE", 2)
    assert build(rigs, "--output", tmp_path / "local", *FLAGS) == 0
    assert build(gcs.upload(rigs, "rigs"), "--output", f"{gcs.uri}/out", *FLAGS, *flink) == 0
    assert public_hashes(gcs.download("out", tmp_path / "flink")) == public_hashes(tmp_path / "local")


def test_a_worker_that_lacks_a_model_stops_the_job_before_any_episode(flink, rigs, tmp_path, capsys):
    assert build(rigs, "--output", tmp_path, "--flow", "not_installed:Flow", *flink) == 2
    assert "--flow not_installed:Flow cannot be imported" in capsys.readouterr().err
    assert not (tmp_path / "staging").exists()
