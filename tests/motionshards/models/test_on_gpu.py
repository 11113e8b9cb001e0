"""A class that raises what it is given stands in for a network on a GPU."""

import pytest

from motionshards.errors import EpisodeError, MachineError, UsageError
from motionshards.models.choice import ModelChoice, OnGpu
from motionshards.settings import Settings


class Model:
    needs_flow = False

    def flow(self, error):
        raise error


def test_the_models_own_attributes_show():
    assert OnGpu(Model()).needs_flow is False
    assert not hasattr(OnGpu(Model()), "output")


@pytest.mark.parametrize(
    ("raised", "seen"),
    [(EpisodeError("a bad clip"), EpisodeError), (RuntimeError("CUDA error: an illegal access"), MachineError)],
)
def test_a_fault_of_the_gpu_is_not_the_episodes(raised, seen):
    with pytest.raises(seen):
        OnGpu(Model()).flow(raised)


def test_weights_that_changed_since_the_launch_are_refused():
    with pytest.raises(UsageError, match=r"differ from those that dataset\.json records"):
        ModelChoice("flow", Settings(), "0" * 64).load()
