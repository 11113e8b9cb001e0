"""Bounds on input, well above real use. Input past one is refused before it is loaded."""

MIN_SIDE = 16
MAX_SIDE = 16_384
MAX_FRAME_PIXELS = 8192 * 8192
MAX_CLIP_FRAMES = 5_000
MAX_CLIP_PIXELS = 500_000_000
"""Frames times pixels at the label size. Labelling holds about 20 bytes for each, or 45 with scene flow."""
MAX_EPISODE_FRAMES = 5_000_000
MAX_QUERIES = 100_000
MAX_TRACK_POINTS = 50_000_000
"""Frames times queries in one sample."""
MAX_METADATA_BYTES = 16 * 2**20
"""One episode's JSON or text file."""
MAX_TABLE_BYTES = 2**30
"""A file with a line for each frame or episode: poses, an @FILE list, a calibration table."""
