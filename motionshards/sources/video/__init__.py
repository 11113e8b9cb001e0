"""Plain videos: each file is an episode with one camera."""
