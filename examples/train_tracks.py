"""Trains a small model to predict where tracks go next from the first frames, and scores it on unseen episodes.

    motionshards build RECORDINGS --output DATASET
    python examples/train_tracks.py DATASET

The model sees four frames and the tracks through them, and predicts the next eight positions. It is scored on the
`val` split, or if there is none on every fourth episode, against the guess that nothing moves.
"""

import argparse
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn
from torch.utils.data import DataLoader

import motionshards
from motionshards.loaders import Augment, EvalStream, TrainStream, Window, collate

SEEN, PREDICTED, TRACKS, SIZE = 4, 8, 96, 64
FIELDS = ("rgb", "tracks", "tracks_visible")


class TrackPredictor(nn.Module):
    """Predicts each later step as a mix of steps that were seen: the track's own, its neighbours' and everyone's.

    The pictures and the speeds decide the mix. No direction has to be learnt, so a few episodes are enough.
    """

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        moves = 3 * (SEEN - 1)
        self.look = nn.Sequential(nn.Conv2d(3 * SEEN, 16, 4, 2, 1), nn.ReLU(), nn.Conv2d(16, 8, 4, 2, 1))
        self.mix = nn.Sequential(
            nn.Linear(8 + 2 * moves, width),
            nn.ReLU(),
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Linear(width, PREDICTED * moves),
        )
        for parameter in self.mix[-1].parameters():
            nn.init.zeros_(parameter)  # So the untrained model says that nothing moves.

    def forward(self, rgb: torch.Tensor, tracks: torch.Tensor, visible: torch.Tensor) -> torch.Tensor:
        """From (B,SEEN,H,W,3) frames and (B,SEEN,N,2) tracks with their visibility, to (B,PREDICTED,N,2)."""
        last, known = tracks[:, -1], visible.all(dim=1)
        own = tracks.diff(dim=1).transpose(1, 2) * known[..., None, None]
        apart = torch.cdist(last, last) + 1e4 * ~known[:, None]
        shared = [torch.einsum("bnm,bmtx->bntx", (-apart / reach).softmax(-1), own) for reach in (SIZE / 32, SIZE)]
        moves = torch.cat([own, *shared], dim=2)
        speeds = (10 * moves.norm(dim=-1)).log1p()
        agreement = nn.functional.cosine_similarity(moves, own[:, :, -1:], dim=-1)
        picture = self.look(rgb.permute(0, 1, 4, 2, 3).flatten(1, 2) / 255 - 0.5)
        under = nn.functional.grid_sample(picture, (2 * last[:, :, None] + 1) / SIZE - 1, align_corners=False)
        weights = self.mix(torch.cat([under[..., 0].transpose(1, 2), speeds, agreement], dim=-1))
        steps = weights.unflatten(-1, (PREDICTED, -1)) @ moves / moves.shape[2]
        return last[:, None] + steps.transpose(1, 2).cumsum(dim=1)


def errors_px(model: nn.Module, batch: dict[str, Any]) -> torch.Tensor:
    """(2,P) for each point that can be scored, the model's error and that of saying that nothing moves."""
    (view,) = batch["views"]
    tracks, visible = view["tracks"], view["tracks_visible"]
    predicted = model(view["rgb"][:, :SEEN], tracks[:, :SEEN], visible[:, :SEEN])
    guesses = torch.stack([predicted, tracks[:, SEEN - 1 : SEEN].expand_as(predicted)])
    scored = visible[:, SEEN:] & visible[:, :SEEN].all(dim=1, keepdim=True)
    return (guesses - tracks[:, SEEN:]).norm(dim=-1)[:, scored]


def held_out_episodes(uri: str) -> list[str]:
    dataset = motionshards.open_dataset(uri)
    splits = {entry["episode"]: shard.split for shard, entry in map(dataset.entry, range(len(dataset)))}
    if len(splits) < 2:
        raise SystemExit(f"{uri} needs two episodes or more: some to train on, and some to be scored on")
    val = [episode for episode, split in splits.items() if split == "val"]
    return val if 0 < len(val) < len(splits) else sorted(splits)[::-4]


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset")
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--batch-size", type=int, default=8)
    parser.add_argument("--workers", type=int, default=0)
    parser.add_argument("--save", metavar="FILE", help="where to write the trained weights")
    args = parser.parse_args(arguments)

    held_out = held_out_episodes(args.dataset)
    window = Window(SEEN + PREDICTED, pick=1)
    common = {"split": None, "fields": FIELDS, "window": window, "track_count": TRACKS, "batch_size": args.batch_size}
    training = TrainStream(
        args.dataset,
        epoch_samples=args.steps * args.batch_size,
        exclude=held_out,
        augment=Augment(SIZE, crop=(0.5, 1), flip=0.5),
        **common,
    )
    unseen = EvalStream(args.dataset, keep=held_out, subsample=400, augment=Augment(SIZE), **common)
    batching = {"batch_size": args.batch_size, "num_workers": args.workers, "collate_fn": collate}

    torch.manual_seed(0)
    model = TrackPredictor()
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, args.steps)
    for step, batch in enumerate(DataLoader(training, **batching), 1):
        errors = errors_px(model, batch)
        ours, still = errors.sum(dim=1) / max(errors.shape[1], 1)
        optimizer.zero_grad()
        ours.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        schedule.step()
        if step % 50 == 0:
            print(f"step {step}: {ours:.3f} px, against {still:.3f} px if nothing moves", flush=True)
    if args.save:
        torch.save(model.state_dict(), args.save)

    with torch.no_grad():
        ours, still = torch.cat([errors_px(model, batch) for batch in DataLoader(unseen, **batching)], 1).mean(dim=1)
    print(f"unseen episodes ({len(held_out)}): {ours:.3f} px, against {still:.3f} px if nothing moves")


if __name__ == "__main__":
    main()
