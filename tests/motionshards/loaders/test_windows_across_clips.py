"""What a window joins where it runs from one clip into the next: tracks, worlds, actions and meta."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from motionshards.dataset import dense
from motionshards.errors import UsageError
from motionshards.geometry.camera import rigid
from motionshards.geometry.worlds import Similarity
from motionshards.loaders import EvalStream, Window, collate
from tests.made_datasets import change_record, clips, only, write_dataset


def views(folder, window, **options):
    return [each["views"][0] for each in EvalStream(folder, window=window, **options)]


def with_links(sample, last_frame):
    """After one unlinked track, two for each boundary, in an order of the clip's own. A track is at (frame, its id)."""
    f = sample["frame_index"]
    boundaries = [frame for frame in (f[0], f[-1]) if 0 < frame < last_frame]
    ids = np.array([-1, *(10 * frame + k for frame in boundaries for k in ((0, 1) if frame == f[0] else (1, 0)))])
    tracks = np.stack(np.broadcast_arrays(f[:, None], ids), axis=-1).astype(np.float32)
    t = np.where(ids < 0, 0, ids // 10 - f[0])
    sample["meta"]["query_counts"] = {"keypoints": 0, "grid": 1, "random": 0, "given": 0, "link": len(ids) - 1}
    return sample | {
        "queries": np.column_stack([t, tracks[t, range(len(ids))]]).astype(np.float32),
        "tracks": tracks,
        "tracks_visible": np.ones(tracks.shape[:2], bool),
        "tracks_confidence": np.ones(tracks.shape[:2], np.float32),
        "tracks_3d": tracks[..., [0, 1, 1]],
        "tracks_id": ids,
        "tracks_role": np.where(t > 0, 2 * (ids % 2), 1 * (ids % 2)).astype(np.uint8),
        "tracks_object": (ids % 2).astype(np.uint8),
        "masks": sample["rgb"][..., 0],
    }


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    """Clips of frames 0 to 4, 4 to 8, 8 to 12 and 12 to 14."""
    return write_dataset(tmp_path_factory.mktemp("linked"), [with_links(each, 14) for each in clips("e", 15)], 2)


@pytest.mark.parametrize("window", [Window(4), Window(5), Window(3, stride=2), Window(11), Window(2, stride=9)])
def test_windows_start_everywhere_and_hold_the_tracks_that_cross_their_boundaries(linked, window):
    found = views(linked, window)
    assert len(found) == 16 - window.span
    for view in found:
        f, ids, seen = view["frame_index"], view["tracks_id"], view["tracks_visible"]
        crossed = [frame for frame in (4, 8, 12) if f[0] < frame < f[-1]]
        assert view["masks"][:, 0, 0].tolist() == f.tolist()
        if not crossed:
            assert ids[0] == -1
            continue
        assert ids.tolist() == [10 * frame + k for frame in crossed for k in (0, 1)]
        assert view["meta"]["query_counts"] == {"keypoints": 0, "grid": 0, "random": 0, "given": 0, "link": len(ids)}
        assert view["tracks_role"].tolist() == view["tracks_object"].tolist() == (ids % 2).tolist()
        assert np.array_equal(seen, np.abs(f[:, None] - ids // 10) <= 4)
        assert np.array_equal(view["tracks"][..., 0], f[:, None].clip(ids // 10 - 4, ids // 10 + 4))
        assert (view["tracks"][..., 1] == ids).all()
        assert np.array_equal(view["tracks_confidence"] > 0, seen)
        assert np.array_equal(np.isfinite(view["tracks_3d"][..., 0]), seen)
        t = view["queries"][:, 0].astype(int)
        assert np.array_equal(view["queries"][:, 1:], view["tracks"][t, range(len(ids))])
        assert window.stride > 1 or f[t].tolist() == (ids // 10).tolist()


def test_tracks_are_joined_even_if_their_ids_are_not_asked_for_and_batch_with_masks(linked):
    windows = list(EvalStream(linked, window=Window(4), fields=["tracks", "tracks_object", "masks"]))
    (batch,) = collate(windows[1:3])["views"]
    assert batch["tracks"][1, :, 1].tolist() == [[2, 41], [3, 41], [4, 41], [5, 41]]
    assert batch["track_mask"].tolist() == [[True] * 3, [True, True, False]]
    assert (batch["masks"].shape, batch["tracks_object"].shape) == ((2, 4, 6, 16), (2, 3))


def test_a_window_decodes_only_its_own_frames(linked, monkeypatch):
    stream, decoded, decode = EvalStream(linked, window=Window(3), subsample=4), [], dense._decode_run
    monkeypatch.setattr(
        dense, "_decode_run", lambda arrays, out, *rest: decoded.append(len(out)) or decode(arrays, out, *rest)
    )
    assert len(list(stream)) == 4
    assert sum(decoded) == 4 * (3 + 2 + 2)


def test_meta_and_added_fields_are_cut_to_the_window(tmp_path):
    samples = only(clips("e", 9, added_fields={"speed": "pair", "square": "frame", "first": "clip"}))
    for sample in samples:
        f = sample["frame_index"]
        sample["meta"] |= {"tasks": [f"task {n}" for n in f], "pose_failures": {"1": f"frame {f[1]}"}}
        sample["meta"] |= {"frame_keys": ["words"], "words": list(map(str, f))}
        sample |= {"speed": f[:-1] + 0.5, "square": f**2, "first": f[:1]}
    write_dataset(tmp_path, samples)
    change_record(tmp_path, "rig", added_fields=samples[0]["meta"]["added_fields"])
    with pytest.raises(UsageError, match="fields without speed"):
        views(tmp_path, Window(3, stride=2))
    view = views(tmp_path, Window(3, stride=2), fields=["square", "first"])[3]
    assert view["meta"]["tasks"] == ["task 3", "task 5", "task 7"]
    assert view["meta"]["words"] == ["3", "5", "7"]
    assert view["meta"]["pose_failures"] == {"1": "frame 5"}
    assert [view[name].tolist() for name in ("square", "first")] == [[9, 25, 49], [0]]
    assert views(tmp_path, Window(3))[3]["speed"].tolist() == [3.5, 4.5]


def true_poses(f):
    return rigid(Rotation.from_rotvec(np.outer(f, [0.1, 0.2, -0.1])).as_matrix(), np.outer(f, [0.3, 0, 0.1]))


def estimated(scales):
    """Each clip has a world and a unit of its own. The first one's are the true ones."""
    for number, (sample, scale) in enumerate(zip(clips("e", 13, pose_source="estimated"), scales, strict=True)):
        sample = with_links(sample, 12)
        own = Similarity(scale, true_poses(np.array([5 * number]))[0])
        if set(scales) != {1}:
            marks = {
                end: [[x, 0, sample["depth"][t, 0, 0] * scale] for x in (0, 4, 8)]
                for end, t in (("first", 0), ("last", -1))
            }
            sample["meta"] |= {"metric_scale": False, "pose_landmarks": marks}
        sample |= {name: sample[name] * scale for name in ("depth", "scene_flow")}
        yield sample | {
            "cam_to_world": own.poses(true_poses(sample["frame_index"])),
            "tracks_3d": own.points(sample["tracks_3d"]),
        }


@pytest.mark.parametrize("scales", [(1, 1, 1), (1, 3, 2)])
@pytest.mark.parametrize("window", [Window(12), Window(2, stride=11)])
def test_estimated_clips_are_put_into_the_first_ones_world_and_scale(tmp_path, scales, window):
    write_dataset(tmp_path, estimated(scales))
    view = views(tmp_path, window)[0]
    f, seen = view["frame_index"], view["tracks_visible"]
    np.testing.assert_allclose(view["cam_to_world"], true_poses(f), atol=1e-9)
    np.testing.assert_allclose(view["depth"][:, 0, 0], f + 1, rtol=1e-3)
    np.testing.assert_allclose(view["tracks_3d"][seen], view["tracks"][seen][:, [0, 1, 1]], atol=1e-3)
    if window.stride == 1:
        np.testing.assert_allclose(view["scene_flow"][:, 0, 0, 2], f[:-1] / 1000, rtol=1e-5)
    np.testing.assert_array_equal(views(tmp_path, window, fields=["depth"])[0]["depth"], view["depth"])


@pytest.mark.parametrize(("scales", "depth_known"), [((1, 1, 1), True), ((1, 3, 2), False)])
def test_what_lies_past_a_boundary_without_a_pose_is_unknown(tmp_path, scales, depth_known):
    samples = list(estimated(scales))
    samples[1]["cam_to_world"][-1] = np.nan
    samples[2]["intrinsics"] = 2 * np.eye(3)
    (view,) = views(write_dataset(tmp_path, samples), Window(13))
    assert np.isfinite(view["cam_to_world"]).any(axis=(1, 2)).tolist() == [True] * 8 + [False] * 5
    assert np.isnan(view["tracks_3d"][9:]).all()
    assert np.isfinite(view["depth"][:, 0, 0]).tolist() == [True] * 8 + [depth_known] * 5
    assert [each[0][0] for each in view["meta"]["frame_intrinsics"]] == [1] * 8 + [2] * 5


def test_action_chunks_run_past_the_pictures_and_are_masked_at_the_end(tmp_path):
    samples = [
        each | {"action": {"x": each["frame_index"]}, "state": {"x": each["frame_index"]}} for each in clips("e", 11)
    ]
    samples[1]["meta"]["quality"] = {"valid_flow": 0}
    write_dataset(tmp_path, samples)
    for view in views(tmp_path, Window(2, stride=2, action_frames=7, action_stride=1)):
        wanted = view["frame_index"][0] + np.arange(7)
        assert view["action"]["x"].tolist() == wanted.clip(max=10).tolist()
        assert view["action_mask"].tolist() == (wanted <= 10).tolist()
        assert view["state"]["x"].tolist() == view["frame_index"].tolist()
    window = Window(1, stride=2, action_frames=5)
    stream = EvalStream(tmp_path, window=window, fields=["rgb", "action"], quality="valid_flow>0 or unknown")
    (batch,) = collate(list(stream)[:1])["views"]
    assert batch["action"]["x"].tolist() == [[0, 2, 4, 4, 4]]
    assert (batch["action_mask"].tolist(), batch["frame_mask"].shape) == ([[True] * 3 + [False] * 2], (1, 1))
