"""Hashes and choices that are the same on every machine."""

import hashlib
import json


def stable_hash(*values: object) -> str:
    """64 hex digits from JSON values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def fraction(*values: object) -> float:
    """An evenly spread number in [0, 1)."""
    return int(stable_hash(*values)[:13], 16) / 16**13
