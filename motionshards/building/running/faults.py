"""Tells an episode's fault from the machine's or the caller's."""

import errno
import tempfile

from motionshards.clip import EpisodeTag, Failure
from motionshards.errors import EpisodeError, EpisodeRejected, MachineError, StoreError, UsageError


def as_failure(tag: EpisodeTag, stage: str, error: Exception) -> Failure:
    """The episode's line in failures.jsonl. An error that is not the episode's is raised, to stop the build."""
    if isinstance(error, StoreError | MachineError | UsageError):
        raise error
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        raise StoreError(
            f"a disk is full while working on {tag.location} ({error}); local copies go to {tempfile.gettempdir()}"
        ) from error
    reason = str(error) if isinstance(error, EpisodeError | EpisodeRejected) else f"{type(error).__name__}: {error}"
    if tag.location not in reason:
        reason = f"{tag.location}: {reason}"
    return Failure(
        tag,
        stage,
        " ".join(reason.splitlines()),
        "rejected" if isinstance(error, EpisodeRejected) else "failed",
    )
