import io
import zipfile

import deflate
import numpy as np
import pytest
import webdataset

from motionshards.dataset.dense import decode_dense, decode_depth, encode_dense, encode_depth
from motionshards.dataset.huffman_npz import huffman_npz, open_npz

STEP = 0.0002


def decode_without_us(z):
    """The decoder that the format's page gives."""
    shape = z["shape"]
    known = np.unpackbits(z["known"])[: shape[:3].prod()].reshape(shape[0], 1, *shape[1:3]) > 0
    known = known.repeat(shape[3:].prod(), axis=1)
    rest = z["bytes"].astype(np.int64)
    rest[rest == -128] = z["words"]
    codes = np.stack([z["nibbles"] >> 4, z["nibbles"] & 15], axis=1).ravel().astype(np.int64) - 8
    codes[codes == -8] = rest
    steps = np.zeros(known.shape, np.int64)
    steps[known] = codes.cumsum()[: known.sum()]
    return np.where(known, steps.cumsum(axis=2) * z["step"], np.nan).transpose(0, 2, 3, 1).reshape(shape)


def random_field(seed):
    rng = np.random.default_rng(seed)
    shape = (*rng.integers(1, 12, 3), *[(), (1,), (2,), (3,)][seed % 4])
    values = rng.normal(size=shape) * 10.0 ** rng.uniform(-5, 8, (shape[0],) + (1,) * (len(shape) - 1))
    values[rng.random(shape[:3]) < rng.choice([0, 0.3, 0.95])] = np.nan
    return values.astype(np.float32)


@pytest.mark.parametrize("seed", range(40))
def test_values_of_any_size_return_within_half_a_step(seed):
    values = random_field(seed)
    data = encode_dense(values, STEP)
    decoded = decode_dense(data)
    assert decoded.dtype == np.float32
    np.testing.assert_allclose(decoded, values, atol=STEP / 2, rtol=2**-23)
    independent = decode_without_us(np.load(io.BytesIO(data)))
    np.testing.assert_allclose(independent, values, atol=STEP / 2, rtol=1e-15)
    np.testing.assert_array_equal(independent.astype(np.float32), decoded)


@pytest.mark.parametrize("limit", [7, 8, 127, 128, 2**15, 2**28, 2**31, 2**40])
def test_steps_at_the_limit_of_each_width_are_exact(limit):
    values = np.array([[[0, limit], [0, -limit]], [[limit, -limit], [-limit, limit]], [[0, 1], [0, 0]]], float)
    np.testing.assert_array_equal(decode_dense(encode_dense(values, 1)), values)


@pytest.mark.parametrize("shape", [(0, 4, 4, 3), (2, 4, 5), (2, 4, 5, 3)])
def test_a_field_with_nothing_known_keeps_its_shape(shape):
    decoded = decode_dense(encode_dense(np.full(shape, np.nan), STEP))
    assert decoded.shape == shape
    assert np.isnan(decoded).all()


def test_one_unknown_channel_makes_the_pixel_unknown():
    decoded = decode_dense(encode_dense(np.array([[[[1, np.nan], [2, 3]]]]), 1))
    np.testing.assert_array_equal(decoded, [[[[np.nan, np.nan], [2, 3]]]])


@pytest.mark.parametrize("value", [np.inf, -np.inf, 1e30])
def test_what_cannot_be_stored_is_refused(value):
    with pytest.raises(ValueError, match="too large"):
        encode_dense(np.full((1, 2, 2), value, np.float32), STEP)


def test_depth_returns_within_a_thousandth_at_any_range():
    depth_m = (10 ** np.random.default_rng(0).uniform(-6, 9, (3, 60, 80))).astype(np.float32)
    depth_m[:, 5:9] = np.nan
    np.testing.assert_allclose(decode_depth(encode_depth(depth_m)), depth_m, rtol=0.001)
    with pytest.raises(ValueError, match="positive"):
        encode_depth(np.zeros((1, 2, 2)))


