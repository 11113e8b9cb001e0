"""From the value of --robot to the robot."""

import functools
import hashlib
import json

from motionshards import storage
from motionshards.errors import UsageError
from motionshards.robots import franka
from motionshards.robots.model import Robot
from motionshards.storage import uris

BUILT_IN = {franka.NAME: functools.cache(franka.franka_robotiq)}


def load_robot(name: str) -> Robot:
    """A built-in robot, or the one that a TOML file describes. Raises UsageError."""
    if name in BUILT_IN:
        return BUILT_IN[name]()
    uri = uris.absolute(name)
    if uris.suffix(uri) != ".toml":
        raise UsageError(f"--robot {name}: expected {', '.join(BUILT_IN)}, or a TOML file that names the robot's URDF")
    try:
        return _load(uri, storage.info(uri).stamp)
    except OSError as error:
        raise UsageError(f"--robot {uri} cannot be read: {error}") from error


@functools.lru_cache(maxsize=4)
def _load(uri: str, stamp: str) -> Robot:
    try:
        from motionshards.robots.assembling import assemble
    except ImportError as error:
        raise UsageError(f"--robot {uri} needs a URDF reader ({error}): pip install 'motionshards[urdf]'") from error
    return assemble(uri)


def describe_robot(name: str | None) -> dict[str, str]:
    """Checks the robot, raising UsageError, and gives a hash of it for a build's record."""
    if name is None:
        return {}
    if name in BUILT_IN:
        return {"robot": name}
    return {"robot": hashlib.sha256(json.dumps(load_robot(name).to_json()).encode()).hexdigest()}
