"""The names of samples."""

import re

from motionshards.hashing import stable_hash


def slug(text: str, length: int) -> str:
    """The readable end of `text`, in letters, digits and underscores."""
    return re.sub(r"[^A-Za-z0-9]+", "_", text)[-length:].strip("_") or "x"


def sample_key(component: str, episode: str, camera: str, first_frame: int) -> str:
    """Dot-free, and short enough that a member's name fits a plain tar header."""
    unique = stable_hash(component, episode, camera, first_frame)[:16]
    return f"{slug(episode, 36)}-{slug(camera, 14)}-{first_frame:06d}-{unique}"


def is_sample_key(name: str) -> bool:
    return bool(re.fullmatch(r"\w+-\w+-\d{6,}-[0-9a-f]{16}", name))
