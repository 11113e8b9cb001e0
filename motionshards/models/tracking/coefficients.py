"""The logistic models of confidence.py. `python -m benchmarks.fit_confidence` writes this file."""

VISIBLE = {
    "constant": 1.26,
    "proven": 1.32,
    "proven_around": 2.14,
    "seen": 1.26,
    "mismatch": -1.53,
    "unlike": -0.52,
    "tint": -1.26,
    "variance": -0.71,
    "slip": 0.18,
    "strain": -1.29,
    "growth": -0.37,
    "worst_jerk": -0.68,
    "path": 0.92,
    "mismatch_at_rest": 0.77,
    "from_home_at_rest": -0.31,
    "slowed": -0.44,
}
"""Whether a point that the `flow` tracker has seen is to be given as visible."""

RIGHT = {
    "constant": 3.79,
    "proven": 0.27,
    "proven_around": 1.19,
    "seen": 1.14,
    "mismatch": -3.97,
    "unlike": -0.97,
    "tint": -0.47,
    "variance": -0.76,
    "slip": -0.34,
    "strain": -0.15,
    "growth": 0.0,
    "worst_jerk": -0.82,
    "path": 0.52,
    "mismatch_at_rest": 2.7,
    "from_home_at_rest": -1.28,
    "slowed": 0.08,
}
"""Whether its point is in view and within 4 px, at 256×256."""

RIGHT_FOR_OTHERS = {
    "constant": 4.42,
    "visible": 0.94,
    "unlike": -0.98,
    "shift": -1.2,
    "unlike_so_far": -0.7,
    "mismatch": -4.04,
}
"""The same, for a tracker that gives no confidence."""
