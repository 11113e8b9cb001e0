"""For the layouts that have one world for each camera."""

from motionshards.exports.output import Output
from motionshards.samples.sample import Sample
from motionshards.samples.worlds import without_world


def in_first_world(output: Output, clip: Sample) -> Sample:
    """A clip from `Camera.read_clip`, whose poses are NaN if they cannot be joined to the first clip's."""
    if not clip["meta"]["world"]:
        return clip
    output.left_out["samples' poses: they were estimated, and cannot be joined to the first clip's"] += 1
    return without_world(clip, keep_scale=True)
