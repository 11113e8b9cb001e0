"""A whole `build`, from its inputs to its summary."""

import collections
import dataclasses
import itertools
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from beam_pipeline.cluster import cluster_pipeline
from beam_pipeline.launch import Work, describe, launch, needs_models, survey
from beam_pipeline.runners import Runner
from motionshards.building.committing.build_report import BuildReport, some_of
from motionshards.building.job import Job, check_machine, make_job
from motionshards.building.lease import lease
from motionshards.building.planning.episodes import Plan
from motionshards.building.planning.estimate import estimate
from motionshards.building.planning.inputs import resolve_inputs
from motionshards.building.planning.search import Finder, Found
from motionshards.building.planning.spool import Spool
from motionshards.building.resuming import overwrite
from motionshards.dataset.index import read_index
from motionshards.dataset.totals import totals_of
from motionshards.errors import UsageError
from motionshards.labels.objects.cost import segmenting_forecast
from motionshards.report.summary import summary_text
from motionshards.settings import Settings
from motionshards.settings.run import RunOptions
from motionshards.sources.annotations.matching import Matches, report_lines
from motionshards.storage.text import printable
from motionshards.wording import counted, readable_bytes

FOLDERS_TO_SHARE = 200
"""For a cluster, the launcher lists folders only until it has this many for the workers to search."""
_NOTES_SHOWN = 60


