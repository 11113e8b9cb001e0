"""Runs the passes over one camera, and hands what they found to its clips."""

import collections
import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from motionshards.building.running.camera_plan import replanned
from motionshards.building.running.cutting import Cutter
from motionshards.building.running.replay import replayed
from motionshards.clip import Clip
from motionshards.labels.footage import Footage
from motionshards.labels.labeller import Labeller
from motionshards.labels.table import labellers
from motionshards.schema.arrays import Array
from motionshards.schema.findings import Findings

Recall = Callable[[str, Callable[[], bytes]], bytes]
"""Takes a pass's name and a function that runs it. Gives what an earlier run saved, or else calls that function."""


@dataclasses.dataclass
class Passes:
    cutter: Cutter
    model_of: Callable[[Labeller], Any]
    recall: Recall = lambda name, run: run()
    on_progress: Callable[[float], None] = lambda share: None

    def __post_init__(self) -> None:
        rows = (labellers(self.cutter.settings)[name] for name in self.cutter.plan.labels.labellers)
        self._rows = [row for row in rows if row.look]
        self._findings: dict[str, Findings] = {}
        self._seconds: dict[str, float] = collections.defaultdict(float)

    def cut(self, clips: Sequence[Array], prepare: Callable[[Clip], Clip] = lambda clip: clip) -> Iterator[Clip]:
        """Some of the camera's clips, each with the findings that it needs.

        `prepare` may give a clip old results, and a pass whose labels every clip has that way is never run.
        """
        if self._rows and len(clips) == len(self.cutter.plan.clips):
            plan = self.cutter.plan
            camera = replayed(plan.camera, plan.request(clips))
            self.cutter = dataclasses.replace(self.cutter, plan=dataclasses.replace(plan, camera=camera))
        done = 0
        needed = [row for row in self._rows if row.amend]
        while done < len(clips):
            self._run_through(needed)
            # A recording may allow only one reader at a time, so this one is closed before a further pass runs.
            with contextlib.closing(self.cutter.cut(clips[done:])) as cut:
                for clip in cut:
                    clip = prepare(clip)
                    needed = [row for row in self._rows if row.name not in (*clip.reused, *self._findings)]
                    if needed:
                        break
                    done += 1
                    yield self._with_findings(clip)

    def amended(self) -> Cutter:
        """The cutter after only the passes that change the camera, which is all that a clip's inputs depend on."""
        self._run_through([row for row in self._rows if row.amend])
        return self.cutter

    def _run_through(self, needed: Sequence[Labeller]) -> None:
        """Runs the passes up to the last of those that are needed, since each may read those before it."""
        if not needed:
            return
        for row in self._rows[: self._rows.index(needed[-1]) + 1]:
            if row.name not in self._findings:
                self._run(row)

    def _run(self, row: Labeller) -> None:
        cutter, plan = self.cutter, self.cutter.plan
        footage = Footage(
            cutter.episode, plan.camera, plan.clips, plan.size, plan.label_size, dict(self._findings), self.on_progress
        )

        def look() -> bytes:
            assert row.look
            return row.look(footage, self.model_of(row), cutter.settings).to_bytes()

        started = time.process_time()
        findings = self._findings[row.name] = Findings.from_bytes(self.recall(row.name, look))
        self._seconds[row.stage] += time.process_time() - started
        if row.amend:
            camera = row.amend(plan.camera, findings)
            plan = replanned(plan, cutter.episode, camera, cutter.settings, row.name)
            self.cutter = dataclasses.replace(cutter, plan=plan)

    def _with_findings(self, clip: Clip) -> Clip:
        """The first clip after a pass also bears the time that it took."""
        first, last = clip.fields["frame_index"][[0, -1]]
        findings = {name: each.around(first, last) for name, each in self._findings.items()}
        seconds, self._seconds = dict(self._seconds), collections.defaultdict(float)
        return dataclasses.replace(clip, findings=findings, seconds=seconds)
