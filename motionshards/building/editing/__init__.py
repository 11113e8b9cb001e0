"""Changing a dataset without its recordings: repairing it, removing episodes, and pooling several."""
