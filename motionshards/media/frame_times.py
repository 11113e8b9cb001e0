"""Makes a video's timestamps increase, where an encoder or a cut has left them otherwise."""

import numpy as np

from motionshards.schema.arrays import Array


def _without_repeats(time_s: Array, known: Array) -> Array:
    """Of the frames that share a stamp, the first keeps it, or the last if the gap lies before them."""
    first = np.flatnonzero(np.diff(time_s[known], prepend=np.nan) != 0)
    last = np.append(first[1:], len(known)) - 1
    gaps = np.diff(time_s[known[first]])
    return known[np.where(np.append(0, gaps) > 1.4 * np.append(gaps, np.inf), last, first)]


def _without_outliers(time_s: Array, known: Array) -> Array:
    before, own, after = time_s[known[:-2]], time_s[known[1:-1]], time_s[known[2:]]
    return np.delete(known, 1 + np.flatnonzero((before < after) & ((own <= before) | (own >= after))))


def increasing_times(time_s: Array, nominal_step_s: float) -> tuple[Array, int]:
    """(T,) stamps in the order of the frames, NaN where missing, as increasing times; and how many were made up.

    A missing, repeated or stray stamp is interpolated between its neighbours. Where the clock starts again, as in
    joined recordings, time runs on by one step.
    """
    frames, known = np.arange(len(time_s)), np.flatnonzero(np.isfinite(time_s))
    if not len(known):
        return frames * nominal_step_s, len(frames)
    known = _without_outliers(time_s, _without_repeats(time_s, known))
    steps, spans = np.diff(time_s[known]), np.diff(known)
    if len(known) == len(frames) and (steps > 0).all():
        return time_s, 0
    step_s = float(np.median((steps / spans)[steps > 0])) if (steps > 0).any() else nominal_step_s
    mended = time_s[known[0]] + np.append(0, np.cumsum(np.where(steps > 0, steps, spans * step_s)))
    beyond = frames - np.clip(frames, known[0], known[-1])
    return np.interp(frames, known, mended) + beyond * step_s, len(frames) - len(known) + int((steps <= 0).sum())
