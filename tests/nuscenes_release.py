"""Small nuScenes releases. `synthetic_release(root)` ray-casts a street, so every label has a known answer."""

import collections
import dataclasses
import hashlib
import json
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from motionshards.geometry.camera import lift, pixel_grid, rigid, transform

TABLES = (
    *("scene", "sample", "sample_data", "sample_annotation", "instance", "category", "ego_pose"),
    *("sensor", "calibrated_sensor", "log", "map", "attribute", "visibility"),
)
START_US = 1_532_400_000_000_000
HEADINGS = {
    "CAM_FRONT": 0,
    "CAM_FRONT_LEFT": 55,
    "CAM_FRONT_RIGHT": -55,
    "CAM_BACK": -180,
    "CAM_BACK_LEFT": -250,
    "CAM_BACK_RIGHT": -110,
}


def token(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def pose_fields(pose):
    wxyz = np.roll(Rotation.from_matrix(pose[:3, :3]).as_quat(), 1)
    return {"translation": pose[:3, 3].tolist(), "rotation": wxyz.tolist()}


class Release:
    """Collects records, and writes them as linked tables that the devkit loads too."""

    def __init__(self, root, version="v1.0-mini"):
        self.root, self.version = Path(root), version
        self.tables = {name: {} for name in TABLES}
        self._chains = collections.defaultdict(list)

    def _add(self, table, key, chain=None, **fields):
        record = self.tables[table][token(table, key)] = {"token": token(table, key), **fields}
        if chain:
            self._chains[table, chain].append(record)
        return record["token"]

    def file(self, name):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        return self.root / name

    def scene(self, name, stamps_us, description="Following a car, parked truck"):
        """Returns the tokens of its samples."""
        samples = [
            self._add("sample", (name, stamp), name, timestamp=stamp, scene_token=token("scene", name))
            for stamp in stamps_us
        ]
        ends = {"first_sample_token": samples[0], "last_sample_token": samples[-1], "nbr_samples": len(samples)}
        log = self._add("log", 0, location="boston-seaport")
        self._add("scene", name, name=name, description=description, log_token=log, **ends)
        return samples

    def capture(self, sample, channel, stamp_us, ego_to_world, sensor_to_ego, camera=None, key=True):
        """`camera` is intrinsics and size. Returns the path to which the caller writes the data."""
        scene, (intrinsics, (width, height)) = self.tables["sample"][sample]["scene_token"], camera or ([], (0, 0))
        sensor = self._add("sensor", channel, channel=channel, modality="camera" if camera else "lidar")
        calibration = {"sensor_token": sensor, "camera_intrinsic": np.array(intrinsics).tolist()}
        name = f"{'samples' if key else 'sweeps'}/{channel}/{scene[:6]}+0800__{stamp_us}"
        name += ".jpg" if camera else ".pcd.bin"
        self._add(
            "sample_data",
            name,
            (scene, channel),
            sample_token=sample,
            ego_pose_token=self._add("ego_pose", name, timestamp=stamp_us, **pose_fields(ego_to_world)),
            calibrated_sensor_token=self._add(
                "calibrated_sensor", (scene, channel), **calibration, **pose_fields(sensor_to_ego)
            ),
            timestamp=stamp_us,
            is_key_frame=key,
            filename=name,
            width=width,
            height=height,
        )
        return self.file(name)

    def box(self, sample, name, category, box_to_world, size_lwh_m):
        scene, (length, width, height) = self.tables["sample"][sample]["scene_token"], size_lwh_m
        kind = self._add("category", category, name=category)
        self._add(
            "sample_annotation",
            (sample, name),
            (scene, name),
            sample_token=sample,
            instance_token=self._add("instance", (scene, name), category_token=kind),
            size=[width, length, height],
            **pose_fields(box_to_world),
        )

    def write(self):
        for chain in self._chains.values():
            tokens = ["", *(record["token"] for record in chain), ""]
            for index, record in enumerate(chain):
                record.update(prev=tokens[index], next=tokens[index + 2])
        self._add("map", 0, log_tokens=list(self.tables["log"]), filename="maps/map.png")
        cv2.imwrite(str(self.file("maps/map.png")), np.zeros((8, 8), np.uint8))
        for name, records in self.tables.items():
            self.file(f"{self.version}/{name}.json").write_text(json.dumps(list(records.values()), indent=0))
        return self.root


def level_pose(x, y, z, heading_deg):
    return rigid(Rotation.from_euler("z", heading_deg, degrees=True).as_matrix(), np.array([x, y, z]))


STREET_TO_WORLD = level_pose(600, 1600, 0, 130)
LIDAR_TO_EGO = level_pose(0.94, 0, 1.84, -90)


@dataclasses.dataclass(frozen=True)
class Thing:
    """A box on the street, whose x runs along it. One without a category is not annotated."""

    category: str | None
    size_m: tuple
    start_m: tuple
    velocity_m_s: tuple = (0, 0)
    turn_deg_s: float = 0

    def pose(self, time_s):
        x, y = np.add(self.start_m, np.multiply(self.velocity_m_s, time_s))
        return STREET_TO_WORLD @ level_pose(x, y, self.size_m[2] / 2, self.turn_deg_s * time_s)


THINGS = (
    Thing("vehicle.car", (4.5, 1.9, 1.5), (12, 0.5), (7, 0.4), 6),
    Thing("vehicle.truck", (7, 2.5, 3), (16, -6)),
    Thing(None, (200, 1, 9), (40, 14)),
    Thing(None, (200, 1, 9), (40, -16)),
    Thing(None, (1, 40, 9), (55, 0)),
    Thing(None, (1, 40, 9), (-25, 0)),
    Thing(None, (0.4, 0.4, 5), (7, 4.5)),
    Thing(None, (6, 0.5, 1.3), (2, -5)),
)
EGO = Thing(None, (0, 0, 0), (0, 0), (5, 0), 3)


def delay_s(heading_deg):
    """When the lidar faces that way, counted from the end of its turn. Cameras fire as it passes."""
    return -0.0355 - heading_deg * 0.05 / 360


def cam_to_ego(channel):
    facing = level_pose(0.9, 0, 1.5, HEADINGS[channel]) @ level_pose(0.8, 0, 0, 0)
    return facing @ rigid(np.array([[0, 0, 1], [-1, 0, 0], [0, -1, 0]]), np.zeros(3))


def cast(origin, rays, time_s):
    """Where world rays (N,3) end, in lengths of each ray, and on which of THINGS; -1 is the road or the sky."""
    with np.errstate(divide="ignore", invalid="ignore"):
        reach, hit = np.where(rays[:, 2] < 0, -origin[2] / rays[:, 2], np.inf), np.full(len(rays), -1)
        for index, thing in enumerate(THINGS):
            to_box, half = np.linalg.inv(thing.pose(time_s)), np.divide(thing.size_m, 2)[:, None]
            start, along = transform(to_box, origin[None]).T, to_box[:3, :3] @ rays.T
            low, high = (-half - start) / along, (half - start) / along
            enter, leave = np.minimum(low, high).max(axis=0), np.maximum(low, high).min(axis=0)
            nearer = (enter > 0) & (enter < leave) & (enter < reach)
            reach[nearer], hit[nearer] = enter[nearer], index
    return reach, hit


def _image(cam_to_world, intrinsics, size, time_s):
    rays = lift(pixel_grid(size).reshape(-1, 2), np.ones(1), intrinsics) @ cam_to_world[:3, :3].T
    reach, hit = cast(cam_to_world[:3, 3], rays, time_s)
    points = cam_to_world[:3, 3] + rays * np.minimum(reach, 500)[:, None]
    points[hit == 0] = transform(np.linalg.inv(THINGS[0].pose(time_s)), points[hit == 0])
    shade = 0.7 + 0.1 * np.sin(points * 3).sum(axis=1, keepdims=True)
    colours = np.random.default_rng(0).uniform(90, 250, (len(THINGS) + 1, 3))
    return (colours[hit] * shade).astype(np.uint8).reshape(size[1], size[0], 3)


def _sweep(ego_to_world, time_s):
    """Only the car ahead moves, so the whole turn can be cast at the moment when the lidar faces it."""
    turn, tilt = np.radians(np.meshgrid(np.arange(0, 360, 0.33), -30.67 + 1.33 * np.arange(32))).reshape(2, -1)
    rays = np.column_stack([np.cos(tilt) * np.cos(turn), np.cos(tilt) * np.sin(turn), np.sin(tilt)])
    lidar_to_world = ego_to_world @ LIDAR_TO_EGO
    reach, _ = cast(lidar_to_world[:3, 3], rays @ lidar_to_world[:3, :3].T, time_s + delay_s(0))
    bonnet = transform(np.linalg.inv(LIDAR_TO_EGO), np.array([[3.2, y, 1.1] for y in (-0.3, 0, 0.3)]))
    points = np.vstack([rays[reach < 100] * reach[reach < 100, None], bonnet])
    return np.pad(points, ((0, 0), (0, 2))).astype("<f4")


def synthetic_release(
    root,
    scenes=("scene-0061",),
    keyframes=3,
    sweeps=False,
    cameras=tuple(HEADINGS),
    size=(160, 90),
    version="v1.0-mini",
    dropped=(),
):
    """Writes a release and returns its root. With fewer than 10 frames, build it with --min-frames 2.

    `dropped` holds the (channel, turn of the lidar) at which nothing was recorded; every tenth is a keyframe.
    """
    release = Release(root, version)
    intrinsics = np.array([[0.79 * size[0], 0, 0.51 * size[0]], [0, 0.79 * size[0], 0.54 * size[1]], [0, 0, 1]])
    for name in scenes:
        samples = release.scene(name, [START_US + 500_000 * index for index in range(keyframes)])
        for turn in range(0, 10 * keyframes - 9, 1 if sweeps else 10):
            sample, key, end_s = samples[-(-turn // 10)], turn % 10 == 0, turn * 0.05
            for channel in ("LIDAR_TOP", *(cameras if turn % 10 in (0, 2, 4, 5, 7, 9) else ())):
                if (channel, turn) in dropped:
                    continue
                after_us = round(1e6 * (end_s + (delay_s(HEADINGS[channel]) if channel in HEADINGS else 0)))
                time_s = after_us / 1e6
                where = (sample, channel, START_US + after_us, EGO.pose(time_s))
                if channel in HEADINGS:
                    path = release.capture(*where, cam_to_ego(channel), (intrinsics, size), key)
                    cv2.imwrite(str(path), _image(where[3] @ cam_to_ego(channel), intrinsics, size, time_s))
                else:
                    _sweep(where[3], time_s).tofile(release.capture(*where, LIDAR_TO_EGO, key=key))
            for index, thing in enumerate(THINGS):
                if key and thing.category:
                    release.box(sample, index, thing.category, thing.pose(end_s + delay_s(0)), thing.size_m)
    return release.write()


def real_release(root, keyframe_folder):
    """A release from one real keyframe, as mmdetection3d records it.

    A sweep and a second keyframe follow, with the same files: the car drives on, and each box keeps its velocity.
    """
    record = json.loads(next(keyframe_folder.glob("*.json")).read_text())
    (frame,), names = record["data_list"], list(record["metainfo"]["categories"])
    lidar_to_ego = np.array(frame["lidar_points"]["lidar2ego"])
    lidar_to_world = frame["ego2global"] @ lidar_to_ego
    release, start_us = Release(root), round(frame["timestamp"] * 1e6)
    samples = release.scene("scene-0061", [start_us, start_us + 500_000])
    for sample, after_us in ((samples[0], 0), (samples[1], 250_000), (samples[1], 500_000)):
        time_s, key = after_us / 1e6, after_us != 250_000
        driven = level_pose(9 * time_s, 0, 0, 4 * time_s)
        where = (sample, "LIDAR_TOP", start_us + after_us, frame["ego2global"] @ driven, lidar_to_ego)
        release.capture(*where, key=key).symlink_to(keyframe_folder / frame["lidar_points"]["lidar_path"])
        for channel, image in frame["images"].items():
            ego_to_world = lidar_to_world @ np.linalg.inv(np.array(image["cam2ego"]) @ image["lidar2cam"])
            where = (sample, channel, round(image["timestamp"] * 1e6) + after_us, ego_to_world @ driven)
            path = release.capture(*where, np.array(image["cam2ego"]), (image["cam2img"], (1600, 900)), key)
            path.symlink_to(keyframe_folder / image["img_path"])
        for index, box in enumerate(frame["instances"] if key else ()):
            x, y, z, *size_m, heading = box["bbox_3d"]
            dx, dy = np.nan_to_num(box["velocity"]) * time_s
            pose = lidar_to_world @ level_pose(x + dx, y + dy, z, np.degrees(heading) + 5 * time_s)
            release.box(sample, index, names[box["bbox_label"]], pose, size_m)
    return release.write()