def _jobs(
    inputs: Sequence[str], output: str, settings: Settings, options: RunOptions, to_the_end: bool
) -> list[tuple[Job, Spool[Found]]]:
    """A job for each source among the inputs, with what has been found of it."""
    if not inputs:
        raise UsageError("there are no inputs to build from")
    finder, resolved = Finder(settings), resolve_inputs(inputs, output, options.root)
    sources = [options.source or finder.detect(searches) for searches in resolved]
    if options.component and len(set(sources)) > 1:
        raise UsageError(
            f"--component names one source's part, but the inputs hold {' and '.join(sorted(set(sources)))}"
        )
    jobs = {source: make_job(output, source, settings, options) for source in sources}
    found: dict[str, Spool[Found]] = collections.defaultdict(Spool)
    share = None if to_the_end else max(1, FOLDERS_TO_SHARE // len(resolved))
    for source, searches in zip(sources, resolved, strict=True):
        before, limit = len(found[source]), options.limit
        found[source].extend(finder.first(source, searches, limit) if limit else finder.expand(source, searches, share))
        if len(found[source]) == before:
            raise UsageError(f"{searches[0].input} holds no {source} episodes")
    for other, folders in finder.others.items():
        if not options.source and other not in jobs:
            print(
                f"warning: not built as {other}, though laid out so: {counted(len(folders), 'folder')}, such as "
                f"{printable(min(folders))}; give those as inputs of their own",
                file=sys.stderr,
            )
    return [(job, found[source]) for source, job in jobs.items()]


def _print_annotations(matches: Matches | None) -> None:
    if matches:
        line, warnings = report_lines(matches)
        print(line)
        for warning in warnings:
            print(warning, file=sys.stderr)


def _print_changes(changed: Sequence[str], gone: Sequence[str]) -> None:
    if changed:
        print(f"  changed   {printable(some_of(changed))}: new samples replace those of the old files or annotations")
    if gone:
        print(
            f"warning: the source of {printable(some_of(gone))} has gone; "
            "the samples stay until motionshards remove takes them out",
            file=sys.stderr,
        )


def _print_segmenting(job: Job, totals: collections.Counter[str], episodes: int, runner: Runner) -> None:
    if totals["segmented_frames"]:
        workers = min(job.options.workers or runner.cores, episodes)
        forecast = segmenting_forecast(totals["segmented_frames"], totals["segmenting_s"], workers)
        print(f"segmenting {job.component}: {forecast}", flush=True)


def _print_estimate(job: Job, plan: Plan, runner: Runner) -> dict[str, int]:
    to_do, tally = plan.to_do, plan.tally
    guess = estimate(job, to_do)
    totals, usable = guess.totals, len(to_do) - guess.totals["rejected"] - guess.totals["failed"]
    scaled = f" (scaled from {guess.opened} episodes)" if guess.opened < len(to_do) else ""
    print(f"component {job.component} (source {job.source}): dry run, nothing written")
    print(f"  episodes  {len(to_do):,} to build, {tally.finished:,} finished before")
    print(f"  left out  {totals['rejected']:,} would be rejected, {totals['failed']:,} cannot be opened{scaled}")
    print(f"  frames    {totals['frames']:,} in {counted(totals['samples'], 'sample')}{scaled}")
    print(f"  3D        {totals['with_3d'] / max(1, usable):.0%} of episodes")
    print(f"  bytes     about {readable_bytes(totals['bytes'])}")
    for note, count in itertools.islice(guess.notes.items(), _NOTES_SHOWN):
        share = f" (in {count} of {guess.opened} episodes)" if count < guess.opened else ""
        print(f"  note      {printable(note)}{share}")
    _print_changes(tally.changed, tally.gone)
    _print_segmenting(job, totals, len(to_do), runner)
    _print_annotations(tally.annotations)
    return {"to_build": len(to_do), "finished_before": tally.finished, **totals}


def _print_report(job: Job, report: BuildReport) -> None:
    kinds, verb = report.episodes, "staged" if job.options.part else "written"
    print(
        f"this build of {job.component}: {counted(kinds['written'], 'episode')} {verb}, "
        f"{kinds['rejected']:,} rejected, {kinds['failed']:,} failed, {report.finished_before:,} finished before; "
        f"{counted(report.samples_computed, 'sample')} computed, {report.samples_reused:,} reused"
    )
    for line, samples in report.reuse.items():
        print(f"  reuse     {line} ({counted(samples, 'sample')})")
    _print_annotations(report.annotations)
    for reason in report.failures:
        print(f"failed: {printable(reason)}", file=sys.stderr)
    for warning in report.warnings:
        print(f"warning: {printable(warning)}", file=sys.stderr)
    _print_changes(report.changed, report.gone)


def _summary(output: str, reports: Mapping[str, BuildReport], committed: bool) -> dict[str, Any]:
    this_build = {name: dataclasses.asdict(report) for name, report in reports.items()}
    if not committed:
        return {"output": output, "this_build": this_build}
    index = read_index(output)
    components = {
        name: {**totals_of(index, name), "fields": record["fields"], "absent": record["absent"]}
        for name, record in index.components.items()
    }
    return {"output": output, **totals_of(index, *components), "components": components, "this_build": this_build}


def _launch_all(works: Sequence[Work], runner: Runner) -> dict[str, BuildReport]:
    output, options = works[0].job.output, works[0].job.options
    with lease(output, shared=options.part is not None) as local_folder:
        if options.overwrite:
            overwrite([work.job for work in works])  # All at once, so that a build that goes on renews them all.
            print("the old samples are removed; to go on after an interruption, leave out --overwrite", file=sys.stderr)
        try:
            return {work.job.component: launch(work, runner, local_folder) for work in works}
        except KeyboardInterrupt:
            raise KeyboardInterrupt("the same command, without --overwrite, goes on from here") from None


def run_build(
    inputs: Sequence[str], output: str, settings: Settings, options: RunOptions, beam_arguments: Sequence[str]
) -> dict[str, Any]:
    """Prints and returns the summary. Every UsageError comes before anything is written."""
    runner = Runner.from_arguments(beam_arguments)
    jobs = _jobs(inputs, output, settings, options, to_the_end=runner.is_local or options.dry_run)
    works, output, estimates = [survey(job, found) for job, found in jobs], jobs[0][0].output, {}
    for work in works:
        for model in work.job.record["models"].values():
            if model["commercial_use"] is False:
                print(f"note: {model['name']} is under {model['licence']}: non-commercial use only", file=sys.stderr)
        if options.dry_run and work.plan:
            estimates[work.job.component] = _print_estimate(work.job, work.plan, runner)
        elif runner.only_describes:
            describe(work, runner)
        elif not runner.is_local:
            cluster_pipeline(work.job, work.found, runner)  # A wrong option must not cost what --overwrite removes.
        elif needs_models(work.job, work.plan):
            check_machine(work.job)
            if work.plan and "segmenter" in work.job.roles:
                _print_segmenting(work.job, estimate(work.job, work.plan.to_do).totals, len(work.plan.to_do), runner)
    if options.dry_run or runner.only_describes:
        return {"output": output, "this_build": {}, "estimates": estimates}
    reports = _launch_all(works, runner)
    if not options.part:
        print(summary_text(output))
    for work in works:
        _print_report(work.job, reports[work.job.component])
    return _summary(output, reports, committed=not options.part)
