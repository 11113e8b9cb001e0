import threading

import pytest

from motionshards.building import lease as leases
from motionshards.building.lease import lease
from motionshards.errors import UsageError


@pytest.mark.parametrize(("first", "second"), [(False, False), (False, True), (True, False)])
def test_a_second_build_is_refused_until_the_first_ends(tmp_path, first, second):
    with lease(str(tmp_path), shared=first), pytest.raises(UsageError, match="another build is writing"):
        lease(str(tmp_path), shared=second).__enter__()
    with lease(str(tmp_path), shared=second):
        assert len([*tmp_path.glob("state/.leases/*.held")]) == 1


def test_parts_run_together(tmp_path):
    with lease(str(tmp_path), shared=True), lease(str(tmp_path), shared=True):
        assert len([*tmp_path.glob("state/.leases/*.held")]) == 2


def test_another_machines_lease_holds_only_while_it_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(leases, "BEAT_S", 0.2)
    foreign = tmp_path / "state/.leases" / f"build-{'0' * 32}"
    foreign.parent.mkdir(parents=True)
    foreign.write_text("process 1 on far\n")
    stop = threading.Event()

    def beat():
        while not stop.wait(0.02):
            with foreign.open("a") as file:
                file.write(".")

    (heart := threading.Thread(target=beat, daemon=True)).start()
    with pytest.raises(UsageError, match="process 1 on far"):
        lease(str(tmp_path)).__enter__()
    stop.set()
    heart.join()
    with lease(str(tmp_path)):
        assert not foreign.exists()
