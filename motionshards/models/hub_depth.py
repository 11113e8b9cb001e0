"""Depth from single frames, by any model that `transformers` loads for depth estimation."""

import functools

import numpy as np
import torch
from transformers import AutoImageProcessor, AutoModelForDepthEstimation
from transformers.utils import logging

from motionshards.errors import UsageError
from motionshards.models.depth_settings import DepthSettings
from motionshards.models.hub_depth_files import HubDepthFiles
from motionshards.models.interfaces import Views
from motionshards.models.out_of_memory import with_halving
from motionshards.models.runtime import Runtime
from motionshards.schema.arrays import Array

_GPU_BATCH = 8


class HubDepth:
    def __init__(self, settings: DepthSettings) -> None:
        if settings.depth_weights:
            raise UsageError(f"--depth {settings.depth} takes no --depth-weights: give the model's folder as --depth")
        files = HubDepthFiles(settings.depth)
        files.fetch()
        if not settings.depth_output:
            files.output()
        logging.disable_progress_bar()
        self._processor = AutoImageProcessor.from_pretrained(files.location, trust_remote_code=False)
        self._network, loading = AutoModelForDepthEstimation.from_pretrained(
            files.location, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
        )
        # Published checkpoints may lack the mask token, which only training reads.
        if missing := sorted(name for name in loading["missing_keys"] if "mask_token" not in name):
            raise UsageError(
                f"--depth {settings.depth} is not a whole depth model: it lacks weights such as {missing[0]}"
            )
        self._runtime = Runtime(settings)
        self._runtime.prepare(self._network, self._network)
        # A CPU gains nothing from batches, and its rounding would depend on their size.
        self._batch = 1 if settings.device == "cpu" else _GPU_BATCH

    def depth(self, views: Views) -> Array:
        """(T,H,W) float32, in whatever unit the model gives."""
        attempt = functools.partial(self._in_batches, views.rgb)
        return with_halving(attempt, self._batch, "frame", "choose a smaller --depth model")[0]

    def _in_batches(self, rgb: Array, batch: int) -> Array:
        depth = np.empty(rgb.shape[:3], np.float32)
        with self._runtime.inference():
            for start in range(0, len(rgb), batch):
                images = self._runtime.upload(rgb[start : start + batch]).byte()
                inputs = self._processor(list(images), input_data_format="channels_first", return_tensors="pt")
                with self._runtime.mixed_precision():
                    outputs = self._network(**inputs.to(self._runtime.device))
                # The sizes go by position, since processors differ in what they call them.
                results = self._processor.post_process_depth_estimation(outputs, [rgb.shape[1:3]] * len(images))
                predicted = torch.stack([result["predicted_depth"] for result in results])
                depth[start : start + batch] = self._runtime.download(predicted)
        return depth
