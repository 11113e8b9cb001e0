from pathlib import Path

import av
import numpy as np
import pytest

from beam_pipeline.cli import main
from tests.labelled_clips import robot_clips
from tests.made_datasets import clips, only, write_dataset


def export(dataset, output, *flags):
    return main(["export", str(dataset), "--to", "mp4", "--output", str(output), *flags])


def frames_of(path):
    with av.open(str(path)) as container:
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]


def test_every_frame_of_every_camera_comes_at_its_own_time(tmp_path):
    samples = [*robot_clips("a/b", 9, "fast"), *robot_clips("a/b", 5, "slow", fps=5)]
    assert export(write_dataset(tmp_path / "in", samples), tmp_path / "out", "--layers", "rgb") == 0
    times, pictures = zip(*frames_of(tmp_path / "out/a/b.mp4"), strict=True)
    assert times == pytest.approx(np.arange(9) / 10, abs=1e-3)
    fast, slow = (np.array([picture[200, x, 0] for picture in pictures]) / 20 for x in (480, 1440))
    np.testing.assert_allclose(fast, np.arange(9), atol=0.2)
    np.testing.assert_allclose(slow[::2], np.arange(5), atol=0.2)


def test_depth_has_one_scale_through_all_clips_and_tracks_have_their_roles_colour(tmp_path):
    dataset = write_dataset(tmp_path / "in", robot_clips("e", 9))
    assert export(dataset, tmp_path / "out", "--layers", "tracks,depth") == 0
    pictures = [picture.astype(int) for _, picture in frames_of(tmp_path / "out/e.mp4")]
    depths = np.array([picture[200, 1440] for picture in pictures])
    apart = np.abs(depths[:, None] - depths).sum(axis=-1)
    assert apart[~np.eye(9, dtype=bool)].min() > 30
    # At frame 3 the agent is at pixel (3, 1). A pixel is 60 wide here, below a caption of 30.
    np.testing.assert_allclose(pictures[3][30 + 90, 210], (255, 140, 0), atol=40)


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ("trakcs", "there is no layer 'trakcs'; choose from: rgb, flow"),
        ("tracks,confidence", "would hide each other"),
        ("depth", "the layer depth needs depth"),
    ],
)
def test_layers_that_cannot_be_drawn_are_refused(tmp_path, capsys, layers, message):
    dataset = write_dataset(tmp_path / "in", only(clips("e", 3), "rgb", "tracks", "tracks_visible"))
    assert export(dataset, tmp_path / "out", "--layers", layers) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_dataset_of_the_first_release_is_drawn(tmp_path):
    [index] = (Path(__file__).parents[2] / "released/format-1").rglob("dataset.json")
    assert export(index.parent, tmp_path / "out") == 0
    videos = list((tmp_path / "out").rglob("*.mp4"))
    assert videos
    assert all(len(frames_of(video)) > 1 for video in videos)
