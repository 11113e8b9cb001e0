import http.client
import json
import signal
import subprocess
import sys
import urllib.parse
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from beam_pipeline.cli import main
from motionshards import storage
from motionshards.dataset.members import decode_image
from motionshards.geometry.camera import rigid, transform
from motionshards.viewer import space
from motionshards.viewer.scene import Eye, paint_scene
from motionshards.viewer.session import Session
from motionshards.viewer.timeline import timeline_of
from tests.labelled_clips import robot_clips
from tests.made_datasets import clips, numbered, write_dataset
from tests.pages import HOSTILE, decoded


def opened(dataset, tmp_path):
    return Session(str(dataset), str(tmp_path / "bad.txt"))


def request(port, path, method="GET", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request(method, path, headers=headers)
    reply = connection.getresponse()
    return reply.status, reply.read()


def found(session, words="", sort=""):
    while (page := session.catalogue.search(words, sort, 0))["share_read"] < 1:
        assert not page["problem"]
    return [row["episode"] for row in page["rows"]]


def test_episodes_are_found_by_id_or_task_and_sorted_worst_first(flat, tmp_path):
    session = opened(flat, tmp_path)
    assert found(session, "TABLE  wipe") == ["e2"]
    assert found(session, "e10") == ["e10"]
    assert found(session, sort="valid_flow") == ["e10", "e2", HOSTILE]


@pytest.mark.parametrize("episode", [None, "e217"])
def test_the_first_picture_needs_few_manifests_and_one_shard(tmp_path, monkeypatch, episode):
    dataset, read, plain = write_dataset(tmp_path / "in", numbered(256), per_shard=2), set(), storage.read_bytes
    monkeypatch.setattr(storage, "read_bytes", lambda uri, **span: read.add(uri) or plain(uri, **span))
    session = opened(dataset, tmp_path)
    playback = session.playback(None, episode)
    assert decode_image(session.picture(playback, 0, 0, ["tracks"])).any()
    assert playback.episode.id == (episode or "e0")
    assert sum("manifests" in uri for uri in read) <= 10
    assert sum(uri.endswith(".tar") for uri in read) == 1


def test_an_episode_that_a_later_build_added_out_of_order_is_found(tmp_path):
    dataset = write_dataset(tmp_path / "in", [*numbered(12, "m"), *numbered(2, "a")])
    assert opened(dataset, tmp_path).playback(None, "a1").episode.id == "a1"


def test_no_frame_is_skipped_when_cameras_differ_in_rate_and_start(tmp_path):
    samples = [*clips("e", 13, "a"), *clips("e", 9, "b", fps=30, delay_s=1.1)]
    playback = opened(write_dataset(tmp_path / "in", samples), tmp_path).playback(None, "e")
    assert [sorted(set(frames)) for frames in playback.frames.values()] == [list(range(13)), list(range(9))]
    assert (np.diff(playback.times) > 0).all()


def test_clips_with_estimated_poses_are_shown_in_one_world_and_apart_from_other_cameras(tmp_path):
    samples = [*robot_clips("e", 9, pose_source="estimated"), *robot_clips("e", 9, "given")]
    samples[1]["cam_to_world"][:, 0, 3] -= 4
    playback = opened(write_dataset(tmp_path / "in", samples), tmp_path).playback(None, "e")
    assert space.sight_of(playback, 0, 7, [], by_camera=False).cam_to_world[0, 3] == pytest.approx(7)
    assert (space.cameras_with(playback, 0), space.cameras_with(playback, 1)) == ([0], [1])


@pytest.mark.parametrize(("up", "to_world_deg"), [((0, -1, 0), 0), ((0, 0, 1), -90), ((0, 1, 0), 180)])
@pytest.mark.parametrize("down_deg", [0, 60])
def test_any_world_is_turned_the_right_way_up(up, to_world_deg, down_deg):
    pose = rigid(Rotation.from_euler("x", to_world_deg - down_deg, degrees=True).as_matrix(), np.array([5e5, 0, 0]))
    to_view = space.world_to_view([space.Sight(pose, None, (4, 3), (0, 0, 0), None, {})], "frames")
    np.testing.assert_allclose(to_view[:3, :3] @ up, (0, 0, 1), atol=1e-9)
    assert np.linalg.det(to_view) > 0
    assert np.linalg.norm(transform(to_view, pose[None, :3, 3])) == pytest.approx(1)


def test_only_its_own_page_is_answered(flat, serve, tmp_path):
    port = serve(flat).server_port
    assert request(port, "/episode", Host="localhost:9")[0] == 200
    assert request(port, "/episode", Host="elsewhere.invalid")[0] == 403
    assert request(port, "/mark?bad=1", "POST", Origin="http://elsewhere.invalid")[0] == 403
    assert request(port, "/mark?bad=1")[0] == 400
    assert not (tmp_path / "bad.txt").exists()
    assert request(port, "/picture?camera=0&frame=13") == (400, b"this episode has no frame 13")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--episode", "e3"], "has no episode 'e3'"),
        (["--camera", "top"], "no camera 'top'; it has front, side"),
        (["--frame", "13"], "has the frames 0 to 12"),
        (["--component", "other"], "there is no component other"),
    ],
)
def test_what_the_dataset_lacks_is_named(flat, capsys, flags, message):
    assert main(["view", str(flat), "--no-browser", *flags]) == 2
    assert message in capsys.readouterr().err


