import json
import shutil

import cv2
import fsspec
import numpy as np
import pytest
from PIL import Image

from motionshards.building.running.decoding import open_episode
from motionshards.clip import Failure
from motionshards.errors import EpisodeError, UsageError
from motionshards.geometry.lens import Lens
from motionshards.schema.episode import Camera, Episode, EpisodeRef
from motionshards.sources.annotations.applying import annotate
from motionshards.sources.annotations.file import AnnotationFile
from motionshards.sources.lenses import undistorted
from tests.object_scenes import (
    SIZE,
    decoded,
    joined_masks,
    planned,
    true_masks,
    write_annotation,
    write_images,
    write_scene,
)
from tests.support import panning_video

CUP = {"name": "cup", "frame": 0, "box": [10, 20, 41, 51]}


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scene") / "recordings"
    write_scene(folder / "a")
    shutil.copytree(folder / "a", folder / "b")
    return folder


def items_with(recordings, folder, images=None, settings=(), **content):
    if images is not None:
        write_images(folder / "a" / "front", images)
        content["masks"] = "front/*.png"
    write_annotation(folder / "a", **content)
    return decoded(recordings, annotations=folder, **{"clip_frames": 7, **dict(settings)})[1]


def test_own_masks_are_cut_strided_and_resized_like_the_frames(recordings, tmp_path):
    settings = {"size": 48, "frame_stride": 2, "clip_frames": 4}
    clips = items_with(recordings, tmp_path, true_masks(), settings, objects=[{"name": "cup"}])
    assert np.array_equal(joined_masks(clips), true_masks()[::2, ::2, ::2])
    assert [clip.meta["object_names"] for clip in clips] == [["cup", "object 2"]] * 2


def with_palette(ids):
    image = Image.fromarray(ids)
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    return image


@pytest.mark.parametrize(
    "saved",
    [
        with_palette,
        lambda ids: ids.astype(np.uint16),
        lambda ids: np.dstack([ids, ids, ids, np.full_like(ids, 255)]),
        lambda ids: ids.repeat(2, axis=0).repeat(2, axis=1),
    ],
)
def test_ids_survive_the_usual_ways_to_save_them(recordings, tmp_path, saved):
    assert np.array_equal(joined_masks(items_with(recordings, tmp_path, map(saved, true_masks()))), true_masks())


@pytest.mark.parametrize("white", [True, np.uint8(255)])
def test_black_and_white_masks_are_one_object(recordings, tmp_path, white):
    clips = items_with(recordings, tmp_path, (true_masks() == 1) * white)
    assert np.array_equal(joined_masks(clips), true_masks() == 1)
    assert clips[0].meta["object_names"] == ["object 1"]


def test_an_object_that_shows_late_is_named_in_the_first_clip(recordings, tmp_path):
    ids = true_masks()
    ids[-1, 0, 0] = 3
    assert len(items_with(recordings, tmp_path, ids)[0].meta["object_names"]) == 3


def soft(ids):
    return cv2.GaussianBlur((ids == 1) * np.uint8(255), (0, 0), 1.5)


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (true_masks()[1:], "matches 12 files, but the camera has 13 frames"),
        (true_masks()[:, :50], "128x50, another shape"),
        (true_masks() * np.uint16(200), "holds the value 400"),
        (true_masks()[..., None] * np.uint8([100, 0, 0]), "is a colour image"),
        (true_masks()[..., None] * np.uint8([0, 0, 0, 100]), "by transparency"),
        (np.where(true_masks() == 2, np.uint8(255), true_masks()), '"mask_ignore": 255'),
        (list(map(soft, true_masks())), "have soft edges"),
    ],
)
def test_masks_that_cannot_be_ids_fail_the_episode(recordings, tmp_path, images, message):
    (failure,) = items_with(recordings, tmp_path, images)
    assert message in failure.reason


