"""A class that reports where it was loaded stands in for a network on a GPU."""

import types
import uuid

import pytest

from motionshards.errors import EpisodeError, MachineError, UsageError
from motionshards.models.choice import ModelChoice
from motionshards.models.sharing import HostedModel, StandIn
from motionshards.settings import Settings

GPUS = ["cuda:0", "cuda:1"]


class Model:
    def __init__(self, device):
        self.device = device

    def flow(self, error):
        raise error


def hosted(token="one"):
    return StandIn(HostedModel(types.SimpleNamespace(load=Model), GPUS, token))


def test_each_copy_takes_a_gpu_of_its_own():
    token = uuid.uuid4().hex
    copies = [hosted(token), hosted(token)]
    assert [copy.device for copy in copies] == GPUS
    assert not hasattr(copies[0], "needs_flow")


@pytest.mark.parametrize(
    ("raised", "seen"),
    [(EpisodeError("a bad clip"), EpisodeError), (RuntimeError("CUDA error: an illegal access"), MachineError)],
)
def test_a_fault_of_the_gpu_is_not_the_episodes(raised, seen):
    with pytest.raises(seen):
        hosted().flow(raised)


def test_weights_that_changed_since_the_launch_are_refused():
    with pytest.raises(UsageError, match=r"differ from those that dataset\.json records"):
        ModelChoice("flow", Settings(), "0" * 64).load("cpu")
