import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from motionshards.building.job import make_job
from motionshards.building.planning.episodes import tag_episode
from motionshards.building.planning.search import Finder, Search
from motionshards.errors import UsageError
from motionshards.settings import Settings
from tests.lerobot_datasets import CAMERAS, TASKS, lerobot_dataset, numbers_in, write_numbers, write_table
from tests.source_reading import decode, find, reason

TOP, WRIST = CAMERAS
TOP_VIDEO = f"videos/{TOP}/chunk-000/file-000.mp4"
ROWS, EPISODES = "data/chunk-000/file-001.parquet", "meta/episodes/chunk-000/file-000.parquet"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return lerobot_dataset(tmp_path_factory.mktemp("lerobot") / "cubes")


@pytest.fixture
def root(original, tmp_path):
    return shutil.copytree(original, tmp_path / "cubes [1]#")


def edit_table(path, change):
    records = pq.read_table(path).to_pylist()
    change(records)
    write_table(path, records)


def edit_info(root, **changes):
    path = root / "meta/info.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_frames_actions_state_and_tasks(tmp_path, version):
    root = lerobot_dataset(tmp_path / "cubes", version)
    assert [ref.split for ref in find("lerobot", root)] == ["train", "train", "val"]
    for episode, indices in enumerate([np.arange(5), np.arange(5, 12), np.arange(12, 18)]):
        top, wrist = decode("lerobot", root, episode)
        assert (top.camera, wrist.camera) == CAMERAS
        assert numbers_in(top.rgb) == top.fields["action"]["action"][:, 0].tolist() == indices.tolist()
        assert numbers_in(wrist.rgb) == (indices + 10_000).tolist()
        assert top.fields["action"]["action"].dtype == np.float32
        assert top.fields["state"].keys() == {"observation.state", "next.done"}
        assert top.fields["state"]["observation.state"][3].tolist() == [0.5, episode, 3]
        np.testing.assert_allclose(top.fields["time"], np.arange(len(indices)) / 30, atol=1e-6)
        assert top.meta["language"] == TASKS[episode % 2]


@pytest.mark.parametrize("codec", ["libx264", "libsvtav1"])
def test_each_episode_of_a_concatenated_video_starts_on_its_own_frame(tmp_path, codec):
    lengths = np.random.default_rng(0).integers(3, 12, 52).tolist()
    root = lerobot_dataset(tmp_path / "long", lengths=lengths, cameras=[TOP], codec=codec)
    shown = [numbers_in(decode("lerobot", root, episode)[0].rgb) for episode in range(len(lengths))]
    assert list(map(len, shown)) == lengths
    assert np.concatenate(shown).tolist() == list(range(sum(lengths)))


def test_an_id_is_the_path_below_the_root(original):
    for root, prefix in ((original, ""), (original.parent, "cubes/")):
        refs = Finder(Settings()).expand("lerobot", [Search(str(original), str(root), "", "")])
        assert [ref.id for ref in refs] == [f"{prefix}episode_00000{n}" for n in range(3)]


def test_a_file_is_guessed_only_where_there_is_no_other(root):
    names = [f"videos/{camera}/file_index" for camera in CAMERAS]
    edit_table(root / EPISODES, lambda episodes: [episode.pop(name) for episode in episodes for name in names])
    assert numbers_in(decode("lerobot", root, 2, cameras=(TOP,))[0].rgb) == list(range(12, 18))
    with pytest.raises(UsageError, match=rf"{WRIST}/file_index is missing, and there are several.*--source video"):
        find("lerobot", root)


def test_a_stride_keeps_frames_and_actions_together(original):
    (clip,) = decode("lerobot", original, 1, frame_stride=3, cameras=(TOP,))
    assert numbers_in(clip.rgb) == clip.fields["action"]["action"][:, 0].tolist() == [5, 8, 11]


def test_episodes_that_share_their_files_cost_the_same(root):
    refs = find("lerobot", root, cameras=(TOP,))
    total = (root / ROWS).stat().st_size + (root / TOP_VIDEO).stat().st_size
    assert len({ref.source_bytes for ref in refs}) == 1
    assert sum(ref.source_bytes for ref in refs) == pytest.approx(total, abs=6)


def test_episodes_are_grouped_by_the_video_that_they_share(original, tmp_path):
    assert [ref.group for ref in find("lerobot", original)] == [str(original / TOP_VIDEO)] * 3
    assert [ref.group[-7:] for ref in find("lerobot", original, cameras=(WRIST,))] == ["000.mp4", "000.mp4", ""]
    assert not any(ref.group for ref in find("lerobot", lerobot_dataset(tmp_path / "v2", "v2.1")))


