"""Writes a dataset in the layouts that other programs read. docs/exports.md is the reference."""

LAYOUTS = {
    "lerobot": "motionshards.exports.lerobot",
    "pointzero": "motionshards.exports.pointzero",
    "egodex-npz": "motionshards.exports.egodex_npz",
    "droid-folders": "motionshards.exports.droid_folders",
    "camera-tars": "motionshards.exports.camera_tars",
    "torchdrive": "motionshards.exports.torchdrive",
    "rerun": "motionshards.exports.rerun_recordings",
    "mp4": "motionshards.exports.mp4",
}
"""Each module has a `LAYOUT`, and is imported only when it is chosen."""
