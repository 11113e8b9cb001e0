import os
import subprocess
import sys

import pytest

# A fork needs a process without threads, which pytest's is not.
SCRIPT = """
import os, signal
from motionshards.processes.isolation import ChildDied, ChildProcess, fork_spare_child

def crash():
    yield "from the fork"
    os.kill(os.getpid(), signal.SIGKILL)

fork_spare_child()
child = ChildProcess()
try:
    for value in child.stream(crash, timeout_s=60):
        print(value)
except ChildDied as error:
    print(error)
print(list(child.stream(range, 2, timeout_s=60)))
child.close()
"""


def run(script, temporary):
    environment = os.environ | {"TMPDIR": str(temporary)}
    return subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, timeout=120)


def test_a_forked_child_that_crashes_is_replaced(tmp_path):
    assert run(SCRIPT, tmp_path).stdout.splitlines() == ["from the fork", "got signal 9", "[0, 1]"]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("ending", ["pass", "os.kill(os.getpid(), 9)"])
def test_an_unused_spare_ends_with_its_parent_and_leaves_nothing(tmp_path, ending):
    script = f"import os; from motionshards.processes.isolation import fork_spare_child; fork_spare_child(); {ending}"
    assert run(script, tmp_path).stderr == ""
    assert not list(tmp_path.iterdir())
