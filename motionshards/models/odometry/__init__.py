"""A clip's camera poses from its own frames: corners are tracked, and bundle adjustment explains their paths."""
