"""Writes small recordings in the layouts that users have."""

import json
import uuid
from fractions import Fraction

import av
import h5py
import numpy as np
from PIL import Image

from motionshards.building.job import make_job
from motionshards.building.planning.content import content_of
from motionshards.building.planning.episodes import plan_episodes
from motionshards.building.planning.inputs import resolve_inputs
from motionshards.building.planning.search import Finder
from motionshards.building.running.decoding import decode_episode
from motionshards.clip import EpisodeTag
from motionshards.settings import Settings
from motionshards.sources import get_source
from motionshards.sources.egodex import HAND_JOINTS
from tests.support import panning_frames, panning_video, start_encoding

INTRINSICS = [[60.0, 0, 31.5], [0, 62.0, 23.5], [0, 0, 1]]


def unused_output():
    """For a job that only decodes. Its passes still save their findings, which no other job must see."""
    return f"memory://{uuid.uuid4().hex}"


def found(inputs, output, settings=None, root=None):
    """The job and the episodes that a build of `inputs` would have."""
    finder, resolved = Finder(settings or Settings()), resolve_inputs([*map(str, inputs)], str(output), root)
    job = make_job(output, finder.detect(resolved[0]), settings)
    refs = [ref for searches in resolved for ref in finder.expand(job.source, searches)]
    return job, list(plan_episodes(job, refs).to_do)


def tags_of(videos):
    """As a build would record them."""
    contents = [content_of(get_source("video"), ref) for ref in videos]
    return [EpisodeTag(r.id, r.location, r.source_bytes, **vars(c)) for r, c in zip(videos, contents, strict=True)]


def decoded(path, **settings):
    """The items of every episode at `path`, without Beam or models."""
    job, refs = found([path], unused_output(), Settings(**settings))
    return [item for ref in refs for item in decode_episode(job, ref)]


def numbered_frames(count, size=(64, 48)):
    """Frames that show their number in eight black or white bars."""
    bits = (np.arange(count)[:, None] >> np.arange(8)) & 1
    rows = (bits[:, np.arange(size[0]) * 8 // size[0]] * 255).astype(np.uint8)
    return [np.ascontiguousarray(np.broadcast_to(row[None, :, None], (size[1], size[0], 3))) for row in rows]


def number_of(frame):
    columns = ((np.arange(8) + 0.5) * frame.shape[1] / 8).astype(int)
    return int((frame[frame.shape[0] // 2, columns, 1] > 127) @ (1 << np.arange(8)))


def encode(path, frames, codec="libx264", pix_fmt="yuv420p", *, stamps_ms=None, audio_s=0, colour=None, **more):
    """`more` may hold `options` for the codec, `container` options and `rotation`, counter-clockwise."""
    with av.open(str(path), "w", options=more.get("container", {})) as container:
        stream = container.add_stream(codec, 25, options=more.get("options", {}))
        stream.height, stream.width, stream.pix_fmt = *frames[0].shape[:2], pix_fmt
        if stamps_ms is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        if colour:
            stream.codec_context.colorspace = {"ITU709": 1, "ITU601": 6}[colour[0]]
            stream.codec_context.color_range = {"MPEG": 1, "JPEG": 2}[colour[1]]
        if "rotation" in more:
            stream.set_display_rotation(more["rotation"], hflip=more.get("mirror", False))
        sound = container.add_stream("aac", 8000, layout="mono") if audio_s else None
        start_encoding(container)
        for index, rgb in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(rgb, "rgb24")
            if colour:
                frame = frame.reformat(format=pix_fmt, dst_colorspace=colour[0], dst_color_range=colour[1])
            if stamps_ms is not None:
                frame.pts, frame.time_base = stamps_ms[index], Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if sound:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, int(8000 * audio_s)), np.float32), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux([*sound.encode(silence), *sound.encode()])
    return path


def egodex_episode(stem, frames=12, rows=None, changes=None, attributes=None):
    """A still camera at the origin and every joint half a metre ahead. A change to None removes a dataset."""
    rows = frames if rows is None else rows
    panning_video(f"{stem}.mp4", frames)
    joint = np.tile(np.eye(4), (rows, 1, 1))
    joint[:, 2, 3] = 0.5
    datasets = {
        "camera/intrinsic": INTRINSICS,
        "transforms/camera": np.tile(np.eye(4), (rows, 1, 1)),
        **{f"transforms/{name}": joint for name in HAND_JOINTS},
        **(changes or {}),
    }
    with h5py.File(f"{stem}.hdf5", "w") as file:
        file.attrs.update(attributes or {"llm_description": "Wave."})
        for name, values in datasets.items():
            if values is not None:
                file[name] = np.asarray(values, np.float32)


def rig_episode(folder, count=12, **camera):
    """PNG frames and an episode.json with one camera, `front`."""
    rate = {} if "timestamps" in camera else {"fps": 30}
    (folder / "left").mkdir(parents=True, exist_ok=True)
    for index, frame in enumerate(panning_frames(count)):
        Image.fromarray(frame).save(folder / f"left/{index}.png")
    (folder / "episode.json").write_text(
        json.dumps({"cameras": {"front": {"frames": "left/*.png", **rate, **camera}}}, indent=1)
    )
    return folder
