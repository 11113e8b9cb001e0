"""A user's own rig: a folder with episode.json."""
