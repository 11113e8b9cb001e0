import numpy as np

from motionshards.building.planning.dealing import deal
from motionshards.schema.episode import EpisodeRef
from motionshards.storage import Entry


def episodes(sizes, groups=None):
    return [
        EpisodeRef(str(n), (Entry(str(n), size),), id=str(n), group=groups[n] if groups else "")
        for n, size in enumerate(sizes)
    ]


def test_workers_get_equal_costs_and_every_episode_once():
    for sizes in np.random.default_rng(0).lognormal(14, 1, (20, 40)).astype(int).tolist():
        hands = deal(episodes(sizes), 3)
        costs = [sum(ref.source_bytes / ref.share[1] for ref in hand) for hand in hands]
        assert max(costs) < 1.2 * min(costs)
        assert sorted(int(ref.id) for hand in hands for ref in hand if not ref.share[0]) == list(range(40))


def test_one_long_episode_is_cut_into_a_range_for_each_worker():
    assert [[ref.share for ref in hand] for hand in deal(episodes([10**8]), 2)] == [[(0, 2)], [(1, 2)]]


def test_the_episodes_of_one_file_stay_together_unless_workers_would_be_idle():
    hands = deal(episodes([100] * 40, [str(n % 8) for n in range(40)]), 2)
    assert not {ref.group for ref in hands[0]} & {ref.group for ref in hands[1]}
    assert [len(hand) for hand in deal(episodes([100] * 40, ["one"] * 40), 2)] == [20, 20]
