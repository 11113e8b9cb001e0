"""Point tracks from Google DeepMind's BootsTAPIR, whose code and weights are under Apache-2.0.

The network describes a query by the features at its pixel, and looks for that description in any frames. So every
window of a long clip gets every query, and a point can be found again however long it was hidden.
"""

import functools
import itertools
import threading
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from motionshards.models.interfaces import Flow, Tracks
from motionshards.models.out_of_memory import in_batches, with_halving
from motionshards.models.runtime import Runtime
from motionshards.models.settings import ModelSettings
from motionshards.models.table import checkpoint_for
from motionshards.models.windows import plan_windows
from motionshards.schema.arrays import Array

try:
    from tapnet.torch.tapir_model import TAPIR, FeatureGrids, QueryFeatures
except ImportError as error:
    # The package's own requirements would put opencv-python over our headless OpenCV, and bring JAX.
    raise ImportError(
        f"{error}; it needs pip install --no-deps "
        "git+https://github.com/google-deepmind/tapnet.git@c2cbab81cc06092b5f05bfe2da7bfec54e2079c9, and also this"
    ) from error

_SIDE = {"fast": 256, "best": 512}
"""Upstream's published scores are for 256×256, and it finds 512×512 best. Its network needs square frames."""
_VISIBLE_ABOVE = 0.5
_GPU_ENCODER_BATCH = 16
_QUERY_FRAMES_A_BATCH = 2**13
"""Queries times frames in one call. Each takes about 0.3 MB."""
_SHUFFLING = threading.Lock()


class _MixedPrecision(torch.nn.Module):
    """Runs the refining network at --precision, so that the coordinates around it stay float32."""

    def __init__(self, mixer: torch.nn.Module, runtime: Runtime) -> None:
        super().__init__()
        self.mixer, self._runtime = mixer, runtime

    def forward(self, *inputs: Any) -> tuple[Tensor, Any]:
        with self._runtime.mixed_precision():
            updates, context = self.mixer(*inputs)
        return updates.float(), context


