import urllib.parse

import h5py
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from motionshards.drawing.colours import ERROR_COLOURS
from motionshards.loaders import EvalStream
from motionshards.rendering.droid_episode import SERIALS, write_droid_episode
from motionshards.report.page import page_content, write_report
from tests.browser import HOSTILE, decoded
from tests.stores import new_bucket
from tests.support import build, panning_video

SCORED = "!byId('worst').disabled || !byId('problem').hidden"


@pytest.fixture
def view(browser, serve):
    """Opens a dataset in the viewer. Afterwards, it must have raised nothing and asked only loopback."""

    def open_viewer(dataset, **link):
        browser.open(f"{serve(dataset).url}?{urllib.parse.urlencode(link)}")
        browser.wait_for(SCORED)
        return browser

    yield open_viewer
    assert browser.heard("Runtime.exceptionThrown") == []
    urls = [urllib.parse.urlsplit(event["request"]["url"]) for event in browser.heard("Network.requestWillBeSent")]
    assert {url.hostname for url in urls if url.scheme not in ("data", "blob")} == {"127.0.0.1"}
    browser.open("about:blank")
    browser.resize(1280)


def pictures(page):
    page.evaluate("showMoment()")
    return [decoded(uri)[..., 2::-1].astype(int) for uri in page.on("canvas", "e.toDataURL()")]


def choose(page, selector, value):
    page.on(selector, f"e.value = {value!r}, e.dispatchEvent(new Event(e.type === 'search' ? 'input' : 'change'))")


def test_a_link_names_the_episode_camera_and_frame_and_follows_the_keyboard(view, flat):
    page = view(flat, episode="e10", camera="side", frame=7)
    assert page.on("h1, #clock, figure [aria-pressed=true]", "e.textContent") == ["e10", "side", "frame 7 · 0.70 s"]
    assert [picture[-1, -1, 0] for picture in pictures(page)] == pytest.approx([140, 140], abs=2)
    page.press("#moment", "ArrowRight")
    assert "episode=e10&camera=side&frame=8" in page.evaluate("location.search")
    assert page.unnamed_controls() == []
    page.resize(320)
    assert page.on("#moment", "e.offsetWidth")[0] >= 150
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_playing_shows_every_frame_across_the_clips_and_never_too_soon(view, flat):
    page = view(flat, layers="")
    page.evaluate("""{
        window.seen = [];
        const shade = (canvas) => Math.round(canvas.getContext("2d").getImageData(9, 9, 1, 1).data[0] / 20);
        const note = () => seen.push([performance.now(), ...[...document.querySelectorAll("canvas")].map(shade)]);
        new MutationObserver(note).observe(byId("clock"), { childList: true });
        window.began = performance.now();
        byId("play").click();
    }""")
    times_ms, front, side = np.transpose(page.wait_for("seen.length >= 12 && seen.slice(0, 12)"))
    assert front.tolist() == side.tolist() == list(range(1, 13))
    assert (times_ms - page.evaluate("began") > 100 * front - 50).all()


def test_layers_have_legends_and_stay_when_another_episode_is_found(view, flat):
    page = view(flat)
    choose(page, "[name=picture]", "depth")
    choose(page, "[name=tracks]", "objects")
    choose(page, "#words", "drawer")
    page.wait_for("byId('matches').textContent === '1 episode'")
    page.click("#episodes a")
    page.wait_for("state.episode.episode === 'e10'")
    page.evaluate("showLegends()")
    assert page.on("#legends b", "e.textContent") == ["Depth", "Tracks by object", "Masks"]
    assert page.on("#legends .swatch", "e.textContent") == ["none", "cup", "cup"]
    assert "13 m" in page.on("#legends", "e.textContent")[0]


def test_text_stays_text_and_a_marked_episode_is_left_out_by_the_loaders(view, flat, tmp_path):
    page = view(flat, episode=HOSTILE)
    assert page.on("h1, #task", "e.textContent") == [HOSTILE, f"</script>{HOSTILE}"]
    page.wait_for("byId('episodes').children.length === 3")
    assert page.evaluate("[window.ran, document.scripts.length, document.images.length]") == [None, 2, 0]
    for is_bad, kept in ((True, {"e2", "e10"}), (False, {"e2", "e10", HOSTILE})):
        page.click("#mark")
        page.wait_for(f"byId('mark').ariaPressed === '{str(is_bad).lower()}'")
        assert {sample["meta"]["episode"] for sample in EvalStream(flat, exclude=tmp_path / "bad.txt")} == kept


def test_a_link_to_an_unknown_episode_says_so_and_still_lists_the_others(view, flat):
    page = view(flat, episode="gone")
    assert "has no episode 'gone'" in page.on("#problem", "e.textContent")[0]
    page.wait_for("byId('episodes').children.length === 3")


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
    assert [(each["camera"], each["error"]["score"]) for each in content["players"] if "error" in each] == [
        ("right", "camera_disagreement_mm")
    ]
    assert content["components"]["rows"][0]["licences"][0][1] == "the recordings' own"

    page = view(tmp_path / "out", camera="left")
    page.click("#worst")
    red = [(np.abs(picture - ERROR_COLOURS[2]).sum(axis=-1) < 60).sum() for picture in pictures(page)]
    blue = [(np.abs(picture - ERROR_COLOURS[0]).sum(axis=-1) < 60).sum() for picture in pictures(page)]
    assert page.on("figure [aria-pressed=true], #score :checked", "e.textContent") == ["right", "Camera disagreement"]
    assert (np.array(red) > blue).tolist() == [name == "right" for name in page.on("figure button", "e.textContent")]
    page.wait_for("document.querySelector('iframe')")
    assert page.on("#space-notes .swatch", "e.textContent.trim()") == page.on("figure button", "e.textContent")
    page.wait_for("document.readyState === 'complete'")
    assert page.on("#problem", "e.hidden") == [True]


@pytest.mark.parametrize("kind", ["learned", "plug-in", "s3"])
def test_both_pages_show_other_kinds_of_build(view, browser, shared, tmp_path, kind):
    flags = {"plug-in": ["--flow", "examples.plug_ins:Farneback", "--tracker", "examples.plug_ins:LucasKanade"]}
    if kind == "learned":
        flags[kind] = ["--flow", "raft-small", "--flow-weights", shared("models/raft_small.safetensors")]
    output = f"{new_bucket('s3').uri}/out" if kind == "s3" else tmp_path / "out"
    video = panning_video(tmp_path / "pan.mp4", 3, (128, 128))
    assert build(video, "--output", output, "--store", "all", "--min-frames", 2, *flags.get(kind, ())) == 0
    write_report(output, tmp_path / "page.html")
    browser.open(tmp_path / "page.html")
    assert browser.on(".layers button", "e.name") == ["rgb", "flow"]
    assert browser.heard("Runtime.exceptionThrown") == []
    [picture] = pictures(view(output, layers="flow"))
    # Everything moves left, which the legend's wheel has as cyan.
    np.testing.assert_allclose(np.median(picture, axis=(0, 1)), (0, 255, 255), atol=70)
