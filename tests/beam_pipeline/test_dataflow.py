"""run_dataflow.sh, and the job that it describes. No test reaches Dataflow: the job is written as a template."""

import json
import os
import subprocess
import sys
import types
from pathlib import Path
from unittest import mock

import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability import common_urns
from apache_beam.portability.api import beam_runner_api_pb2
from apache_beam.runners.dataflow.dataflow_runner import DataflowPipelineResult
from beam_pipeline.steps.label import Label

from beam_pipeline import cluster, launch
from beam_pipeline.cli import main
from beam_pipeline.runners import Runner
from motionshards.building.job import make_job
from motionshards.errors import StoreError, UsageError
from tests.cluster_inputs import FLAGS, write_rigs
from tests.stores import new_bucket
from tests.support import build, panning_video, public_hashes
from tests.tools import tool

SCRIPT = Path(__file__).parents[2] / "run_dataflow.sh"
IMAGE = "images.example/lab/worker:1"
REQUIRED = ("--project=my-lab", "--region", "us-central1", "--temp", "gs://lab/temp", "--image", IMAGE)
GPU = "type:nvidia-l4;count:1;install-nvidia-driver:latest"
ODD = "gs://lab/AUTOLab+5d05/Fri Jul  7 09:42:23/it's $(a) `b` *;=.mp4"


def script(*arguments, **environment):
    environment = os.environ | {"PYTHON": sys.executable} | environment
    return subprocess.run([SCRIPT, *map(str, arguments)], capture_output=True, text=True, env=environment)


def commands(*arguments):
    """The words of each command that a dry run prints, as a shell reads them."""
    printed = script("--dry-run", *REQUIRED, *arguments)
    assert printed.returncode == 0, printed.stderr
    return [
        subprocess.check_output(["bash", "-c", rf"printf '%s\0' {line}"], text=True).split("\0")[:-1]
        for line in printed.stdout.splitlines()
    ]


def offline(folder):
    """With these, Beam looks up neither credentials nor buckets."""
    return [
        *("--no_auth", "--dataflow_endpoint=http://localhost:9", f"--template_location={folder}/job.json"),
        *(f"--temp_location={folder}", f"--staging_location={folder}"),
        "--experiments=disable_logging_submission_environment",
    ]


@pytest.fixture
def describe(tmp_path):
    """The job, and its graph, for the script's options. Any file stands for the weights, which are only hashed."""
    gcs = new_bucket("gs")
    rigs = gcs.upload(write_rigs(tmp_path / "rigs"), "a+b: c")
    gcs.put("weights", b"weights")
    models = ["--flow=lab:Flow", "--tracker=examples.plug_ins:LucasKanade", f"--flow-weights={gcs.uri}/weights"]

    def run(*options):
        [command] = commands(rigs, "--output", f"{gcs.uri}/out", *options, "--", *models, *offline(tmp_path))
        assert command[:3] == [sys.executable, "-m", "beam_pipeline"]
        assert main(command[3:]) == 0
        assert not list(gcs.download("out", tmp_path / "out").iterdir())
        graph = beam_runner_api_pb2.Pipeline.FromString((tmp_path / "pipeline.pb").read_bytes())
        return json.loads((tmp_path / "job.json").read_text()), graph.components

    return run


def accelerators(graph):
    """For each top-level step, the GPUs that its user code asks for."""
    found = {}
    for step in graph.transforms.values():
        if step.spec.urn == common_urns.primitives.PAR_DO.urn:
            hints = graph.environments[step.environment_id].resource_hints
            hint = hints.get(common_urns.resource_hints.ACCELERATOR.urn, b"").decode()
            found.setdefault(step.unique_name.split("/")[0], set()).add(hint)
    return found


def test_the_job_has_the_gpu_the_image_and_the_options(describe):
    job, graph = describe("--threads", "6", "--max-workers=40")
    environment = job["environment"]
    [pool], options = environment["workerPools"], environment["sdkPipelineOptions"]["options"]
    assert environment["serviceOptions"] == [f"worker_accelerator={GPU}"]
    assert {each["containerImage"] for each in pool["sdkHarnessContainerImages"]} == {IMAGE}
    assert (pool["machineType"], pool["diskSizeGb"]) == ("g2-standard-4", 200)
    assert pool["autoscalingSettings"]["maxNumWorkers"] == 40
    assert "no_use_multiple_sdk_containers" not in environment["experiments"]
    assert (options["project"], options["region"]) == ("my-lab", "us-central1")
    assert (options["sdk_location"], options["number_of_worker_harness_threads"]) == ("container", 6)
    assert job["name"].startswith("motionshards-")
    assert set().union(*accelerators(graph).values()) == {""}


