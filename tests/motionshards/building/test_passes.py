"""The passes over a whole episode: how often they run, and what the clips get."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest

from motionshards.building.running import replay
from motionshards.building.running.camera_plan import plan_cameras
from motionshards.building.running.cutting import Cutter
from motionshards.building.running.passes import Passes
from motionshards.clip import EpisodeTag
from motionshards.labels import table
from motionshards.labels.labeller import Labeller
from motionshards.schema.episode import Camera, Episode, Frame
from motionshards.schema.findings import Findings
from motionshards.settings import Settings
from tests.object_scenes import ColourSegmenter, decoded, labelled, write_annotation, write_scene
from tests.support import build

OBJECTS = [{"name": "cup", "frame": 0, "box": [10, 20, 41, 51]}]
INTRINSICS = np.array([[20, 0, 15.5], [0, 20, 15.5], [0, 0, 1]])


class NotingSegmenter(ColourSegmenter):
    """Notes each start of a pass in a file beside the annotations, which other processes can write too."""

    def __init__(self, settings):
        self.log = Path(settings.annotations).with_name("starts")

    def segment(self, rgb, prompts, memory):
        if memory is None:
            with self.log.open("a") as log:
                log.write("x")
        return super().segment(rgb, prompts, memory)


@pytest.fixture
def settings(tmp_path):
    write_scene(tmp_path / "in" / "a")
    write_annotation(tmp_path / "notes" / "a", objects=OBJECTS)
    segmenter = f"{__name__}:NotingSegmenter"
    return {"annotations": tmp_path / "notes", "segmenter": segmenter, "clip_frames": 4, "store": "masks"}


def test_ranges_share_one_pass_and_reuse_needs_none(tmp_path, settings):
    flags = [each for name, value in settings.items() for each in ("--" + name.replace("_", "-"), value)]
    shards = []
    for name, more, starts in ("one", (1,), 1), ("two", (2,), 2), ("reused", (2, "--reuse", tmp_path / "one"), 2):
        assert build(tmp_path / "in", "--output", tmp_path / name, *flags, "--workers", *more) == 0
        assert len((tmp_path / "starts").read_text()) == starts
        shards += [shard.read_bytes() for shard in (tmp_path / name).glob("data/**/*.tar")]
    assert len(shards) == 3
    assert len(set(shards)) == 1


def test_a_resumed_build_takes_the_saved_findings_unless_they_are_damaged(tmp_path, settings):
    def masks():
        return [
            clip.fields["masks"] for clip in labelled(*decoded(tmp_path / "in", output=tmp_path / "unused", **settings))
        ]

    first = masks()
    np.testing.assert_equal(masks(), first)
    assert (tmp_path / "starts").read_text() == "x"
    for saved in tmp_path.glob("unused/staging/**/findings-*"):
        saved.write_bytes(saved.read_bytes()[:-1] + b"?")
    np.testing.assert_equal(masks(), first)
    assert (tmp_path / "starts").read_text() == "xx"


def test_a_clip_gets_its_own_frames_and_the_nearest_beyond_each_end():
    findings = Findings({"a": np.eye(2)}, {"b": (1,)}, {frame: bytes([frame]) for frame in range(0, 50, 5)})
    found = Findings.from_bytes(findings.to_bytes()).around(12, 20)
    assert found.by_frame == {10: b"\n", 15: b"\x0f", 20: b"\x14"}
    assert (found.arrays["a"].tolist(), found.notes) == ([[1, 0], [0, 1]], {"b": [1]})


@pytest.mark.parametrize(("most_bytes", "reads"), [(2**20, 1), (0, 2)])
@pytest.mark.parametrize("is_found", [True, False])
def test_a_pass_amends_the_camera_before_it_is_planned(monkeypatch, most_bytes, reads, is_found):
    requests = []

    def read(request):
        requests.append(request)
        for index in request.indices:
            rgb = np.full((32, 32, 3), index, np.uint8)
            yield Frame(rgb, rgb, depth_m=np.ones((32, 32), np.float32) if request.depth else None)

    def look(footage, model, settings):
        return Findings(notes={"seen": [int(frame.rgb[0, 0, 0]) for frame in footage.read([0, 5, 9], (16, 16))]})

    def amend(camera, findings):
        return dataclasses.replace(camera, intrinsics=INTRINSICS if is_found else None, meta=findings.notes)

    settings = Settings(clip_frames=6, store="scene_flow")
    row = Labeller(name="lens", version=1, provides=("intrinsics",), look=look, amend=amend)
    rows = {"lens": row, **{name: each for name, each in table.labellers(settings).items() if not each.look}}
    for module in "motionshards.labels.table", "motionshards.building.running.passes":
        monkeypatch.setattr(f"{module}.labellers", lambda settings: rows)
    monkeypatch.setattr(replay, "MOST_BYTES", most_bytes)
    episode = Episode((Camera("front", (32, 32), np.arange(11.0), read, own_depth="sensor"),))
    [plan] = plan_cameras(episode, settings)
    clips = list(Passes(Cutter(EpisodeTag("e"), "c", episode, plan, settings), lambda row: None).cut(plan.clips))
    assert [clip.rgb[:, 0, 0, 0].tolist() for clip in clips] == [[0, 1, 2, 3, 4, 5], [5, 6, 7, 8, 9, 10]]
    assert len(requests) == reads
    for clip in clips:
        assert clip.meta["seen"] == [0, 5, 9]
        assert ("scene_flow" in clip.plan.wanted, "scene_flow" in clip.absent) == (is_found, not is_found)
