"""Depth from single frames, by any model that `transformers` loads for depth estimation."""

from typing import Any

import numpy as np
import torch
from transformers import AutoImageProcessor, AutoModelForDepthEstimation
from transformers.utils import logging

from motionshards.errors import EpisodeError, UsageError
from motionshards.models.depth_settings import DepthSettings
from motionshards.models.hub_depth_files import depth_files, published_output
from motionshards.models.interfaces import Views
from motionshards.models.out_of_memory import in_batches
from motionshards.models.runtime import Runtime
from motionshards.schema.arrays import Array

_GPU_BATCH = 8


class HubDepth:
    def __init__(self, settings: DepthSettings) -> None:
        if settings.depth_weights:
            raise UsageError(f"--depth {settings.depth} takes no --depth-weights: give the model's folder as --depth")
        files = depth_files(settings.depth)
        files.fetch()
        if not settings.depth_output:
            published_output(settings.depth)
        logging.disable_progress_bar()
        self._processor = AutoImageProcessor.from_pretrained(files.location, trust_remote_code=False)
        self._network, loading = AutoModelForDepthEstimation.from_pretrained(
            files.location, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
        )
        self._runtime = Runtime(settings)
        self._runtime.prepare(self._network, self._network)
        self._batch = 1 if settings.device == "cpu" else _GPU_BATCH  # A CPU's rounding would depend on the batch.
        missing = sorted(loading["missing_keys"])
        if missing and self._reads_any_of(missing):
            raise UsageError(
                f"--depth {settings.depth} is not a whole depth model: it lacks weights such as {missing[0]}"
            )

    def _reads_any_of(self, names: list[str]) -> bool:
        """Published checkpoints omit weights that inference never reads. As NaN, those leave the result finite."""
        weights = self._network.state_dict()
        for name in names:
            if weights[name].is_floating_point():
                weights[name].fill_(np.nan)
        try:
            self.depth(Views(np.full((1, 64, 64, 3), 128, np.uint8), None))
        except EpisodeError:
            return True
        return False

    def depth(self, views: Views) -> Array:
        """(T,H,W) float32, in whatever unit the model gives."""

        def predict(some: slice) -> Array:
            images = self._runtime.upload(views.rgb[some]).byte()
            inputs = self._processor(list(images), input_data_format="channels_first", return_tensors="pt")
            # Always in float32, since float16 moved a Depth Anything's output by 7% of its spread.
            outputs = self._network(**inputs.to(self._runtime.device))
            # The sizes go by position, since processors differ in what they call them.
            results = self._processor.post_process_depth_estimation(outputs, [views.rgb.shape[1:3]] * len(images))
            return self._runtime.download(torch.stack([_for_our_lens(result, views.intrinsics) for result in results]))

        with self._runtime.inference():
            return in_batches(predict, np.concatenate, len(views.rgb), self._batch, "choose a smaller --depth model")


def _for_our_lens(result: dict[str, Any], intrinsics: Array | None) -> torch.Tensor:
    """Depth Pro's depth grows with the focal length that it guesses, which a known one replaces."""
    depth = result["predicted_depth"].float()
    if intrinsics is None or result.get("focal_length") is None:
        return depth
    return depth * float(intrinsics[0, 0]) / result["focal_length"]
