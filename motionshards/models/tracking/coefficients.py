"""The logistic models of confidence.py. `python -m benchmarks.fit_confidence` writes this file."""

VISIBLE = {
    "constant": 1.03,
    "proven": 1.6,
    "proven_around": 2.33,
    "seen": 1.03,
    "mismatch": -0.71,
    "unlike": -0.5,
    "tint": -1.28,
    "variance": -0.51,
    "slip": 0.08,
    "strain": -1.36,
    "growth": -0.48,
    "worst_jerk": -0.71,
    "path": 1.01,
    "mismatch_at_rest": 0.68,
    "from_home_at_rest": -0.27,
    "slowed": -0.56,
}
"""Whether a point that the `flow` tracker has seen is to be given as visible."""

RIGHT = {
    "constant": 3.89,
    "proven": 0.14,
    "proven_around": 1.09,
    "seen": 1.01,
    "mismatch": -3.57,
    "unlike": -1.06,
    "tint": -0.6,
    "variance": -0.62,
    "slip": -0.37,
    "strain": -0.08,
    "growth": -0.02,
    "worst_jerk": -1.01,
    "path": 0.52,
    "mismatch_at_rest": 2.45,
    "from_home_at_rest": -1.38,
    "slowed": 0.22,
}
"""Whether its point is in view and within 4 px, at 256×256."""

RIGHT_FOR_OTHERS = {
    "constant": 4.44,
    "visible": 0.84,
    "unlike": -1.11,
    "shift": -1.18,
    "unlike_so_far": -0.69,
    "mismatch": -3.92,
}
"""The same, for a tracker that gives no confidence."""
