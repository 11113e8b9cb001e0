"""Trains a tiny model to predict each track's next step from its last, then evaluates it.

    torchrun --nproc-per-node 2 --master-addr 127.0.0.1 examples/train.py DATASET --checkpoint model.pt

It goes on from the checkpoint if there is one, with any number of ranks or workers. Plain `python` works too.
"""

import argparse
import os
from collections.abc import Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader

from motionshards.loaders import EvalStream, TrainStream, collate

FIELDS = ("tracks", "tracks_visible")


def errors_px(model: torch.nn.Module, batch: dict[str, Any]) -> torch.Tensor:
    """(B,) each sample's mean error. Padded frames and tracks are not visible, so they drop out."""
    steps, seen = batch["tracks"].diff(dim=1), batch["tracks_visible"]
    known = seen[:, :-2] & seen[:, 1:-1] & seen[:, 2:]
    error = (model(steps[:, :-1]) - steps[:, 1:]).abs().sum(-1)
    return (error * known).sum((1, 2)) / known.sum((1, 2)).clamp(min=1)


def train(model: torch.nn.Module, args: argparse.Namespace, rank: int, world_size: int) -> bool:
    """Returns whether it reached the end."""
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    first_epoch = position = steps = 0
    if os.path.exists(args.checkpoint):
        saved = torch.load(args.checkpoint, weights_only=True)
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        first_epoch, position = saved["epoch"], saved["position"]
    parallel = torch.nn.parallel.DistributedDataParallel(model) if dist.is_initialized() else model

    batch_size = args.batch_size // world_size
    stream = TrainStream(
        args.dataset,
        epoch_samples=args.epoch_steps * batch_size,
        start=position,
        batch_size=batch_size,
        fields=FIELDS,
    )
    loader = DataLoader(stream, batch_size, num_workers=args.workers, collate_fn=collate)
    for epoch in range(first_epoch, args.epochs):
        stream.set_epoch(epoch)
        for batch in loader:
            optimizer.zero_grad()
            errors_px(parallel, batch).mean().backward()
            optimizer.step()
            position, steps = position + args.batch_size, steps + 1
            if rank == 0:
                state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
                torch.save(state | {"epoch": epoch, "position": position}, f"{args.checkpoint}.new")
                os.replace(f"{args.checkpoint}.new", args.checkpoint)
            if steps == args.stop_after:
                return False
        position = 0
    return True


@torch.no_grad()
def evaluate(model: torch.nn.Module, args: argparse.Namespace) -> tuple[float, int]:
    """The mean error and the number of samples, over all ranks."""
    stream = EvalStream(args.dataset, split=args.eval_split, pad=True, fields=FIELDS)
    total = torch.zeros(2)
    for batch in DataLoader(stream, num_workers=args.workers, collate_fn=collate):
        real = batch["sample_mask"]
        sums = torch.stack([errors_px(model, batch)[real].sum(), real.sum()])
        if dist.is_initialized():
            dist.all_reduce(sums)  # Without `pad`, a rank with one batch more would wait here for ever.
        total += sums
    return float(total[0] / total[1]), int(total[1])


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("--checkpoint", default="model.pt")
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--epoch-steps", type=int, default=4)
    parser.add_argument("--batch-size", type=int, default=4, help="over all ranks together")
    parser.add_argument("--workers", type=int, default=0, help="for each rank")
    parser.add_argument("--stop-after", type=int, metavar="STEPS")
    parser.add_argument("--eval-split", help="all splits by default")
    args = parser.parse_args(arguments)

    rank, world_size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    if args.batch_size % world_size:
        parser.error(f"--batch-size must be a multiple of the number of ranks, {world_size}")
    if world_size > 1:
        dist.init_process_group("gloo")
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(2, 16), torch.nn.ReLU(), torch.nn.Linear(16, 2))
    if train(model, args, rank, world_size):
        message = "error {:.4f} px over {} samples".format(*evaluate(model, args))
    else:
        message = f"stopped; {args.checkpoint} holds the position"
    if rank == 0:
        print(message)
    if world_size > 1:
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
