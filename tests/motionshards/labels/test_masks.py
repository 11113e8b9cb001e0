import re
import shutil
import sys
import types
from pathlib import Path

import numpy as np
import pytest

from motionshards import label, open_dataset
from motionshards.errors import UsageError
from motionshards.labels.objects.agent import agent_prompts
from motionshards.models.interfaces import Masks
from motionshards.settings import Settings
from tests.object_scenes import (
    COLOUR_SEGMENTER,
    ColourSegmenter,
    decoded,
    joined_masks,
    labelled,
    scene,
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
    ColourSegmenter.frames_seen = 0
    clips = labelled(*clips_of(inputs, frame_stride=2, clip_frames=3, size=48))
    assert np.array_equal(joined_masks(clips), true_masks()[::2, ::2, ::2])
    assert [clip.meta["object_names"] for clip in clips] == [["cup", "lid"]] * 3
    assert ColourSegmenter.frames_seen == 8 + 6


def test_frames_between_key_frames_are_filled_in(inputs):
    found, truth = joined_masks(labelled(*clips_of(inputs, segment_every=4))), true_masks()
    assert (found != truth).sum(axis=(1, 2)).max() < 0.05 * (truth[0] > 0).sum()


def test_a_segmenter_that_gives_stray_ids_fails_the_episode(inputs, monkeypatch):
    monkeypatch.setattr(ColourSegmenter, "segment", lambda self, rgb, prompts, memory: Masks(rgb[..., 0] | 4))
    _, [failure] = clips_of(inputs, seed=1)
    assert "ids other than 0 and those of its prompts, [1, 2]" in failure.reason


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
    assert "changed   a:" in capsys.readouterr().out
    assert [sample["meta"]["object_names"] for sample in open_dataset(tmp_path / "out")] == [["cup"]] * 2


def test_masks_are_stored_by_default_only_with_a_segmenter_or_annotations():
    assert not Settings().stores("masks")
    assert Settings(store="all").stores("masks")
    assert Settings(annotations="folder").stores("masks")
    assert Settings(segmenter="sam2-tiny", store="all").stores("masks")
    assert not Settings(segmenter="sam2-tiny", store="tracks").stores("masks")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"segment_every": 2}, "need --segmenter"),
        ({"segmenter": "sam2-tiyn"}, "expected one of sam2-tiny"),
        ({"segmenter": "sam2-tiny", "segment_size": 500}, "a multiple of 128"),
        ({"segmenter": "sam2-tiny", "segmenter_weights": "file"}, "is for a plug-in"),
    ],
)
def test_wrong_settings_are_refused(settings, message):
    with pytest.raises(UsageError, match=message):
        Settings(**settings)


def test_without_prompts_the_mover_is_found_and_its_tracks_know_it():
    sample = label(scene(), segmenter=COLOUR_SEGMENTER)
    assert (sample["meta"]["object_names"], sample["meta"]["mask_source"]) == (["moved object 1"], "automatic")
    assert np.array_equal(sample["masks"], true_masks() == 1)
    on_it = sample["tracks_object"] == 1
    assert on_it.mean() > 0.36
    assert (sample["tracks_role"][on_it] == 3).all()


def test_the_manuals_segmenter_runs(monkeypatch):
    module = types.ModuleType("manual")
    exec(
        re.search(r"```python\n(.*?)```", (Path(__file__).parents[3] / "docs/masks.md").read_text(), re.S)[1],
        vars(module),
    )
    monkeypatch.setitem(sys.modules, "manual", module)
    assert label(scene(), segmenter="manual:SameColour", store="masks")["masks"][true_masks() == 1].mean() > 0.9


def test_a_hand_is_pointed_out_with_its_arm_once_it_is_in_view():
    names = ["hip", "rightHand", "rightThumbTip", "rightIndexFingerTip", "leftHand", "leftThumbTip"]
    xy = np.tile(np.array([[5.0, 5], [50, 50], [40, 40], [60, 40], [9, 9], [9, 9]]), (3, 1, 1))
    visible = np.array([[1, 0, 1, 0, 0, 0], [1, 1, 1, 1, 0, 1], [1, 1, 1, 1, 0, 1]], bool)
    [(name, prompt)] = agent_prompts(names, np.array([0, 4, 8]), xy, visible, (100, 70)).items()
    assert (name, prompt.id, prompt.frame) == ("right hand", 1, 4)
    assert prompt.points == pytest.approx(np.array([[50, 50], [50, 43]]))
    assert prompt.box.tolist() == [37, 37, 63, 69]


def test_a_gripper_is_not_pointed_out_between_its_fingertips():
    names, xy = ["flange", "left_fingertip", "right_fingertip"], np.array([[[50.0, 10], [40, 40], [60, 40]]])
    for visible, expected in ([1, 1, 1], [[50, 10], [50, 19]]), ([0, 1, 1], [[40, 40], [60, 40]]):
        prompts = agent_prompts(names, np.array([0]), xy, np.array([visible], bool), (100, 70))
        assert prompts["gripper"].points == pytest.approx(np.array(expected))