def spans(*frames):
    def change(episodes):
        for episode, (start, end) in zip(episodes, frames, strict=True):
            episode |= {f"videos/{TOP}/from_timestamp": start / 30, f"videos/{TOP}/to_timestamp": end / 30}

    return change


def test_an_episode_whose_span_of_the_video_is_corrected_counts_as_changed(root):
    def fingerprints():
        job = make_job(root.parent / "unwritten", "lerobot", Settings())
        return [tag_episode(job, ref).fingerprint for ref in find("lerobot", root)]

    def later(episodes):
        for end in "from", "to":
            episodes[2][f"videos/{TOP}/{end}_timestamp"] += 1 / 30

    before = fingerprints()
    edit_table(root / EPISODES, later)
    assert [old != new for old, new in zip(before, fingerprints(), strict=True)] == [False, False, True]


def each_row(change):
    return lambda rows: [change(row) for row in rows]


@pytest.mark.parametrize(
    ("table", "change"),
    [
        (EPISODES, spans((0, 5), (3, 10), (12, 18))),
        (EPISODES, spans((0, 5), (3, 12), (12, 18))),
        (EPISODES, spans((0, 5), (0, 7), (0, 6))),
        (EPISODES, spans((2, 7), (7, 14), (14, 20))),
        (EPISODES, spans((300, 305), (305, 312), (312, 318))),
        (EPISODES, lambda episodes: (episodes[0].update(length=6), episodes[2].update(length=5))),
        (ROWS, each_row(lambda row: row.pop("frame_index"))),
        (ROWS, each_row(lambda row: row.pop("timestamp"))),
        (ROWS, each_row(lambda row: row.update(timestamp=row["index"] / 30))),
        (ROWS, lambda rows: rows.reverse()),
    ],
)
def test_metadata_that_disagrees_with_whole_files_still_gives_each_row_its_frame(root, table, change):
    edit_table(root / table, change)
    for episode, indices in enumerate([range(5), range(5, 12), range(12, 18)]):
        [clip] = decode("lerobot", root, episode, cameras=(TOP,))
        assert numbers_in(clip.rgb) == clip.fields["action"]["action"][:, 0].tolist() == list(indices)
        np.testing.assert_allclose(clip.fields["time"], np.arange(len(indices)) / 30, atol=1e-6)


@pytest.mark.parametrize("factor", [0, 1000, 2])
def test_timestamps_that_do_not_fit_the_video_leave_the_time_unknown(root, factor):
    edit_table(root / ROWS, each_row(lambda row: row.update(timestamp=row["timestamp"] * factor)))
    [clip] = decode("lerobot", root, 1, cameras=(TOP,))
    assert numbers_in(clip.rgb) == list(range(5, 12))
    assert np.isnan(clip.fields["time"]).all()
    assert "timestamps do not fit" in clip.absent["time"]


@pytest.mark.parametrize("index", [0, 7])
def test_a_stale_file_index_is_named(root, index):
    pq.write_table(pq.read_table(root / ROWS).slice(0, 5), root / ROWS.replace("001", "000"))
    edit_table(root / EPISODES, lambda episodes: episodes[1].update({"data/file_index": index}))
    assert "file_index" in reason(decode("lerobot", root, 1))


