import dataclasses
import json
import shutil
import subprocess
import sys
import tarfile

import numpy as np
import pytest
import webdataset

import motionshards
from beam_pipeline.cli import main
from motionshards.building.running.decoding import decode_episode
from motionshards.errors import DatasetError, UsageError
from motionshards.rendering.tabletop import tabletop
from motionshards.rendering.video_file import write_video
from motionshards.settings import Settings
from tests.recordings import egodex_episode, encode, found, rig_episode
from tests.support import build, failures, panning_frames, panning_video, public_hashes

COMMAND = [sys.executable, "-m", "beam_pipeline"]
FLAGS = ["--clip-frames", "8", "--store", "all", "--shard-size", "150kB"]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("in")
    for seed, (name, frames) in enumerate({"a.1.mp4": 20, "a_1.mp4": 12, "a_1.mov": 10, "日 #[2]/b.MP4": 30}.items()):
        panning_video(folder / name, frames, seed=seed)
    return folder


@pytest.fixture(scope="module")
def dataset(inputs, tmp_path_factory):
    output = tmp_path_factory.mktemp("out")
    assert build(inputs, "--output", output, *FLAGS) == 0
    return output


def test_stock_webdataset_reads_what_open_dataset_does(dataset):
    shards = sorted(map(str, dataset.glob("data/video/train/shard-*.tar")))
    stock, ours = (
        list(webdataset.WebDataset(shards, shardshuffle=False).decode("rgb8")),
        motionshards.open_dataset(dataset),
    )
    assert len(shards) > 2
    assert len(stock) == len(ours) == 12
    for plain, sample in zip(stock, ours, strict=True):
        assert plain["__key__"] == sample["meta"]["key"]
        assert plain["json"] == sample["meta"]
        assert not [name for name, value in plain.items() if isinstance(value, bytes)]
        np.testing.assert_array_equal(plain["tracks.npy"], sample["tracks"])
        np.testing.assert_allclose(plain["rgb.0001.jpg"], sample["rgb"][1], atol=2)
        assert np.median(sample["flow"][sample["flow_valid"]], axis=0) == pytest.approx([-1, 0], abs=0.1)


def test_manifests_describe_their_shards(dataset):
    assert (dataset / "failures.jsonl").read_bytes() == b""
    assert not (dataset / "staging").exists()
    for shard in json.loads((dataset / "dataset.json").read_text())["shards"]:
        manifest = json.loads((dataset / shard["manifest"]).read_text())
        assert manifest["sha256"] == public_hashes(dataset)[shard["path"]]
        assert manifest["bytes"] <= 150_000 or manifest["trajectories"] == 1
        with tarfile.open(dataset / shard["path"]) as tar:
            assert {member.name: [member.offset_data, member.size] for member in tar} == {
                f"{sample['key']}.{name}": place[:2]
                for sample in manifest["samples"]
                for name, place in sample["members"].items()
            }


def test_open_dataset_chooses_and_explains(dataset, tmp_path):
    chosen = motionshards.open_dataset(dataset, "train", ["video"], ["tracks", "depth"])
    assert chosen[-1].keys() == {"meta", "tracks"}
    assert chosen[-1]["meta"]["episode"] == "日 #[2]/b"
    with pytest.raises(IndexError):
        chosen[12]
    with pytest.raises(UsageError, match="no field trakcs"):
        motionshards.open_dataset(dataset, fields=["trakcs"])
    with pytest.raises(DatasetError, match=r"has no dataset\.json"):
        motionshards.open_dataset(tmp_path)