def test_queries_reach_their_clips_in_stored_pixels(recordings, tmp_path):
    first, second = items_with(recordings, tmp_path, None, {"size": 48}, queries=[[0, 20.5, 30.5], [9.0, 100.5, 80.5]])
    assert first.fields["queries"].tolist() == [[0, 10, 15]]
    assert second.fields["queries"].tolist() == [[3, 50, 40]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"object": [CUP]}, 'unknown key "object"; did you mean "objects"?'),
        ({"objects": [{"name": "cup", "frame": 0, "bbox": [1, 2, 9, 9]}]}, 'object 1 has the unknown key "bbox"'),
        ({"objects": [CUP | {"box": [10, 20, 200, 51]}]}, '"cup" has the box [10, 20, 200, 51], which reaches off'),
        ({"objects": [CUP | {"box": [50, 50, 20, 20]}]}, 'state "units" and "box_format"'),
        ({"objects": [CUP | {"box": [0.1, 0.2, 0.5, 0.6]}]}, "which is empty"),
        ({"objects": [CUP | {"box": [1, 2, 3]}]}, '"box" must be four numbers'),
        ({"objects": [CUP | {"frame": 13}]}, '"cup" is at frame 13, but the frames are 0 to 12'),
        ({"objects": [CUP | {"frame": True}]}, '"frame" must be a number'),
        ({"objects": [CUP | {"frame": None}]}, 'needs "frame"'),
        ({"objects": [CUP | {"points": [[5, 96]]}]}, "(5, 96), which is off the 128x96 picture"),
        ({"objects": [{"name": "cup", "frame": 0}]}, 'needs a "box" or "points"'),
        ({"objects": [{"frame": 0}]}, 'object 1 needs "name"'),
        ({"objects": ["cup"]}, "object 1 must be a JSON object"),
        ({"objects": [CUP, CUP]}, "given twice in frame 0"),
        ({"queries": [[0.5, 1, 1]]}, "a query is at frame 0.5"),
        ({"queries": [[0, float("nan"), 1]]}, '"queries" must be a list'),
        ({"queries": [[0, 0.25, 0.5]]}, '"units": "fractions"'),
        ({"objects": [CUP | {"role": "agent"}, CUP | {"frame": 1, "role": "object"}]}, "another role"),
        ({"masks": "nothing/*.png"}, "matches no file"),
        ({"camera": "frnot"}, "is named after no camera; the cameras are front"),
    ],
)
def test_a_wrong_file_fails_its_episode_by_name(recordings, tmp_path, content, message):
    (failure,) = items_with(recordings, tmp_path, **content)
    assert isinstance(failure, Failure)
    assert message in failure.reason
    assert str(tmp_path / "a") in failure.reason


def test_episodes_without_a_file_are_counted_and_files_without_an_episode_are_named(recordings, tmp_path):
    for folder in "a", "c/d", "a/front", ".hidden":
        write_annotation(tmp_path / folder)
    matches = planned(recordings, annotations=tmp_path)[1].tally.annotations
    assert (matches.annotated, matches.without, matches.strays) == (1, 1, (str(tmp_path / "c/d/front.json"),))
    with pytest.raises(UsageError, match="is not a folder"):
        planned(recordings, annotations=tmp_path / "absent")


def test_only_a_change_of_an_episodes_own_annotations_changes_its_fingerprint(recordings, tmp_path):
    def fingerprints():
        return [ref.fingerprint for ref in planned(recordings, annotations=tmp_path)[1].to_do]

    seen = [fingerprints()]
    assert seen[0] == [ref.fingerprint for ref in planned(recordings)[1].to_do]
    write_images(tmp_path / "a" / "front", true_masks())
    for name in "cup", "cap":
        write_annotation(tmp_path / "a", objects=[{"name": name}], masks="front/*.png")
        seen.append(fingerprints())
    write_annotation(tmp_path / "a", objects=[{"name": "cap"}], masks="front/*.png")
    assert fingerprints() == seen[-1]
    write_images(tmp_path / "a" / "front", [0 * true_masks()[0]])
    assert [len(set(each)) for each in zip(*seen, fingerprints(), strict=True)] == [4, 1]


def test_annotations_may_lie_on_another_store(recordings, tmp_path):
    items_with(recordings, tmp_path, true_masks())
    fsspec.filesystem("memory").put(str(tmp_path), "memory://annotations-test", recursive=True)
    assert np.array_equal(joined_masks(decoded(recordings, annotations="memory://annotations-test")[1]), true_masks())


