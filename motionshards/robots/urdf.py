"""Reads a URDF, and the surfaces of its links."""

import io
import posixpath
from typing import Any
from xml.etree import ElementTree

import numpy as np
import trimesh
import yourdfpy

from motionshards import storage
from motionshards.errors import EpisodeError, UsageError
from motionshards.schema import limits
from motionshards.schema.arrays import Array
from motionshards.storage import uris
from motionshards.storage.local_copies import local_path
from motionshards.storage.text import read_limited

_POINTS = 800
_FOLDERS_ABOVE = 3


def read_urdf(uri: str) -> yourdfpy.Robot:
    try:
        data = read_limited(uri, limits.MAX_METADATA_BYTES).lstrip()
        # The library would make what it can of broken XML, and a robot with half its joints is worse than none.
        root = ElementTree.fromstring(data)
        if root.tag != "robot":
            raise ValueError(f"its outer element is <{root.tag}>, not <robot>")
        if b"${" in ElementTree.tostring(root) or any("xacro" in element.tag for element in root.iter()):
            raise ValueError("it has xacro macros; expand them with xacro first")
        return yourdfpy.URDF.load(io.BytesIO(data), build_scene_graph=False, load_meshes=False).robot
    except KeyError as error:
        raise UsageError(f"{uri} cannot be read as a URDF: an element lacks its attribute {error}") from error
    except (OSError, EpisodeError, ElementTree.ParseError, ValueError, AttributeError, IndexError) as error:
        raise UsageError(f"{uri} cannot be read as a URDF: {error}") from error


def pose_of(element: Any) -> Array:
    return np.eye(4) if element.origin is None else element.origin


def _find_mesh(name: str, urdf_uri: str) -> str | None:
    """A `package://` path is sought from the URDF's folder and a few above it, with and without the package's name."""
    path = name.removeprefix("package://").removeprefix("file://").replace("\\", "/")
    if posixpath.isabs(path):
        return path if storage.exists(path) else None
    folder = uris.parent(urdf_uri)
    if name.startswith("package://"):
        places = []
        for _ in range(_FOLDERS_ABOVE + 1):
            places += [uris.join(folder, path), uris.join(folder, path.partition("/")[2])]
            folder = uris.parent(folder)
    else:
        path = posixpath.normpath(path)
        while path.startswith("../"):
            folder, path = uris.parent(folder), path.removeprefix("../")
        places = [uris.join(folder, path)]
    return next((place for place in places if storage.exists(place)), None)


def _mesh(geometry: yourdfpy.Geometry, urdf_uri: str) -> trimesh.Trimesh | None:
    if geometry.box:
        return trimesh.creation.box(geometry.box.size)
    if geometry.cylinder:
        return trimesh.creation.cylinder(geometry.cylinder.radius, geometry.cylinder.length)
    if geometry.sphere:
        return trimesh.creation.icosphere(2, geometry.sphere.radius)
    uri = geometry.mesh and _find_mesh(geometry.mesh.filename, urdf_uri)
    if not uri:
        return None
    try:
        mesh = trimesh.load_mesh(local_path(uri), process=False, skip_materials=True)
    except Exception as error:  # Each format's reader raises errors of its own.
        raise UsageError(f"{uri}, a mesh of {urdf_uri}, cannot be read: {error}") from error
    if not mesh.area > 0:
        raise UsageError(f"{uri}, a mesh of {urdf_uri}, has no faces; it may be a Git LFS pointer")
    return mesh.apply_scale(1 if geometry.mesh.scale is None else geometry.mesh.scale)


def surface_points(link: yourdfpy.Link, urdf_uri: str) -> Array | None:
    """(N,3) points on a link's collision geometry, in its own frame; None if it has none, or its meshes are missing."""
    meshes = []
    for collision in link.collisions:
        mesh = _mesh(collision.geometry, urdf_uri)
        if mesh is not None and mesh.area > 0:
            meshes.append(mesh.apply_transform(pose_of(collision)))
    if not meshes:
        return None
    return np.asarray(trimesh.sample.sample_surface(trimesh.util.concatenate(meshes), _POINTS, seed=0)[0])
