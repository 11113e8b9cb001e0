"""Labels a clip with optical flow."""

import dataclasses

import numpy as np

from motionshards.clip import Clip
from motionshards.geometry.flow import flow_valid, resize_flow
from motionshards.labels.checks import checked_array
from motionshards.labels.labeller import Labeller
from motionshards.models.interfaces import Flow, FlowModel
from motionshards.settings import Settings


def add_flow(clip: Clip, model: FlowModel, settings: Settings) -> Clip:
    """Sets `clip.flow`, which later labellers ask for as `label_flow`, and adds the fields if they are wanted."""
    frames, height, width = clip.label_rgb.shape[:3]
    result = model.flow(clip.label_rgb)
    forward, backward = (
        checked_array(result, name, (frames - 1, height, width, 2), np.float32, f"--flow {settings.flow}")
        for name in ("forward", "backward")
    )
    clip = dataclasses.replace(clip, flow=Flow(forward, backward))
    if not (clip.wants("flow") or clip.wants("flow_valid")):
        return clip
    if clip.size != clip.label_size:
        forward = np.stack([resize_flow(pair, clip.size) for pair in forward])
    valid = [flow_valid(there, resize_flow(back, clip.size)) for there, back in zip(forward, backward, strict=True)]
    return clip.with_fields(flow=forward, flow_valid=np.stack(valid))


LABELLER = Labeller(
    name="flow",
    version=1,
    apply=add_flow,
    provides=("label_flow", "flow", "flow_valid"),
    model="flow",
    settings=("flow", "quality", "precision", "compile"),
)
