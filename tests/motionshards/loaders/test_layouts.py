import io
import json
import tarfile

import numpy as np
import pytest
from PIL import Image
from torch.utils.data import DataLoader

import motionshards
from motionshards import storage
from motionshards.errors import DatasetError, StoreError, UsageError
from motionshards.exports.driver import export
from motionshards.exports.options import ExportOptions
from motionshards.loaders import EvalStream, TrainStream, Window, collate
from tests.made_datasets import clips, numbered, write_dataset
from tests.stores import DOWN, bucket  # noqa: F401
from tests.support import build, panning_video


def foreign_members(key, timesteps):
    files = {name: io.BytesIO() for name in ("points.npy", "rgb_000.png", "segmentation_000.png")}
    np.save(files["points.npy"], np.full((timesteps, 4, 3), timesteps, np.float16))
    Image.new("RGBA", (3, 2), (10, 20, 30, 255)).save(files["rgb_000.png"], "png")
    Image.fromarray(np.uint16([[0, 256, 1], [0, 0, 0]])).save(files["segmentation_000.png"], "png")
    description = json.dumps({"key": key, "timestep_names": list(map(str, range(timesteps)))})
    return {"json": description.encode(), "notes.txt": b"?"} | {name: file.getvalue() for name, file in files.items()}


@pytest.fixture
def foreign(tmp_path):
    """A PointZero folder from Python's own tar writer, with names too long for a plain header."""
    for component, lengths in {"cloth": [10, 7, 10], "rope": [10]}.items():
        for folder in ("data", "manifests/shards"):
            (tmp_path / folder / component / "train").mkdir(parents=True)
        with tarfile.open(tmp_path / f"data/{component}/train/shard-0.tar", "w") as tar:
            tar.add(tmp_path / "manifests", "./folder", recursive=False)
            for number, timesteps in enumerate(lengths):
                for name, data in foreign_members(f"{component}{number}", timesteps).items():
                    header = tarfile.TarInfo(f"./{'x' * 120}{number}.{name}")
                    header.size = len(data)
                    tar.addfile(header, io.BytesIO(data))
        manifest = tmp_path / f"manifests/shards/{component}/train/shard-0.json"
        manifest.write_text(json.dumps({"trajectories": len(lengths)}))
    return tmp_path


def keys(samples):
    return sorted(sample["meta"]["key"] for sample in samples)


def test_a_foreign_pointzero_folder(foreign):
    samples = list(EvalStream(foreign))
    assert keys(samples) == ["cloth0", "cloth1", "cloth2", "rope0"]
    assert samples[1]["points"].shape == (7, 4, 3)
    assert samples[1]["rgb"].tolist() == [[[[10, 20, 30]] * 3] * 2]
    assert samples[1]["segmentation"].tolist() == [[[False, True, True], [False] * 3]]
    assert collate(samples)["frame_mask"].sum(1).tolist() == [10, 7, 10, 10]
    ten = list(TrainStream(foreign, epoch_samples=3, timesteps=10, fields=["points"]))
    assert (keys(ten), set(ten[0])) == (["cloth0", "cloth2", "rope0"], {"meta", "points"})
    with pytest.raises(UsageError, match="4 samples with another number of timesteps"):
        TrainStream(foreign, epoch_samples=3, timesteps=range(11, 20))
    with pytest.raises(UsageError, match="no windows"):
        EvalStream(foreign, window=Window(2))


@pytest.mark.parametrize("kept_bytes", [0, 700, 10240, 15000])
def test_a_cut_pointzero_shard_is_named_or_skipped(foreign, kept_bytes):
    shard = foreign / "data/cloth/train/shard-0.tar"
    shard.write_bytes(shard.read_bytes()[:kept_bytes])
    with pytest.raises(DatasetError, match=r"cloth/train/shard-0\.tar"):
        list(EvalStream(foreign))
    stream = EvalStream(foreign, timesteps=10, skip_damaged=True)
    assert (keys(stream), stream.left_out) == (["rope0"], {"samples in damaged shards": 3})


@pytest.mark.parametrize(
    ("lost", "left_out"),
    [
        ("data/cloth/train/shard-0.tar", {"samples in missing shards": 3}),
        ("manifests/shards/cloth/train/shard-0.json", {"shards with a damaged manifest": 1}),
    ],
)
def test_a_lost_pointzero_file_is_named_or_skipped(foreign, lost, left_out):
    (foreign / lost).unlink()
    with pytest.raises(DatasetError, match=lost):
        EvalStream(foreign)
    for stream in EvalStream(foreign, skip_damaged=True), TrainStream(foreign, epoch_samples=1, skip_damaged=True):
        assert (keys(stream), stream.left_out) == (["rope0"], left_out)
    assert keys(EvalStream(foreign, components=["rope"])) == ["rope0"]


