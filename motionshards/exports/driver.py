"""Runs an export: chooses the samples, claims the folder, and writes the tasks that are not complete."""

import dataclasses
import importlib
import importlib.util
import os
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tqdm import tqdm

from motionshards import storage
from motionshards.dataset.filters import SampleFilter
from motionshards.dataset.index import read_index
from motionshards.dataset.reader import choose_shards, training_split
from motionshards.errors import UsageError
from motionshards.exports import LAYOUTS
from motionshards.exports.choosing import choose_episodes
from motionshards.exports.layout import Layout, Task, Written
from motionshards.exports.options import ExportOptions
from motionshards.exports.output import Output
from motionshards.exports.resuming import RECEIPTS, Receipts
from motionshards.hashing import stable_hash
from motionshards.schema.declare import flag_name
from motionshards.storage import uris
from motionshards.storage.text import printable
from motionshards.wording import counted, counted_reason, readable


def _load(name: str) -> Layout:
    layout: Layout = importlib.import_module(LAYOUTS[name]).LAYOUT
    for module, extra in layout.packages.items():
        if importlib.util.find_spec(module) is None:
            raise UsageError(f"--to {name} needs {module}: pip install 'motionshards[{extra}]'")
    return layout


def _recorded(options: ExportOptions, chosen: SampleFilter) -> dict[str, Any]:
    """The flags that are not at their default, so that a new flag does not stop an export from being continued."""
    values, defaults = dataclasses.asdict(options), dataclasses.asdict(ExportOptions())
    flags = {name: value for name, value in values.items() if value != defaults[name]}
    flags["quality"] = sorted(set(map(str, chosen.quality)))
    lists = {"keep": chosen.names.keep, "exclude": chosen.names.exclude or None}
    flags |= {name: stable_hash(sorted(listed)) for name, listed in lists.items() if listed is not None}
    return {flag_name(name): value for name, value in flags.items()}


def _complete(task: Task, folder: str, receipts: Receipts) -> Output:
    if earlier := receipts.find(task.name):
        return earlier
    output = Output(folder)
    task.write(output)
    receipts.save(task.name, output)
    return output


def _run(tasks: Sequence[Task], folder: str, receipts: Receipts, workers: int | None) -> list[Output]:
    # Threads suffice: the time goes to zlib, OpenCV and the store, which all release the interpreter.
    with ThreadPoolExecutor(workers or os.cpu_count()) as pool:
        results = pool.map(lambda task: _complete(task, folder, receipts), tasks)
        interval_s = 0.2 if sys.stderr.isatty() else 30
        try:
            return list(tqdm(results, "export", len(tasks), unit="part", mininterval=interval_s))
        finally:
            pool.shutdown(cancel_futures=True)


def export(
    uri: str,
    to: str,
    folder: str,
    options: ExportOptions,
    chosen: SampleFilter | None = None,
    episode_ids: Sequence[str] = (),
    workers: int | None = None,
) -> str:
    """Writes the dataset at `uri` into `folder`, in the layout `to`. Returns a summary for the user."""
    layout, uri, folder = _load(to), uris.absolute(uri), uris.absolute(folder)
    index, chosen = read_index(uri), chosen or SampleFilter()
    split = options.split or ("all" if layout.every_split or episode_ids else None)
    split, split_note = training_split(index, split, options.components)
    shards = choose_shards(index, split, options.components)
    episodes, left_out = choose_episodes(uri, index, shards, layout, chosen, episode_ids)
    tasks = layout.plan(episodes, options)
    record = {
        "layout": to,
        "version": layout.version,
        "dataset": stable_hash([(shard.path, shard.sha256) for shard in shards]),
        "--episode": sorted(set(episode_ids)),
        **_recorded(options, chosen),
    }
    receipts = Receipts(folder, record)
    makes_folder = not uris.is_remote(folder) and not storage.exists(folder)
    receipts.claim_folder()
    done = _run(tasks, folder, receipts, workers)

    for each in done:
        left_out.update(each.left_out)
    notes = [f"left out {counted_reason(count, what)}" for what, count in left_out.items()]
    if not any(each.sizes for each in done):
        receipts.release_folder(task.name for task in tasks)
        if makes_folder:
            storage.remove_unfinished(folder)
        raise UsageError(f"nothing of {uri} could be exported: {'; '.join(notes)}")
    written = [Written(task.listing, each.facts) for task, each in zip(tasks, done, strict=True) if each.sizes]
    last = Output(folder)
    notes += filter(None, [split_note, *layout.finish(written, last), chosen.names.warning()])
    new = [path for each in done if not each.is_earlier for path in each.sizes]
    # Only now, because tasks share folders and a running one's file looks like a killed one's.
    folders = {uris.parent(uris.join(folder, path)) for path in (*new, *last.sizes)}
    for each_folder in folders | {folder, uris.join(folder, RECEIPTS)}:
        storage.remove_unfinished(each_folder)

    for field, consequence in layout.wants.items():
        if count := sum(field not in clip.fields for episode in episodes for clip in episode.clips):
            notes.append(f"no {field} in {counted(count, 'sample')}: {consequence}")
    skipped = sum(len(each.sizes) for each in done if each.is_earlier)
    counts = f"{folder}: {counted(len(new), 'file')} written, {skipped:,} already complete"
    return "\n  ".join(printable(readable(line)) for line in (counts, *notes))
