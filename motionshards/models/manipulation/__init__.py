"""Finds a camera's mount, the agent and the moved objects in small frames, with no model. See docs/masks.md."""
