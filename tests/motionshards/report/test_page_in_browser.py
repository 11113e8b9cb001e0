import base64

import cv2
import numpy as np
import pytest

import motionshards
from beam_pipeline.cli import main
from motionshards.shards.index import Index

RIG, EGO = ".picker button:first-child", ".picker button:last-child"
SLIDER = "input[type=range]"


@pytest.fixture
def show(browser, tmp_path):
    """Opens a dataset's report. Afterwards, it must have raised nothing and asked for nothing."""
    path = tmp_path / "page.html"

    def open_report(dataset):
        assert main(["report", str(dataset), "--output", str(path)]) == 0
        browser.open(path)
        return browser

    yield open_report
    assert browser.heard("Runtime.exceptionThrown", "Log.entryAdded") == []
    urls = {event["request"]["url"] for event in browser.heard("Network.requestWillBeSent")}
    assert {url for url in urls if not url.startswith("data:")} == {path.as_uri()}


def text(page, selector):
    return " ".join(page.on(selector, "e.textContent"))


def image(page, selector, source="(await e.decode(), e.src)"):
    [uri] = page.on(selector, source)
    return cv2.imdecode(np.frombuffer(base64.b64decode(uri.partition(",")[2]), np.uint8), cv2.IMREAD_UNCHANGED)


def marked(page):
    """Where the overlay has ink. It is 20 times the size of these samples."""
    return image(page, "canvas", "e.toDataURL()")[..., 3] > 0


def test_it_has_the_totals_scores_failures_settings_and_licences(show, mixed):
    page = show(mixed)
    assert page.on(".tile b", "e.textContent")[:3] == ["2", "2", "24"]
    assert "forbids commercial use and redistribution" in text(page, ".warning")
    assert page.on("#left-out summary b", "e.textContent") == ["2 rejected", "1 failed"]
    assert "--clip-frames48" in text(page, ".component dl")
    assert "Apache-2.0" in text(page, ".component table")
    assert page.on(".worst td:first-child", "e.textContent")[0] == "wave/0"
    assert page.on(".score:first-child .bars i", "parseInt(e.title)").count(0) in (18, 19)
    assert text(page, ".score h3 .bad") == "⚑ 1"
    page.click(".tabs button:last-child")
    assert text(page, ".score h3 .bad") == ""


def test_text_from_the_data_stays_text(show, mixed, hostile):
    page = show(mixed)
    page.click(RIG)
    assert text(page, "h1") == f"dataset {hostile}"
    assert text(page, ".facts h3") == hostile
    assert text(page, "blockquote") == f"</script>{hostile}"
    assert f"broken {hostile}" in text(page, "#left-out dt")
    assert page.evaluate("[window.ran, document.scripts.length]") == [None, 2]
    assert page.on("img:not([src^='data:'])", "e.outerHTML") == []


def test_the_slider_moves_the_image_and_the_tracks_together(show, mixed):
    page, [sample] = show(mixed), motionshards.open_dataset(mixed, components=["frames"])
    page.click(RIG)
    page.click("[name=trails]")
    for key, t in (("Home", 0), ("ArrowRight", 1), ("End", 11)):
        page.press(SLIDER, key)
        assert text(page, "output") == f"frame {t} · {sample['time'][t]:.2f} s"
        shown = image(page, ".screen img")[..., ::-1].astype(float)
        assert np.abs(sample["rgb"] - shown).mean(axis=(1, 2, 3)).argmin() == t
        x, y = (20 * (sample["tracks"][t, sample["tracks_visible"][t]] + 0.5)).astype(int).T
        ink = marked(page)
        assert ink[y, x].all()
        assert ink.sum() < 130 * len(x)


def test_tracks_and_trails_switch_off(show, mixed):
    page = show(mixed)
    page.click(RIG)
    with_trails = marked(page).sum()
    page.click("[name=trails]")
    assert 0 < marked(page).sum() < with_trails / 2
    page.click("[name=tracks]")
    assert not marked(page).any()


def test_each_layer_reads_right_by_its_legend(show, mixed):
    page = show(mixed)
    page.click(RIG)
    # A pixel a frame is 1/60 of the depth: 17 mm on the upper wall and 33 mm on the lower.
    for layer, unit, expected in (("depth", " m", (1, 2)), ("scene_flow", " mm a frame", (16.7, 33.3))):
        page.click(f"button[name={layer}]")
        [[low, _, high, _]] = page.on(".legend > span", "[...e.childNodes].map((node) => node.textContent)")
        strip, shown = image(page, ".legend img")[0].astype(float), image(page, ".screen img")
        levels = [np.abs(strip - shown[row, 32]).sum(axis=1).argmin() / 255 for row in (10, 38)]
        values = np.interp(levels, (0, 1), (float(low), float(high.removesuffix(unit))))
        assert values == pytest.approx(expected, rel=0.1)
    page.click("button[name=flow]")
    assert "px a frame" in text(page, ".legend")
    np.testing.assert_allclose(image(page, ".screen img")[24, 32], image(page, ".legend img")[32, 0], atol=40)


def test_keypoints_are_drawn_where_they_project(show, mixed):
    page = show(mixed)
    page.click(EGO)
    assert text(page, f"{EGO} b") == "worst ⚑"
    page.click("[name=tracks]")
    page.press(SLIDER, "Home")
    assert np.argwhere(marked(page)).mean(axis=0) + 0.5 == pytest.approx((20 * 12.5, 20 * 40.5), abs=1)
    page.click("[name=keypoints]")
    assert not marked(page).any()


def test_play_advances_until_paused(show, mixed):
    page = show(mixed)
    page.click(".play")
    page.on("output", "new Promise((done) => new MutationObserver(() => done()).observe(e, {childList: true}))")
    assert text(page, ".play") == "Pause"
    page.click(".play")
    assert text(page, ".play") == "Play"


def test_a_dataset_without_images_still_shows_its_tracks(show, tracks_only):
    page = show(tracks_only)
    assert page.on(".layers button", "e.name") == []
    assert marked(page).any()


def test_an_empty_dataset_has_a_page(show, tmp_path):
    (tmp_path / "dataset.json").write_bytes(Index().to_bytes())
    assert "no samples" in text(show(tmp_path), "#samples")
