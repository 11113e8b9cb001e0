"""The table of labellers, and the one function that picks among them."""

import functools
import importlib
from collections.abc import Mapping

from motionshards.clip import LabelPlan
from motionshards.labels.inputs import Inputs
from motionshards.labels.labeller import Labeller, resolved
from motionshards.labels.plug_ins import own_labellers
from motionshards.schema.fields import FIELDS, STORABLE
from motionshards.settings import Settings

LABELLERS = (
    "calibration",
    "depth",
    "poses",
    "flow",
    "manipulation",
    "masks",
    "tracks",
    "relative_depth",
    "scene_flow",
    "triangulated_tracks",
    "robot_tracks",
    "object_motion",
    "quality",
)
"""In the order in which they run. Each is a module of this package that defines LABELLER."""


@functools.lru_cache(maxsize=8)
def labellers(settings: Settings) -> Mapping[str, Labeller]:
    """Every labeller by name: the table's, and then those of --labeller."""
    rows = [importlib.import_module(f"{__package__}.{name}").LABELLER for name in LABELLERS]
    return {row.name: row for row in (*rows, *own_labellers(settings))}


def plan_labels(settings: Settings, inputs: Inputs, amended_by: tuple[str, ...] = ()) -> LabelPlan:
    """Picks the labellers that the stored fields need and the inputs allow.

    `amended_by` names the passes that have run, and whose results are among the inputs already.
    """
    why_not = dict(inputs)
    able: list[tuple[Labeller, dict[str, tuple[str, ...]]]] = []
    for row in labellers(settings).values():
        if row.name in amended_by:
            continue
        available = {name for name, why in why_not.items() if not why}
        reads, off = {}, row.why_off(settings)
        for name in row.provides:
            required = [
                each
                for names in (row.requires, row.also_requires.get(name, ()))
                for each in resolved(names, settings, available)
            ]
            missing = [why_not.get(each, f"the recording has no {each}") for each in required if each not in available]
            if off:
                why_not.setdefault(name, off)
            elif missing:
                why_not.setdefault(name, missing[0])
            else:
                why_not[name] = ""
                reads[name] = (*required, *available.intersection(resolved(row.uses, settings, available)))
        able.append((row, reads))

    own = [name for target in settings.labeller for name in labellers(settings)[target].provides]
    wanted = {name for name in (*FIELDS, *own) if why_not.get(name) == "" and settings.stores(name)}
    picked: dict[str, frozenset[str]] = {}
    for row, reads in reversed(able):
        if needed := wanted.intersection(reads):
            picked[row.name] = frozenset(each for name in needed for each in reads[name])
            wanted |= picked[row.name]
    absent = {name: why_not[name] for name in (*STORABLE, *own) if why_not.get(name) and settings.stores(name)}
    # A labeller that adds only to `meta` scores whatever else has been computed.
    results = {name for row, _ in able if row.name in picked for name in row.provides} - {"meta", *own}
    picked |= {row.name: frozenset(results) for row, _ in able if row.name in picked and "meta" in row.provides}
    picked |= dict.fromkeys(amended_by, frozenset())
    in_order = tuple(name for name in labellers(settings) if name in picked)
    return LabelPlan(in_order, frozenset(wanted), absent, picked, amended_by)
