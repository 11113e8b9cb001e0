"""Cuts a plan into rounds, each of which ends in a commit."""

import dataclasses
import itertools

from motionshards.building.planning.episodes import Plan, Tally
from motionshards.building.planning.spool import Spool


def rounds_of(plan: Plan) -> list[Plan]:
    """At least one. What planning saw of the other episodes is reported with the first."""
    refs = iter(plan.to_do)
    first, *later = (Spool(itertools.islice(refs, size)) for size in plan.tally.rounds or (len(plan.to_do),))
    opening = Plan(first, dataclasses.replace(plan.tally, to_do=len(first)))
    return [opening, *(Plan(each, Tally(len(each), 0)) for each in later)]
