import numpy as np

from motionshards.building.planning.dealing import deal, ranges_for_cluster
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
        costs = loads(hands)
        assert max(costs) < 1.2 * min(costs)
        assert sorted(int(ref.id) for hand in hands for ref in hand if not ref.share[0]) == list(range(40))


def test_one_long_episode_is_cut_into_a_range_for_each_worker():
    assert [[ref.share for ref in hand] for hand in deal(episodes([10**8]), 2)] == [[(0, 2)], [(1, 2)]]


def loads(hands):
    return [sum(ref.source_bytes / ref.share[1] for ref in hand) for hand in hands]


def test_episodes_are_cut_only_where_whole_ones_would_leave_a_worker_idle():
    assert loads(deal(episodes([600] * 3), 2)) == [900, 900]
    assert {ref.share for hand in deal(episodes([600] * 4), 2) for ref in hand} == {(0, 1)}


def test_episodes_that_cannot_be_cut_are_balanced_as_whole_ones():
    assert loads(deal(episodes([1000, 300, 300]), 2, may_cut=False)) == [1000, 600]


def test_a_cluster_cuts_a_large_video_but_not_a_large_bag():
    video, bag = (EpisodeRef(name, (Entry(name, 1_200_000_000),)) for name in ("a.MP4", "a.bag"))
    assert [ref.share for ref in ranges_for_cluster(video)] == [(0, 3), (1, 3), (2, 3)]
    assert ranges_for_cluster(bag) == [bag]


def test_the_episodes_of_one_file_stay_together_unless_workers_would_be_idle():
    hands = deal(episodes([100] * 40, [str(n % 8) for n in range(40)]), 2)
    assert not {ref.group for ref in hands[0]} & {ref.group for ref in hands[1]}
    assert [len(hand) for hand in deal(episodes([100] * 40, ["one"] * 40), 2)] == [20, 20]
