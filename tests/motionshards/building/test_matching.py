import dataclasses

import numpy as np

from motionshards import storage
from motionshards.building.committing.ledger import Outcome
from motionshards.building.planning import matching
from motionshards.building.planning.recordings import Recordings
from motionshards.building.planning.spool import Spool
from motionshards.schema.episode import EpisodeRef
from motionshards.settings import Settings
from tests.recordings import tags_of


def test_a_spool_is_the_list_that_went_into_it():
    spool = Spool(range(700))
    assert (list(spool), len(spool), spool[256], spool[-1], spool[255:257]) == (
        [*range(700)],
        700,
        256,
        699,
        [255, 256],
    )


def test_dividing_the_episodes_changes_no_id_even_of_a_renamed_one(tmp_path, monkeypatch):
    rng, refs = np.random.default_rng(0), []
    for number in range(120):
        file = tmp_path / f"in{rng.integers(3)}" / f"{rng.integers(30)}.{rng.choice(['mp4', 'mov'])}"
        file.parent.mkdir(exist_ok=True)
        if not file.exists():
            file.write_bytes(bytes(number + 1))
            refs.append(EpisodeRef(str(file), (storage.info(str(file)),), id=file.stem))
    tags = [
        dataclasses.replace(tag, id=f"old name {n}", location=str(tmp_path / f"gone{n}.mp4"))
        for n, tag in enumerate(tags_of(refs[:10]))
    ]
    earlier = [Outcome(tag, "written") for tag in tags]
    whole = list(matching.match_episodes(refs, earlier, Recordings("video", Settings())))
    monkeypatch.setattr(matching, "PART_SIZE", 10)
    divided = list(matching.match_episodes(refs, earlier, Recordings("video", Settings())))
    assert divided == whole
    assert [outcome for _, outcome in divided if outcome] == earlier
    assert len({ref.id for ref, _ in divided}) == len(refs)
