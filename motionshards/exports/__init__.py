"""Writes a dataset in the layouts that other programs read. docs/exports.md is the reference."""

LAYOUTS = {
    "pointzero": "motionshards.exports.pointzero",
    "camera-tars": "motionshards.exports.camera_tars",
}
"""Each module has a `LAYOUT`, and is imported only when it is chosen."""
