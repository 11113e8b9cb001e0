"""One component's share of a stream: numbered items, in blocks that are read from the same shard."""

import abc
import collections
import logging

import numpy as np

from motionshards.dataset.clips import Clips, Fetched, Loss
from motionshards.loaders.order import locate, starts_of
from motionshards.loaders.selection import Selection
from motionshards.samples.controls import filled, known_rows
from motionshards.samples.sample import Sample
from motionshards.samples.tracks import drop_still_tracks
from motionshards.schema.arrays import Array

_log = logging.getLogger(__name__)


def _with_action_mask(view: Sample) -> Sample:
    """An unknown action, such as that of RLDS's last step, is masked, and repeats the one before it."""
    if not view.get("action"):
        return view
    actions = list(view["action"].values())
    mask = known_rows(actions, len(actions[0])) & view.get("action_mask", True)
    return view | {"action": {name: filled(values) for name, values in view["action"].items()}, "action_mask": mask}


class Part(abc.ABC):
    blocks: Array
    """The first item of each block, and then the number of items."""

    def __init__(self, clips: Clips, selection: Selection) -> None:
        self.clips, self.selection = clips, selection
        self._wanted = selection.fields
        self.left_out: collections.Counter[str] = collections.Counter()
        for loss in clips.losses:
            self._leave_out(loss)

    def __len__(self) -> int:
        return int(self.blocks[-1])

    @property
    def given(self) -> frozenset[str]:
        """The fields that are both wanted and, as far as the layout tells, stored."""
        return self._wanted.intersection(self.clips.stored)

    @abc.abstractmethod
    def fetch(self, item: int, seed: object) -> Fetched:
        """`seed` is a JSON value that settles whatever is left to chance, or None in an evaluation.

        Several threads may call this at once.
        """

    def _leave_out(self, loss: Loss) -> None:
        if not self.selection.skip_damaged:
            raise loss.error
        _log.warning("skipped: %s", loss.error)
        self.left_out[loss.reason] += loss.amount

    def _finished(self, view: Sample, seed: object, number: int = 0) -> Sample:
        """A sample, or the view of this number in a window, as the user gets it.

        Tracks are chosen after the crop, so that none is spent on what the crop removes.
        """
        selection = self.selection
        if selection.augment:
            view = selection.augment.apply(view, seed, number)
        view = selection.tracks.apply(view, (seed, view["meta"].get("key")))
        view = {name: value for name, value in view.items() if name in self._wanted or name == "action_mask"}
        if selection.normalizer:
            view = selection.normalizer.apply(view)
        return _with_action_mask(view)


class SamplePart(Part):
    """Stored samples as they are. Without a filter, no manifest is read until one of its samples is."""

    def __init__(self, clips: Clips, selection: Selection) -> None:
        super().__init__(clips, selection)
        self._fields = selection.needed_for(self._wanted, clips)
        self._kept: list[Array] | None = None
        if selection.samples:
            self._kept = []
            for entries in clips.every_shard(self._leave_out):
                reasons = list(map(selection.samples.why_not, entries))
                self.left_out.update(filter(None, reasons))
                self._kept.append(np.flatnonzero([reason is None for reason in reasons]))
        self.blocks = starts_of(clips.counts if self._kept is None else list(map(len, self._kept)))

    def fetch(self, item: int, seed: object) -> Fetched:
        shard, number = locate(self.blocks, item)
        entry = self.clips.entry(shard, number if self._kept is None else self._kept[shard][number])
        size, decode = self.clips.fetch(shard, entry, self._fields)
        min_variance = self.selection.min_track_variance
        return Fetched(size, lambda: self._finished(drop_still_tracks(decode(), min_variance), seed))
