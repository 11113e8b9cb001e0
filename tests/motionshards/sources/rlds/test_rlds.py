import io
import json
import random
import tracemalloc

import numpy as np
import pytest
from PIL import Image

from motionshards import open_dataset, storage
from motionshards.building.reading import reading_of
from motionshards.errors import EpisodeError, EpisodeRejected, UsageError
from motionshards.schema.episode import FrameRequest
from motionshards.settings import Settings
from motionshards.sources import get_source
from motionshards.sources.rlds import example, records
from tests.recordings import found
from tests.rlds_datasets import encoded, example_class, framed, images, sequence, serialised, tensor, text, write_rlds
from tests.source_reading import decode, find, reason
from tests.stores import bucket  # noqa: F401
from tests.support import build, failures, panning_frames

T, SIZE = 4, (32, 24)
FRAMES = panning_frames(T, SIZE)
IMAGE = "steps/observation/image"
DEPTH_M = np.linspace(0.5, 2, T * 24 * 32, dtype=np.float32).reshape(T, 24, 32)


def numbered(number):
    return {IMAGE: images(FRAMES), "steps/action": tensor(np.full((T, 2), number, np.float32))}


def opened(ref, **settings):
    return get_source("rlds").open(ref, reading_of(Settings(**settings)))


def one(tmp_path, features, **settings):
    """The items of a dataset of one episode."""
    return decode("rlds", write_rlds(tmp_path / "in", train=[[{IMAGE: images(FRAMES), **features}]]), **settings)


def outcomes(root):
    """For each listed episode, the number that it holds, or its error."""
    records.open_shard.cache_clear()
    found = []
    for ref in find("rlds", root):
        try:
            found.append(int(opened(ref).action["action"][0, 0]))
        except EpisodeError as error:
            found.append(str(error))
    return found


def test_real_bridge_episodes_agree_with_protobuf_and_pillow(shared):
    root = shared("data/rlds/bridge_dataset/1.0.0")
    refs, data = find("rlds", root), next(root.glob("*-train.*")).read_bytes()
    assert [(ref.id, ref.split) for ref in refs] == [(f"{s}/{n}", s) for s in ("train", "val") for n in range(25)]
    for ref in refs[:25]:
        length = int.from_bytes(data[:8], "little")
        truth = {each.key: each.value for each in example_class().FromString(data[12 : 12 + length]).features.feature}
        data, episode = data[16 + length :], opened(ref)
        assert episode.action["action"].ravel().tolist() == truth["steps/action"].floats.value
        assert episode.state["state"].ravel().tolist() == truth["steps/observation/state"].floats.value
        assert episode.state["reward"].tolist() == truth["steps/reward"].floats.value
        assert (episode.language or "") == truth["steps/language_instruction"].bytes.value[0].decode().strip()
        assert episode.meta["episode_metadata"]["episode_id"] == truth["episode_metadata/episode_id"].integers.value[0]
        cameras = {camera.name: camera for camera in episode.cameras}
        for name in (f"image_{n}" for n in range(4)):
            frames = np.array([Image.open(io.BytesIO(each)) for each in truth[f"steps/observation/{name}"].bytes.value])
            assert (name in cameras) == frames.any() == (name not in episode.meta["blank_cameras"])
            if name in cameras:
                [last] = cameras[name].read(FrameRequest(np.array([len(frames) - 1]), (64, 64), (64, 64)))
                assert np.abs(last.rgb - frames[-1].astype(int)).max() <= 2


def test_a_build_names_episodes_over_shards_counts_padding_and_resumes(tmp_path, capsys):
    padded = [numbered(n) | {f"{IMAGE}_2": images(np.full((T, 24, 32, 3), 90, np.uint8), "jpeg")} for n in range(4)]
    root = write_rlds(tmp_path / "in/made/1.0.0", train=[padded[:2], padded[2:3]], test=[padded[3:]])
    arguments = tmp_path / "in", "--output", tmp_path / "out", "--store", "rgb", "--min-frames", 2, "--rlds-fps", 5
    shard = root / "made-train.tfrecord-00001-of-00002"
    whole = shard.read_bytes()
    shard.write_bytes(whole[:-9])
    assert build(*arguments) == 3
    assert [(each["episode"], shard.name in each["reason"]) for each in failures(tmp_path / "out")] == [
        ("train/2", True)
    ]
    shard.write_bytes(whole)
    assert build(*arguments) == 0
    printed = capsys.readouterr().out
    assert "3 finished before" in printed
    assert "camera image_2 in 4 episodes: it is blank throughout" in printed
    samples = {sample["meta"]["episode"]: sample for sample in open_dataset(tmp_path / "out")}
    numbers = {id: (sample["meta"]["split"], sample["action"]["action"][0, 0]) for id, sample in samples.items()}
    assert numbers == {"train/0": ("train", 0), "train/1": ("train", 1), "train/2": ("train", 2), "test/0": ("test", 3)}
    assert samples["test/0"]["time"].tolist() == [0, 0.2, 0.4, 0.6]
    assert samples["test/0"]["meta"]["fps_assumed"] is False


