"""Finds the files of a depth model that `transformers` loads, and says what it gives, without importing it."""

import dataclasses
import http.client
import json
from pathlib import Path

from motionshards.errors import UsageError
from motionshards.models.weights import HubFile

DEPTH_ANYTHING = "depth-anything/Depth-Anything-V2-Small-hf"
"""Of Depth Anything V2, only this size is under Apache-2.0."""
_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_OUTPUTS = {"dpt": "relative_inverse", **dict.fromkeys(("zoedepth", "glpn", "depth_pro"), "metric")}


@dataclasses.dataclass(frozen=True)
class HubDepthFiles:
    chosen: str
    """A value of --depth: `depth-anything`, a Hugging Face id, or a folder's absolute path."""

    @property
    def location(self) -> str:
        """What `from_pretrained` takes."""
        return DEPTH_ANYTHING if self.chosen == "depth-anything" else self.chosen

    def fetch(self) -> Path:
        """The weights, on this machine."""
        return self._file(*_WEIGHTS)

    def output(self) -> str:
        """`metric`, `relative` or `relative_inverse`, by the kind of model."""
        file = self._file("config.json")
        try:
            config = json.loads(file.read_bytes())
            kind = config["model_type"]
        except (ValueError, KeyError, TypeError) as error:
            raise UsageError(f"--depth {self.chosen}: {file} does not give a model_type ({error!r})") from error
        if kind == "depth_anything":
            return "metric" if config.get("depth_estimation_type") == "metric" else "relative_inverse"
        if kind == "dpt" and (config.get("backbone_config") or {}).get("model_type") == "dinov2":
            return "metric"
        if kind not in _OUTPUTS:
            raise UsageError(
                f"--depth {self.chosen}: it is not known what a {kind!r} model gives; if it is a depth model, "
                "say so with --depth-output metric, relative or relative_inverse"
            )
        return _OUTPUTS[kind]

    def _file(self, *names: str) -> Path:
        """The first of these that exists."""
        cause = "no such file"
        for name in names:
            try:
                file = Path(self.chosen, name) if self.chosen.startswith("/") else HubFile(self.location, name).fetch()
            except ImportError as error:
                raise UsageError(f"--depth {self.chosen} needs pip install 'motionshards[depth]'") from error
            except (OSError, ValueError, http.client.HTTPException) as error:
                cause = str(error)
            else:
                if file.is_file():
                    return file
        raise UsageError(
            f"--depth {self.chosen}: {names[0]} cannot be had from {self.location} ({cause}). Give a Hugging Face "
            "id, or a folder that `save_pretrained` wrote and that every worker can read"
        )
