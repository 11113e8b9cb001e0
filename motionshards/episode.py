"""The public names of `motionshards.schema.episode`."""

from motionshards.schema.episode import Camera, Episode, EpisodeRef, Frame, FrameRequest, Keypoints

__all__ = ["Camera", "Episode", "EpisodeRef", "Frame", "FrameRequest", "Keypoints"]
