"""Render a small stereo episode in DROID's layout, build it, and score the labels against the truth."""

import argparse
import os

from motionshards.schema.errors import UsageError
from motionshards.settings import Settings
from motionshards.settings.run import RunOptions
from motionshards.storage import uris

FRAMES = 16
EYE_SIZE = (640, 360)
_RECORDING, _REPORT = "recording", "report.html"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output",
        default="demo",
        metavar="FOLDER",
        help="A local folder for the dataset, its report and the rendered recording (default: demo).",
    )


def _check_output(output: str) -> None:
    """The demo replaces its own files, so it must not be pointed at someone else's of the same names."""
    if uris.is_remote(output) or os.path.isfile(output):
        raise UsageError(f"--output {output} must be a local folder")
    taken = [name for name in ("dataset.json", _RECORDING, _REPORT) if os.path.lexists(f"{output}/{name}")]
    if taken and not os.path.isdir(f"{output}/{_RECORDING}/raw/DEMO"):
        raise UsageError(f"{output}/{taken[0]} is not from an earlier demo; choose another --output")


def run(arguments: argparse.Namespace) -> int:
    output = uris.absolute(arguments.output)
    _check_output(output)
    from beam_pipeline.building import build
    from motionshards.rendering.droid_episode import write_droid_episode
    from motionshards.rendering.scoring import score, score_text
    from motionshards.report.page import write_report
    from motionshards.shards.reader import open_dataset

    print(f"rendering {FRAMES} frames of three stereo cameras to {output}/{_RECORDING}", flush=True)
    episode = write_droid_episode(f"{output}/{_RECORDING}", FRAMES, EYE_SIZE, supersample=2)
    settings = Settings(droid_calibration=str(episode.calibration), store=("all",))
    if status := build([str(episode.folder)], output, settings, RunOptions(component="demo", overwrite=True)):
        return status
    samples = open_dataset(
        output, components=["demo"], fields=("frame_index", "queries", "tracks", "tracks_3d", "scene_flow")
    )
    print(score_text(score(samples, episode.views)), flush=True)
    write_report(output, f"{output}/{_REPORT}")
    print(f"report: {output}/{_REPORT}")
    return 0