def test_numbers_keep_their_names_types_and_values(tmp_path):
    floats = np.random.default_rng(0).normal(size=(T, 2, 3)).astype(np.float32)
    integers = np.array([[-(2**63), 2**63 - 1], [-1, 0], [127, 128], [300, 2**40]])
    expected = {
        ("action", "world_vector"): ("steps/action/world_vector", floats, tensor(floats)),
        ("action", "action_dict/grip"): ("steps/action_dict/grip", floats.astype(float), tensor(floats.astype(float))),
        ("state", "arm/counts"): ("steps/observation/arm/counts", integers, tensor(integers)),
        ("state", "zipped"): (
            "steps/observation/zipped",
            floats / np.float64(3),
            tensor(floats / np.float64(3), "zlib"),
        ),
        ("state", "any_shape"): ("steps/observation/any_shape", floats, tensor(floats, "bytes", (-1, -1))),
        ("state", "listed"): ("steps/observation/listed", integers, sequence(list(integers))),
        ("state", "is_last"): ("steps/is_last", np.arange(T) == 3, tensor(np.arange(T) == 3)),
        ("state", "reward"): ("steps/reward", floats[:, 0, 0], tensor(floats[:, 0, 0])),
        ("state", "observation/reward"): ("steps/observation/reward", floats[:, 1], tensor(floats[:, 1])),
    }
    ragged = {"steps/observation/objects": sequence([np.arange(n) for n in range(T)])}
    [clip] = one(tmp_path, {key: stored for key, _, stored in expected.values()} | ragged)
    assert {(field, name) for field in ("action", "state") for name in clip.fields[field]} == expected.keys()
    for (field, name), (_, values, _) in expected.items():
        np.testing.assert_array_equal(clip.fields[field][name], values, strict=True)
    assert "differs from step to step" in clip.absent["feature steps/observation/objects"]
    assert np.isnan(clip.fields["time"]).all()


def test_metadata_and_text_are_kept_as_json(tmp_path):
    features = {
        "episode_metadata/file_path": text(["a/b.h5"]),
        "episode_metadata/pose": tensor([np.array([[1, np.nan]], np.float32)]),
        "aspects/success": tensor([np.True_]),
        "steps/skill": text(["reach", "reach", "lift", "lift"]),
        "steps/operator": text(["é"] * T),
        "steps/blob": text([b"\xff\xfe"] * T),
    }
    [clip] = one(tmp_path, features)
    assert clip.meta["episode_metadata"] == {"file_path": "a/b.h5", "pose": [[1, None]], "aspects": {"success": True}}
    assert (clip.meta["text"], clip.meta["text/skill"]) == ({"operator": "é"}, ["reach", "reach", "lift", "lift"])
    assert "UTF-8" in clip.absent["feature steps/blob"]


@pytest.mark.parametrize(
    ("features", "language"),
    [
        ({"steps/observation/natural_language_instruction": text(["pick can"] * T)}, "pick can"),
        ({"steps/language_instruction": text([""] * T), "steps/language_instruction_2": text(["wipe"] * T)}, "wipe"),
        ({"steps/language_instruction": text(["open", "open", "close", ""])}, "open; close"),
        ({"steps/observation/instruction": tensor(np.array([list("püsh".encode() + bytes(3))] * T, np.int32))}, "püsh"),
        ({"episode_metadata/language_instruction": text(["stack"])}, "stack"),
        ({"steps/language_instruction": text([" "] * T)}, None),
    ],
)
def test_language_is_found_where_each_dataset_keeps_it(tmp_path, features, language):
    assert one(tmp_path, features)[0].meta["language"] == language


@pytest.mark.parametrize(
    "stored",
    [images(FRAMES), tensor(FRAMES), tensor(FRAMES, "zlib"), text(map(encoded, FRAMES))],
    ids=["png", "integers", "zlib", "strings"],
)
def test_a_camera_gives_its_frames_however_they_are_stored(tmp_path, stored):
    [clip] = one(tmp_path, {IMAGE: stored}, frame_stride=3)
    assert (clip.camera, "state" in clip.fields) == ("image", False)
    np.testing.assert_array_equal(clip.rgb, FRAMES[::3])


