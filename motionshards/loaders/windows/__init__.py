"""Multi-view windows: where they fit in an episode, and how they are cut from its clips."""
