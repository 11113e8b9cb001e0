import io
import json
import tarfile

import numpy as np
import webdataset

from motionshards import open_dataset
from motionshards.dataset.members import decode_image
from tests.support import build, panning_video


def read_tar(path):
    with tarfile.open(path) as tar:
        return {member.name.split(".", 1)[1]: tar.extractfile(member).read() for member in tar}


def test_entries_hold_the_true_depth_and_poses(rig, views, export, tmp_path):
    assert export(rig, "camera-tars", tmp_path) == 0
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert manifest["sequences"] == {"pour/3": ["0000_0019.tar", "0018_0024.tar"]}
    assert manifest["info"] == {"stride": 1}
    assert manifest["episodes"]["pour/3"]["cameras"] == ["left", "wrist"]

    entries, view = read_tar(tmp_path / "pour/3/wrist/0018_0024.tar"), views["wrist"]
    assert len(entries) == 1 + 6 * 3
    assert json.loads(entries["metadata.json"])["resolution"] == [144, 256]
    clip = next(s for s in open_dataset(rig) if (s["meta"]["camera"], s["frame_index"][0]) == ("wrist", 18))
    np.testing.assert_array_equal(decode_image(entries["rgb.(3,1).21.jpg"]), clip["rgb"][3])
    depth = np.load(io.BytesIO(entries["depth.(3,1).21.npz"]))["depth"]
    np.testing.assert_allclose(depth[4:], view.depth_m(21)[4:], rtol=0.002)
    assert (depth[:4, :4] == 0).all()
    lowdim = dict(np.load(io.BytesIO(entries["lowdim.(3,1).21.npz"])))
    assert (lowdim["camera"], lowdim["timestep"], lowdim["language"]) == ("wrist", 21, "slide the card")
    np.testing.assert_allclose(lowdim["time"], 21 / 15)
    np.testing.assert_allclose(lowdim["extrinsics"], view.cam_to_world(21), atol=1e-9)
    np.testing.assert_allclose(lowdim["intrinsics"], view.intrinsics)

    tars = [str(path) for path in sorted(tmp_path.glob("pour/3/left/*.tar"))]
    samples = list(webdataset.WebDataset(tars, shardshuffle=False).decode("rgb8"))
    assert [sample["__key__"] for sample in samples] == ["0000_0019", "0018_0024"]
    assert samples[1]["rgb.(0,0).18.jpg"].shape == (144, 256, 3)


def test_cameras_are_cut_to_what_they_share(export, tmp_path, capsys):
    for episode, (count, fps) in {"shorter": (13, 30), "slower": (22, 10)}.items():
        folder = tmp_path / "raw" / episode
        folder.mkdir(parents=True)
        panning_video(folder / "a.mp4", 22)
        panning_video(folder / "b.mp4", count, fps=fps)
        cameras = {"a": {"frames": "a.mp4"}, "b": {"frames": "b.mp4"}}
        (folder / "episode.json").write_text(json.dumps({"cameras": cameras}))
    flags = ("--store", "rgb", "--clip-frames", 5, "--frame-stride", 2)
    assert build(tmp_path / "raw", "--output", tmp_path / "in", *flags) == 0
    assert export(tmp_path / "in", "camera-tars", tmp_path / "out") == 0
    manifest = json.loads((tmp_path / "out/manifest.json").read_text())
    assert manifest["sequences"]["shorter"] == ["0000_0009.tar", "0008_0013.tar"]
    assert manifest["info"] == {"stride": 2}
    images = [name for name in read_tar(tmp_path / "out/shorter/a/0008_0013.tar") if name.startswith("rgb")]
    assert images == ["rgb.(0,0).8.jpg", "rgb.(1,0).10.jpg", "rgb.(2,0).12.jpg"]
    assert manifest["sequences"]["slower"] == ["0000_0009.tar", "0008_0017.tar", "0016_0021.tar"]
    said = capsys.readouterr().out
    assert "left out 4 frames: another camera ends sooner" in said
    assert "the tars have no depth entries" in said
