"""A shuffle that is the same on every machine and in every release."""

import numpy as np

from motionshards.hashing import stable_hash
from motionshards.schema.arrays import Array


def permutation(count: int, *seed: object) -> Array:
    # NumPy promises that a bit generator's raw output never changes, and promises that of no shuffle.
    return np.random.PCG64(int(stable_hash(*seed), 16)).random_raw(count).argsort(kind="stable")
