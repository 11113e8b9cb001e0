"""Moves samples between worlds. A clip whose poses were estimated has a world, and perhaps a scale, of its own."""

import numpy as np

from motionshards.geometry.worlds import Similarity
from motionshards.samples.sample import Sample, fields_in


def moved(sample: Sample, similarity: Similarity) -> Sample:
    new = dict(sample)
    for name, field in fields_in(sample).items():
        values = sample[name]
        match field.kind:
            case "lengths" | "camera_vectors" if similarity.scale != 1:
                new[name] = values * similarity.scale
            case "world_points":
                new[name] = similarity.points(values)
            case "poses":
                new[name] = similarity.poses(values).astype(values.dtype)
            case "motions":
                new[name] = (similarity.poses(values) @ np.linalg.inv(similarity.motion)).astype(values.dtype)
    return new


def without_world(sample: Sample, keep_scale: bool) -> Sample:
    """The sample with NaN for all that lies in the world, and without `keep_scale` for its lengths too."""
    return moved(sample, Similarity(1 if keep_scale else np.nan, np.full((4, 4), np.nan)))
