"""The pass that tells the agent from the objects, and what it does to a sample."""

import json

import numpy as np
import pytest
from PIL import Image

from motionshards import label
from motionshards.geometry.masks import pixels_at
from motionshards.labels.objects.roster import role_of
from motionshards.loaders import EvalStream
from motionshards.models.manipulation.finding import find
from motionshards.models.manipulation.records import Told
from motionshards.models.manipulation.regions import grown, iou, runs, shrunk
from motionshards.schema.fields import AGENT, BACKGROUND, OBJECT
from tests.object_scenes import COLOUR_SEGMENTER, decoded, joined_masks, labelled, write_annotation, write_images
from tests.pick_and_place import GRASPED, LIFTED, PLACED, RATE_HZ, TWO_MOVES, from_the_wrist, pick_and_place
from tests.support import build


def clips_of(folder, rgb, camera=None, **settings):
    write_images(folder / "recordings" / "a" / "rgb", rgb)
    cameras = {"front": {"frames": "rgb/*.png", "fps": RATE_HZ, **(camera or {})}}
    (folder / "recordings" / "a" / "episode.json").write_text(json.dumps({"cameras": cameras}))
    return labelled(*decoded(folder / "recordings", **{"store": "tracks,masks", **settings}))


def under(ids, fields):
    return pixels_at(ids, fields["queries"][:, 0], fields["queries"][:, 1:])


@pytest.mark.parametrize(("sway_px", "mount", "frames_a_key"), [(0, "fixed", 2), (6, "head", 1)])
def test_the_arm_and_the_block_are_found_without_help(sway_px, mount, frames_a_key):
    rgb, ids = pick_and_place(sway_px=sway_px, frames_a_key=frames_a_key)
    sample = label(rgb, fps=RATE_HZ * frames_a_key, store="masks,tracks")
    meta = sample["meta"]
    assert (meta["object_names"], meta["object_roles"]) == (["agent", "moved object 1"], [AGENT, OBJECT])
    assert (meta["mount"], meta["agent_found"], meta["moved_objects"]) == (mount, True, [2])
    assert min(iou(sample["masks"] == id, ids == id) for id in (1, 2)) > 0.75
    assert np.array_equal(sample["tracks_object"], under(sample["masks"], sample))
    for role in BACKGROUND, AGENT, OBJECT:
        on_it = under(ids, sample) == role
        assert on_it.mean() > 0.25
        assert (sample["tracks_role"][on_it] == role).mean() > 0.9
    moving = np.flatnonzero(sample["object_moving"][:, 0]) / frames_a_key
    assert moving[[0, -1]] == pytest.approx((LIFTED, PLACED), abs=1.5)


def test_the_summary_counts_what_was_found_and_loaders_select_by_it(tmp_path, capsys):
    rgb, _ = pick_and_place()
    for name, frames in ("busy", rgb), ("still", rgb[[0] * 12]):
        write_images(tmp_path / "in" / name / "rgb", frames)
        cameras = {"front": {"frames": "rgb/*.png", "fps": RATE_HZ}}
        (tmp_path / "in" / name / "episode.json").write_text(json.dumps({"cameras": cameras}))
    assert build(tmp_path / "in", "--output", tmp_path / "out", "--store", "masks", "--workers", 1) == 0
    said = capsys.readouterr().out
    for line in "agent     found in 1 episode", "object    found in 1 episode", "object    not found in 1 episode":
        assert line in said
    for found, expected in ((), ["busy", "still"]), ("agent", ["busy"]), (["agent", "object"], ["busy"]):
        assert [each["meta"]["episode"] for each in EvalStream(tmp_path / "out", found=found)] == expected


def test_roles_hold_in_clips_in_which_the_block_rests_and_links_are_shared(tmp_path):
    rgb, ids = pick_and_place(frames_a_key=2)
    clips = clips_of(tmp_path, rgb, {"fps": 2 * RATE_HZ}, clip_frames=16, link_points=30)
    assert iou(joined_masks(clips) == 2, ids == 2) > 0.75
    assert [clip.fields["object_moving"].any() for clip in clips] == [False, True, True, False]
    for clip in clips:
        assert clip.meta["object_names"] == ["agent", "moved object 1"]
        assert min(clip.meta["role_counts"][role] for role in ("background", "agent", "object")) > 60
    before, after = clips[0].fields, clips[1].fields
    assert np.array_equal(before["queries"][-30:, 1:], after["queries"][-60:-30, 1:])
    assert np.bincount(before["tracks_role"][-30:])[:3].min() >= 8


def test_a_named_object_is_never_background_and_the_agent_is_still_found(tmp_path):
    rgb, ids = pick_and_place()
    given = (ids == 2).astype(np.uint8)
    given[:, 108:120, 160:180] = 2
    write_images(tmp_path / "annotations" / "a" / "ids", given)
    write_annotation(tmp_path / "annotations" / "a", masks="ids/*.png", objects=[{"name": "block"}, {"name": "mat"}])
    [clip] = clips_of(tmp_path, rgb, annotations=tmp_path / "annotations")
    assert np.array_equal(clip.fields["masks"], given)
    assert (clip.fields["tracks_role"][under(given, clip.fields) > 0] == OBJECT).all()
    assert clip.meta["role_counts"]["agent"] > 60
    assert clip.fields["object_moving"].any(axis=0).tolist() == [True, False]


