from motionshards.building.queue import fill_queue, take_from_queue
from motionshards.schema.episode import EpisodeRef
from motionshards.storage import Entry


def test_the_queue_gives_the_costliest_first_and_a_rerun_worker_its_own(tmp_path):
    queue = str(tmp_path / "queue")
    fill_queue(queue, [EpisodeRef("", (Entry("", size),), id=str(size)) for size in (2, 9, 1, 5)])
    slow, quick = take_from_queue(queue, 0), take_from_queue(queue, 1)
    assert next(slow).id == "9"
    assert [ref.id for ref in quick] == ["5", "2", "1"]
    assert [ref.id for ref in take_from_queue(queue, 0)] == ["9"]