def test_annotations_move_with_the_undistorted_picture(tmp_path):
    intrinsics = np.array([[90.0, 0, 63.5], [0, 90, 47.5], [0, 0, 1]])
    camera = Camera("front", SIZE, np.arange(13.0), None, intrinsics=intrinsics)
    episode = Episode((undistorted(camera, Lens("plumb_bob", (-0.25, 0.03, 0, 0)), "here"),))
    corners = [[0, 11.5, 21.5], [0, 7.5, 17.5]]
    write_images(tmp_path / "front", true_masks())
    write_annotation(tmp_path, masks="front/*.png", queries=corners)
    (moved,) = annotate(episode, EpisodeRef("", (), annotations=(str(tmp_path / "front.json"),)), str(tmp_path)).cameras
    ids = moved.objects.read_masks(np.array([0]), SIZE)[0]
    assert np.abs(moved.queries - corners).max() > 2
    assert [ids[round(y), round(x)] for _, x, y in moved.queries] == [1, 0]
    write_annotation(tmp_path, objects=[CUP])
    rows, columns = np.nonzero(ids == 1)
    box = (
        annotate(episode, EpisodeRef("", (), annotations=(str(tmp_path / "front.json"),)), str(tmp_path))
        .cameras[0]
        .objects.prompts[0]
        .box
    )
    assert box == pytest.approx([columns.min(), rows.min(), columns.max(), rows.max()], abs=1.2)


def cameras_of(recordings, folder):
    job, plan = planned(recordings, annotations=folder)
    return [open_episode(job, ref).cameras[0] for ref in sorted(plan.to_do, key=lambda ref: ref.id)]


def test_one_file_serves_every_episode_that_has_none_of_its_own(recordings, tmp_path):
    write_annotation(tmp_path, objects=[CUP, CUP | {"name": "arm", "role": "agent"}])
    write_annotation(tmp_path / "b", objects=[CUP])
    shared, own = (camera.objects for camera in cameras_of(recordings, tmp_path))
    assert (shared.names, shared.roles, own.names) == (("cup", "arm"), (None, "agent"), ("cup",))


@pytest.mark.parametrize(
    ("keys", "box", "query"),
    [
        ({"box_format": "xywh"}, [31.5, 23.5, 32, 48], [3, 63.5, 23.5]),
        ({"units": "fractions", "box_format": "cxcywh"}, [0.375, 0.5, 0.25, 0.5], [3, 0.5, 0.25]),
        ({"units": "thousandths", "first_frame": 1}, [250, 250, 500, 750], [4, 500, 250]),
    ],
)
def test_other_conventions_give_the_same_pixels(recordings, tmp_path, keys, box, query):
    write_annotation(tmp_path, objects=[{"name": "cup", "frame": query[0], "box": box}], queries=[query], **keys)
    camera = cameras_of(recordings, tmp_path)[0]
    [prompt] = camera.objects.prompts
    assert (prompt.frame, prompt.box.tolist()) == (3, [31.5, 23.5, 63.5, 71.5])
    assert camera.queries.tolist() == [[3, 63.5, 23.5]]


def test_an_ignored_value_marks_no_object(recordings, tmp_path):
    clips = items_with(recordings, tmp_path, np.where(true_masks() == 2, np.uint8(255), true_masks()), mask_ignore=255)
    assert np.array_equal(joined_masks(clips), true_masks() == 1)


@pytest.mark.parametrize("path", ["a/camera/color/image.json", "a/camera_color_image.json", "camera_color_image.json"])
def test_a_camera_with_slashes_in_its_name_finds_its_file(tmp_path, path):
    (tmp_path / "in/a").mkdir(parents=True)
    panning_video(tmp_path / "in/a/v.mp4")
    (tmp_path / "in/a/episode.json").write_text(json.dumps({"cameras": {"/camera/color/image": {"frames": "v.mp4"}}}))
    (tmp_path / "notes" / path).parent.mkdir(parents=True)
    (tmp_path / "notes" / path).write_text('{"queries": [[0, 5, 6]]}')
    assert cameras_of(tmp_path / "in", tmp_path / "notes")[0].queries.tolist() == [[0, 5, 6]]


def test_a_large_file_of_wrong_points_is_refused_at_the_first(tmp_path):
    write_annotation(tmp_path, objects=[{"name": "cup", "frame": 0, "points": [["1", "2"]] * 1000}] * 100)
    given = AnnotationFile.read(str(tmp_path / "front.json"))
    with pytest.raises(EpisodeError, match='object 1: "points" must be') as caught:
        given.entries()
    assert caught.value.__cause__.error_count() == 1