@pytest.mark.parametrize(
    ("steps", "on_gpus"),
    [
        ("labelling", {"Decode", "Label(depth)", "Label(flow)", "Label(tracks)", "Label(scene_flow)", "Stage"}),
        ("models", {"Label(depth)", "Label(flow)", "Label(tracks)"}),
    ],
)
def test_gpus_go_to_the_chosen_steps_and_the_check(describe, steps, on_gpus):
    job, graph = describe("--gpu-steps", steps)
    asked = accelerators(graph)
    assert not job["environment"].get("serviceOptions")
    assert all(
        asked[step] == {GPU.replace("count:1", "count:1;machine_type:g2-standard-4")}
        for step in (*on_gpus, "CheckWorker")
    )
    assert all(asked[step] == {""} for step in ("Discover", "Deal", "Settle", "Pack"))
    if steps == "models":
        assert all(asked[step] == {""} for step in ("Decode", "Label(scene_flow)", "Stage"))
    assert ({"ToGpus", "FromGpus"} <= asked.keys()) == (steps == "models")


def test_clips_survive_the_shuffle_around_the_models(tmp_path, monkeypatch):
    rigs = write_rigs(tmp_path / "rigs")
    assert build(rigs, "--output", tmp_path / "fused", *FLAGS) == 0
    # No GPU is here, so the CPU flow is declared to need one.
    monkeypatch.setattr(Label, "on_gpu", property(lambda step: step.name == "flow"))
    assert build(rigs, "--output", tmp_path / "split", *FLAGS, "--experiments=shuffle_around_models") == 0
    assert public_hashes(tmp_path / "split") == public_hashes(tmp_path / "fused")


@pytest.fixture
def built(tmp_path):
    """A finished dataset, the arguments that would replace it, and a function that gives its files."""
    arguments = [panning_video(tmp_path / "a.mp4"), "--output", tmp_path / "out"]
    assert build(*arguments) == 0
    return [*arguments, "--overwrite"], lambda: {
        file: file.read_bytes() for file in (tmp_path / "out").rglob("*") if file.is_file()
    }


def test_a_description_or_a_wrong_call_leaves_the_dataset_alone(built, tmp_path, capsys):
    arguments, files = built
    before = files()
    dataflow = ["--runner=DataflowRunner", "--project=my-lab", "--region=us-central1", "--no_auth"]
    image, local = f"--sdk_container_image={IMAGE}", offline(tmp_path)
    hint = f"--resource_hints=accelerator={GPU}"
    for flags, status, message in [
        ([*dataflow, *local, image], 0, "described, not started"),
        ([*dataflow, *local[:2], "--dry_run=true", "--temp_location=gs://lab/temp", image], 0, "not started"),
        ([*dataflow, *local], 2, "workers need this package"),
        ([*dataflow, *local[:2], image], 2, "workers cannot reach"),
        ([*dataflow, *local, image, "--dataflow_job_file=job"], 2, "mutually exclusive"),
        ([*dataflow, *local, image, hint, f"--dataflow_service_options=worker_accelerator={GPU}"], 2, "not both"),
        ([hint], 2, "only Dataflow"),
    ]:
        assert build(*arguments, *flags) == status
        assert message in capsys.readouterr().err
        assert files() == before


def test_the_first_steps_refuse_another_release_and_a_template(tmp_path):
    with pytest.raises(UsageError, match="rebuild their image"):
        launch._check_worker("found", make_job(tmp_path, "video"), True, "0.0.0")
    with pytest.raises(StoreError, match="not from a template"):
        list(launch._read_found(str(tmp_path / "found")))


def test_the_script_passes_shellcheck():
    subprocess.run([tool("shellcheck"), SCRIPT], check=True)


def test_odd_paths_survive_a_dry_run_and_a_real_one(tmp_path):
    arguments = (ODD, "@my list.txt", f"--output={ODD} out", "--", "--component", "a b")
    [described] = commands(*arguments)
    assert described[4:7] == [ODD, "@my list.txt", f"--output={ODD} out"]
    assert described[-2:] == ["--component", "a b"]
    recorder = tmp_path / "my python"
    recorder.write_text("#!/bin/sh\nprintf '%s\\n' \"$@\"\nexit 3\n")
    recorder.chmod(0o755)
    ran = script(*REQUIRED, *arguments, PYTHON=str(recorder))
    assert (ran.returncode, ran.stdout.splitlines()) == (3, described[1:])