def test_two_workers_give_the_same_bytes_and_a_quiet_summary(inputs, dataset, tmp_path, monkeypatch):
    (tmp_path / "transforms.py").write_text("raise SystemExit('a file of the user, not our package')")
    (tmp_path / "site").mkdir()
    # As Beam does while it is imported without its gcp extra.
    (tmp_path / "site/sitecustomize.py").write_text("import logging; logging.basicConfig()")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    command = [sys.executable, "-P", *COMMAND[1:], "build", inputs, "--output", "out", *FLAGS, "--workers", "2"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert public_hashes(tmp_path / "out") == public_hashes(dataset)
    assert all(line.startswith("video: ") for line in run.stderr.splitlines() if line)
    assert "100%" in run.stderr
    assert "frames/s" in run.stderr
    for text in ("4 written, 0 rejected, 0 failed", "frames    72", "bytes", "decode", "tracker"):
        assert text in run.stdout
    inspected = subprocess.run([*COMMAND, "inspect", tmp_path / "out"], capture_output=True, text=True, check=True)
    assert run.stdout.splitlines()[:5] == inspected.stdout.splitlines()[:5]


def test_one_long_video_is_shared_by_two_workers_with_the_same_bytes(tmp_path):
    options = {"x264-params": "bframes=3:open-gop=1:keyint=12"}
    stamps_ms = np.cumsum(np.random.default_rng(0).integers(20, 60, 60)).tolist()
    video = encode(tmp_path / "a.mp4", panning_frames(60), stamps_ms=stamps_ms, options=options)
    job, [ref] = found([video], tmp_path / "unused", Settings(clip_frames=8))
    halves = [decode_episode(job, dataclasses.replace(ref, share=(share, 2))) for share in (0, 1)]
    assert [len(list(half)) for half in halves] == [4, 5]
    for workers in "12":
        assert build(video, "--output", tmp_path / workers, *FLAGS, "--workers", workers) == 0
    assert public_hashes(tmp_path / "2") == public_hashes(tmp_path / "1")


@pytest.mark.parametrize(
    "options",
    [
        # With no Prism at this path, DirectRunner downloads nothing and uses its own fallback.
        ["--runner", "DirectRunner", "--prism_location=/no/prism", "--workers", "2"],
        ["--direct_runner_bundle_repeat", "1"],
    ],
)
def test_other_runners_and_repeated_bundles_give_the_same_bytes(inputs, dataset, tmp_path, options):
    assert build(*options, inputs, "--output", tmp_path, *FLAGS) == 0
    assert public_hashes(tmp_path) == public_hashes(dataset)


def test_bad_episodes_are_listed_and_the_rest_is_written(tmp_path, capsys):
    task = tmp_path / "in/task"
    for number in range(7):
        egodex_episode(task / str(number), frames=5 if number == 6 else 12)
    (task / "1.mp4").unlink()
    (task / "2.hdf5").unlink()
    (task / "3.mp4").write_bytes(b"")
    for name in ("4.hdf5", "5.mp4"):
        (task / name).write_bytes((task / name).read_bytes()[:1500])
    assert build(tmp_path / "in", "--output", tmp_path / "out") == 3
    causes = ["1.mp4 is missing", "2.hdf5 is missing", "3.mp4 is empty", "4.hdf5 cannot be", "5.mp4", "--min-frames"]
    for number, (line, cause) in enumerate(zip(failures(tmp_path / "out"), causes, strict=True), 1):
        assert (line["episode"], line["kind"]) == (f"task/{number}", "rejected" if number == 6 else "failed")
        assert cause in line["reason"]
    [sample] = motionshards.open_dataset(tmp_path / "out")
    assert sample["tracks"].shape == (12, 14 + 25 + 249, 2)
    assert "1 written, 1 rejected, 5 failed" in capsys.readouterr().out


def test_tracks_of_a_rendered_scene_match_the_truth_in_clips_of_any_length(tmp_path):
    view = tabletop((640, 360))["wrist"]
    write_video(tmp_path / "a.mp4", map(view.rgb, range(18)))
    for clip_frames in ("2", "3", "9", "17", "episode"):
        output = tmp_path / clip_frames
        assert build(tmp_path / "a.mp4", "--output", output, "--clip-frames", clip_frames, "--size", "120") == 0
        for sample in motionshards.open_dataset(output):
            _, xy, visible = view.resized(tuple(sample["meta"]["size"])).tracks(
                sample["queries"], sample["frame_index"]
            )
            assert np.median(np.linalg.norm(sample["tracks"] - xy, axis=-1)[visible]) < 0.3
            assert (sample["tracks_visible"] == visible).mean() > 0.85


def test_the_real_egodex_episodes(shared, tmp_path):
    assert build(shared("data/egodex"), "--output", tmp_path, "--workers", "2") == 0
    samples = motionshards.open_dataset(tmp_path)
    assert sum(len(sample["rgb"]) - 1 for sample in samples) == 391 - 3
    first = samples[0]
    assert (first["rgb"].shape, first["tracks"].shape) == ((48, 224, 398, 3), (48, 288, 2))
    assert first["tracks_visible"].mean() > 0.7


def test_inputs_of_two_sources_become_two_components(tmp_path):
    egodex_episode(tmp_path / "ego/task/0")
    assert build(tmp_path / "ego", panning_video(tmp_path / "a.mp4"), "--output", tmp_path / "out") == 0
    assert [sample["meta"]["component"] for sample in motionshards.open_dataset(tmp_path / "out")] == [
        "egodex",
        "video",
    ]


def test_videos_beside_a_rig_are_not_passed_over_in_silence(tmp_path, capsys):
    panning_video(rig_episode(tmp_path / "in/rig") / "extra/its_own.mp4")
    panning_video(tmp_path / "in/loose/a.mp4")
    assert build(tmp_path / "in", "--output", tmp_path / "out", "--dry-run") == 0
    assert f"not built as video, though laid out so: 1 folder, such as {tmp_path}/in/loose" in capsys.readouterr().err


def test_a_dry_run_counts_and_writes_nothing(inputs, tmp_path, capsys):
    assert build(inputs, "--output", tmp_path / "out", "--dry-run", "--min-frames", "11", "--limit", "3") == 0
    assert not (tmp_path / "out").exists()
    printed = capsys.readouterr().out
    for text in ("3 to build", "1 would be rejected", "32 in 2 samples", "0% of episodes", "about"):
        assert text in printed


def test_verify_names_each_bad_shard(dataset, tmp_path, capsys):
    copy = shutil.copytree(dataset, tmp_path / "copy")
    assert main(["verify", str(copy), "--decode"]) == 0
    flipped, short, gone, padded, *_ = sorted(copy.glob("data/*/*/*.tar"))
    data = bytearray(flipped.read_bytes())
    data[600] ^= 1
    flipped.write_bytes(data)
    short.write_bytes(short.read_bytes()[:-2000])
    gone.unlink()
    padded.write_bytes(padded.read_bytes()[:-1] + b"x")
    assert main(["verify", str(copy)]) == 1
    printed = capsys.readouterr().out
    assert [line.split("/")[3][:16] for line in printed.splitlines() if line.startswith("bad")] == [
        shard.name for shard in (flipped, short, gone, padded)
    ]
    with pytest.raises(DatasetError, match=flipped.name):
        motionshards.open_dataset(copy)[0]
