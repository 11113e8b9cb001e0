"""Point tracks from Meta's offline CoTracker3, whose code and weights are for non-commercial use only."""

import copy
import dataclasses

import torch
from cotracker.models.build_cotracker import build_cotracker
from cotracker.models.core.model_utils import get_points_on_a_grid
from torch import Tensor
from torch.nn import functional

from motionshards.models.out_of_memory import in_batches
from motionshards.models.runtime import Runtime
from motionshards.models.settings import ModelSettings
from motionshards.models.table import checkpoint_for
from motionshards.models.windows import WindowedTracker
from motionshards.schema.arrays import Array, Size

# These, and the threshold, are the values that upstream's predictor uses.
_TRAINED_FRAMES = 60
_UPDATES = 6
_SUPPORT_GRID = 6
_GPU_ENCODER_BATCH = 16


@dataclasses.dataclass(frozen=True)
class EncodedWindow:
    features: Tensor
    size: Size
    """Of the frames, before they were resized for the network."""


class CoTrackerNetwork:
    """Upstream's network, cut in two after its encoder so that one encoding serves every pass and group."""

    threshold = 0.9

    def __init__(self, settings: ModelSettings) -> None:
        self._runtime = Runtime(settings)
        self._network = network = build_cotracker(offline=True, window_len=_TRAINED_FRAMES)
        checkpoint_for("tracker", settings).load_into(network)
        self._runtime.prepare(network, network.fnet, network.updateformer)
        self._encoder = network.fnet
        del network.fnet
        self._encoder_batch = 1 if settings.device == "cpu" else _GPU_ENCODER_BATCH
        grid = get_points_on_a_grid(_SUPPORT_GRID, network.model_resolution, device=self._runtime.device)
        self._support = functional.pad(grid[0], (1, 0))

    def encode(self, rgb: Array) -> EncodedWindow:
        def features_of(some: slice) -> Tensor:
            images = self._runtime.upload(rgb[some])
            images = functional.interpolate(images, self._network.model_resolution, mode="bilinear", align_corners=True)
            with self._runtime.mixed_precision():
                return self._encoder(images / 127.5 - 1)

        with self._runtime.inference():
            features = in_batches(features_of, torch.cat, len(rgb), self._encoder_batch, "lower --tracker-window")
        return EncodedWindow(features, (rgb.shape[2], rgb.shape[1]))

    def follow(self, encoded: EncodedWindow, queries: Array, reverse: bool) -> tuple[Array, Array, Array]:
        frames, (width, height) = len(encoded.features), encoded.size
        network_height, network_width = self._network.model_resolution
        # Corners are aligned in the resize, so pixel centres scale about the first one.
        scale = [(network_width - 1) / (width - 1), (network_height - 1) / (height - 1)]
        with self._runtime.inference():
            to_network = self._support.new_tensor([1, *scale])
            points = torch.cat([self._support.new_tensor(queries) * to_network, self._support])
            if reverse:
                points[:, 0] = frames - 1 - points[:, 0]
            # A shallow copy shares the weights, and keeps this window's features from other threads.
            network = copy.copy(self._network)
            network.fnet = lambda _: (encoded.features.flip(0) if reverse else encoded.features).float()
            # With the features given, the network reads only the video's shape and type.
            video = torch.empty((1, frames, 3, network_height, network_width), device="meta")
            with self._runtime.mixed_precision():
                xy, score, accurate, _ = network(video, points[None], iters=_UPDATES, fmaps_chunk_size=frames)
            xy = self._runtime.download(xy[0, :, : len(queries)] / to_network[1:])
            score, accurate = (self._runtime.download(each[0, :, : len(queries)]) for each in (score, accurate))
        order = slice(None, None, -1 if reverse else 1)
        # The network's own confidence is in the position alone, whether or not the point is hidden.
        return xy[order], score[order], (score * accurate)[order]


class CoTracker(WindowedTracker):
    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(CoTrackerNetwork(settings), settings)