def test_a_camera_that_is_dark_only_at_first_is_kept_and_ten_bits_reach_white(tmp_path):
    ramp = np.tile(np.linspace(0, 1023, 32).astype(np.uint16), (T, 24, 1))
    features = {IMAGE: images([0 * FRAMES[0], *FRAMES[1:]]), "steps/observation/ir": images(ramp)}
    image, infrared = one(tmp_path, features)
    assert image.meta["blank_cameras"] == []
    assert infrared.rgb[0, 0, [0, -1], 0].tolist() == [0, 255]


def test_an_episode_whose_cameras_are_all_blank_is_rejected(tmp_path):
    [ref] = find("rlds", write_rlds(tmp_path / "in", train=[[{IMAGE: images([0 * FRAMES[0]] * T)}]]))
    with pytest.raises(EpisodeRejected, match="blank throughout: image"):
        opened(ref)


@pytest.mark.parametrize(
    ("colour", "depth", "stored"),
    [
        ("image", "image_with_depth", images(DEPTH_M)),
        ("rgb_static", "depth_static", tensor(DEPTH_M)),
        ("image_1", "depth_1", images(np.rint(DEPTH_M * 1000).astype(np.uint16))),
        ("image_additional_view", "depth_additional_view", tensor(np.rint(DEPTH_M * 1000).astype(np.int32)[..., None])),
        ("image_side_1", "image_side_1_depth", tensor(DEPTH_M, "zlib")),
        (
            "wrist_image",
            "wrist_depth",
            images(
                np.rint(DEPTH_M * 1024).astype(np.uint16),
                description="Divide the depth value by 2**10 to get the depth in meters.",
            ),
        ),
    ],
)
def test_depth_goes_with_its_own_camera_in_metres(tmp_path, colour, depth, stored):
    pictures = {colour: images(FRAMES), depth: stored, "top_image": images(FRAMES), "segmentation": images(FRAMES)}
    root = write_rlds(tmp_path / "in", train=[[{f"steps/observation/{key}": each for key, each in pictures.items()}]])
    clips = {clip.camera: clip for clip in decode("rlds", root, store=("rgb", "depth"), frame_stride=2)}
    if clips[colour].depth_m is None:
        assert "no known unit; state its metres with --rlds-depth-scale" in clips[colour].absent["depth"]
        again = decode("rlds", root, store=("rgb", "depth"), frame_stride=2, rlds_depth_scale=0.001)
        clips = {clip.camera: clip for clip in again}
    assert clips.keys() == {colour, "top_image"}
    assert clips["top_image"].depth_m is None
    np.testing.assert_allclose(clips[colour].depth_m, DEPTH_M[::2], atol=6e-4)


def test_float_depth_in_millimetres_needs_its_scale(tmp_path):
    millimetres = DEPTH_M * 1000
    millimetres[:, 0, :3] = 0, np.inf, 65535
    assert "--rlds-depth-scale" in reason(
        one(tmp_path, {"steps/observation/depth": tensor(millimetres)}, store=("depth",))
    )
    [clip] = decode("rlds", tmp_path / "in", store=("depth",), rlds_depth_scale=0.001)
    assert np.isnan(clip.depth_m[:, 0, :3]).all()
    np.testing.assert_allclose(clip.depth_m[:, 1:], DEPTH_M[:, 1:], rtol=1e-6)


@pytest.mark.parametrize(
    ("key", "stored", "absent", "why"),
    [
        ("depth", images(FRAMES), "depth", "8-bit or colour"),
        ("wrist_depth", tensor(DEPTH_M), "feature steps/observation/wrist_depth", "which camera"),
    ],
)
def test_depth_that_cannot_be_used_is_neither_depth_nor_a_camera(tmp_path, key, stored, absent, why):
    [clip] = one(tmp_path, {f"steps/observation/{key}": stored}, store=("rgb", "depth"))
    assert clip.depth_m is None
    assert why in clip.absent[absent]


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ({"steps/action": tensor(np.zeros((T + 1, 2), np.float32))}, "steps/action has 10 numbers"),
        ({f"{IMAGE}_2": images(FRAMES[1:])}, "image has 4, image_2 has 3"),
        ({IMAGE: images([*FRAMES[:3], FRAMES[3][:20]])}, "step 3 of image is 32x20"),
        ({IMAGE: text([*map(encoded, FRAMES[:3]), encoded(FRAMES[3], "jpeg")[:-40]])}, "step 3 of image"),
    ],
)
def test_a_record_that_disagrees_with_itself_names_the_feature(tmp_path, features, message):
    assert message in reason(one(tmp_path, features))


