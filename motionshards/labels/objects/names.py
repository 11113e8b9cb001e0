"""The role of an object that the user has named."""

import re

from motionshards.schema.fields import AGENT, OBJECT, ROLES

_AGENT_WORDS = {"agent", "arm", "arms", "gripper", "hand", "hands", "robot"}


def role_of(name: str, stated: str | None) -> int:
    """The stated role; or else the agent's for a name such as `left hand`, `robot_arm` or `Gripper 2`."""
    if stated:
        return ROLES.index(stated)
    words = set(re.findall(r"[^\W\d_]+", name.lower())) - {"left", "right"}
    return AGENT if words and words <= _AGENT_WORDS else OBJECT