def test_subtasks_are_kept_in_both_forms(root):
    said = [
        {"style": "subtask", "content": "lift", "timestamp": 2 / 30},
        {"style": "plan", "content": "x", "timestamp": 0.0},
    ]
    edit_table(root / ROWS, each_row(lambda row: row.update(language_persistent=said)))
    assert decode("lerobot", root)[0].meta["subtasks"] == [None, None, "lift", "lift", "lift"]
    edit_table(root / ROWS, each_row(lambda row: row.update(subtask_index=row["frame_index"] // 4)))
    pq.write_table(pa.table({"subtask_index": [0, 1], "subtask": ["reach", "grip"]}), root / "meta/subtasks.parquet")
    assert decode("lerobot", root)[0].meta["subtasks"] == ["reach"] * 4 + ["grip"]


def test_lance_storage_is_refused_by_name(root):
    (root / "data").rename(root / "frames.lance")
    with pytest.raises(UsageError, match="Lance"):
        decode("lerobot", root)


def test_a_video_at_another_rate_than_its_rows(root):
    edit_info(root, fps=15)
    edit_table(root / ROWS, each_row(lambda row: row.update(timestamp=row["timestamp"] * 2)))
    edit_table(root / EPISODES, spans((0, 10), (10, 24), (24, 36)))
    assert numbers_in(decode("lerobot", root, cameras=(TOP,))[0].rgb) == list(range(5))


def test_an_overlap_that_the_lengths_cannot_settle_fails_its_episodes_alone(root):
    edit_table(root / EPISODES, spans((0, 5), (3, 10), (12, 18)))
    write_numbers(root / TOP_VIDEO, range(20))
    assert "from_timestamp and to_timestamp of episodes 1 and 0 overlap" in reason(decode("lerobot", root, 1))
    assert numbers_in(decode("lerobot", root, 2)[0].rgb) == list(range(12, 18))


def test_episodes_that_are_counted_but_not_listed_fail_as_one(root):
    edit_info(root, total_episodes=5)
    assert "lists 3 episodes, but total_episodes in" in reason(decode("lerobot", root, 0))
    assert numbers_in(decode("lerobot", root, 1)[0].rgb) == list(range(5))


def test_frames_that_no_row_accounts_for_are_warned_of(root):
    assert "warnings" not in decode("lerobot", root, 2)[0].meta
    write_numbers(root / TOP_VIDEO, range(19))
    top, wrist = decode("lerobot", root, 2)
    assert numbers_in(top.rgb) == [*range(12, 18)]
    assert top.meta["warnings"][0].startswith("a video is longer than its rows")
    assert "warnings" not in wrist.meta
    edit_table(root / EPISODES, lambda records: records[2].update({f"videos/{TOP}/to_timestamp": 19 / 30}))
    assert "to_timestamp is longer than its rows" in decode("lerobot", root, 2)[0].meta["warnings"][0]
    assert "warnings" not in decode("lerobot", root, 1)[0].meta


def test_tasks_that_contradict_each_other_are_not_taken_silently(root):
    edit_table(root / EPISODES, each_row(lambda record: record.update(tasks=[TASKS[1]])))
    assert "task_index names another task" in decode("lerobot", root, 0)[0].meta["warnings"][0]
    edit_table(
        root / "meta/tasks.parquet", lambda tasks: tasks.extend([tasks[0] | {"__index_level_0__": "x"}, tasks[1]])
    )
    assert "gives the task_index 0 to several different tasks" in reason(decode("lerobot", root, 0))
    assert "warnings" not in decode("lerobot", root, 1)[0].meta


def test_rows_without_a_task_index_take_the_episodes_tasks(root):
    edit_table(root / ROWS, each_row(lambda row: row.pop("task_index")))
    edit_table(root / EPISODES, each_row(lambda episode: episode.update(tasks=["stack"])))
    assert decode("lerobot", root)[0].meta["language"] == "stack"


def test_the_names_of_values_are_kept_and_exported_labels_are_not_state(root):
    edit_info(root, features={TOP: {"dtype": "video"}, "action": {"dtype": "float32", "names": ["pan", "grip"]}})
    edit_table(root / ROWS, each_row(lambda row: row.update({"labels.tracks": [1.0]})))
    [clip] = decode("lerobot", root)
    assert clip.meta["value_names"] == {"action": ["pan", "grip"]}
    assert "labels.tracks" not in clip.fields["state"]


def test_a_task_that_changes_is_kept_for_each_frame(root):
    edit_table(root / ROWS, lambda rows: rows[4].update(task_index=1))
    meta = decode("lerobot", root)[0].meta
    assert meta["language"] == "; ".join(TASKS)
    assert meta["tasks"] == [TASKS[0]] * 4 + [TASKS[1]]


@pytest.mark.parametrize(
    ("lost", "episode", "counts"), [([8], 1, "6 frames, expected 7"), ([16, 17], 2, "4 frames, expected 6")]
)
def test_missing_frames_fail_their_episode_alone(root, lost, episode, counts):
    write_numbers(root / TOP_VIDEO, range(18), lost=lost)
    assert f"file-000.mp4 lacks frames of episode {episode}: found {counts}" in reason(decode("lerobot", root, episode))
    assert numbers_in(decode("lerobot", root, 0)[0].rgb) == list(range(5))


def test_a_video_that_starts_late_is_read_only_if_it_is_whole(root):
    write_numbers(root / TOP_VIDEO, range(-2, 18), lost=[0, 1])
    assert numbers_in(decode("lerobot", root, 1)[0].rgb) == list(range(5, 12))
    write_numbers(root / TOP_VIDEO, range(18), lost=[0])
    assert "file-000.mp4 lacks its first frames" in reason(decode("lerobot", root, 1))


def test_a_short_segment_does_not_borrow_from_the_next_episode(root):
    edit_table(root / EPISODES, lambda episodes: episodes[0].update({f"videos/{TOP}/to_timestamp": 4 / 30}))
    assert "found 4 frames, expected 5" in reason(decode("lerobot", root))


def test_a_missing_video_is_named_with_the_way_around_it(root):
    (root / TOP_VIDEO).unlink()
    assert TOP_VIDEO in reason(decode("lerobot", root))
    assert reason(decode("lerobot", root)).endswith(f"to build without them, pass --cameras {WRIST}")
    assert numbers_in(decode("lerobot", root, cameras=(WRIST,))[0].rgb)[0] == 10_000
    assert f"has no camera top; it has {TOP}, {WRIST}" in reason(decode("lerobot", root, cameras=("top",)))


def test_a_depth_map_is_no_camera(root):
    edit_info(root, features={TOP: {"dtype": "video", "info": {"video.is_depth_map": True}}, WRIST: {"dtype": "video"}})
    assert [clip.camera for clip in decode("lerobot", root)] == [WRIST]


def test_images_among_the_rows(tmp_path):
    root = lerobot_dataset(tmp_path / "stills", cameras=["image"], images=True)
    (clip,) = decode("lerobot", root, 1)
    assert numbers_in(clip.rgb) == list(range(5, 12))
    edit_table(root / ROWS, lambda rows: rows[7].update(image={"bytes": b"junk"}))
    assert "file-001.parquet: frame 2 of image is not an image" in reason(decode("lerobot", root, 1))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: rows.pop(2), "it has 4 rows, and its length is 5"),
        (lambda rows: rows[2].update(frame_index=1), "skips or repeats"),
        (lambda rows: rows[2].update(timestamp=None), "timestamp must be one finite number"),
        (lambda rows: rows[2].update(task_index=7), "tasks.parquet has no task 7"),
        (lambda rows: rows[2]["observation.state"].pop(), "observation.state has empty cells or rows of unequal"),
        (lambda rows: rows[0].pop("episode_index"), "has no column episode_index"),
        (lambda rows: rows.pop(4), "has 4 rows, but its length is given as 5"),
    ],
)
def test_bad_rows_fail_the_episode(root, change, cause):
    edit_table(root / ROWS, change)
    assert cause in reason(decode("lerobot", root))


