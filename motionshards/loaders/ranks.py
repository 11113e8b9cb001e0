"""Which share of the data this process takes."""

import os

import torch.distributed

from motionshards.schema.errors import UsageError


def data_rank(rank: int | None, world_size: int | None, model_parallel: int) -> tuple[int, int]:
    """Rank and world size for data, where each run of `model_parallel` consecutive ranks counts as one."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        found = torch.distributed.get_rank(), torch.distributed.get_world_size()
    else:
        found = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    rank, world_size = found[0] if rank is None else rank, found[1] if world_size is None else world_size
    if not 0 <= rank < world_size:
        raise UsageError(f"rank {rank} is outside a world of size {world_size}")
    if model_parallel < 1 or world_size % model_parallel:
        raise UsageError(f"model_parallel={model_parallel} does not divide the world size, {world_size}")
    return rank // model_parallel, world_size // model_parallel
