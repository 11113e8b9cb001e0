"""The logistic models of confidence.py. `python -m benchmarks.fit_confidence` writes this file."""

VISIBLE = {
    "constant": 1.47,
    "proven": 1.16,
    "proven_around": 1.53,
    "seen": 1.47,
    "mismatch": -0.87,
    "unlike": -0.45,
    "tint": -1.13,
    "variance": -0.62,
    "slip": -0.13,
    "strain": -0.91,
    "growth": -0.16,
    "worst_jerk": -0.58,
    "path": 0.74,
    "mismatch_at_rest": 0.27,
    "from_home_at_rest": -0.35,
    "slowed": -0.42,
}
"""Whether a point that the `flow` tracker has seen is to be given as visible."""

RIGHT = {
    "constant": 2.69,
    "proven": 0.58,
    "proven_around": 1.05,
    "seen": 1.32,
    "mismatch": -1.75,
    "unlike": -0.73,
    "tint": -0.59,
    "variance": -0.65,
    "slip": -0.36,
    "strain": -0.14,
    "growth": 0.01,
    "worst_jerk": -0.72,
    "path": 0.37,
    "mismatch_at_rest": 1.27,
    "from_home_at_rest": -1.01,
    "slowed": 0.04,
}
"""Whether its point is in view and within 4 px, at 256×256."""

RIGHT_FOR_OTHERS = {
    "constant": 3.28,
    "visible": 1.24,
    "unlike": -1.24,
    "shift": -0.98,
    "unlike_so_far": -0.81,
    "mismatch": -1.96,
}
"""The same, for a tracker that gives no confidence."""
