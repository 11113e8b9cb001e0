"""Build a small rendered scene with any of the build's flags, and say for each label whether it is right."""

import argparse
import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from beam_pipeline.commands.build import add_build_flags, typed_settings
from motionshards.errors import UsageError

if TYPE_CHECKING:
    from motionshards.rendering.droid_episode import RenderedEpisode

FRAMES = 16
EYE_SIZE = (640, 360)
_RECORDING, _REPORT = "recording", "report.html"
_OWN_FLAGS = ("droid_calibration", "component", "source", "root", "part")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output",
        default="demo",
        metavar="URI",
        help="A folder or bucket for the dataset, its report and the rendered recording (default: demo).",
    )
    add_build_flags(parser)


def _check_output(output: str) -> None:
    """The demo replaces its own files, so it must not be pointed at someone else's of the same names."""
    from motionshards import storage

    if storage.exists(output) and not storage.info(output).is_folder:
        raise UsageError(f"--output {output} is a file, not a folder")
    taken = [name for name in ("dataset.json", _RECORDING, _REPORT) if storage.exists(f"{output}/{name}")]
    if taken and not storage.exists(f"{output}/{_RECORDING}/raw/DEMO"):
        raise UsageError(f"{output}/{taken[0]} is not from an earlier demo; choose another --output")


def _render(recording: str) -> tuple["RenderedEpisode", str, str]:
    """The truth, and where the episode and its calibration now lie."""
    from motionshards import storage
    from motionshards.rendering.droid_episode import write_droid_episode

    print(f"rendering {FRAMES} frames of three stereo cameras to {recording}", flush=True)
    with tempfile.TemporaryDirectory() as folder:

        def stored(path: Path) -> str:
            return f"{recording}/{os.path.relpath(path, folder)}"

        episode = write_droid_episode(folder, FRAMES, EYE_SIZE, supersample=2)
        for file in filter(Path.is_file, Path(folder).rglob("*")):
            storage.write_bytes(stored(file), file.read_bytes())
        return episode, stored(episode.folder), stored(episode.calibration)


def run(arguments: argparse.Namespace) -> int:
    from beam_pipeline.building import run_build
    from beam_pipeline.config import settings_from
    from motionshards.dataset.layout import ComponentFiles
    from motionshards.dataset.reader import open_dataset
    from motionshards.dataset.seconds import read_seconds
    from motionshards.rendering.scoring import score
    from motionshards.rendering.verdicts import judge, verdict_text
    from motionshards.report.page import write_report
    from motionshards.schema.declare import flag_name
    from motionshards.storage import uris

    output, typed = uris.absolute(arguments.output), typed_settings(arguments)
    if own := [name for name in _OWN_FLAGS if name in typed]:
        raise UsageError(f"the demo makes its own input, so it takes no {flag_name(own[0])}")
    if not arguments.settings.store:
        typed["store"] = "all"
    _check_output(output)
    episode, folder, calibration = _render(f"{output}/{_RECORDING}")
    typed |= {"droid_calibration": calibration, "component": "demo", "overwrite": True}
    summary = run_build([folder], output, *settings_from(typed, arguments.config), arguments.beam)
    if "components" not in summary:  # A dry run.
        return 0
    built = summary["components"]["demo"]
    if not built["samples"]:
        return 3
    verdicts = list(judge(score(open_dataset(output, components=["demo"]), episode.views), set(built["fields"])))
    print(verdict_text(verdicts, built["frames"], read_seconds(ComponentFiles(output, "demo"))))
    write_report(output, f"{output}/{_REPORT}")
    print(f"report: {output}/{_REPORT}")
    return 0 if all(each.is_right for each in verdicts) else 1
