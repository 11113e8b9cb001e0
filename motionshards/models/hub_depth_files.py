"""Finds the files of a depth model that `transformers` loads, and says what it gives, without importing it."""

import json

from motionshards.errors import UsageError
from motionshards.models.weights import Pretrained

DEPTH_ANYTHING = "depth-anything/Depth-Anything-V2-Small-hf"
"""Of Depth Anything V2, only this size is under Apache-2.0."""
_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_OUTPUTS = {"dpt": "relative_inverse", **dict.fromkeys(("zoedepth", "glpn", "depth_pro"), "metric")}


def depth_files(chosen: str) -> Pretrained:
    """`chosen` is a value of --depth: `depth-anything`, a Hugging Face id, or a folder's absolute path."""
    return Pretrained(f"--depth {chosen}", DEPTH_ANYTHING if chosen == "depth-anything" else chosen, "depth", _WEIGHTS)


def published_output(chosen: str) -> str:
    """`metric`, `relative` or `relative_inverse`, by the kind of model."""
    file = depth_files(chosen).file("config.json")
    try:
        config = json.loads(file.read_bytes())
        kind = config["model_type"]
    except (ValueError, KeyError, TypeError) as error:
        raise UsageError(f"--depth {chosen}: {file} does not give a model_type ({error!r})") from error
    if kind == "depth_anything":
        return "metric" if config.get("depth_estimation_type") == "metric" else "relative_inverse"
    if kind == "dpt" and (config.get("backbone_config") or {}).get("model_type") == "dinov2":
        return "metric"
    if kind not in _OUTPUTS:
        raise UsageError(
            f"--depth {chosen}: it is not known what a {kind!r} model gives; if it is a depth model, "
            "say so with --depth-output metric, relative or relative_inverse"
        )
    return _OUTPUTS[kind]
