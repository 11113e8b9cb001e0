"""The parts of the `flow` tracker and of the map of moving things. docs/cpu-models.md tells how they work.

A pose is (3,2) float32. It takes a patch's offset (dx, dy, 1) to a pixel, so its last row is the point itself.
"""
