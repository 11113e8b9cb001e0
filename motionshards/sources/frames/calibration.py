"""A rig camera's intrinsics, poses and queries, turned to match its upright frames."""

import numpy as np

from motionshards.geometry.camera import inside, is_rigid
from motionshards.media.images import load_array
from motionshards.media.orientation import Orientation
from motionshards.schema.arrays import Array, Size
from motionshards.schema.errors import EpisodeError
from motionshards.sources.calibration import checked_intrinsics
from motionshards.sources.frames.description import CameraDescription
from motionshards.storage import uris
from motionshards.storage.text import read_text


def calibration_turn(camera: CameraDescription, orientation: Orientation, size: Size) -> Orientation:
    """How to turn what the user measured so that it fits the upright frames, of `size`.

    Measures are of the pixels as stored, unless the user says otherwise or the principal point can only be
    the upright image's.
    """
    upright = camera.calibrated_on == "upright"
    if camera.calibrated_on is None and camera.intrinsics and len(camera.intrinsics) == 3:
        centre = np.array(camera.intrinsics)[:2, 2]
        off_upright, off_stored = (
            np.linalg.norm(centre - np.divide(each, 2)) for each in (size, orientation.size(size))
        )
        upright = bool(off_upright < off_stored / 2)
    turn = Orientation() if upright else orientation
    mirrored = np.linalg.det(turn.axes()) < 0
    if (camera.right and turn != Orientation()) or (camera.cam_to_world and mirrored):
        what = "a stereo pair" if camera.right else "poses"
        raise EpisodeError(
            f"{camera.where}: its frames are tagged as turned or mirrored, which {what} cannot follow; say "
            '"calibrated_on": "upright" if that is how they were measured, or remove the tag'
        )
    return turn


def intrinsics_of(camera: CameraDescription, turn: Orientation, size: Size) -> Array | None:
    if camera.intrinsics is None:
        return None
    given = checked_intrinsics(np.array(camera.intrinsics), turn.size(size), f'{camera.where}: "intrinsics"')
    return turn.pixel_map(size) @ given @ turn.axes()[:3, :3].T


def _pose_file(uri: str) -> Array:
    if uris.suffix(uri) == ".npy":
        poses = load_array(uri)
    else:
        rows = [line.partition("#")[0].replace(",", " ").split() for line in read_text(uri).splitlines()]
        try:
            poses = np.array([row for row in rows if row], float)
        except ValueError as error:
            raise EpisodeError(f"{uri} must hold four rows of four numbers: {error}") from error
    if poses.ndim not in (2, 3) or poses.shape[-2:] != (4, 4):
        raise EpisodeError(f"{uri} has shape {poses.shape}; poses are 4x4")
    return poses.reshape(-1, 4, 4)


def poses_of(camera: CameraDescription, turn: Orientation, frames: int) -> Array | None:
    """A pose with a NaN or an infinity is unknown; any other must be rigid."""
    if camera.cam_to_world is None:
        return None
    poses = np.concatenate([_pose_file(file.uri) for file in camera.files("cam_to_world")]).astype(float)
    if len(poses) != frames:
        raise EpisodeError(f"{camera.where} has {frames} frames but {len(poses)} poses in {camera.cam_to_world}")
    known = np.isfinite(poses).all(axis=(1, 2))
    if len(bad := np.flatnonzero(known & ~is_rigid(poses))):
        raise EpisodeError(
            f"{camera.where}: pose {bad[0]} of {camera.cam_to_world} is not a rotation and a translation "
            "with a last row of 0 0 0 1"
        )
    if not known.any():
        raise EpisodeError(f"{camera.where}: every pose of {camera.cam_to_world} is NaN")
    poses[~known] = np.nan
    return poses @ turn.axes().T


def queries_of(camera: CameraDescription, turn: Orientation, size: Size, frames: int) -> Array | None:
    if camera.queries is None:
        return None
    queries = np.array(camera.queries, float).reshape(-1, 3)
    frame, given_size = queries[:, 0], turn.size(size)
    if len(
        bad := np.flatnonzero((frame % 1 != 0) | (frame < 0) | (frame >= frames) | ~inside(queries[:, 1:], given_size))
    ):
        raise EpisodeError(
            f"{camera.where}: the query {camera.queries[bad[0]]} is not a frame from 0 to {frames - 1} and a "
            f"point on the {given_size[0]}x{given_size[1]} image"
        )
    to_upright = turn.pixel_map(size)
    return np.column_stack([frame, queries[:, 1:] @ to_upright[:2, :2].T + to_upright[:2, 2]])
