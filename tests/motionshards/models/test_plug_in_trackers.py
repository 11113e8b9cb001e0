import pytest

from motionshards.models.table import tracker_needs_flow
from motionshards.settings import Settings


class AsksLate:
    def __init__(self, settings):
        self.needs_flow = True

    def track(self, rgb, queries, flow):
        raise NotImplementedError


class Declines(AsksLate):
    needs_flow = False


@pytest.mark.parametrize(
    ("tracker", "expected"),
    [(f"{__name__}:AsksLate", True), (f"{__name__}:Declines", False), ("flow", True), ("cotracker", False)],
)
def test_a_tracker_gets_flow_unless_its_class_declines(tracker, expected):
    assert tracker_needs_flow(Settings(tracker=tracker)) is expected
