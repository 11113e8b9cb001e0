import dataclasses
import shutil

import numpy as np
import pytest

from motionshards import open_dataset
from motionshards.labels.masks import add_masks
from motionshards.models.interfaces import Masks
from motionshards.schema.errors import EpisodeError, UsageError
from motionshards.settings import Settings
from tests.object_scenes import (
    COLOUR_SEGMENTER,
    ColourSegmenter,
    decoded,
    joined_masks,
    labelled,
    true_masks,
    write_annotation,
    write_scene,
)
from tests.support import build, failures

# The second prompt is on a frame that a stride of 2 drops.
OBJECTS = [{"name": "cup", "frame": 0, "box": [10, 20, 41, 51]}, {"name": "lid", "frame": 9, "points": [[100, 80]]}]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("masks")
    write_scene(folder / "recordings" / "a")
    write_annotation(folder / "annotations" / "a", objects=OBJECTS)
    return folder


def clips_of(inputs, **settings):
    usual = {"annotations": inputs / "annotations", "segmenter": COLOUR_SEGMENTER, "clip_frames": 5, "store": "masks"}
    return decoded(inputs / "recordings", **usual | settings)


def test_objects_are_followed_through_every_clip_both_ways_and_only_once(inputs):
    model = ColourSegmenter(None)
    clips = labelled(*clips_of(inputs, frame_stride=2, clip_frames=3, size=48), masks=model)
    assert np.array_equal(joined_masks(clips), true_masks()[::2, ::2, ::2])
    assert [clip.meta["object_names"] for clip in clips] == [["cup", "lid"]] * 3
    assert model.frames_seen == 8 + 6


def test_frames_between_key_frames_are_filled_in_and_a_resumed_build_gets_the_same(inputs):
    job, clips = clips_of(inputs, segment_every=4)
    shares = []
    clips = [dataclasses.replace(clip, on_progress=shares.append) for clip in clips]
    found, truth = joined_masks(labelled(job, clips)), true_masks()
    assert (found != truth).sum(axis=(1, 2)).max() < 0.05 * (truth[0] > 0).sum()
    assert sum(shares) == pytest.approx(1)
    assert np.array_equal(labelled(job, clips[2:])[0].fields["masks"], found[8:])


def test_a_failed_camera_is_not_segmented_again_for_each_clip(inputs):
    class Strays(ColourSegmenter):
        def segment(self, rgb, prompts, memory):
            return Masks(super().segment(rgb, prompts, memory).ids + 3)

    (job, clips), model = clips_of(inputs, seed=1), Strays(None)
    for clip in clips:
        with pytest.raises(EpisodeError, match=r"ids other than 0 and those of its prompts, \[1, 2\]"):
            add_masks(clip, model, job.settings)
    assert model.frames_seen == 8


def test_a_build_stores_masks_says_what_it_will_do_and_notices_a_changed_file(inputs, tmp_path, capsys):
    shutil.copytree(inputs, tmp_path, dirs_exist_ok=True)
    write_scene(tmp_path / "recordings" / "b")
    write_annotation(tmp_path / "annotations" / "b", objects=[OBJECTS[1] | {"frame": 99}])
    write_annotation(tmp_path / "annotations" / "c")
    arguments = [tmp_path / "recordings", "--output", tmp_path / "out", "--annotations", tmp_path / "annotations"]
    arguments += ["--segmenter", COLOUR_SEGMENTER, "--clip-frames", 7]
    assert build(*arguments) == 3
    said = capsys.readouterr()
    assert "segmenting frames: about 23 frames" in said.out
    assert "annotations: 2 episodes with a file, 0 without" in said.out
    assert "c/front.json matches no episode" in said.err
    assert [each["episode"] for each in failures(tmp_path / "out")] == ["b"]
    first, second = open_dataset(tmp_path / "out")
    assert np.array_equal(np.concatenate([first["masks"], second["masks"][1:]]), true_masks())

    write_annotation(tmp_path / "annotations" / "a", objects=OBJECTS[:1])
    shutil.rmtree(tmp_path / "recordings" / "b")
    assert build(*arguments) == 0
    assert "annotations of a changed" in capsys.readouterr().err


def test_masks_are_stored_by_default_and_with_all_only_where_there_can_be_some():
    assert not Settings(store="all").stores("masks")
    assert Settings(annotations="folder").stores("masks")
    assert Settings(segmenter="sam2-tiny", store="all").stores("masks")
    assert not Settings(segmenter="sam2-tiny", store="tracks").stores("masks")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"store": "masks"}, "needs --segmenter"),
        ({"segment_every": 2}, "need --segmenter"),
        ({"segmenter": "sam2-tiyn"}, "expected one of sam2-tiny"),
        ({"segmenter": "sam2-tiny", "segment_size": 500}, "a multiple of 128"),
        ({"segmenter": "sam2-tiny", "segmenter_weights": "file"}, "is for a plug-in"),
    ],
)
def test_wrong_settings_are_refused(settings, message):
    with pytest.raises(UsageError, match=message):
        Settings(**settings)
