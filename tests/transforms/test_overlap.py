import pickle
import threading

import pytest

from motionshards.schema.clip import EpisodeTag, Item
from transforms.overlap import TrailByOne, in_background

ITEMS = [Item(EpisodeTag(name)) for name in "abc"]


def test_an_item_moves_on_while_the_next_is_still_being_worked_on():
    trail, may_finish = TrailByOne(), threading.Event()
    trail.start_bundle()
    assert list(trail.process(in_background(lambda item: item, ITEMS[0]))) == []
    slow = in_background(lambda item: may_finish.wait() and item, ITEMS[1])
    assert list(trail.process(slow)) == ITEMS[:1]
    assert not slow.future.done()
    may_finish.set()
    assert list(trail.process(ITEMS[2])) == ITEMS[1:2]
    assert [windowed.value for windowed in trail.finish_bundle()] == ITEMS[2:]


def test_an_error_in_the_background_stops_the_bundle():
    trail = TrailByOne()
    trail.start_bundle()
    list(trail.process(in_background(lambda item: 1 / 0, ITEMS[0])))
    with pytest.raises(ZeroDivisionError):
        list(trail.finish_bundle())


def test_a_pending_item_is_encoded_as_the_finished_one():
    assert pickle.loads(pickle.dumps(in_background(lambda item: ITEMS[1], ITEMS[0]))) == ITEMS[1]
