"""Holds annotation files against the opened episode, and adds what they say to its cameras."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from motionshards.errors import EpisodeError
from motionshards.geometry.camera import inside
from motionshards.geometry.lens import Undistortion
from motionshards.schema.arrays import Array
from motionshards.schema.episode import Camera, Episode, EpisodeRef
from motionshards.schema.objects import MAX_OBJECTS, Objects, Prompt
from motionshards.sources.annotations.file import AnnotationFile, ObjectEntry
from motionshards.sources.annotations.id_images import IdImages, mask_files
from motionshards.sources.calibration import check_frames, check_points, check_queries
from motionshards.sources.lenses import moved_queries
from motionshards.storage import uris

_BOX_SLACK_PX = 1
"""Tools differ on whether a box ends at the centre of its last pixel or at the far edge."""


def _checked_box(typed: list[float], given: AnnotationFile, camera: Camera, where: str) -> Array:
    box, (width, height) = given.corners(typed, camera.size), camera.size
    named = f"{where} has the box [{', '.join(f'{each:g}' for each in typed)}]"
    advice = 'state "units" and "box_format" if a box is not [x0, y0, x1, y1] in pixels'
    if (box < -_BOX_SLACK_PX).any() or (box > np.add(camera.size, _BOX_SLACK_PX)).any():
        raise EpisodeError(f"{named}, which reaches off the {width}x{height} picture; {advice}")
    if (box[1] - box[0] <= 1).any():
        raise EpisodeError(f"{named}, which is empty; {advice}")
    return np.clip(box, -0.5, np.subtract(camera.size, 0.5)).ravel()


def _prompt(entry: ObjectEntry, id: int, given: AnnotationFile, camera: Camera) -> Prompt:
    where = f'{given.where}: the object "{entry.name}"'
    if entry.frame is None:
        raise EpisodeError(f'{where} needs "frame"')
    frame = entry.frame - given.first_frame
    check_frames(np.array([frame]), camera, where)
    points = given.pixels(entry.points or (), camera.size)
    check_points(points, camera.size, where)
    box = None if entry.box is None else _checked_box(entry.box, given, camera, where)
    if lens := Undistortion.from_meta(camera.meta):
        points, box = lens.points(points), None if box is None else lens.box(box)
        points = points[inside(points, camera.size)]
        if box is None and not len(points):
            raise EpisodeError(f"{where} lies on the rim of the picture, which undistortion crops")
    return Prompt(id, int(frame), points, box)


def _roles(entries: Sequence[ObjectEntry], names: Sequence[str]) -> tuple[str | None, ...]:
    roles: dict[str, str] = {}
    for entry in entries:
        if entry.role and roles.setdefault(entry.name, entry.role) != entry.role:
            raise EpisodeError(f'{entry.where} gives "{entry.name}" another role than an earlier entry does')
    return tuple(map(roles.get, names))


def _objects(given: AnnotationFile, camera: Camera, uri: str) -> Objects:
    entries = given.entries()
    names = list(dict.fromkeys(entry.name for entry in entries))
    if len(names) > MAX_OBJECTS:
        raise EpisodeError(f"{uri} names {len(names)} objects, past the limit of {MAX_OBJECTS}")
    prompts: dict[tuple[int, int], Prompt] = {}
    for entry in entries:
        where = f'{uri}: the object "{entry.name}"'
        if entry.box is None and not entry.points:
            if given.masks is None:
                raise EpisodeError(f'{where} needs a "box" or "points", since the file has no "masks"')
            continue
        prompt = _prompt(entry, names.index(entry.name) + 1, given, camera)
        if prompts.setdefault((prompt.id, prompt.frame), prompt) is not prompt:
            raise EpisodeError(f"{where} is given twice in frame {prompt.frame}; give two objects two names")
    if given.masks is None:
        return Objects(tuple(names), tuple(prompts.values()), roles=_roles(entries, names))
    if len(names) < len(entries):
        raise EpisodeError(f'{uri} repeats a name, but with "masks" the n-th object is id n; give each its own name')
    files = [file.uri for file in mask_files(uri, given.masks)]
    if len(files) != len(camera.time_s):
        raise EpisodeError(
            f'{uri}: "masks" matches {len(files)} files, but the camera has {len(camera.time_s)} frames and each '
            "needs one"
        )
    images = IdImages(files, camera.size, Undistortion.from_meta(camera.meta), given.mask_ignore)
    names += [f"object {id}" for id in range(len(names) + 1, images.highest_id + 1)]
    return Objects(tuple(names), read_masks=images.read, roles=_roles(entries, names))


def _queries(given: AnnotationFile, camera: Camera, uri: str) -> Array | None:
    if not given.queries:
        return camera.queries
    if camera.queries is not None:
        raise EpisodeError(f'{uri} has "queries", but the recording has its own; keep them in one place')
    typed = np.array(given.queries)
    queries = np.column_stack([typed[:, 0] - given.first_frame, given.pixels(typed[:, 1:], camera.size)])
    check_queries(queries, camera, camera.size, uri)
    lens = Undistortion.from_meta(camera.meta)
    return moved_queries(queries, lens, uri) if lens else queries


def _annotated(camera: Camera, uri: str) -> Camera:
    given = AnnotationFile.read(uri)
    return dataclasses.replace(camera, queries=_queries(given, camera, uri), objects=_objects(given, camera, uri))


def _flat(name: str) -> str:
    """A camera's name may have slashes, which its file's path follows with folders or with underscores."""
    return name.strip("/").replace("/", "_")


def annotate(episode: Episode, ref: EpisodeRef, folder: str, *, has_all_cameras: bool = True) -> Episode:
    """The episode with what its files in `folder` say. Apply it after any undistortion.

    An episode's own file for a camera takes the place of the one that all episodes share. An own file for another
    camera is an error, unless --cameras may have left that camera out.
    """
    cameras = {_flat(each.name): each.name for each in episode.cameras}
    by_camera, absent = {}, dict(episode.absent)
    for uri in sorted(ref.annotations, key=lambda uri: uris.parent(uri) != folder):
        path = uris.below(uri, folder)
        name = uris.stem(path.removeprefix(f"{ref.id}/"))
        if _flat(name) in cameras:
            by_camera[cameras[_flat(name)]] = uri
        elif has_all_cameras and path.count("/") == ref.id.count("/") + 1:
            raise EpisodeError(f"{uri} is named after no camera; the cameras are {', '.join(cameras.values())}")
        elif has_all_cameras:
            absent[f"annotations in {name}.json"] = "the file is named after no camera"
    annotated = (_annotated(each, by_camera[each.name]) if each.name in by_camera else each for each in episode.cameras)
    return dataclasses.replace(episode, cameras=tuple(annotated), absent=absent)
