"""The things of one camera, numbered for the whole episode."""

import dataclasses
import itertools
import re
from collections.abc import Sequence

import numpy as np

from motionshards.schema.arrays import Array
from motionshards.schema.fields import AGENT, OBJECT, ROLES, UNKNOWN
from motionshards.schema.objects import MAX_OBJECTS

_AGENT_WORDS = {"agent", "arm", "arms", "gripper", "hand", "hands", "robot"}
_NAMES = {OBJECT: "moved object", UNKNOWN: "doubtful object"}
_SAME_COLOUR = 20
"""RGB levels by which two sights of one thing may differ in their mean."""


def role_of(name: str, stated: str | None) -> int:
    """The stated role; or else the agent's for a name such as `left hand`, `robot_arm` or `Gripper 2`."""
    if stated:
        return ROLES.index(stated)
    words = set(re.findall(r"[^\W\d_]+", name.lower())) - {"left", "right"}
    return AGENT if words and words <= _AGENT_WORDS else OBJECT


@dataclasses.dataclass
class Roster:
    """Id n has `names[n - 1]` and `roles[n - 1]`."""

    names: list[str]
    roles: list[int]
    _colours: dict[int, Array] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, names: Sequence[str], stated: Sequence[str | None]) -> "Roster":
        return cls(list(names), [role_of(name, role) for name, role in itertools.zip_longest(names, stated)])

    def agent_id(self) -> int:
        if AGENT in self.roles:
            return self.roles.index(AGENT) + 1
        return self._added("agent", AGENT)

    def object_id(self, is_sure: bool, colour: Array, in_sight: set[int]) -> int:
        """The id of a thing of this mean colour that was lost from sight, or else a new one. 0 if none is left."""
        role = OBJECT if is_sure else UNKNOWN
        for id, known in self._colours.items():
            if id not in in_sight and self.roles[id - 1] == role and np.abs(known - colour).max() < _SAME_COLOUR:
                return id
        id = self._added(f"{_NAMES[role]} {self.roles.count(role) + 1}", role)
        if id:
            self._colours[id] = colour
        return id

    def _added(self, name: str, role: int) -> int:
        if len(self.names) == MAX_OBJECTS:
            return 0
        self.names.append(name)
        self.roles.append(role)
        return len(self.names)