@pytest.fixture
def six(tmp_path):
    """A dataset of one shard, the shard, and the size of each of its records."""
    root = write_rlds(tmp_path / "in", train=[list(map(numbered, range(6)))])
    shard = next(root.glob("*.tfrecord-*"))
    return root, shard, shard.stat().st_size // 6


@pytest.mark.parametrize(
    ("zeroed", "lost"),
    [
        ([(1, 500, 9)], {1}),
        ([(0, 0, 1)], {0}),
        ([(5, 9, 2)], {5}),
        ([(1, 0, 2), (4, 0, 2)], {1, 4}),
        ([(1, 500, None)], {1, 2, 3}),
    ],
    ids=["data", "first length", "last header", "two headers", "several records"],
)
def test_damage_fails_only_the_records_that_it_touches(six, zeroed, lost):
    root, shard, each = six
    data = bytearray(shard.read_bytes())
    for record, offset, count in zeroed:
        start, count = record * each + offset, count or 2 * each
        data[start : start + count] = bytes(count)
    shard.write_bytes(data)
    for number, outcome in enumerate(outcomes(root)):
        assert (f"record {number}" in outcome and shard.name in outcome) if number in lost else outcome == number


def test_a_shard_that_disagrees_with_its_stated_length_names_the_key(six):
    root, shard, each = six
    whole = shard.read_bytes()
    for data in (whole[:-each], whole + whole[:each]):
        shard.write_bytes(data)
        *good, last = outcomes(root)
        assert good == [0, 1, 2, 3, 4]
        assert "shardLengths" in last
    shard.unlink()
    assert all(f"{shard.name} is missing" in outcome for outcome in outcomes(root))


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("dataset_info.json", {"name": "other"}, "does not list made-train"),
        ("dataset_info.json", {"fileFormat": "array_record"}, "array_record"),
        ("dataset_info.json", {"splits": [{"name": "../up", "shardLengths": ["6"]}]}, "cannot name a folder"),
        ("dataset_info.json", {"splits": [{"name": "train", "shardLengths": ["-6"]}]}, "shardLengths"),
        ("dataset_info.json", {"splits": [{"name": "train", "shardLengths": [10**12]}]}, "limit"),
        ("features.json", {"featuresDict": {"features": {"label": {"classLabel": {}}}}}, "not RLDS"),
    ],
)
def test_metadata_that_would_lose_episodes_stops_the_build(six, name, change, message):
    file = six[0] / name
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(UsageError, match=message):
        find("rlds", six[0])


def test_a_remote_shard_is_not_read_by_listing_and_only_once_by_its_episodes(six, bucket, monkeypatch):  # noqa: F811
    root, shard, _ = six
    uri, read_bytes, fetched = bucket.upload(root, "made"), storage.read_bytes, []

    def counting(uri, *span, **named):
        data = read_bytes(uri, *span, **named)
        fetched.extend([len(data)] * uri.endswith(shard.name))
        return data

    monkeypatch.setattr(storage, "read_bytes", counting)
    assert len(find("rlds", uri)) == 6
    assert fetched == []
    assert outcomes(uri) == list(range(6))
    assert (sum(fetched), len(fetched)) == (shard.stat().st_size, 8)


def test_memory_does_not_grow_with_the_record(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "_PIECE_BYTES", 2**18)
    noise = np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8)
    features = {
        IMAGE: text([encoded(noise)] * 200),
        "steps/observation/depth": tensor([DEPTH_M[0].repeat(4, 0).repeat(4, 1)] * 200),
    }
    [ref] = find("rlds", write_rlds(tmp_path / "in", train=[[features]]))
    tracemalloc.start()
    frames = opened(ref).cameras[0].read(FrameRequest(np.arange(200), (128, 96), (128, 96), depth=True))
    count, peak = sum(frame.depth_m[0, 0] == 0.5 for frame in frames), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 200
    assert peak < ref.source_bytes / 5


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data))
        data[at : at + rng.choice([0, 1, 1, 1, 9])] = rng.randbytes(rng.choice([0, 1, 1, 1, 9]))
    return bytes(data)