def test_zed_builds_and_pushes_its_own_target(tmp_path):
    interpreter = tmp_path / "python"
    beam = next(line for line in SCRIPT.with_name("requirements-image.txt").open() if "apache-beam==" in line)
    arguments = ("--dry-run", *REQUIRED, ODD, "--output=gs://lab/out", "--build", "--zed", "--weights")
    interpreter.write_text(f"#!/bin/sh\necho 3.11 {beam.partition('==')[2]}")
    interpreter.chmod(0o755)
    building, pushing, submitting = script(*arguments, PYTHON=str(interpreter)).stdout.splitlines()
    assert building.startswith("docker build")
    assert rf"--target=zed --build-arg=WEIGHTS=flow\ tracker --tag={IMAGE}" in building
    assert pushing.split() == ["docker", "push", "--", IMAGE]
    assert "--depth=zed" in submitting.split()

    interpreter.write_text("#!/bin/sh\necho 3.12 2.0.0")
    refused = script(*arguments, PYTHON=str(interpreter))
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "has 3.12 2.0.0" in refused.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("gs://a/b", "--output is required"),
        ("--output gs://a/c", "at least one INPUT"),
        ("gs://a/b --output gs://a/c --check", "name no INPUT"),
        ("gs://a/b --output", "--output needs a value"),
        ("gs://a/b --output /data", "not in a bucket"),
        ("/data --output gs://a/c", "cannot reach the input /data"),
        ("gs://a/b --output gs://a/c --temp s3://a", "must start with gs://"),
        ("gs://a/b --output gs://a/c --threads 0", "not a positive number"),
        ("gs://a/b --output gs://a/c --size 224", "go after --"),
        ("gs://a/b --output gs://a/c --weights", "goes with --build"),
        ("gs://a/b --output gs://a/c --gpu-steps some", "choose all, labelling or models"),
        ("gs://a/b --output gs://a/c --gpu-steps models --zed", "needs a GPU for decoding"),
    ],
)
def test_wrong_arguments_run_nothing(arguments, message):
    refused = script("--dry-run", *REQUIRED, *arguments.split())
    assert (refused.returncode, refused.stdout) == (2, "")
    assert message in refused.stderr


def test_the_check_is_the_demo_on_one_worker():
    [command] = commands("--check", "--output", "gs://lab/check")
    assert command[3:6] == ["demo", "--output=gs://lab/check", "--preset=gpu"]
    assert "--max_num_workers=1" in command


@pytest.mark.parametrize("flag", ["--flow-weights", "--calibration", "--annotations"])
def test_a_local_file_is_refused_before_a_job_is_submitted(tmp_path, capsys, flag):
    bucket = new_bucket("gs")
    bucket.put("in/a.mp4", b"a video")
    (tmp_path / "camera.json").write_text('{"cameras": {"camera": {"intrinsics": [[9, 0, 9], [0, 9, 9], [0, 0, 1]]}}}')
    local = tmp_path if flag == "--annotations" else tmp_path / "camera.json"
    dataflow = ["--runner=DataflowRunner", "--project=my-lab", "--region=us-central1", *offline(tmp_path)[:2]]
    flags = ["--flow=examples.plug_ins:Farneback", f"--sdk_container_image={IMAGE}", flag, local]
    assert build(f"{bucket.uri}/in", "--output", f"{bucket.uri}/out", *dataflow, *flags) == 2
    assert f"{flag} {local}: Dataflow's workers cannot reach" in capsys.readouterr().err


def test_the_job_is_shown_and_an_interruption_cancels_it(capsys):
    result = mock.create_autospec(DataflowPipelineResult, instance=True)
    result.job_id.return_value, result.wait_until_finish.side_effect = "2026-01", KeyboardInterrupt
    options = PipelineOptions(["--project=my-lab", "--region=us-central1"])
    with pytest.raises(KeyboardInterrupt):
        cluster.run_on_cluster(
            types.SimpleNamespace(options=options, run=lambda: result), Runner((), "DataflowRunner", 1)
        )
    result.cancel.assert_called_once_with()
    printed = capsys.readouterr().err
    assert "https://console.cloud.google.com/dataflow/jobs/us-central1/2026-01?project=my-lab" in printed
    assert "gcloud dataflow jobs cancel 2026-01 --region=us-central1 --project=my-lab" in printed
