import weakref

import numpy as np
import pytest

from motionshards.models.out_of_memory import with_halving


def test_a_failed_attempt_is_freed_before_the_next():
    held = []

    def attempt(size):
        assert all(reference() is None for reference in held)
        workspace = np.zeros(size)
        held.append(weakref.ref(workspace))
        if size > 3:
            raise MemoryError
        return "done"

    assert with_halving(attempt, 11, "frame", "") == ("done", 3)
    assert len(held) == 3


def test_torchs_own_refusal_is_recognised():
    torch = pytest.importorskip("torch")
    assert with_halving(lambda size: len(torch.empty(2 ** (60 * (size - 1)), dtype=bool)), 2, "", "") == (
        1,
        1,
    )


def test_other_errors_are_not_retried():
    def attempt(size):
        raise RuntimeError(f"shapes do not match at {size}")

    with pytest.raises(RuntimeError, match="at 8"):
        with_halving(attempt, 8, "frame", "")
