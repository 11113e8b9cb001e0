"""Builds on a Flink cluster by the command in docs/scale.md, with an S3 stand-in as the storage: `make flink-test`."""

import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from apache_beam.metrics import monitoring_infos
from apache_beam.portability.api import beam_job_api_pb2
from google.protobuf import json_format

import motionshards
from tests.cluster_inputs import FLAGS, write_rigs
from tests.flink.servers import Cluster, wait_until
from tests.stores import LOOPBACK, free_port, new_bucket
from tests.support import build, failures, panning_video, public_hashes

JARS = os.environ.get("MOTIONSHARDS_FLINK_JARS")
pytestmark = pytest.mark.skipif(not JARS, reason="run by make flink-test")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    new_bucket("s3")  # Starts the store, so that the workers inherit its address.
    with Cluster(JARS, tmp_path_factory.mktemp("flink")) as cluster:
        cluster.start()
        yield cluster


@pytest.fixture
def bucket():
    return new_bucket("s3")


@pytest.fixture
def command(cluster, bucket):
    """The manual's arguments, which build raw/ into shards/, and then those that differ on this small cluster."""
    manual = (Path(__file__).parents[2] / "docs/scale.md").read_text().replace("\\\n", "")
    [line] = re.findall(r"^motionshards build (.*FlinkRunner.*)", manual, re.MULTILINE)
    return [
        *shlex.split(line.replace("s3://lab", bucket.uri)),
        *("--preset=cpu", "--parallelism=2", "--sdk_worker_parallelism=1"),
        *(f"--flink_master={cluster.address}", f"--flink_job_server_jar={cluster.job_jar}"),
    ]


def counted(cluster, job, counter):
    accumulators = cluster.ask(f"jobs/{job['jid']}/accumulators")["user-task-accumulators"]
    [metrics] = [each["value"] for each in accumulators if each["name"] == "__metricscontainers"]
    attempted = json_format.Parse(metrics, beam_job_api_pb2.GetJobMetricsResponse()).metrics.attempted
    return sum(monitoring_infos.extract_counter_value(each) for each in attempted if each.labels.get("NAME") == counter)


def test_a_wrong_address_is_reported_before_anything_is_removed(command, bucket, tmp_path, capsys):
    panning_video(tmp_path / "raw/a.mp4")
    assert build(bucket.upload(tmp_path / "raw", "raw"), "--output", f"{bucket.uri}/shards") == 0
    before = public_hashes(bucket.download("shards", tmp_path / "before"))
    assert build(*command, "--overwrite", f"--flink_master={LOOPBACK}:{free_port()}") == 1
    assert "does not answer as a Flink job manager" in capsys.readouterr().err
    assert public_hashes(bucket.download("shards", tmp_path / "after")) == before


def test_flink_gives_the_local_bytes_and_goes_on_past_a_bad_episode(cluster, command, bucket, tmp_path):
    rigs = write_rigs(tmp_path / "raw")
    (rigs / "lab+1/Fri 09:43/left.mp4").write_bytes(b"no video")
    assert build(bucket.upload(rigs, "raw"), "--output", tmp_path / "local", *FLAGS) == 3
    assert build(*command, *FLAGS) == 3
    assert public_hashes(bucket.download("shards", tmp_path / "flink")) == public_hashes(tmp_path / "local")
    assert [line["episode"] for line in failures(tmp_path / "flink")] == ["lab+1/Fri 09:43"]
    assert counted(cluster, cluster.jobs()[-1], "samples_computed") == 4


def test_a_worker_that_lacks_a_model_stops_the_job_before_any_episode(command, bucket, tmp_path, capsys):
    bucket.upload(write_rigs(tmp_path), "raw")
    assert build(*command, "--flow", "not_installed:Flow") == 2
    assert "--flow not_installed:Flow cannot be imported" in capsys.readouterr().err
    assert not any(method == "PUT" and "/staging/" in path for method, path, _ in bucket.proxy.requests)


def test_ctrl_c_cancels_the_job(cluster, command, bucket, tmp_path):
    bucket.upload(write_rigs(tmp_path), "raw")
    launch = [sys.executable, "-m", "beam_pipeline", "build", *command]
    with subprocess.Popen(launch, stderr=subprocess.PIPE, text=True) as launcher:
        announced = next(line for line in launcher.stderr if line.startswith("Flink job"))
        launcher.send_signal(signal.SIGINT)
        assert "the cluster has accepted the cancellation" in launcher.stderr.read()
    assert launcher.returncode == 1
    assert cluster.jobs()[-1]["jid"] in announced
    wait_until(lambda: cluster.jobs()[-1]["end-time"] > 0, "the job to end")
    assert cluster.jobs()[-1]["state"] == "CANCELED"


def test_raft_gives_the_local_bytes_in_two_commits_though_a_task_manager_dies(
    cluster, command, bucket, shared, tmp_path, monkeypatch
):
    """This leaves the cluster with one task manager, so it comes last."""
    for number in range(6):
        panning_video(tmp_path / f"raw/day{number % 2}/{number}.mp4", count=3, size=(128, 128), seed=number)
    bucket.put("raft.safetensors", shared("models/raft_small.safetensors").read_bytes())
    flags = [
        *("--flow=raft-small", f"--flow-weights={bucket.uri}/raft.safetensors", "--store=rgb,flow"),
        *("--min-frames=3", "--clip-frames=2", "--commit-every=4"),
    ]
    assert build(bucket.upload(tmp_path / "raw", "raw"), "--output", tmp_path / "local", *flags) == 0
    assert len(motionshards.open_dataset(tmp_path / "local")) == 12

    staged, jobs_before = [], len(cluster.jobs())

    def kill_halfway_through_the_first_job(method, path):
        if method == "PUT" and "/staging/" in path:
            staged.append(path)
            if len(staged) == 6:  # Of eight clips and four episodes' markers.
                cluster.machines["second"].kill()

    bucket.proxy.fault = kill_halfway_through_the_first_job
    monkeypatch.setattr("beam_pipeline.building.FOLDERS_TO_SHARE", 2)
    assert build(*command, *flags) == 0
    assert public_hashes(bucket.download("shards", tmp_path / "flink")) == public_hashes(tmp_path / "local")

    first, second = cluster.jobs()[jobs_before:]
    assert (first["state"], second["state"]) == ("FINISHED", "FINISHED")
    assert cluster.ask(f"jobs/{first['jid']}/exceptions")["exceptionHistory"]["entries"]
    assert cluster.ask("overview")["taskmanagers"] == 1
    assert any(method == "PUT" and "/.scratch/rounds-" in path for method, path, _ in bucket.proxy.requests)
    assert not list((tmp_path / "flink").glob("state/.scratch/*"))
    for name in ("first", "second"):  # Each one's own workers ran, and fetched the weights.
        assert list(cluster.machines[name].folder.glob("cache/motionshards/weights/*.safetensors"))
