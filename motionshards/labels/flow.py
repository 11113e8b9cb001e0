"""Labels a clip with optical flow."""

import dataclasses

import numpy as np

from motionshards.geometry.flow import flow_valid, resize_flow
from motionshards.labels.checks import checked_array
from motionshards.labels.needs import needs_flow
from motionshards.models.interfaces import Flow, FlowModel
from motionshards.schema.clip import Clip
from motionshards.settings import Settings


def add_flow(clip: Clip, model: FlowModel, settings: Settings) -> Clip:
    """Sets `clip.flow` if a later step reads it, and adds `flow` and `flow_valid` if they are stored."""
    if not needs_flow(clip, settings):
        return clip
    frames, height, width = clip.label_rgb.shape[:3]
    result = model.flow(clip.label_rgb)
    forward, backward = (
        checked_array(result, name, (frames - 1, height, width, 2), np.float32, f"--flow {settings.flow}")
        for name in ("forward", "backward")
    )
    clip = dataclasses.replace(clip, flow=Flow(forward, backward))
    if not settings.stores("flow"):
        return clip
    if clip.size != clip.label_size:
        forward = np.stack([resize_flow(pair, clip.size) for pair in forward])
    valid = [flow_valid(there, resize_flow(back, clip.size)) for there, back in zip(forward, backward, strict=True)]
    return clip.with_fields(flow=forward, flow_valid=np.stack(valid))
