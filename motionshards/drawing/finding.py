"""Gathers one episode of a dataset from the few manifests that list it."""

from motionshards.dataset.index import Index, Shard
from motionshards.dataset.reader import Dataset
from motionshards.exports.episodes import Episode, group_episodes


def episode_around(dataset: str, index: Index, shard: Shard, episode_id: str) -> Episode:
    """`shard` holds a sample of the episode. Packing keeps the others beside it, so they are in its neighbours."""
    shards = [each for each in index.shards if (each.component, each.split) == (shard.component, shard.split)]

    def has_it_at(number: int, position: int) -> bool:
        return Dataset(dataset, [shards[number]], set()).entry(position)[1]["episode"] == episode_id

    first = last = shards.index(shard)
    while first > 0 and has_it_at(first, 0):
        first -= 1
    while last + 1 < len(shards) and has_it_at(last, -1):
        last += 1
    found = group_episodes(Dataset(dataset, shards[first : last + 1], {"meta"}), lambda shard, entry: None)
    return next(episode for episode, _ in found if episode.id == episode_id)
