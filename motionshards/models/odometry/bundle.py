"""Bundle adjustment, by COLMAP's Ceres solver."""

import numpy as np
import pycolmap

from motionshards.models.odometry.scene import Scene
from motionshards.models.odometry.sightings import Sightings
from motionshards.schema.arrays import Array

_COLOUR, _DEPTH = 1, 2
_FAR_M = 1e5
"""COLMAP knows only pixels, so depth is given to it as the view of a second camera, this far to the side. With a
focal length as small as that is large, the view's x is a multiple of the inverse depth, and its y is zero."""
_LOSS_PX = 0.5
_OFFSET_PATH = 0.1
"""A stereo offset is solved for once the path is this share of the typical depth."""


def colour_camera(intrinsics: Array) -> pycolmap.Camera:
    """The solver works on square pixels. The image's size plays no part in it."""
    parameters = intrinsics[0, 0], intrinsics[0, 2], intrinsics[1, 2]
    return pycolmap.Camera(camera_id=_COLOUR, model="SIMPLE_PINHOLE", width=1, height=1, params=parameters)


def _sensor(camera: int) -> pycolmap.sensor_t:
    return pycolmap.sensor_t(pycolmap.SensorType.CAMERA, camera)


def _reconstruction(scene: Scene, seen: Sightings) -> pycolmap.Reconstruction:
    """Frame t has the id t, and its views have 2t + their camera's id. The points are numbered from 1, in order."""
    model, rig = pycolmap.Reconstruction(), pycolmap.Rig(rig_id=1)
    disparity_px_m = scene.disparity_px_m
    model.add_camera(colour_camera(scene.intrinsics))
    side_view = disparity_px_m / _FAR_M, scene.disparity_offset_px, 0
    model.add_camera(pycolmap.Camera(camera_id=_DEPTH, model="SIMPLE_PINHOLE", width=1, height=1, params=side_view))
    rig.add_ref_sensor(_sensor(_COLOUR))
    rig.add_sensor(_sensor(_DEPTH), pycolmap.Rigid3d(np.column_stack([np.eye(3), (_FAR_M, 0, 0)])))
    model.add_rig(rig)
    elements: dict[int, list[pycolmap.TrackElement]] = {track: [] for track in np.unique(seen.track).tolist()}
    for t in np.unique(seen.frame).tolist():
        rows = seen.rows(t)
        deep = rows[np.isfinite(seen.depth_m[rows]) & (disparity_px_m > 0)]
        views = {_COLOUR: (rows, seen.xy[rows]), _DEPTH: (deep, np.outer(disparity_px_m / seen.depth_m[deep], (1, 0)))}
        frame = pycolmap.Frame(frame_id=t, rig_id=1, rig_from_world=pycolmap.Rigid3d(scene.world_to_cam[t, :3]))
        for camera in views:
            frame.add_data_id(pycolmap.data_t(_sensor(camera), 2 * t + camera))
        model.add_frame(frame)
        for camera, (shown, xy) in views.items():
            image = pycolmap.Image(keypoints=xy, camera_id=camera, image_id=2 * t + camera)
            image.frame_id = t
            model.add_image(image)
            for index, track in enumerate(seen.track[shown].tolist()):
                elements[track].append(pycolmap.TrackElement(2 * t + camera, index))
    for track, views_of_track in elements.items():
        model.add_point3D(scene.points[track], pycolmap.Track(views_of_track))
    return model


def adjust(scene: Scene, seen: Sightings, held: int, steps: int, focal: bool = False) -> None:
    """Moves the points and frames of `seen`, apart from the frame `held`, and the focal length if asked."""
    model, config = _reconstruction(scene, seen), pycolmap.BundleAdjustmentConfig()
    for image in model.images:
        config.add_image(image)
    config.set_constant_rig_from_world_pose(held)
    # Only parallax can tell an offset in the disparities from the scene's shape.
    offset = seen.stereo and seen.has_depth and scene.extent > _OFFSET_PATH * float(np.nanmedian(seen.depth_m))
    config.set_constant_cam_intrinsics(_COLOUR if offset else _DEPTH)
    options = pycolmap.BundleAdjustmentOptions(
        refine_focal_length=focal, refine_principal_point=offset, refine_sensor_from_rig=False, print_summary=False
    )
    options.ceres.loss_function_type, options.ceres.loss_function_scale = pycolmap.LossFunctionType.CAUCHY, _LOSS_PX
    solver = options.ceres.solver_options
    solver.max_num_iterations, solver.function_tolerance, solver.num_threads = steps, 1e-3, 1
    pycolmap.create_default_bundle_adjuster(options, config, model).solve()

    for t, frame in model.frames.items():
        scene.world_to_cam[t, :3] = frame.rig_from_world.matrix()
    tracks = np.unique(seen.track)
    scene.points[tracks] = [model.point3D(index + 1).xyz for index in range(len(tracks))]
    scene.intrinsics[(0, 1), (0, 1)] = model.camera(_COLOUR).focal_length
    scene.disparity_offset_px = model.camera(_DEPTH).principal_point_x