def test_the_pass_gives_the_segmenter_its_prompts():
    rgb, ids = pick_and_place()
    rgb[ids == 1] += np.uint8([0, 120, 0])
    rgb[ids == 0] = rgb[ids == 0].mean(axis=1, keepdims=True)
    sample = label(rgb, fps=RATE_HZ, segmenter=COLOUR_SEGMENTER)
    assert (sample["meta"]["object_names"], sample["meta"]["mask_source"]) == (["agent", "moved object 1"], "automatic")
    assert np.array_equal(sample["masks"], ids)
    assert sample["object_moving"][[5, 17, 27], 0].tolist() == [False, True, False]


def test_only_a_name_made_of_the_agents_words_is_the_agents_unless_a_role_is_stated():
    assert {role_of(name, None) for name in ["left hand", "robot_arm", "Gripper 2"]} == {AGENT}
    assert {role_of(name, None) for name in ["hand towel", "toy robot", "handle", "left", "12"]} == {OBJECT}
    assert (role_of("robot", "object"), role_of("tongs", "agent")) == (OBJECT, AGENT)


@pytest.mark.parametrize("most_keys", [160, 20])
def test_two_blocks_keep_their_ids_in_one_stretch_or_in_several(most_keys, monkeypatch):
    monkeypatch.setattr("motionshards.labels.objects.survey._MOST_KEYS", most_keys)
    rgb, ids = pick_and_place(TWO_MOVES)
    sample = label(rgb, fps=RATE_HZ, store="masks")
    assert sample["meta"]["object_roles"] == [AGENT, OBJECT, OBJECT]
    for id in 2, 3:
        own = np.bincount(sample["masks"][ids == id]).argmax()
        assert iou(sample["masks"] == own, ids == id) > 0.8


def test_a_block_that_is_put_back_where_it_was_is_found():
    rgb, ids = (np.concatenate([each, each[::-1], each[:10]]) for each in pick_and_place())
    [block] = find(rgb, np.arange(len(rgb)) / RATE_HZ, Told("fixed")).things
    assert iou(block.masks, ids == 2) > 0.8
    assert len(runs(block.moving)) == 2


def test_a_wrist_camera_is_told_by_its_pictures_and_so_is_what_it_carries():
    rgb, ids = from_the_wrist()
    sample = label(rgb, fps=RATE_HZ, store="masks,tracks", random_points=10)
    assert (sample["meta"]["mount"], sample["meta"]["object_roles"]) == ("wrist", [AGENT, OBJECT])
    assert iou(sample["masks"] == 1, ids == 1) > 0.85
    assert iou(sample["masks"][GRASPED:] == 2, ids[GRASPED:] == 2) > 0.75
    assert np.flatnonzero(sample["object_moving"])[0] == pytest.approx(GRASPED, abs=1.5)


def test_a_stated_mount_overrules_the_pass(tmp_path):
    [clip] = clips_of(tmp_path, pick_and_place()[0], {"mount": "head"}, store="masks")
    assert (clip.meta["mount"], clip.meta["moved_objects"]) == ("head", [2])


def test_a_box_is_followed_without_a_segmenter(tmp_path):
    rgb, ids = pick_and_place()
    write_annotation(tmp_path / "annotations" / "a", objects=[{"name": "block", "frame": 3, "box": [40, 80, 60, 100]}])
    [clip] = clips_of(tmp_path, rgb, annotations=tmp_path / "annotations", store="masks")
    assert clip.meta["object_names"] == ["block", "agent"]
    assert iou(clip.fields["masks"] == 1, ids == 2) > 0.75


def test_keypoints_make_an_arm_that_never_moves_the_agent():
    rgb, ids = (np.repeat(each[10:11], 12, axis=0) for each in pick_and_place())
    reach = np.stack([grown(each == 1, 3).astype(np.uint8) + shrunk(each == 1, 3) for each in ids])
    assert not find(rgb, np.arange(12) / RATE_HZ, Told()).agent.any()
    assert iou(find(rgb, np.arange(12) / RATE_HZ, Told(reach=reach)).agent, ids == 1) > 0.6


@pytest.mark.parametrize("size", [(16, 16), (131, 43)])
@pytest.mark.parametrize("mount", [None, "wrist", "head"])
def test_blank_and_noisy_pictures_of_any_size_give_no_object(size, mount):
    noise = np.random.default_rng(0).integers(0, 256, (8, *size[::-1], 3), np.uint8)
    for rgb in noise, 0 * noise, noise[:2]:
        found = find(rgb, np.arange(len(rgb)) / RATE_HZ, Told(mount))
        assert found.agent.shape == rgb.shape[:3]
        assert not found.things


def test_the_real_cube_is_the_object_and_the_arm_is_not_even_at_a_small_stored_size(shared):
    folder = shared("data/manipulation/bridge_cube")
    sample = label(folder / "video.mp4", size=64, store="masks")
    truth = np.asarray(Image.open(folder / "masks" / "0015.png"))
    for id in AGENT, OBJECT:
        assert iou((sample["masks"][15] == id) & (truth[::4, ::4] != 255), truth[::4, ::4] == id) > 0.6
