"""Tells whether two topics are stamped by one clock, from the times at which the recorder received them."""

import array

import numpy as np

_NOTED_EVERY_NS = 200_000_000
LONGEST_DELAY_S = 0.5
"""A message may take this long to reach the recorder."""
_MOST_EARLY_S = 0.1
"""No message arrives before it is stamped, so a topic that is earlier than this has another clock than the recorder."""


class Arrivals:
    """Some of a topic's stamps, with their times of recording."""

    def __init__(self) -> None:
        self._stamps_ns, self._recorded_ns = array.array("q"), array.array("q")

    def add(self, stamp_ns: int, recorded_ns: int) -> None:
        if stamp_ns and (not self._recorded_ns or recorded_ns > self._recorded_ns[-1] + _NOTED_EVERY_NS):
            self._stamps_ns.append(stamp_ns)
            self._recorded_ns.append(recorded_ns)

    def ahead_of(self, other: "Arrivals") -> float:
        """The seconds by which this topic's clock is ahead, or 0 if delays can explain the difference."""
        if not self._stamps_ns or not other._stamps_ns:
            return 0
        own_s, their_s = (np.array([each._stamps_ns, each._recorded_ns]) / 1e9 for each in (self, other))
        shared = (their_s[1, 0] - LONGEST_DELAY_S <= own_s[1]) & (own_s[1] <= their_s[1, -1] + LONGEST_DELAY_S)
        if not shared.any():
            return 0
        own_delays_s = (own_s[1] - own_s[0])[shared]
        their_delays_s = np.interp(own_s[1, shared], their_s[1], their_s[1] - their_s[0])
        ahead_s = float(np.median(their_delays_s - own_delays_s))
        least_s, most_s = sorted(map(np.median, (own_delays_s, their_delays_s)))
        if least_s < -_MOST_EARLY_S and most_s > -_MOST_EARLY_S / 10:
            return ahead_s
        # Topics whose stamps start and end together agree, however late one of them was written.
        are_together = np.abs(own_s[0, [0, -1]] - their_s[0, [0, -1]]).max() < LONGEST_DELAY_S
        return 0 if abs(ahead_s) < LONGEST_DELAY_S or are_together else ahead_s
