"""Reads a camera once, in order, and cuts it into clips."""

import contextlib
import dataclasses
from collections.abc import Generator, Sequence
from typing import Any

import numpy as np

from motionshards.building.running.camera_plan import CameraPlan
from motionshards.clip import Clip, EpisodeTag
from motionshards.dataset.keys import sample_key
from motionshards.dataset.layout import FORMAT_VERSION
from motionshards.geometry.camera import resize_intrinsics, resize_points
from motionshards.labels.footage import read_frames
from motionshards.labels.keypoints import project_keypoints
from motionshards.labels.table import plan_labels
from motionshards.schema.arrays import Array
from motionshards.schema.episode import Episode, Frame
from motionshards.settings import Settings


@dataclasses.dataclass(frozen=True)
class Cutter:
    tag: EpisodeTag
    component: str
    episode: Episode
    plan: CameraPlan
    settings: Settings

    def key(self, rows: Array) -> str:
        return sample_key(self.component, self.tag.id, self.plan.camera.name, int(rows[0]))

    def cut(self, clips: Sequence[Array]) -> Generator[Clip, None, None]:
        """`clips`, some or all of the plan's. Only one clip's frames are held at a time."""
        request = self.plan.request(clips)
        held: dict[int, Frame] = {}
        indices = iter(request.indices.tolist())
        with contextlib.closing(read_frames(self.plan.camera, request)) as frames:
            for rows in clips:
                while rows[-1] not in held:
                    held[next(indices)] = next(frames)
                clip = self._clip(rows, [held[row] for row in rows])
                held = {rows[-1]: held[rows[-1]]}
                yield clip

    def _clip(self, rows: Array, frames: list[Frame]) -> Clip:
        plan, camera = self.plan, self.plan.camera
        fields, meta, labels = self._fields(rows), self._meta(rows), plan.labels
        if camera.queries is not None and "queries" in labels.wanted:
            chosen = np.flatnonzero(np.isin(camera.queries[:, 0], rows))
            xy = resize_points(camera.queries[chosen, 1:], camera.size, plan.size)
            fields["queries"] = np.column_stack([np.searchsorted(rows, camera.queries[chosen, 0]), xy]).astype(
                np.float32
            )
            meta["query_index"] = chosen.tolist()
        if camera.objects.read_masks and "masks" in labels.wanted:
            fields["masks"] = camera.objects.read_masks(rows, plan.size)
            meta |= {"object_names": list(camera.objects.names), "mask_source": "given"}
        if frames[0].scene_flow is not None:
            labels = plan_labels(self.settings, plan.inputs | {"recorded_scene_flow": ""}, labels.amended_by)
            fields["scene_flow"] = _stacked(frames[:-1], "scene_flow")
        rgb = _stacked(frames, "rgb")
        first_of_episode = camera.name == self.episode.cameras[0].name and rows[0] == plan.clips[0][0]
        return Clip(
            self.tag,
            key=meta["key"],
            camera=camera.name,
            meta=meta,
            fields=fields,
            rgb=rgb,
            label_rgb=rgb if plan.label_size == plan.size else _stacked(frames, "label_rgb"),
            label_intrinsics=(
                None
                if camera.intrinsics is None
                else resize_intrinsics(camera.intrinsics, camera.size, plan.label_size)
            ),
            right=_stacked(frames, "right"),
            baseline_m=camera.baseline_m,
            depth_m=_stacked(frames, "depth_m"),
            absent={**self.episode.absent, **{name: why for name, why in labels.absent.items() if name not in fields}},
            has_neighbours=(bool(rows[0] != plan.clips[0][0]), bool(rows[-1] != plan.clips[-1][-1])),
            plan=labels,
            has_other_cameras=len(self.episode.cameras) > 1,
            attachments=self.episode.attachments if first_of_episode else {},
        )

    def _fields(self, rows: Array) -> dict[str, Any]:
        camera = self.plan.camera
        fields: dict[str, Any] = {
            "frame_index": rows.astype(np.int64),
            "time": camera.time_s[rows].astype(float),
        }
        if camera.intrinsics is not None:
            fields["intrinsics"] = resize_intrinsics(camera.intrinsics, camera.size, self.plan.size)
        if camera.cam_to_world is not None:
            fields["cam_to_world"] = camera.cam_to_world[rows].astype(float)
        if camera.keypoints is not None:
            poses = fields["keypoint_poses"] = camera.keypoints.poses[rows]
            fields["keypoints"], fields["keypoints_visible"] = project_keypoints(
                poses,
                camera.keypoints.trusted[rows],
                fields["cam_to_world"],
                fields["intrinsics"],
                self.plan.size,
            )
        for name, values in (
            ("action", {**self.episode.action, **camera.action}),
            ("state", {**self.episode.state, **camera.state}),
        ):
            if values:
                fields[name] = {key: value[rows] for key, value in values.items()}
        return fields

    def _meta(self, rows: Array) -> dict[str, Any]:
        plan, camera = self.plan, self.plan.camera
        return {
            **self.episode.meta,
            **camera.meta,
            **{name: [values[row] for row in rows] for name, values in camera.frame_meta.items()},
            **({"frame_keys": sorted(camera.frame_meta)} if camera.frame_meta else {}),
            **({"keypoint_names": camera.keypoints.names} if camera.keypoints else {}),
            "format_version": FORMAT_VERSION,
            "key": self.key(rows),
            "episode": self.tag.id,
            "camera": camera.name,
            "component": self.component,
            "split": self.tag.split,
            "language": self.episode.language,
            "frame_stride": plan.stride,
            "size": plan.size,
            "source_size": camera.size,
            "depth_source": camera.own_depth if "recorded_depth" in plan.labels.wanted else None,
            "ego_motion_removed": camera.cam_to_world is not None,
            "quality": {},
        }


def _stacked(frames: list[Frame], name: str) -> Any:
    return None if getattr(frames[0], name) is None else np.stack([getattr(frame, name) for frame in frames])
