"""Object masks from SAM 2.1, as `transformers` implements it."""

import copy
import pickle
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import cv2
import numpy as np
import torch
from safetensors.torch import load_file
from transformers import Sam2VideoConfig, Sam2VideoInferenceSession, Sam2VideoModel
from transformers.image_utils import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from transformers.utils import logging

from motionshards.errors import UsageError
from motionshards.geometry.camera import resize_points
from motionshards.media.images import resize_image
from motionshards.models.interfaces import Masks
from motionshards.models.out_of_memory import with_halving
from motionshards.models.runtime import Runtime
from motionshards.models.segmenter_settings import SegmenterSettings
from motionshards.models.table import sam2_files
from motionshards.models.zoom import Window, holds, whole_window, window_around
from motionshards.schema.arrays import Array
from motionshards.schema.objects import Prompt

_ON_OBJECT, _BOX_CORNERS = 1, (2, 3)
_PROMPTED_FRAMES_IN_MEMORY = 2
"""An object that is pointed out many times is held against only its nearest prompts, which bounds a frame's cost."""


def _at_side(network: Sam2VideoModel, side: int) -> Sam2VideoModel:
    """A network with the same weights, held once, for pictures of `side` by `side` pixels."""
    config: Any = copy.deepcopy(network.config)
    config.image_size = config.prompt_encoder_config.image_size = side
    config.vision_config.backbone_config.image_size = [side, side]
    config.vision_config.backbone_feature_sizes = [[side // stride] * 2 for stride in (4, 8, 16)]
    config.memory_attention_rope_feat_sizes = [side // 16] * 2
    config.max_cond_frame_num = _PROMPTED_FRAMES_IN_MEMORY
    resized = Sam2VideoModel(config)
    resized.load_state_dict(network.state_dict(), assign=True)
    return resized


def _load_network(name: str) -> Sam2VideoModel:
    files = sam2_files(name)
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    loaded: Any = Sam2VideoModel.from_pretrained(
        None,
        config=Sam2VideoConfig.from_json_file(files.file("config.json")),
        state_dict=load_file(files.fetch()),
        dtype=torch.float32,
        use_kernels=False,
        output_loading_info=True,
    )
    network, loading = loaded
    if missing := sorted(loading["missing_keys"]):
        raise UsageError(f"--segmenter {name} is not a SAM 2 video model: it lacks weights such as {missing[0]}")
    return network


def random_network() -> Sam2VideoModel:
    """The tiny network with untrained weights, for checking a device without a download."""
    return Sam2VideoModel(Sam2VideoConfig())


class Sam2:
    """Follows objects through a stream of frames, in memory that does not grow with the stream.

    A prompt is turned into a mask at the size that the network was trained at, since that mask decides what the
    object is. The mask is then followed at --segment-size, within a window around the objects.
    """

    def __init__(self, settings: SegmenterSettings, network: Sam2VideoModel | None = None) -> None:
        self._runtime = Runtime(settings)
        self._prompted: Any = network or _load_network(str(settings.segmenter))
        trained_side: Any = self._prompted.config.image_size
        self._following: Any = _at_side(self._prompted, settings.segment_size or trained_side)
        self._runtime.prepare(self._prompted)
        self._runtime.prepare(self._following, self._following.vision_encoder)

    def segment(self, rgb: Array, prompts: Sequence[Prompt], memory: bytes | None) -> Masks:
        fix = "lower --segment-size, or choose a smaller --segmenter"
        return with_halving(lambda _: self._segment(rgb, prompts, memory), 1, "frame", fix)[0]

    def _segment(self, rgb: Array, prompts: Sequence[Prompt], memory: bytes | None) -> Masks:
        # As bytes, the memory can pass through a process that must not touch the GPU.
        session, done, ids = pickle.loads(memory) if memory else (self._session(), 0, None)
        most_zoom = self._prompted.config.image_size / self._following.config.image_size
        found, whole = np.zeros(rgb.shape[:3], np.uint8), whole_window(rgb[0])
        for t, frame in enumerate(rgb):
            new = self._masks_of([prompt for prompt in prompts if prompt.frame == t], frame)
            if last_seen := {id: ids == id for id in session.obj_ids} | new:
                window = window_around(last_seen.values(), whole, most_zoom)
                ids = self._follow(session, done + t, frame, window, new)
                if window != whole and not holds(window, whole, [ids == id for id in session.obj_ids]):
                    ids = self._follow(session, done + t, frame, whole, new)
                self._forget(session, done + t)
                found[t] = ids
        return Masks(found, pickle.dumps((session, done + len(rgb), ids)))

    def _session(self) -> Sam2VideoInferenceSession:
        device = self._runtime.device
        return Sam2VideoInferenceSession(
            inference_device=device, inference_state_device=device, video_storage_device=device, dtype=torch.float32
        )

    def _masks_of(self, prompts: Sequence[Prompt], rgb: Array) -> dict[int, Array]:
        """An (H,W) bool mask for the id of each prompt."""
        if not prompts:
            return {}
        session, side = self._session(), self._prompted.config.image_size
        for prompt in prompts:
            xy, labels = prompt.points, [_ON_OBJECT] * len(prompt.points)
            if prompt.box is not None:
                xy, labels = np.concatenate([prompt.box.reshape(2, 2), xy]), [*_BOX_CORNERS, *labels]
            xy = resize_points(xy, (rgb.shape[1], rgb.shape[0]), (side, side))
            inputs = {
                "point_coords": torch.tensor(xy[None, None], dtype=torch.float32),
                "point_labels": torch.tensor([[labels]], dtype=torch.int32),
            }
            session.add_point_inputs(session.obj_id_to_idx(prompt.id), 0, inputs)
            session.obj_with_new_inputs.append(prompt.id)
        return {id: score > 0 for id, score in self._scores(self._prompted, session, 0, rgb)}

    def _follow(
        self, session: Sam2VideoInferenceSession, t: int, rgb: Array, window: Window, new: Mapping[int, Array]
    ) -> Array:
        """The ids of frame `t`, from the pixels within `window`. `new` are the masks of this frame's prompts."""
        side = self._following.config.image_size
        for id, mask in new.items():
            scaled = resize_image(window.of(mask).astype(np.float32), (side, side)) > 0.5
            session.add_mask_inputs(session.obj_id_to_idx(id), t, torch.tensor(scaled[None, None]))
            session.obj_with_new_inputs.append(id)
        ids, highest = np.zeros(rgb.shape[:2], np.uint8), np.zeros(window.size[::-1], np.float32)
        for id, score in self._scores(self._following, session, t, window.of(rgb)):
            window.of(ids)[score > highest] = id
            highest = np.maximum(highest, score)
        for id, mask in sorted(new.items(), key=lambda each: -each[1].sum()):
            ids[ids == id] = 0
            ids[mask] = id
        return ids

    def _scores(
        self, network: Sam2VideoModel, session: Sam2VideoInferenceSession, t: int, rgb: Array
    ) -> Iterator[tuple[int, Array]]:
        """Each object's id, and its (H,W) scores, which are positive where it shows."""
        side: Any = network.config.image_size
        pixels = self._runtime.upload(resize_image(rgb, (side, side))[None]) / 255
        mean, spread = pixels.new_tensor([IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD])[..., None, None]
        with self._runtime.inference(), self._runtime.mixed_precision():
            result = network(
                session, frame_idx=t, frame=(pixels - mean) / spread, run_mem_encoder=network is self._following
            )
        session.cache.clear_all()
        for id, coarse in zip(result.object_ids, self._runtime.download(result.pred_masks[:, 0]), strict=True):
            yield id, cv2.resize(coarse, (rgb.shape[1], rgb.shape[0]))

    def _forget(self, session: Sam2VideoInferenceSession, t: int) -> None:
        """Drops what no later frame reads. A session would otherwise keep up to 20 MB of every frame."""
        config = self._following.config
        session.processed_frames = None
        for index, outputs in session.output_dict_per_obj.items():
            session.frames_tracked_per_obj[index].clear()
            session.remove_mask_inputs(index, t)
            recent = outputs["non_cond_frame_outputs"]
            recent.pop(t - config.max_object_pointers_in_encoder, None)
            if (faded := t - config.num_maskmem) in recent:
                recent[faded] = {"object_pointer": recent[faded]["object_pointer"]}
            for by_frame in outputs.values():
                by_frame.get(t, {}).pop("high_res_masks", None)
