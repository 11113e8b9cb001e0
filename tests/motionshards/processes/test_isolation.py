import contextlib
import os
import signal
import tempfile

import pytest

from motionshards.processes.isolation import ChildDied, ChildProcess


def crash():
    yield os.getpid()
    os.kill(os.getpid(), signal.SIGKILL)


def test_a_child_that_crashes_is_replaced_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with contextlib.closing(ChildProcess()) as child:
        values = child.stream(crash, timeout_s=60)
        assert next(values) != os.getpid()
        with pytest.raises(ChildDied, match="got signal 9"):
            next(values)
        assert list(child.stream(range, 2, timeout_s=60)) == [0, 1]
    assert not list(tmp_path.iterdir())
