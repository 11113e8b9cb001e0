"""Recordings as WebDataset shards labelled with motion. Importing this loads neither Beam nor torch."""

__version__ = "0.1.0"
