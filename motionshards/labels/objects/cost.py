"""How much work segmenting is, so that a build can say so beforehand."""

import functools
import time

import numpy as np

from motionshards.labels.footage import Footage
from motionshards.labels.objects.agent import keypoint_prompts
from motionshards.labels.objects.following import key_frames, passes
from motionshards.schema.arrays import Array
from motionshards.schema.episode import Camera
from motionshards.settings import Settings

# Seconds of the tiny model at a side of 512, on a core that multiplies matrices at _REFERENCE_GFLOPS.
_ENCODER_S, _OBJECT_S, _REFERENCE_GFLOPS = 1.3, 1.2, 60
_ENCODER_FACTORS = {"sam2-tiny": 1, "sam2-small": 1.3, "sam2-base": 2.6, "sam2-large": 7.5}


def expected_passes(camera: Camera, keys: Array) -> list[tuple[int, int]]:
    """The frames and the objects of each pass over `keys`. Without prompts, this assumes that one thing moves."""
    given = camera.objects.prompts or tuple(keypoint_prompts(camera, keys).values())
    known = passes(keys, given) if given else ()
    sizes = [(len(frames), len({prompt.id for prompt in prompts})) for frames, prompts in known]
    return sizes if camera.objects.prompts else [*sizes, (len(keys), 1)]


@functools.cache
def _core_gflops() -> float:
    matrix, fastest_s = np.ones((1000, 1000), np.float32), np.inf
    for _ in range(3):
        started = time.process_time()
        for _ in range(3):
            np.matmul(matrix, matrix)
        fastest_s = min(fastest_s, time.process_time() - started)
    return 6 / max(fastest_s, 1e-3)


def segmenting_cost(footage: Footage, settings: Settings) -> dict[str, float]:
    """`segmented_frames`, and `segmenting_s` of one core of this machine where the model's speed is known."""
    if footage.camera.objects.read_masks:
        return {}
    sizes = expected_passes(footage.camera, key_frames(footage.clips, settings.segment_every or 1))
    cost: dict[str, float] = {"segmented_frames": sum(frames for frames, _ in sizes)}
    if settings.device == "cpu" and (factor := _ENCODER_FACTORS.get(str(settings.segmenter))):
        scale = (settings.segment_size or 1024) / 512
        encoder_s, object_s, prompt_s = factor * _ENCODER_S * scale**2.3, _OBJECT_S * scale**3, factor * _ENCODER_S * 5
        seconds = sum(prompt_s + frames * (encoder_s + objects * object_s) for frames, objects in sizes)
        cost["segmenting_s"] = seconds * _REFERENCE_GFLOPS / _core_gflops()
    return cost


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:,.1f} hours"


def segmenting_forecast(frames: int, seconds: float, workers: int) -> str:
    """One line for the user, from the sums of `segmenting_cost`."""
    if not seconds:
        return f"about {frames:,} frames; this model's speed is not known, so watch the progress bar"
    return (
        f"about {frames:,} frames, which takes about {_duration(seconds / workers)} on {workers} "
        f"{'core' if workers == 1 else 'cores'} like this one; a larger --segment-every is quicker"
    )
