"""A video of each episode, at its true rate, with its cameras side by side and chosen layers drawn on them."""

import functools
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from motionshards.dataset.episodes import Episode
from motionshards.drawing.layers import DEFAULT_LAYERS, LAYERS, can_draw, check_layers
from motionshards.drawing.playback import Playback
from motionshards.drawing.sheet import Sheet
from motionshards.errors import UsageError
from motionshards.exports.layout import Layout, Task, file_for_each, list_episodes
from motionshards.exports.options import ExportOptions
from motionshards.exports.output import Output

_TICK_S = Fraction(1, 90_000)


def _drawable(episode: Episode, layers: Sequence[str]) -> list[str]:
    return [name for name in layers if any(can_draw(name, sample.fields) for sample in episode.clips)]


def _encode(playback: Playback, sheet: Sheet, path: Path) -> None:
    """Each frame keeps its own time, so a recording whose rate varies plays as it happened."""
    step_s = float(np.median(np.diff(playback.times))) if len(playback.times) > 1 else 1
    rate = Fraction(float(np.clip(1 / step_s, 0.1, 240))).limit_denominator(1001)
    with av.open(str(path), "w", options={"movflags": "+faststart"}) as container:
        stream = container.add_stream("libx264", rate, options={"crf": "20", "preset": "veryfast", "threads": "1"})
        stream.width, stream.height = sheet.size
        stream.pix_fmt, stream.codec_context.time_base = "yuv420p", _TICK_S
        ticks = -1
        for moment, time in enumerate(playback.times - playback.times[0]):
            frame = av.VideoFrame.from_ndarray(sheet.picture(moment), "rgb24")
            ticks = max(ticks + 1, round(time / _TICK_S))
            frame.pts, frame.time_base = ticks, _TICK_S
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def _write(asked: Sequence[str] | None, path: str, episode: Episode, output: Output) -> None:
    layers = _drawable(episode, asked or DEFAULT_LAYERS)
    output.left_out.update(f"episodes' layer {name}: it is not stored" for name in asked or () if name not in layers)
    playback = Playback(episode)
    with output.through_local_file(path) as local:
        _encode(playback, Sheet(playback, layers), local)


def _plan(episodes: Sequence[Episode], options: ExportOptions) -> list[Task]:
    check_layers(options.layers or ())
    for name in options.layers or ():
        if not any(_drawable(episode, [name]) for episode in episodes):
            needs = ", ".join(LAYERS[name].needs).replace("|", " or ")
            raise UsageError(f"the layer {name} needs {needs}, which no chosen sample stores; see --store of build")
    return file_for_each(episodes, ".mp4", functools.partial(_write, options.layers))


LAYOUT = Layout(
    _plan,
    needs=(),
    every_split=True,
    build_with="any dataset",
    wants={"rgb": "the labels are drawn on a plain background"},
    finish=list_episodes,
)
