import urllib.parse

import h5py
import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.spatial.transform import Rotation

from motionshards.drawing.colours import ERROR_COLOURS
from motionshards.loaders import EvalStream
from motionshards.rendering.droid_episode import SERIALS, write_droid_episode
from motionshards.report.page import page_content, write_report
from tests.pages import HOSTILE, decoded, texts, unnamed_controls
from tests.stores import new_bucket
from tests.support import build, panning_video


@pytest.fixture
def view(page, serve):
    """Opens a dataset in the viewer."""

    def open_viewer(dataset, **link):
        page.goto(f"{serve(dataset).url}?{urllib.parse.urlencode(link)}")
        page.wait_for_selector("#worst:enabled, #problem:visible")
        return page

    return open_viewer


def pictures(page):
    page.evaluate("showMoment()")
    return [decoded(uri) for uri in page.eval_on_selector_all("canvas", "all => all.map(e => e.toDataURL())")]


def test_a_link_names_the_episode_camera_and_frame_and_follows_the_keyboard(view, flat):
    page = view(flat, episode="e10", camera="side", frame=7)
    assert texts(page, "h1, #clock, figure [aria-pressed=true]") == ["e10", "side", "frame 7 · 0.70 s"]
    assert [picture[-1, -1, 0] for picture in pictures(page)] == pytest.approx([140, 140], abs=2)
    page.press("#moment", "ArrowRight")
    assert "episode=e10&camera=side&frame=8" in page.evaluate("location.search")
    assert unnamed_controls(page) == []
    page.set_viewport_size({"width": 320, "height": 700})
    assert page.locator("#moment").bounding_box()["width"] >= 150
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_playing_shows_every_frame_across_the_clips_and_never_too_soon(view, flat):
    seen = view(flat, layers="").evaluate("""new Promise((done) => {
        const [seen, began] = [[], performance.now()];
        const shade = (canvas) => Math.round(canvas.getContext("2d").getImageData(9, 9, 1, 1).data[0] / 20);
        const canvases = [...document.querySelectorAll("canvas")];
        const note = () => seen.push([performance.now() - began, ...canvases.map(shade)]);
        new MutationObserver(() => note() === 12 && done(seen)).observe(byId("clock"), { childList: true });
        byId("play").click();
    })""")
    times_ms, front, side = np.transpose(seen[:12])
    assert front.tolist() == side.tolist() == list(range(1, 13))
    assert (times_ms > 100 * front - 50).all()


def test_layers_have_legends_and_stay_when_another_episode_is_found(view, flat):
    page = view(flat)
    page.select_option("[name=picture]", "depth")
    page.select_option("[name=tracks]", "objects")
    page.fill("#words", "drawer")
    expect(page.locator("#matches")).to_have_text("1 episode")
    page.click("#episodes a")
    expect(page.locator("h1")).to_have_text("e10")
    expect(page.locator("#legends b")).to_have_text(["Depth", "Tracks by object", "Masks"])
    assert texts(page, "#legends .swatch") == ["none", "cup", "cup"]
    assert "13 m" in page.text_content("#legends")


def test_text_stays_text_and_a_marked_episode_is_left_out_by_the_loaders(view, flat, tmp_path):
    page = view(flat, episode=HOSTILE)
    assert texts(page, "h1, #task") == [HOSTILE, f"</script>{HOSTILE}"]
    expect(page.locator("#episodes li")).to_have_count(3)
    assert page.evaluate("[window.ran, document.scripts.length, document.images.length]") == [None, 2, 1]
    for is_bad, kept in (("true", {"e2", "e10"}), ("false", {"e2", "e10", HOSTILE})):
        page.click("#mark")
        expect(page.locator("#mark")).to_have_attribute("aria-pressed", is_bad)
        assert {sample["meta"]["episode"] for sample in EvalStream(flat, exclude=tmp_path / "bad.txt")} == kept


def test_a_link_to_an_unknown_episode_says_so_and_still_lists_the_others(view, flat):
    page = view(flat, episode="gone")
    assert "has no episode 'gone'" in page.text_content("#problem")
    expect(page.locator("#episodes li")).to_have_count(3)


def test_a_droid_camera_that_is_turned_by_five_degrees_stands_out(view, tmp_path):
    episode = write_droid_episode(tmp_path, 4, (400, 224), gripper=True)
    with h5py.File(episode.folder / "trajectory.h5", "r+") as file:
        for eye in ("left", "right"):
            poses = file[f"observation/camera_extrinsics/{SERIALS['right']}_{eye}"]
            turned = Rotation.from_euler("xyz", poses[:, 3:]) * Rotation.from_euler("x", 5, degrees=True)
            poses[:, 3:] = turned.as_euler("xyz")
    flags = ("--droid-calibration", episode.calibration, "--min-frames", 2)
    assert build(episode.raw, "--output", tmp_path / "out", *flags) == 0
    content = page_content(str(tmp_path / "out"))
    assert [(each["camera"], each["fault"]["score"]) for each in content["players"] if each["fault"]] == [
        ("right", "camera_disagreement_mm")
    ]
    assert content["components"]["rows"][0]["licences"][0][1] == "the recordings' own"

    page = view(tmp_path / "out", camera="left")
    page.click("#worst")
    red = [(np.abs(picture - ERROR_COLOURS[2]).sum(axis=-1) < 60).sum() for picture in pictures(page)]
    blue = [(np.abs(picture - ERROR_COLOURS[0]).sum(axis=-1) < 60).sum() for picture in pictures(page)]
    assert texts(page, "figure [aria-pressed=true], #score :checked") == ["right", "Camera disagreement"]
    assert (np.array(red) > blue).tolist() == [name == "right" for name in texts(page, "figure button")]
    expect(page.locator("#space-notes .swatch")).to_have_text(texts(page, "figure button"))
    before = page.get_attribute("#space", "src")
    assert decoded(before).max() > 200
    page.get_by_role("button", name="Turn left").click()
    expect(page.locator("#space")).not_to_have_attribute("src", before)
    expect(page.locator("#problem")).to_be_hidden()


@pytest.mark.parametrize("kind", ["learned", "plug-in", "s3"])
def test_both_pages_show_other_kinds_of_build(view, page, shared, tmp_path, kind):
    flags = {"plug-in": ["--flow", "examples.plug_ins:Farneback", "--tracker", "examples.plug_ins:LucasKanade"]}
    if kind == "learned":
        flags[kind] = ["--flow", "raft-small", "--flow-weights", shared("models/raft_small.safetensors")]
    output = f"{new_bucket('s3').uri}/out" if kind == "s3" else tmp_path / "out"
    video = panning_video(tmp_path / "pan.mp4", 3, (128, 128))
    assert build(video, "--output", output, "--store", "all", "--min-frames", 2, *flags.get(kind, ())) == 0
    write_report(output, tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    assert texts(page, ".layers button") == ["Labels", "Image", "Flow"]
    [picture] = pictures(view(output, layers="flow"))
    # Everything moves left, which the legend's wheel has as cyan.
    np.testing.assert_allclose(np.median(picture, axis=(0, 1)), (0, 255, 255), atol=70)
