"""Motional's nuScenes: each scene of a release is an episode with six cameras."""
