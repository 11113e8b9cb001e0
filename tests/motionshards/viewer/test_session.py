import http.client
import json
import queue
import signal
import subprocess
import sys
import urllib.parse
import webbrowser
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from beam_pipeline.cli import main
from motionshards import storage
from motionshards.dataset.members import decode_image
from motionshards.geometry.camera import rigid, transform
from motionshards.viewer import space
from motionshards.viewer.server import Server
from motionshards.viewer.session import Session
from motionshards.viewer.timeline import timeline_of
from motionshards.viewer.upright import world_to_view
from tests.labelled_clips import robot_clips
from tests.made_datasets import clips, numbered, write_dataset
from tests.pages import HOSTILE


def opened(dataset, tmp_path):
    return Session(str(dataset), str(tmp_path / "bad.txt"))


def request(port, path, method="GET"):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request(method, path)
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
    to_view = world_to_view([space.Sight(pose, None, (4, 3), (0, 0, 0), {})], None)
    np.testing.assert_allclose(to_view[:3, :3] @ up, (0, 0, 1), atol=1e-9)
    assert np.linalg.det(to_view) > 0
    assert np.linalg.norm(transform(to_view, pose[None, :3, 3])) == pytest.approx(1)


def test_only_those_who_know_the_token_are_answered(flat, serve, tmp_path):
    server = serve(flat)
    port, token = server.server_port, server.token
    for prefix in ("", f"/{serve(flat).token}", f"/{token[:-1]}"):
        for path in ("/", "/episodes?start=0", "/picture?camera=0&frame=0", "/scene"):
            assert request(port, prefix + path)[0] == 403
        assert request(port, f"{prefix}/mark?bad=1", "POST")[0] == 403
    assert request(port, f"/{token}/mark?bad=1")[0] == 400
    assert not (tmp_path / "bad.txt").exists()
    assert request(port, f"/{token}/picture?camera=0&frame=13") == (400, b"this episode has no frame 13")


def test_the_token_reaches_the_browser_through_a_private_file(flat, monkeypatch):
    doors = queue.Queue()
    monkeypatch.setattr(webbrowser, "open", doors.put)

    def serve_forever(server):
        door = Path(doors.get(timeout=60).removeprefix("file://"))
        assert server.token not in str(door)
        assert (door.stat().st_mode & 0o077, server.url in door.read_text()) == (0, True)

    monkeypatch.setattr(Server, "serve_forever", serve_forever)
    assert main(["view", str(flat)]) == 0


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
            assert (
                json.loads(request(link.port, f"{link.path}episode?{link.query}")[1])["language"] == "open the drawer"
            )
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0


@pytest.mark.parametrize("release", ["format-1", "release-0.2", "release-0.3"])
def test_a_released_dataset_opens_in_inspect_the_report_and_every_part_of_the_viewer(release, tmp_path):
    dataset = str(Path(__file__).parents[2] / "released" / release)
    assert main(["inspect", dataset]) == main(["report", dataset, "--output", str(tmp_path / "page.html")]) == 0
    session = opened(dataset, tmp_path)
    episodes = found(session)
    assert episodes
    for name in episodes:
        playback = session.playback(None, name)
        last = playback.frames[playback.cameras[0]][-1]
        for layer in session.described(playback)["layers"]:
            assert decode_image(session.picture(playback, 0, last, [layer])).any()
            assert len(session.legends(playback, [layer])) == (layer != "rgb")
        assert timeline_of(playback)["scores"]["visible_tracks"]["values"][0][0] > 0
        assert session.scene(playback, 0, 1, 0, ["tracks", "keypoints"], False)["parts"]


def test_a_cloud_lies_at_its_depth_in_the_world_and_a_frame_without_a_pose_is_left_out(serve, tmp_path):
    samples = list(robot_clips("e", 5))
    samples[0]["cam_to_world"][0] = np.nan
    session = serve(write_dataset(tmp_path / "in", samples)).session
    playback = session.playback(None, "e")
    assert "pose is unknown" in " ".join(session.scene(playback, 0, 0, 0, ["tracks"], False)["notes"])
    cloud = space.sight_of(playback, 0, 3, [], by_camera=False).parts["cloud"]
    np.testing.assert_allclose(cloud.points[[0, 1]], [(3, 0, 4), (7, 0, 4)], atol=0.01)
    assert (cloud.rgb == 60).all()


@pytest.mark.parametrize(("normal", "is_up"), [((0, -0.68, -0.73), True), ((0.6, 0, -0.8), False)])
def test_a_table_that_a_camera_looks_down_on_is_level_and_a_wall_is_not(normal, is_up):
    normal = np.divide(normal, np.linalg.norm(normal))
    points = np.random.default_rng(0).normal(0, 0.3, (900, 3))
    points[:600] -= np.outer(points[:600] @ normal, normal)
    cloud = space.Coloured(points + np.array([0, 0, 1]), np.zeros((900, 3)))
    up = world_to_view([space.Sight(np.eye(4), None, (4, 3), (0, 0, 0), {"cloud": cloud})], None)[2, :3]
    np.testing.assert_allclose(up / np.linalg.norm(up), normal if is_up else (0, -1, 0), atol=0.01)


def test_the_list_ranks_as_inspect_does_and_knows_what_is_marked(tmp_path):
    scores = {"fine": {"valid_flow": 0.9}, "dark": {"dark_frames": 1}, "blurred": {"valid_flow": 0.1}}
    samples = [next(clips(name, 3, quality=quality)) for name, quality in scores.items()]
    session = opened(write_dataset(tmp_path / "in", samples), tmp_path)
    assert found(session, sort="worst") == ["dark", "blurred", "fine"]
    marked, unmarked = (session.catalogue.search("", "", 0, {"dark"}, marks) for marks in ("marked", "unmarked"))
    assert [(row["episode"], row["marked"]) for row in marked["rows"]] == [("dark", True)]
    assert (unmarked["matches"], unmarked["scores"]) == (2, ["valid_flow", "dark_frames"])
