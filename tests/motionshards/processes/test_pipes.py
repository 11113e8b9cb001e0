import multiprocessing
import os
import pickle
import threading

import numpy as np
import pytest

from motionshards.processes.pipes import receive, send


def test_arrays_of_any_layout_arrive_whole_writable_and_in_order():
    large = np.random.default_rng(0).random((600, 700))
    values = [{"large": large, "turned": large.T, "strided": large[::3, ::-2], "empty": large[:0]}, {"last": large[0]}]
    ours, theirs = multiprocessing.Pipe()
    sender = threading.Thread(target=lambda: [send(theirs, value) for value in values])
    sender.start()
    found = [receive(ours) for _ in values]
    sender.join()
    np.testing.assert_equal(found, values)
    assert all(array.flags.writeable for value in found for array in value.values())


@pytest.mark.parametrize("cut", ["header", "array"])
def test_a_sender_that_dies_in_the_middle_of_a_value_is_noticed(cut):
    ours, theirs = multiprocessing.Pipe()
    with theirs:
        if cut == "array":
            theirs.send((pickle.dumps(None), [100]))
        os.write(theirs.fileno(), b"\0\0\0\x40half")
    with pytest.raises(EOFError):
        receive(ours)
