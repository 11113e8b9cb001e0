import base64
import json
import re
import shlex

import numpy as np
import pytest

from beam_pipeline.cli import main
from motionshards.building.running.cutting import Cutter
from motionshards.dataset.members import decode_image
from motionshards.report import player
from motionshards.report.causes import group_by_cause
from motionshards.report.distribution import Distribution
from motionshards.report.page import MAX_PLAYERS, MAX_ROWS, page_content, write_report
from tests.recordings import encode
from tests.support import build, panning_video
from tests.tiny_datasets import without_beam  # noqa: F401


def test_failures_that_differ_in_paths_and_numbers_have_one_cause():
    reasons = [
        "/data/my videos/a.mp4: it has 3 frames, fewer than --min-frames 10",
        "gs://bucket/b.mp4: it has 7 frames, fewer than --min-frames 10",
        "/data/c: /data/c/trajectory.h5 is missing",
        "/data/d: /data/d/trajectory.h5 is missing",
        "/data/my robot/e/trajectory.h5 is missing",
    ]
    groups = group_by_cause({"episode": "e", "kind": "failed", "stage": "decode", "reason": each} for each in reasons)
    assert [(group["count"], group["cause"]) for group in groups] == [
        (3, "FILE is missing"),
        (2, "it has N frames, fewer than --min-frames N"),
    ]


@pytest.mark.parametrize("values", [[1, 2], [1, 2, 4, 9], [3, 3, 5, 5], [1, 2, 9], [7]])
def test_the_median_of_an_even_count_is_the_mean_of_the_middle_two(values):
    distribution = Distribution("motion_px")
    for value in values:
        distribution.add(value)
    described = distribution.described()
    assert [described[name] for name in ("min", "median", "max")] == [min(values), np.median(values), max(values)]


def test_an_episode_can_be_chosen(mixed, tmp_path, capsys):
    assert [shown["episode"] for shown in page_content(str(mixed), "wave/0")["players"]] == ["wave/0"]
    assert main(["report", str(mixed), "--output", str(tmp_path / "page.html"), "--episode", "short 3"]) == 2
    assert re.search("no episode 'short 3'; it was left out: .*3 frames", capsys.readouterr().err)


def test_a_players_command_names_its_sample_whatever_the_text(mixed, hostile):
    shown = page_content(str(mixed))["players"][0]
    assert shlex.split(shown["command"]) == [
        *("motionshards", "view", str(mixed)),
        *("--component=frames", f"--episode={hostile}", "--camera=front", "--frame=6"),
    ]


def test_more_samples_components_and_failures_do_not_make_the_page_larger(invent, tmp_path):
    sizes = []
    for count in (30, 120):
        rows = [(f"{n}{'long ' * 100}", {"pose_error_px": n / count}) for n in range(count // 2)]
        dataset = invent(tmp_path / str(count), {f"c{n:03d}": [rows] for n in range(count)}, playable=True)
        line = {"episode": "e", "stage": "decode", "kind": "failed"}
        lines = (json.dumps(line | {"reason": "why " * count * 5, "stage": f"s{n}"}) for n in range(10 * count))
        (dataset / "failures.jsonl").write_text("\n".join(lines))
        write_report(dataset, dataset / "page.html")
        sizes.append((dataset / "page.html").stat().st_size)
    assert sizes[1] < 1.02 * sizes[0]
    content = page_content(str(dataset))
    assert (content["components"]["more"], content["causes"]["more"]) == (120 - MAX_ROWS, 1200 - MAX_ROWS)
    assert (content["survey"]["samples"], len(content["players"])) == (7200, MAX_PLAYERS)


def test_a_long_clip_of_large_noisy_frames_is_cut_down(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (200, 300, 3), np.uint8).repeat(2, 0).repeat(2, 1)
    video = encode(tmp_path / "noise.mp4", [noise] * 50, options={"preset": "ultrafast"})
    assert build(video, "--output", tmp_path / "out", "--store", "rgb", "--size", "native", "--clip-frames", 60) == 0
    [shown] = page_content(str(tmp_path / "out"))["players"]
    pictures = [base64.b64decode(frame.partition(",")[2]) for frame in shown["views"][0]["frames"]]
    assert (len(pictures), shown["frame_index"][0], shown["frame_index"][-1]) == (player.MAX_FRAMES, 0, 49)
    assert sum(map(len, pictures)) <= player.MAX_PLAYER_BYTES
    assert decode_image(pictures[0]).shape[1] <= player.MAX_SIDE


@pytest.mark.parametrize("name", ["dataset.json", "folder.html"])
def test_only_an_html_file_is_written(mixed, tmp_path, name, capsys):
    (tmp_path / "folder.html").mkdir()
    assert main(["report", str(mixed), "--output", str(tmp_path / name)]) == 2
    assert "ends in .html" in capsys.readouterr().err


def test_a_folder_without_a_dataset_leaves_no_page(tmp_path, capsys):
    assert main(["report", str(tmp_path), "--output", str(tmp_path / "page.html")]) == 1
    assert "has no dataset.json" in capsys.readouterr().err
    assert not (tmp_path / "page.html").exists()


def test_files_that_fail_alike_are_one_cause_which_a_long_path_does_not_hide(invent, tmp_path):
    dataset, folder = invent(tmp_path, {"c": []}), "/mnt" + "/a rather long name" * 30
    reasons = [f"{folder}/IMG_{n:04d}: IMG_{n:04d}.hdf5 is missing, so take{n} has no poses" for n in range(24)]
    reasons.append(f"{folder}/IMG_0099.MOV cannot be read as a video")
    lines = ({"episode": f"e{n}", "stage": "decode", "kind": "failed", "reason": why} for n, why in enumerate(reasons))
    (dataset / "failures.jsonl").write_text("\n".join(map(json.dumps, lines)))
    many, one = page_content(str(dataset))["causes"]["rows"]
    assert [each["episode"] for each in many["examples"]] == [f"e{n}" for n in range(24)]
    assert one["examples"][0]["reason"] == "/…/IMG_0099.MOV cannot be read as a video"


@pytest.mark.usefixtures("without_beam")
def test_a_warning_of_the_build_is_in_the_report(tmp_path, monkeypatch):
    plain = Cutter._meta
    monkeypatch.setattr(Cutter, "_meta", lambda self, rows: plain(self, rows) | {"warnings": ["its clock is odd"]})
    assert build(panning_video(tmp_path / "a.mp4"), "--output", tmp_path / "out", "--store", "rgb") == 0
    assert page_content(str(tmp_path / "out"))["warnings"]["rows"] == ["In 1 episode: its clock is odd"]


@pytest.mark.parametrize("line", ["[]", '{"episode": "e", "stage": "decode", "kind": "failed"}'])
def test_a_line_that_is_not_a_failure_names_its_file(invent, tmp_path, capsys, line):
    dataset = invent(tmp_path / "out", {"c": []})
    (dataset / "failures.jsonl").write_text(line)
    assert main(["report", str(dataset), "--output", str(tmp_path / "page.html")]) == 1
    assert "failures.jsonl is damaged: a line has no" in capsys.readouterr().err
