import collections
from fractions import Fraction

import numpy as np
import pytest

from motionshards.loaders.order import OPEN_SHARDS, Order, starts_of


def random_blocks(rng):
    return [starts_of([1, *rng.integers(0, 12, rng.integers(60))]) for _ in range(rng.integers(1, 5))]


@pytest.mark.parametrize("seed", range(8))
def test_at_natural_shares_every_pass_is_a_permutation_whatever_is_asked_first(seed):
    rng = np.random.default_rng(seed)
    blocks = random_blocks(rng)
    shares = [Fraction(int(each[-1])) for each in blocks]
    every = [(part, item) for part, each in enumerate(blocks) for item in range(each[-1])]
    order = Order(blocks, shares, seed, 0)
    drawn = [order[position] for position in range(2 * len(every))]
    assert sorted(drawn[: len(every)]) == sorted(drawn[len(every) :]) == every
    for position in rng.integers(len(drawn), size=20).tolist():
        assert order[position] == Order(blocks, shares, seed, 0)[position] == drawn[position]


@pytest.mark.parametrize("seed", range(8))
def test_at_any_shares_no_item_is_a_lap_ahead_of_another(seed):
    rng = np.random.default_rng(seed)
    blocks = random_blocks(rng)
    shares = [Fraction(share) for share in rng.uniform(0.1, 1, len(blocks))]
    order, count = Order(blocks, shares, seed, 0), 3 * sum(int(each[-1]) for each in blocks)
    drawn = collections.Counter(order[position] for position in range(count))
    for part, each in enumerate(blocks):
        times = [drawn[part, item] for item in range(each[-1])]
        assert max(times) - min(times) <= 1
        assert abs(sum(times) - count * shares[part] / sum(shares)) < len(blocks)


def test_few_shards_are_read_at_a_time_and_are_well_mixed():
    order = Order([starts_of([50] * 4 * OPEN_SHARDS)], [Fraction(1)], 0, 0)
    shards = np.array([order[position][1] // 50 for position in range(200 * OPEN_SHARDS)])
    assert [len(set(group)) for group in shards.reshape(4, -1)] == [OPEN_SHARDS] * 4
    assert np.mean(np.diff(shards) == 0) < 2 / OPEN_SHARDS
