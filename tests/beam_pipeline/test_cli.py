import logging
import re
import subprocess
import sys

import pytest

from beam_pipeline import building
from beam_pipeline.cli import main
from motionshards.errors import StoreError
from motionshards.schema.declare import flag_name, flags_of
from motionshards.settings import Settings
from motionshards.settings.run import RunOptions
from tests.support import panning_video


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("a.mp4 --clip-frame 8", "unknown flag --clip-frame; did you mean --clip-frames?"),
        ("a.mp4 --clip_frames=8", "did you mean --clip-frames?"),
        ("a.mp4 --runer FlinkRunner", "did you mean --runner?"),
        ("a.mp4 --dry_run true", "did you mean --dry-run?"),
        ("a.mp4 --num_workers many", "--num_workers"),
        ("a.mp4 --runner DaskRunner", "wrong results"),
        ("a.mp4 --runner Nothing", "--runner Nothing"),
        ("a.mp4 --clip-frames 1", "from 2 to 5000, or episode"),
        ("a.mp4 --size big", "WxH"),
        ("a.mp4 --size 8193x8192", "expected at most"),
        ("a.mp4 --labeller Speed", "package.module:Class"),
        ("a.mp4 --config none.toml", "none.toml cannot be read"),
        ("a.mp4 --fps nan", "expected a number"),
        ("a.mp4 --fps 5 --frame-stride 2", "give only one"),
        ("a.mp4 --store rgb,flwo", "expected one of"),
        ("a.mp4 --store scene_flow", "the video source has no depth"),
        ("a.mp4 --depth zed", "no such recordings"),
        ("a.mp4 --cameras wrist", "the video source has camera"),
        ("a.mp4 --splits train=0.5,val=0.4", "add up to 1"),
        ("a.mp4 --component ../up", "cannot name a folder"),
        ("a.mp4 --shard-size 0", "such as 512MB"),
        ("a.mp4 --part 2/2", "from 0 to N-1"),
        ("a.mp4 --flow nowhere:Model", "cannot be imported"),
        ("a.mp4 --source frames", "holds no frames episodes"),
        ("a.mp4 --root empty", "is not below --root"),
        ("a.mp4 --output a.mp4", "is a file"),
        ("a.mp4 b.mp4", "b.mp4 matches nothing"),
        ("*.mov", "*.mov matches nothing"),
        ("empty", "holds no recording"),
        ("@list.txt", "@list.txt cannot be read"),
        ("", "required: INPUT"),
    ],
)
def test_a_wrong_call_exits_2_with_one_line_and_writes_nothing(tmp_path, monkeypatch, capsys, words, message):
    monkeypatch.chdir(tmp_path)
    panning_video("a.mp4")
    (tmp_path / "empty").mkdir()
    assert main(["build", "--output", "out", *words.split()]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("words", [[], ["biuld"], ["inspect"]])
def test_a_wrong_command_exits_2(words):
    assert main(words) == 2


@pytest.mark.parametrize("words", ["--verbose", "--config verbose.toml"])
def test_only_a_verbose_build_shows_the_log_and_the_traceback(tmp_path, monkeypatch, caplog, words):
    def fail(*arguments):
        logging.getLogger("apache_beam").warning("a line of the log")
        raise StoreError("the store is down")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(building, "run_build", fail)
    (tmp_path / "verbose.toml").write_text("verbose = true")
    assert main(["build", "a.mp4", "--output", "out"]) == 1
    assert not caplog.messages
    with pytest.raises(StoreError):
        main(["build", "a.mp4", "--output", "out", *words.split()])
    assert caplog.messages == ["a line of the log"]


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "beam_pipeline", "build", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--clip-frames" in run.stdout
    assert not {"apache_beam", "numpy", "torch", "cv2", "fsspec"} & set(run.stderr.split())


def flags_in_help(capsys, *topic):
    with pytest.raises(SystemExit, match="0"):
        main(["build", "--help", *topic])
    return re.findall(r"^  (--[\w-]+)", capsys.readouterr().out, re.MULTILINE)


def test_help_shows_a_dozen_flags_and_the_rest_by_topic(capsys):
    assert len(flags_in_help(capsys)) == 12
    assert "--ros-clock" in flags_in_help(capsys, "ros")
    assert "--size" not in flags_in_help(capsys, "ros")
    assert sorted(flags_in_help(capsys, "all")) == sorted(map(flag_name, flags_of(Settings) | flags_of(RunOptions)))
    assert main(["build", "--help", "rso"]) == 2
    assert "ros" in capsys.readouterr().err
