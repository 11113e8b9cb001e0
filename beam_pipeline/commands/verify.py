"""Check every shard's checksums, counts and offsets, and name the bad ones."""

import argparse
from concurrent.futures import ThreadPoolExecutor

from beam_pipeline.options import parsed_by
from motionshards.settings.declare import whole


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="URI")
    parser.add_argument("--decode", action="store_true", help="Also decode every sample and check its lengths.")
    parser.add_argument(
        "--workers",
        type=parsed_by(whole(1, 256)),
        default=4,
        metavar="N",
        help="Shards read at once. Default: 4.",
    )


def run(arguments: argparse.Namespace) -> int:
    from motionshards.report.totals import counted
    from motionshards.shards.index import read_index
    from motionshards.shards.verify import shard_fault
    from motionshards.storage import uris

    dataset = uris.absolute(arguments.dataset)
    shards, bad = read_index(dataset).shards, 0
    with ThreadPoolExecutor(arguments.workers) as pool:
        faults = pool.map(lambda shard: shard_fault(dataset, shard, decode=arguments.decode), shards)
        for shard, fault in zip(shards, faults, strict=True):
            if fault:
                bad += 1
                print(f"bad shard {shard.path}: {fault}")
    samples = sum(shard.samples for shard in shards)
    print(f"checked {counted(len(shards), 'shard')} with {counted(samples, 'sample')}: {bad or 'none'} bad")
    return 1 if bad else 0
