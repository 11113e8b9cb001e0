"""The 3D view, which viser serves and renders. The page shows it in a frame."""

import contextlib
import io
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import viser
from scipy.spatial.transform import Rotation

from motionshards.geometry.camera import transform
from motionshards.schema.arrays import Array
from motionshards.viewer.space import Coloured, Sight

_POINT_SIZES = {"cloud": 0.007, "tracks": 0.011, "keypoints": 0.022}
_DISTANCE, _TILT = 2.7, math.radians(28)


class Scene:
    """No text from the data goes into it: viser would fetch the fonts for some alphabets from the internet."""

    def __init__(self, port: int) -> None:
        with contextlib.redirect_stdout(io.StringIO()):  # It prints an address that is not the page's.
            self._server = viser.ViserServer("127.0.0.1", port, label="3D view", verbose=False)
        self._server.gui.configure_theme(dark_mode=True, show_logo=False, show_share_button=False)
        self._server.gui.main_panel.minimize()
        self._server.scene.configure_default_lights(cast_shadow=False)
        self._server.initial_camera.fov = math.radians(45)
        self.port = self._server.get_port()
        self._nodes: dict[str, Any] = {}
        self.look(0)

    def look(self, turns: int) -> None:
        """Looks at the origin from a little above, after so many twelfths of a turn around it."""
        angle = (turns + 1) * math.tau / 12
        position = _DISTANCE * np.array([math.sin(angle), -math.cos(angle), math.tan(_TILT)]) * math.cos(_TILT)
        cameras: list[Any] = [each.camera for each in self._server.get_clients().values()]
        for camera in (self._server.initial_camera, *cameras):
            camera.position = position
            camera.look_at = (0, 0, 0)

    def _add_part(self, path: str, name: str, part: Coloured, to_view: Array) -> Any:
        points = transform(to_view, part.points).astype(np.float32)
        if name == "trails":
            rgb = part.rgb[:, None].repeat(2, axis=1)
            return self._server.scene.add_line_segments(path, points, rgb, thickness=1.5, thickness_units="screen")
        style: dict[str, Any] = {"point_shape": "circle", "point_shading": "flat", "precision": "float32"}
        return self._server.scene.add_point_cloud(path, points, part.rgb, point_size=_POINT_SIZES[name], **style)

    def _add_camera(self, path: str, sight: Sight, to_view: Array) -> Any:
        pose, (width, height) = to_view @ sight.cam_to_world, sight.size
        return self._server.scene.add_camera_frustum(
            path,
            fov=1 if sight.intrinsics is None else 2 * math.atan(height / 2 / sight.intrinsics[1, 1]),
            aspect=width / height,
            scale=0.07,
            thickness=2,
            thickness_units="screen",
            color=sight.colour,
            wxyz=np.roll(Rotation.from_matrix(pose[:3, :3] / np.linalg.norm(pose[:3, 0])).as_quat(), 1),
            position=pose[:3, 3],
        )

    def show(self, sights: Mapping[int, Sight], to_view: Array) -> None:
        """Replaces all that the view holds."""
        nodes = {}
        with self._server.atomic():
            for camera, sight in sights.items():
                nodes[f"/camera{camera}"] = self._add_camera(f"/camera{camera}", sight, to_view)
                for name, part in sight.parts.items():
                    if len(part.points):
                        nodes[f"/{name}{camera}"] = self._add_part(f"/{name}{camera}", name, part, to_view)
            for path in self._nodes.keys() - nodes.keys():
                self._nodes[path].remove()
        self._nodes = nodes

    def close(self) -> None:
        with contextlib.redirect_stdout(io.StringIO()):
            self._server.stop()
