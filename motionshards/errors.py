"""The errors that users see. Each class says whose fault it is, which decides what a build does next."""


class MotionShardsError(Exception):
    """Base of every error whose message is meant to be read without a traceback."""


class UsageError(MotionShardsError, ValueError):
    """The call is wrong, and nothing was started."""


class EpisodeError(MotionShardsError):
    """One episode's files are bad. It is left out and the build goes on."""


class EpisodeRejected(MotionShardsError):
    """A stated filter leaves the episode out."""


class StoreError(MotionShardsError):
    """A disk is full or a store stays down. The build stops, and no episode is blamed."""


class MachineError(MotionShardsError):
    """A GPU or a worker process has failed. The build stops, and no episode is blamed."""


class DatasetError(MotionShardsError):
    """A dataset is missing, damaged, or of a format that this release does not know."""


class StagingError(DatasetError):
    """A staged sample is damaged or gone. A build makes it again."""