def test_a_pointzero_scan_is_retried_and_an_outage_is_not_damage(foreign, bucket, monkeypatch):  # noqa: F811
    remote, proxy = bucket.upload(foreign, "foreign"), bucket.proxy
    proxy.fault = lambda method, path: DOWN if ".tar" in path and len(proxy.faults) < 2 else None
    assert len(EvalStream(remote, timesteps=10)) == 3
    assert len(proxy.faults) == 2
    monkeypatch.setenv(storage.PATIENCE_VARIABLE, "0")
    proxy.fault = lambda method, path: DOWN if ".tar" in path else None
    with pytest.raises(StoreError, match="kept failing"):
        EvalStream(remote, timesteps=10, skip_damaged=True)


def test_our_pointzero_export(tmp_path):
    (clip,) = clips("e", 19, clip_frames=19, ego_motion_removed=False, quality={"valid_flow": 0.9})
    clip["tracks_3d"] = np.random.default_rng(0).random((19, 3, 3), np.float32)
    export(str(write_dataset(tmp_path / "in", [clip])), "pointzero", str(tmp_path / "out"), ExportOptions())
    _, second = EvalStream(tmp_path / "out", timesteps=10)
    assert np.array_equal(second["points"], clip["tracks_3d"][9:])
    assert np.array_equal(second["rgb"], clip["rgb"][9:10])
    assert second["meta"]["quality"] == {"valid_flow": 0.9}
    assert len(EvalStream(tmp_path / "out", quality=["valid_flow>0.8"])) == 2


def test_a_camera_tars_export_reads_as_its_dataset(tmp_path):
    samples = [*clips("task/1", 7, stride=2, language="pour"), *clips("task/1", 7, "side", stride=2)]
    for sample in samples:
        sample["depth"][:, 0, 0] = np.nan
        sample["cam_to_world"] = np.eye(4) * sample["time"][:, None, None]
        sample["action"] = {"arm.grip": sample["time"]}
    built, exported = write_dataset(tmp_path / "in", samples), tmp_path / "out"
    export(str(built), "camera-tars", str(exported), ExportOptions())
    fields = ["frame_index", "time", "rgb", "depth", "intrinsics", "cam_to_world", "action"]
    for window in (None, Window(3, stride=2, cameras=["side", "front"])):
        ours, theirs = (
            [view for each in EvalStream(uri, fields=fields, window=window) for view in each.get("views", [each])]
            for uri in (built, exported)
        )
        assert len(ours) == (6 if window else 4)
        for expected, found in zip(ours, theirs, strict=True):
            assert found.pop("meta").items() <= expected.pop("meta").items()
            np.testing.assert_equal(found, expected)
    tar = exported / "task/1/side/0000_0009.tar"
    tar.write_bytes(tar.read_bytes()[:4096])
    with pytest.raises(DatasetError, match=r"side/0000_0009\.tar"):
        list(TrainStream(exported, epoch_samples=4))


def test_a_real_build_and_an_unfinished_one(tmp_path):
    output, video = tmp_path / "out", panning_video(tmp_path / "pan.mp4")
    assert build(video, "--output", output, "--clip-frames", 5, "--store", "rgb,tracks,flow") == 0
    np.testing.assert_equal(list(EvalStream(output)), list(motionshards.open_dataset(output)))
    assert collate(list(TrainStream(output, epoch_samples=3)))["frame_mask"].sum() == 14
    (sample,) = EvalStream(output, window=Window(2, stride=11), fields=["flow", "flow_valid"])
    flow, valid = sample["views"][0]["flow"], sample["views"][0]["flow_valid"]
    np.testing.assert_allclose(np.median(flow[valid], axis=0), [-11, 0], atol=0.5)
    assert not valid[..., :9].any()
    (output / "dataset.json").unlink()
    with pytest.raises(DatasetError, match="no build has finished"):
        EvalStream(output)
    with pytest.raises(DatasetError, match="neither"):
        EvalStream(tmp_path)


def test_forked_workers_read_an_object_store(foreign, tmp_path_factory, bucket):  # noqa: F811
    built = write_dataset(tmp_path_factory.mktemp("built"), numbered(5))
    remote = TrainStream([bucket.upload(built, "built"), bucket.upload(foreign, "foreign")], epoch_samples=9)
    found = DataLoader(remote, batch_size=None, num_workers=2, multiprocessing_context="fork", timeout=60)
    local = TrainStream([built, foreign], epoch_samples=9)
    assert [each["meta"]["key"] for each in found] == [each["meta"]["key"] for each in local]