def test_fuzzed_shards_never_give_an_episode_anothers_record(six):
    root, shard, each = six
    whole, rng = shard.read_bytes(), random.Random(0)
    for _ in range(60):
        at = rng.randrange(6) * each
        shard.write_bytes(
            (whole[:at] + mutated(whole[at : at + 24], rng) + whole[at + 24 :])[: rng.choice([None, -99])]
        )
        found = outcomes(root)
        assert all(outcome == number or isinstance(outcome, str) for number, outcome in enumerate(found))
        assert found[: at // each] == list(range(at // each))


def test_fuzzed_records_with_good_checksums_are_read_or_refused(tmp_path):
    small = [frame[:16, :16] // 64 * 64 for frame in FRAMES[:2]]
    features = {
        IMAGE: images(small),
        "steps/action": tensor(np.array([[-1, 300], [5, 6]])),
        "steps/observation/zipped": tensor(np.ones((2, 2, 2), np.float32), "zlib", (-1, -1)),
        "steps/observation/listed": sequence([np.ones(2, np.float32)] * 2),
        "steps/language_instruction": text(["a", "b"]),
        "episode_metadata/pose": tensor([np.ones(2, np.float32)]),
    }
    root, rng, kinds = write_rlds(tmp_path / "in", train=[[features]]), random.Random(1), set()
    shard = next(root.glob("*.tfrecord-*"))
    record = shard.read_bytes()[12:-4]
    for _ in range(400):
        shard.write_bytes(framed(mutated(record, rng)))
        kinds |= set(map(type, outcomes(root)))
    assert kinds == {int, str}


def test_numbers_agree_with_protobuf_across_the_pieces_that_they_are_read_in(monkeypatch):
    monkeypatch.setattr(example, "_PIECE_BYTES", 37)
    rng = np.random.default_rng(2)
    lists = {"i": rng.integers(-(2**63), 2**63, 600) >> rng.integers(0, 64, 600), "f": rng.random(600, np.float32)}
    values = example.read_example(io.BytesIO(serialised(lists)), "record")
    for key, numbers in lists.items():
        assert values[key].count() == 600
        np.testing.assert_array_equal(values[key].numbers(), numbers)
        np.testing.assert_array_equal(list(values[key].rows(50)), numbers.reshape(-1, 50))


def renamed(root, name):
    info = json.loads((root / "dataset_info.json").read_text())
    for shard in root.glob("*.tfrecord-*"):
        shard.rename(root / shard.name.replace(info["name"], name, 1))
    (root / "dataset_info.json").write_text(json.dumps(info | {"name": name}))
    return root


def test_an_open_x_dataset_gets_its_published_rate_and_is_asked_for_its_colours(tmp_path):
    root = renamed(write_rlds(tmp_path / "in", train=[[numbered(1)]]), "utaustin_mutex")
    assert '"colour_order"' in reason(decode("rlds", root))
    (tmp_path / "rig.json").write_text('{"cameras": {"*": {"colour_order": "bgr"}}}')
    [clip] = decode("rlds", root, calibration=str(tmp_path / "rig.json"))
    np.testing.assert_array_equal(clip.rgb, np.array(FRAMES)[..., ::-1])
    np.testing.assert_allclose(clip.fields["time"], np.arange(T) / 20)


@pytest.mark.parametrize("sky", [1, 0.997])
def test_a_depth_buffer_is_not_taken_for_metres(tmp_path, sky):
    buffer = np.minimum(1 - 0.01 / DEPTH_M, 0.99)
    buffer[:, :8] = sky
    [clip] = one(tmp_path, {"steps/observation/depth": tensor(buffer)}, store=("rgb", "depth"))
    assert clip.depth_m is None
    assert "depth buffer" in clip.absent["depth"]


@pytest.mark.parametrize(("last", "stored"), [(0, np.nan), (2, 2)])
def test_a_last_action_of_zeros_is_unknown(tmp_path, last, stored):
    steps = {"steps/action": tensor(np.float32([1, 0, 1, last])), "steps/is_last": tensor(np.arange(T) == T - 1)}
    np.testing.assert_array_equal(one(tmp_path, steps)[0].fields["action"]["action"], [1, 0, 1, stored])


def test_a_filler_among_whole_numbers_is_unknown_too(tmp_path):
    steps = {"steps/action": tensor(np.int64([3, 0, 1, 0])), "steps/is_last": tensor(np.arange(T) == T - 1)}
    np.testing.assert_array_equal(one(tmp_path, steps)[0].fields["action"]["action"], [3, 0, 1, np.nan])


def test_of_several_versions_only_the_newest_is_read(tmp_path):
    for version in ("1.9.0", "1.10.0"):
        write_rlds(tmp_path / "in/slide" / version, train=[[numbered(1), numbered(2)]])
    refs = found([tmp_path / "in"], tmp_path / "out")[1]
    assert sorted(ref.id for ref in refs) == ["train/0", "train/1"]
    assert all("/1.10.0/" in ref.location for ref in refs)
    assert len(found([tmp_path / "in/slide/1.9.0"], tmp_path / "out")[1]) == 2
