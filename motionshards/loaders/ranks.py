"""Which share of the data this process takes."""

import os

import torch.distributed

from motionshards.errors import UsageError


class Ranks:
    """The rank and the world size for data, where each run of `model_parallel` consecutive ranks counts as one.

    They are looked up at each use, since a stream is often made before its trainer starts the process group.
    """

    def __init__(self, rank: int | None, world_size: int | None, model_parallel: int) -> None:
        self._rank, self._world_size, self._model_parallel = rank, world_size, model_parallel
        self._found = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
        self.current()

    def __getstate__(self) -> dict[str, object]:
        # A spawned worker is in no process group, so it must be told.
        self.current()
        return vars(self)

    def current(self) -> tuple[int, int]:
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            self._found = torch.distributed.get_rank(), torch.distributed.get_world_size()
        rank = self._found[0] if self._rank is None else self._rank
        world_size = self._found[1] if self._world_size is None else self._world_size
        if not 0 <= rank < world_size:
            raise UsageError(f"rank {rank} is outside a world of size {world_size}")
        if self._model_parallel < 1 or world_size % self._model_parallel:
            raise UsageError(f"model_parallel={self._model_parallel} does not divide the world size, {world_size}")
        return rank // self._model_parallel, world_size // self._model_parallel
