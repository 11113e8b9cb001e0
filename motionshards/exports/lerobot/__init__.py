"""A LeRobot dataset, with the labels as features of each frame."""

import functools
from collections.abc import Sequence

from motionshards.dataset.episodes import Episode
from motionshards.exports.layout import Layout, Task
from motionshards.exports.lerobot.metadata import write_metadata
from motionshards.exports.lerobot.planning import plan_episodes
from motionshards.exports.lerobot.writing import write_episode
from motionshards.exports.options import ExportOptions
from motionshards.exports.output import Output


def _count(reason: str, count: int, output: Output) -> None:
    output.left_out[reason] += count


def _plan(episodes: Sequence[Episode], options: ExportOptions) -> list[Task]:
    plans, left_out = plan_episodes(episodes, options)
    return [
        *(Task(f"episode {plan.index}", functools.partial(write_episode, plan), plan) for plan in plans),
        *(Task(reason, functools.partial(_count, reason, count)) for reason, count in left_out.items()),
    ]


LAYOUT = Layout(
    _plan,
    needs=("rgb",),
    build_with="with --store rgb,tracks",
    wants={"tracks": "those frames have no track labels"},
    whole_episodes=True,
    version="0.4.0",
    finish=write_metadata,
)
