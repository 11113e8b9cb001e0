"""The `meta` folder, written when every episode is."""

import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from motionshards.exports.layout import Written
from motionshards.exports.lerobot import naming, version_2, version_3
from motionshards.exports.lerobot.planning import EpisodePlan, Features
from motionshards.exports.lerobot.statistics import Statistics
from motionshards.exports.lerobot.writing import pixel_format
from motionshards.exports.output import Output
from motionshards.storage.threads import read_ahead
from motionshards.wording import counted

_WRITE_LISTS = {"2.1": version_2.write_lists, "3.0": version_3.write_lists}


def _element_names(features: Features, columns: Mapping[str, Any], meta: Mapping[str, Any]) -> dict[str, Any]:
    """What each number of a feature is called, where the source says or where the feature is made of several."""
    names: dict[str, Any] = {prefix + "keypoint_poses": features.keypoints for prefix in features.labels.values()}
    for field, whole in naming.POLICY_VECTORS.items():
        keys, elements = features.columns[field], list[str]()
        names |= {key: meta.get("value_names", {}).get(name) or features.order.get(name) for name, key in keys.items()}
        for name in features.vectors[field]:
            size = int(np.prod(columns[keys[name]][1]))
            own = features.order.get(name, ())
            elements += own if len(own) == size else [f"{name}.{n}" if size > 1 else name for n in range(size)]
        names.setdefault(whole, elements)
    return names


def _info(plans: Sequence[EpisodePlan], columns: Mapping[str, Any]) -> dict[str, Any]:
    features, meta = plans[0].features, plans[0].episode.clips[0].read(*naming.POLICY_VECTORS)["meta"]
    names, version = _element_names(features, columns, meta), features.options.lerobot_version
    described: dict[str, dict[str, Any]] = {}
    for camera, size in features.form.cameras:
        video = {"height": size[1], "width": size[0], "codec": "h264", "pix_fmt": pixel_format(size)}
        video |= {"is_depth_map": False, "fps": features.fps, "channels": 3}
        described[features.videos[camera]] = {
            "dtype": "video",
            "shape": [size[1], size[0], 3],
            "names": ["height", "width", "channels"],
            "info": {f"video.{name}": value for name, value in video.items()} | {"has_audio": False},
        }
    for key, (dtype, shape) in columns.items():
        described[key] = {"dtype": dtype, "shape": shape, "names": names.get(key)}
    splits = {split: list(own) for split, own in itertools.groupby(plans, lambda plan: plan.episode.split)}
    return {
        "codebase_version": f"v{version}",
        "robot_type": meta.get("robot_type"),
        "total_episodes": len(plans),
        "total_frames": plans[-1].first_row + plans[-1].length,
        "total_tasks": len(features.tasks),
        "chunks_size": naming.CHUNK_FILES,
        "fps": features.fps,
        "splits": {split: f"{own[0].index}:{own[-1].index + 1}" for split, own in splits.items()},
        "data_path": naming.DATA_PATHS[version],
        "video_path": naming.VIDEO_PATHS[version],
        "features": described,
    }


def _listing(plan: EpisodePlan) -> dict[str, Any]:
    """Which episode of the dataset this is, and which objects each camera's labels speak of."""
    listing = plan.episode.listing
    for name, prefix in plan.features.labels.items():
        meta = plan.episode.cameras[name].clips[0].read()["meta"]
        for key in ("object_names", "moved_objects"):
            if key in meta:
                listing.setdefault(key, {})[prefix[:-1]] = meta[key]
    return listing


def _notes(plans: Sequence[EpisodePlan], info: Mapping[str, Any]) -> Iterator[str]:
    features = plans[0].features
    for field, whole in naming.POLICY_VECTORS.items():
        if not features.vectors[field]:
            advice = f"; --{field} makes one" if features.columns[field] else ""
            if field == "action" and plans[0].episode.clips[0].clips.source == "ros":
                advice = "; build with --ros-action to name the bag's command topic"
            yield f"there is no feature {whole}, which most of LeRobot's policies need{advice}"
        elif whole not in features.columns[field].values():
            yield f"the feature {whole} joins {', '.join(features.vectors[field])}; --{field} chooses others"
    if cut := sum(plan.stretch == 1 for plan in plans):
        yield f"gaps cut {counted(cut, 'episode')} into several; episodes.json says where each is from"
    if len(info["splits"]) > 1:
        yield f"LeRobot trains on every episode unless told which; the splits are {json.dumps(info['splits'])}"


def write_metadata(written: Sequence[Written], output: Output) -> list[str]:
    plans, columns = [each.listing for each in written], written[0].facts
    info = _info(plans, columns)
    _WRITE_LISTS[plans[0].features.options.lerobot_version](plans, info, Statistics(columns, output.folder), output)
    output.write_json("episodes.json", list(read_ahead(_listing, plans)))
    output.write_json("meta/info.json", info)  # Last, since it is what makes the folder a dataset.
    return list(_notes(plans, info))
