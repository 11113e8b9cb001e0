"""The parts of the `flow` tracker. points.py follows each point, and things.py recovers lost ones from masks.

Pixels and steps are complex numbers here, x + iy, so that a turn and a change of scale are one multiplication.
"""
