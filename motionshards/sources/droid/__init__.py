"""DROID's raw release: a folder for each episode, with metadata, `trajectory.h5` and ZED recordings."""
