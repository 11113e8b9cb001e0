"""A small recording with true masks, and a segmenter plug-in that is exact on it."""

import itertools
import json

import numpy as np
from PIL import Image

from motionshards.building.job import make_job
from motionshards.building.planning.episodes import plan_episodes
from motionshards.building.planning.inputs import resolve_inputs
from motionshards.building.planning.search import Finder
from motionshards.building.running.decoding import decode_episode
from motionshards.clip import Clip
from motionshards.labels.running import apply_labeller, load
from motionshards.models.interfaces import Masks
from motionshards.settings import Settings
from tests.recordings import unused_output
from tests.support import panning_frames

SIZE = (128, 96)
COLOUR_SEGMENTER = "tests.object_scenes:ColourSegmenter"


def true_masks(frames=13):
    """Id 1 moves right by two pixels a frame, and id 2 stands still."""
    ids = np.zeros((frames, *SIZE[::-1]), np.uint8)
    ids[:, 70:90, 90:120] = 2
    for t in range(frames):
        ids[t, 20:52, 10 + 2 * t : 42 + 2 * t] = 1
    return ids


def scene(frames=13):
    """Id 1 is red and id 2 is green, on a grey ground. All three have a texture."""
    ground, face = (panning_frames(1, SIZE, seed)[0].mean(axis=-1).astype(np.uint8) // 2 for seed in (0, 1))
    rgb, ids = np.tile(ground[..., None], (frames, 1, 1, 3)), true_masks(frames)
    for t in range(frames):
        rgb[t][ids[t] == 1] = np.roll(face, 2 * t, axis=1)[ids[t] == 1, None]
    rgb[..., 0][ids == 1] += 120
    rgb[..., 1][ids == 2] += 120
    return rgb


def write_images(folder, images):
    folder.mkdir(parents=True, exist_ok=True)
    for t, image in enumerate(images):
        (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(folder / f"{t}.png")


def write_scene(folder, frames=13, **camera):
    """A `frames` episode whose camera is called front."""
    write_images(folder / "rgb", scene(frames))
    (folder / "episode.json").write_text(
        json.dumps({"cameras": {"front": {"frames": "rgb/*.png", "fps": 30, **camera}}})
    )


def write_annotation(folder, camera="front", **content):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{camera}.json").write_text(json.dumps(content))


class ColourSegmenter:
    """An object is every pixel with the same strong colour as the middle of its prompt."""

    frames_seen = 0

    def __init__(self, settings):
        pass

    def segment(self, rgb, prompts, memory):
        ColourSegmenter.frames_seen += len(rgb)
        colours, ids = dict(memory or {}), np.zeros(rgb.shape[:3], np.uint8)
        colour = np.where(np.ptp(rgb, axis=-1) > 60, rgb.argmax(axis=-1), -1)
        for t in range(len(rgb)):
            for prompt in (each for each in prompts if each.frame == t):
                x, y = prompt.points[0] if len(prompt.points) else prompt.box.reshape(2, 2).mean(axis=0)
                colours[prompt.id] = colour[t, round(y), round(x)]
            for id, own in colours.items():
                ids[t][colour[t] == own] = id
        return Masks(ids, colours)


def planned(recordings, source="frames", output=None, **settings):
    """The job and the plan of a build that is never run."""
    job = make_job(output or unused_output(), source, Settings(**settings))
    (searches,) = resolve_inputs([str(recordings)], job.output, None)
    return job, plan_episodes(job, Finder(job.settings).expand(source, searches, None))


def decoded(recordings, source="frames", **settings):
    """The job, and the items of its first episode."""
    job, plan = planned(recordings, source, **settings)
    return job, list(decode_episode(job, plan.to_do[0]))


def labelled(job, clips):
    for row in job.labellers:
        model = load(row, job.settings)
        clips = [apply_labeller(row, clip, model, job.settings) for clip in clips if isinstance(clip, Clip)]
    return clips


def joined_masks(clips):
    for before, after in itertools.pairwise(clips):
        assert np.array_equal(before.fields["masks"][-1], after.fields["masks"][0])
    return np.concatenate([clips[0].fields["masks"][:1], *(clip.fields["masks"][1:] for clip in clips)])
