"""How well `object_motion` gives the path of a real bottle that a robot lifts and turns."""

import tempfile

import numpy as np
from scipy.spatial.transform import Rotation

import beam_pipeline
import motionshards
from benchmarks.scenes import shared_data
from benchmarks.table import Row
from motionshards.geometry.camera import transform
from motionshards.schema.arrays import Array

_MOST_DEGREES, _MOST_MM = 8, 10


def _errors(motions: Array, object_to_cam: Array, centre: Array) -> tuple[float, float]:
    """Degrees and millimetres at a clip's last frame, for the first moved object. The camera is the world."""
    if not motions.shape[1] or np.isnan(motions[-1, 0]).any():
        return np.inf, np.inf
    found, true = motions[-1, 0] @ object_to_cam[0], object_to_cam[-1]
    turn = Rotation.from_matrix(found[:3, :3] @ true[:3, :3].T)
    apart_m = np.linalg.norm(transform(found, centre) - transform(true, centre))
    return float(np.degrees(turn.magnitude())), float(1000 * apart_m)


def measure() -> list[Row]:
    folder = shared_data() / "mustard"
    object_to_cam, vertices = np.load(folder / "lift/object_to_cam.npy"), np.load(folder / "mesh.npz")["vertices"]
    centre = (vertices.min(axis=0, keepdims=True) + vertices.max(axis=0)) / 2
    rows = []
    with tempfile.TemporaryDirectory() as output:
        beam_pipeline.build(str(folder / "lift"), output, store="tracks", workers=1)
        for sample in motionshards.open_dataset(output):
            frames = sample["frame_index"]
            degrees, mm = _errors(sample["object_motion"], object_to_cam[frames], centre)
            rows.append(
                Row(
                    f"Error of the bottle's motion at its centre, from frame {frames[0]} to {frames[-1]}",
                    fast=f"{degrees:.1f}° and {mm:.1f} mm",
                    target=f"{_MOST_DEGREES}° and {_MOST_MM} mm",
                    met=degrees <= _MOST_DEGREES and mm <= _MOST_MM,
                )
            )
    return rows
