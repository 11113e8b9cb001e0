import pytest

from motionshards.wording import counted_reason


@pytest.mark.parametrize(
    ("reason", "of_one"),
    [
        ("samples that are not in metres", "1 sample that is not in metres"),
        ("samples that fail cuts<1", "1 sample that fails cuts<1"),
        ("samples' poses: they were estimated", "1 sample's poses: they were estimated"),
        ("episodes: their cameras differ from most episodes'", "1 episode: its cameras differ from most episodes'"),
    ],
)
def test_a_reason_agrees_with_its_count(reason, of_one):
    assert counted_reason(1, reason) == of_one
    assert counted_reason(1200, reason) == f"1,200 {reason}"