def test_the_command_prints_a_link_and_stops_at_ctrl_c(flat):
    command = [sys.executable, "-m", "beam_pipeline", "view", flat, "--no-browser", "--episode=e10", "--frame=7"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            link = urllib.parse.urlsplit(process.stdout.readline().removeprefix("viewer ").strip())
            assert (link.hostname, link.query) == ("127.0.0.1", "component=rig&episode=e10&camera=front&frame=7")
            assert json.loads(request(link.port, f"/episode?{link.query}")[1])["language"] == "open the drawer"
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0


def test_every_layer_score_and_3d_view_of_the_first_releases_dataset_can_be_asked_for(serve):
    [index] = (Path(__file__).parents[2] / "released/format-1").rglob("dataset.json")
    session = serve(index.parent).session
    episodes = found(session)
    assert episodes
    for name in episodes:
        playback = session.playback(None, name)
        last = playback.frames[playback.cameras[0]][-1]
        for layer in session.described(playback)["layers"]:
            assert decode_image(session.picture(playback, 0, last, [layer])).any()
            assert len(session.legends(playback, [layer])) == (layer != "rgb")
        assert timeline_of(playback)["scores"]["visible_tracks"]["values"][0][0] > 0
        scene = session.scene(playback, 0, 1, 0, ["tracks", "keypoints"], False, Eye(), (300, 200))
        assert decoded(scene["picture"]).max() > 100


def test_a_cloud_lies_at_its_depth_in_the_world_and_a_frame_without_a_pose_is_left_out(serve, tmp_path):
    samples = list(robot_clips("e", 5))
    samples[0]["cam_to_world"][0] = np.nan
    session = serve(write_dataset(tmp_path / "in", samples)).session
    playback = session.playback(None, "e")
    assert "pose is unknown" in " ".join(session.scene(playback, 0, 0, 0, ["tracks"], False, Eye(), (9, 9))["notes"])
    cloud = space.sight_of(playback, 0, 3, [], by_camera=False).cloud
    np.testing.assert_allclose(cloud.points[[0, 1]], [(3, 0, 4), (7, 0, 4)], atol=0.01)
    assert (cloud.rgb == 60).all()


def test_in_the_3d_view_up_is_up_and_the_nearer_point_hides_the_further():
    points = np.array([[0, 1, 0], [0, 0, 0], [0, 2, 0], [0.27, 0, 0.54]])
    cloud = space.Coloured(points, np.uint8([[1, 0, 0], [2, 0, 0], [3, 0, 0], [4, 0, 0]]))
    far_below = rigid(np.eye(3), np.array([0, 0, -99]))
    sights = [space.Sight(far_below, None, (4, 3), (0, 0, 0), cloud, {})]
    picture = paint_scene(sights, np.eye(4), Eye(), (100, 100))[..., 0]
    assert (picture[50, 50], picture[50 - 26, 50 + 13]) == (2, 4)
    assert paint_scene(sights, np.eye(4), Eye(turn=np.pi), (100, 100))[50, 50, 0] == 3
