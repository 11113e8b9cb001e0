"""The lists of format v2.1, which openpi's LeRobot reads, with the description of the features that GR00T needs."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from motionshards.exports.lerobot import naming
from motionshards.exports.lerobot.planning import EpisodePlan, Features
from motionshards.exports.lerobot.statistics import Statistics
from motionshards.exports.output import Output


def _write_lines(path: str, records: Iterable[Any], output: Output) -> None:
    with output.open(path) as file:
        for record in records:
            file.write(json.dumps(record).encode() + b"\n")


def _plain_names(names: Iterable[str]) -> dict[str, str]:
    """GR00T splits its keys at dots."""
    return naming.distinct({name: re.sub(r"\W+", "_", name).strip("_") for name in names})


def _groups(features: Features, field: str, described: Mapping[str, Any]) -> dict[str, Any]:
    """The slice of the policy's vector that each of its parts fills. A lone part that ends in a gripper makes two."""
    whole, parts = naming.POLICY_VECTORS[field], features.vectors[field]
    sizes = {
        plain: int(np.prod(described[features.columns[field][name]]["shape"]))
        for name, plain in _plain_names(parts).items()
    }
    if len(parts) == 1:
        is_gripper = ["gripper" in element.lower() for element in features.order.get(parts[0], ())]
        (size,) = sizes.values()
        if size > 1 and is_gripper == [False] * (size - 1) + [True]:
            sizes = {"single_arm": size - 1, "gripper": 1}
    ends = np.cumsum(list(sizes.values()), dtype=int).tolist()
    return {
        name: {"start": end - size, "end": end, "original_key": whole, "dtype": described[whole]["dtype"]}
        for (name, size), end in zip(sizes.items(), ends, strict=True)
    }


def _modality(features: Features, described: Mapping[str, Any]) -> dict[str, Any]:
    videos = {prefix.removeprefix(naming.LABELS): features.videos[name] for name, prefix in features.labels.items()}
    language = {"original_key": naming.LANGUAGE}
    return {
        **{field: _groups(features, field, described) for field in naming.POLICY_VECTORS},
        "video": {plain: {"original_key": videos[name]} for name, plain in _plain_names(videos).items()},
        # GR00T's own configurations ask for one or the other.
        "annotation": {"human.task_description": language, "human.action.task_description": language},
    }


def write_lists(plans: Sequence[EpisodePlan], info: dict[str, Any], statistics: Statistics, output: Output) -> None:
    """Also adds this version's entries to `info`."""
    features = plans[0].features
    info |= {"total_videos": len(plans) * len(features.videos), "total_chunks": plans[-1].place["episode_chunk"] + 1}

    def episode_statistics(plan: EpisodePlan) -> dict[str, Any]:
        # LeRobot takes any feature with "image" in its name for a picture.
        own = statistics.add(plan)
        kept = {key: each for key, each in own.items() if "image" not in key or key in features.videos.values()}
        return {"episode_index": plan.index, "stats": kept}

    episodes = ({"episode_index": plan.index, "tasks": plan.tasks, "length": plan.length} for plan in plans)
    _write_lines("meta/episodes.jsonl", episodes, output)
    _write_lines("meta/episodes_stats.jsonl", map(episode_statistics, plans), output)
    _write_lines("meta/tasks.jsonl", ({"task_index": n, "task": task} for task, n in features.tasks.items()), output)
    output.write_json("meta/modality.json", _modality(features, info["features"]))
    # Only GR00T reads this file. It slices every statistic by column, which a count would not survive.
    output.write_json("meta/stats.json", statistics.totals(frames=None))
