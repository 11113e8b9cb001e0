"""Check every shard's checksums, counts and offsets, and name the bad ones."""

import argparse
from concurrent.futures import ThreadPoolExecutor

from beam_pipeline.options import parsed_by
from motionshards.schema.declare import whole


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="URI")
    parser.add_argument("--decode", action="store_true", help="Also decode every sample and check its lengths.")
    parser.add_argument(
        "--repair",
        action="store_true",
        help="Drop the episodes of bad shards, so that the next build labels them again.",
    )
    parser.add_argument(
        "--workers",
        type=parsed_by(whole(1, 256)),
        default=4,
        metavar="N",
        help="Shards read at once. Default: 4.",
    )


def run(arguments: argparse.Namespace) -> int:
    from motionshards.dataset.index import read_index
    from motionshards.dataset.verify import doubled_episodes, shard_fault
    from motionshards.storage import uris
    from motionshards.storage.text import printable
    from motionshards.wording import counted

    dataset = uris.absolute(arguments.dataset)
    shards, bad = read_index(dataset).shards, []
    with ThreadPoolExecutor(arguments.workers) as pool:
        faults = pool.map(lambda shard: shard_fault(dataset, shard, decode=arguments.decode), shards)
        for shard, fault in zip(shards, faults, strict=True):
            if fault:
                bad.append(shard)
                print(f"bad shard {shard.path}: {printable(fault)}")
    doubled = doubled_episodes(dataset, [shard for shard in shards if shard not in bad])
    for episode in doubled:
        print(f"episode {printable(episode)} is stored twice")
    samples = sum(shard.samples for shard in shards)
    print(f"checked {counted(len(shards), 'shard')} with {counted(samples, 'sample')}: {len(bad) or 'none'} bad")
    if arguments.repair:
        from motionshards.building.editing.repair import repair

        if dropped := repair(dataset, bad):
            print(f"dropped {counted(dropped, 'episode')}; run the build again to label them anew")
    return 1 if (bad or doubled) and not arguments.repair else 0
