"""The parts of the `flow` tracker. docs/cpu-models.md tells how they work.

Pixels and steps are complex numbers here, x + iy, so that a turn and a change of scale are one multiplication.
"""