def test_rows_that_are_not_parquet(root):
    (root / ROWS).write_text("version https://git-lfs.github.com/spec/v1")
    assert "file-001.parquet cannot be read as a Parquet table" in reason(decode("lerobot", root))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"codebase_version": "v1.6"}, "codebase_version is 'v1.6'"),
        ({"fps": "30"}, "fps is missing or of the wrong type"),
        ({"splits": {"../up": "0:3"}}, "a split must be like"),
        ({"data_path": "../{episode_index}.parquet"}, "outside the dataset"),
        ({"video_path": "{camera}.mp4"}, "video_path has a field that cannot be filled: 'camera'"),
    ],
)
def test_a_bad_info_file_stops_the_build(root, changes, cause):
    edit_info(root, **changes)
    with pytest.raises(UsageError, match=cause):
        find("lerobot", root)


def test_the_start_of_an_episode_is_never_guessed(root):
    edit_table(root / EPISODES, lambda episodes: episodes[1].pop(f"videos/{TOP}/from_timestamp"))
    with pytest.raises(UsageError, match=r"episode 1: videos/.*/from_timestamp is missing"):
        find("lerobot", root)


@pytest.mark.parametrize("name", ["meta/info.json", "meta/tasks.parquet", EPISODES])
def test_missing_metadata_stops_the_build(root, name):
    (root / name).unlink()
    with pytest.raises(UsageError, match=name[:13]):
        find("lerobot", root)


def test_the_real_sample(shared):
    root = shared("data/lerobot")
    problem = reason(decode("lerobot", root))
    assert "wrist_image_left/chunk-000/file-000.mp4" in problem
    assert "exterior_image_1_left/chunk-000/file-000.mp4" in problem
    clips = decode("lerobot", root, cameras=(problem.split()[-1],), size="32", frame_stride=103)
    assert clips[-1].fields["frame_index"][-1] == 721
    assert clips[-1].fields["time"][-1] == pytest.approx(721 / 15)
    assert clips[0].fields["state"]["observation.state.cartesian_position"].shape == (8, 6)
    assert clips[0].meta["language"] is None


def test_a_flipped_bit_in_a_table_with_checksums_fails_the_episode(root):
    edit_table(root / ROWS, lambda rows: rows[0].update(action=[5.5, 0]))
    table = pq.read_table(root / ROWS)
    pq.write_table(table, root / ROWS, compression="none", write_page_checksum=True, write_statistics=False)
    dtype = table["action"].type.value_type.to_pandas_dtype()
    (root / ROWS).write_bytes((root / ROWS).read_bytes().replace(dtype(5.5).tobytes(), dtype(7.5).tobytes()))
    assert "file-001.parquet cannot be read" in reason(decode("lerobot", root))
