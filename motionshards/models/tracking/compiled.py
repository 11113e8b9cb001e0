"""The one way in which the tracker's inner loops are compiled."""

import numba

compiled = numba.njit(cache=True, fastmath=True, error_model="numpy", nogil=True)
"""Indices are not checked in such a function, so each one clamps the places that it reads."""