class BootsTapir:
    needs_flow = False

    def __init__(self, settings: ModelSettings) -> None:
        self._settings, self._runtime, self._side = settings, Runtime(settings), _SIDE[settings.quality]
        self._network = network = TAPIR(pyramid_level=1, feature_extractor_chunk_size=0)
        checkpoint_for("tracker", settings).load_into(network)
        self._runtime.prepare(network, network.resnet_torch, network.torch_pips_mixer)
        network.torch_pips_mixer = _MixedPrecision(network.torch_pips_mixer, self._runtime)
        self._encoder_batch = 1 if settings.device == "cpu" else _GPU_ENCODER_BATCH

    def track(self, rgb: Array, queries: Array, flow: Flow | None = None) -> Tracks:
        shape = len(rgb), len(queries)
        xy, confidence = np.zeros((*shape, 2), np.float32), np.zeros(shape, np.float32)
        if len(queries):
            # The network's coordinates start at the image's corner, and its queries are frame, y, x.
            scale = self._side / np.array([rgb.shape[2], rgb.shape[1]], np.float32)
            points = np.column_stack([queries[:, 0], ((queries[:, 1:] + 0.5) * scale)[:, ::-1]])
            with self._runtime.inference():
                self._fill(rgb, torch.tensor(points, dtype=torch.float32, device=self._runtime.device), xy, confidence)
            xy[:] = xy / scale - 0.5
            at_query = queries[:, 0].astype(int), np.arange(len(queries))
            xy[at_query], confidence[at_query] = queries[:, 1:], 1
        return Tracks(xy, confidence > _VISIBLE_ABOVE, confidence=confidence)

    def _fill(self, rgb: Array, points: Tensor, xy: Array, confidence: Array) -> None:
        """Each frame takes its result from the window in which it lies farthest from an end."""
        settings = self._settings
        windows = plan_windows(len(rgb), settings.tracker_window, settings.tracker_overlap)
        cuts = [0, *((one.stop + following.start) // 2 for one, following in itertools.pairwise(windows)), len(rgb)]
        described = self._describe_all(rgb, points) if len(windows) > 1 else None
        for window, (start, stop) in zip(windows, itertools.pairwise(cuts), strict=True):
            grids = self._encode(rgb[window.start : window.stop])
            described = described or self._describe(grids, points)
            attempt = functools.partial(
                self._follow, grids, described, points - points.new_tensor([window.start, 0, 0])
            )
            group = min(settings.tracker_group, max(1, _QUERY_FRAMES_A_BATCH // len(window)))
            found, _ = with_halving(attempt, group, "query", "lower --tracker-window")
            xy[start:stop], confidence[start:stop] = (
                part[start - window.start : stop - window.start] for part in found
            )
            del grids, attempt  # Or two windows' features would be in memory at once.

    def _encode(self, rgb: Array) -> FeatureGrids:
        def grids_of(some: slice) -> FeatureGrids:
            images = self._runtime.upload(rgb[some])
            images = functional.interpolate(images, (self._side, self._side), mode="bilinear", antialias=True)
            video = (images / 255 * 2 - 1).permute(0, 2, 3, 1)[None]
            with self._runtime.mixed_precision():
                return self._network.get_feature_grids(video, is_training=False)

        return in_batches(grids_of, _joined, len(rgb), self._encoder_batch, "lower --tracker-window")

    def _describe(self, grids: FeatureGrids, points: Tensor) -> QueryFeatures:
        # With the features given, the network reads only the video's shape.
        video = torch.empty((1, grids.lowres[0].shape[1], self._side, self._side, 3), device="meta")
        return self._network.get_query_features(video, False, points[None], grids)

    def _describe_all(self, rgb: Array, points: Tensor) -> QueryFeatures:
        """For a clip of several windows. Only the frames that have a query are encoded."""
        frames, slots = points[:, 0].long().unique(return_inverse=True)
        parts, order = [], []
        for first in range(0, len(frames), _GPU_ENCODER_BATCH):
            chosen = torch.nonzero((slots >= first) & (slots < first + _GPU_ENCODER_BATCH))[:, 0]
            renumbered = torch.column_stack([slots[chosen] - first, points[chosen, 1:]])
            parts.append(self._describe(self._encode(rgb[frames[first:][:_GPU_ENCODER_BATCH].tolist()]), renumbered))
            order.append(chosen)
        joined, back = _joined(parts), torch.cat(order).argsort()
        lowres, hires = ([level[:, back] for level in levels] for levels in (joined.lowres, joined.hires))
        return QueryFeatures(lowres, hires, joined.resolutions)

    def _follow(self, grids: FeatureGrids, described: QueryFeatures, points: Tensor, group: int) -> tuple[Array, Array]:
        """Positions (T,N,2) in the network's pixels, and the chance (T,N) that each is visible and right."""
        # The network shuffles its queries with torch's global generator, and their order changes the last bits.
        with _SHUFFLING, torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            steps = self._network.estimate_trajectories(
                (self._side, self._side), False, grids, described, points[None], group
            )
        # The answer is the mean of the last step at each resolution.
        last = slice(self._network.num_pips_iter, None, self._network.num_pips_iter)
        xy, hidden, wrong = (
            torch.stack(steps[name][last]).mean(dim=0)[0].transpose(0, 1)
            for name in ("tracks", "occlusion", "expected_dist")
        )
        return self._runtime.download(xy), self._runtime.download(torch.sigmoid(-hidden) * torch.sigmoid(-wrong))


def _joined(parts: list[Any]) -> FeatureGrids:
    """Joins features along axis 1. The first two levels are both at 256×256, so they share one tensor."""

    def pyramid(pyramids: list[list[Tensor]]) -> list[Tensor]:
        levels = [torch.cat(level, dim=1).float() for level in list(zip(*pyramids, strict=True))[1:]]
        return [levels[0], *levels]

    lowres, hires = pyramid([part.lowres for part in parts]), pyramid([part.hires for part in parts])
    return FeatureGrids(lowres, hires, parts[0].resolutions)