def test_the_file_is_a_timeless_zip_that_stock_webdataset_opens():
    values = random_field(3)
    data = encode_dense(values, STEP)
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        assert archive.testzip() is None
        assert {member.date_time for member in archive.infolist()} == {(1980, 1, 1, 0, 0, 0)}
    decoder = webdataset.autodecode.Decoder([webdataset.imagehandler("rgb8")])
    opened = decoder({"__key__": "a", "scene_flow.npz": data})["scene_flow.npz"]
    np.testing.assert_allclose(decode_without_us(opened), values, atol=STEP / 2)
    assert encode_dense(np.asfortranarray(values), STEP) == data


def test_smooth_and_sparse_fields_are_small():
    y, x = np.mgrid[:224, :398]
    smooth = 0.01 * np.stack([np.sin(x / 50), np.cos(y / 40), np.sin((x + y) / 70)], axis=-1)[None]
    assert len(encode_dense(smooth, STEP)) < 30_000
    smooth[0, np.random.default_rng(0).random(x.shape) > 0.02] = np.nan
    assert len(encode_dense(smooth, STEP)) < 8_000


def large_field(seed):
    """Many pieces long, with odd sizes, so that frames start within a byte of `known` and of `nibbles`."""
    rng = np.random.default_rng(seed)
    values = rng.standard_cauchy((12, 101, 151, 3)) * 3 * STEP
    values[rng.random(values.shape[:3]) < 0.2] = values[4] = np.nan
    return values.astype(np.float32)


@pytest.mark.parametrize("values", [*map(random_field, range(12)), large_field(0)], ids=range(13))
def test_any_frames_equal_those_of_the_whole_field_with_or_without_starts(values):
    data, rng = encode_dense(values, STEP), np.random.default_rng(0)
    arrays, older = dict(np.load(io.BytesIO(data))), io.BytesIO()
    whole = decode_without_us(arrays).astype(np.float32)
    np.savez_compressed(older, **{name: arrays[name] for name in arrays if name != "starts"})
    for share in (0, 0.2, 0.5, 0.8, 1):
        frames = np.flatnonzero(rng.random(len(values)) < share)
        np.testing.assert_array_equal(decode_dense(data, frames), whole[frames])
        np.testing.assert_array_equal(decode_dense(older.getvalue(), frames), whole[frames])


def test_one_frame_inflates_a_small_part_of_the_field(monkeypatch):
    data, sizes, inflate = encode_dense(np.tile(large_field(1), (4, 1, 1, 1)), STEP), [], deflate.deflate_decompress
    monkeypatch.setattr(deflate, "deflate_decompress", lambda packed, size: sizes.append(size) or inflate(packed, size))
    decode_dense(data)
    whole = sum(sizes)
    sizes.clear()
    decode_dense(data, np.array([30]))
    assert sum(sizes) < whole / 5


@pytest.mark.parametrize("name", ["known", "nibbles", "bytes", "words"])
def test_arrays_that_do_not_fit_each_other_are_refused(name):
    arrays = dict(np.load(io.BytesIO(encode_dense(large_field(2)[:2], STEP))))
    with pytest.raises(ValueError, match=r"are needed|calls for"):
        decode_dense(huffman_npz(arrays | {name: arrays[name][:-5]}))


def test_rows_of_any_array_can_be_read_alone():
    values = np.random.default_rng(0).integers(0, 9, (20, 70, 91)).astype(np.uint16)
    data = huffman_npz({"ids": values})
    np.testing.assert_array_equal(np.load(io.BytesIO(data))["ids"], values)
    for rows in ([], [0], [19], [2, 3, 4, 11]):
        np.testing.assert_array_equal(open_npz(data)["ids"].rows(np.array(rows, int)), values[rows])
    assert open_npz(data)["ids"].rows().flags.writeable


def test_the_example_of_the_formats_page():
    stored = np.load(io.BytesIO(encode_dense(np.array([[[5, 5.5, 6], [5.5, np.nan, 7]]]), 0.5)))
    assert [stored[name].tolist() for name in ("nibbles", "bytes", "words")] == [[0x09, 0x90, 0x98], [10, -11], []]
    assert stored["starts"].tolist() == [[0, 0, 0, 0], [5, 2, 0, 2]]
