import json

import numpy as np
import pytest

import motionshards
from beam_pipeline.cli import main
from motionshards.dataset.index import Index
from motionshards.drawing.colours import ROLES
from tests.browser import decoded
from tests.object_scenes import true_masks, write_annotation, write_images, write_scene
from tests.support import build, panning_video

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
    browser.resize(1280)
    assert browser.heard("Runtime.exceptionThrown", "Log.entryAdded") == []
    urls = {event["request"]["url"] for event in browser.heard("Network.requestWillBeSent")}
    assert {url for url in urls if not url.startswith("data:")} == {path.as_uri()}


def text(page, selector):
    return " ".join(page.on(selector, "e.textContent"))


def image(page, selector, source="(await e.decode(), e.src)"):
    [uri] = page.on(selector, source)
    return decoded(uri)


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
    [sample] = motionshards.open_dataset(mixed, components=["frames"])
    lengths_mm = 1000 * np.linalg.norm(sample["scene_flow"][6, [10, 38], 32], axis=-1)
    for layer, unit, expected in (("depth", " m", (1, 2)), ("scene_flow", " mm a frame", lengths_mm)):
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
    assert text(page, f"{EGO} b") == "worst 1 ⚑"
    page.click("[name=error]")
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


def test_it_opens_on_a_typical_sample_and_a_flagged_one_on_its_worst_frame_with_the_error_drawn(show, mixed):
    page = show(mixed)
    assert text(page, ".picker [aria-pressed=true] b") == "typical 1"
    page.click(EGO)
    page.click("[name=tracks]")
    page.click("[name=keypoints]")
    values = page.evaluate("content.players.at(-1).error.frames.map((frame) => frame?.value ?? 0)")
    assert values[page.on(SLIDER, "e.valueAsNumber")[0]] == max(values) > 0
    assert "the worst frame" in text(page, ".verdict")
    assert marked(page).any()
    page.click("[name=error]")
    assert not marked(page).any()


def test_layers_and_switches_stay_from_sample_to_sample(show, mixed):
    page = show(mixed)
    page.click("button[name=depth]")
    page.click("[name=trails]")
    page.click(EGO)  # It has no depth.
    assert page.on("[name=trails]", "e.checked") == [False]
    page.click(RIG)
    assert page.on(".layers [aria-pressed=true]", "e.name") == ["depth"]


def test_a_clip_shows_every_frame_or_says_that_it_does_not(show, tmp_path):
    for frames in (48, 60):
        panning_video(tmp_path / f"videos/{frames}.mp4", frames)
    assert build(tmp_path / "videos", "--output", tmp_path / "out", "--store", "rgb", "--clip-frames", 60) == 0
    page = show(tmp_path / "out")
    for frames, is_cut in ((48, False), (60, True)):
        page.click(f".picker [aria-label$='frames 0–{frames - 1}']")
        assert page.on(SLIDER, "e.max") == ["47"]
        assert (f"Only 48 of this clip's {frames} frames" in text(page, ".player")) == is_cut


def test_every_failed_file_is_listed_with_its_own_message(show, invent, tmp_path):
    dataset = invent(tmp_path / "out", {"c": []})
    reasons = [f"/data/{n}.mp4: it has {n} frames" for n in range(105)]
    lines = ({"episode": f"e{n}", "stage": "decode", "kind": "failed", "reason": why} for n, why in enumerate(reasons))
    (dataset / "failures.jsonl").write_text("\n".join(map(json.dumps, lines)))
    page = show(dataset)
    assert text(page, "#left-out summary") == f"105 failed at decode, such as {reasons[0]}"
    assert page.on("#left-out dd", "e.textContent") == reasons[:100]
    assert "5 more episodes" in text(page, "#left-out")
    assert str(dataset / "failures.jsonl") in text(page, "#left-out")


def test_buttons_differ_though_their_episodes_ids_begin_alike(show, invent, tmp_path):
    rows = [(f"{'a long start ' * 6}{n // 2}", {"valid_flow": n / 20}) for n in range(12)]
    page = show(invent(tmp_path / "out", {"c": [rows]}, playable=True))
    assert len(set(page.on(".picker button", "e.innerText"))) == 6
    assert not any(page.on(".picker span", "e.scrollWidth > e.clientWidth"))
    assert page.unnamed_controls() == []


@pytest.mark.parametrize("width", [320, 375])
def test_a_phone_gets_a_usable_slider_and_every_column(show, mixed, width):
    page = show(mixed)
    page.resize(width)
    assert page.on(SLIDER, "e.offsetWidth")[0] >= 150
    assert all(page.on("td", f"e.offsetWidth > 100 && e.getBoundingClientRect().right <= {width}"))
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_masks_roles_and_a_limit_are_shown(show, tmp_path):
    for name in "ab":
        write_scene(tmp_path / "rigs" / name)
    write_images(tmp_path / "notes/a/front", true_masks())
    write_annotation(tmp_path / "notes/a", masks="front/*.png")
    flags = ("--annotations", tmp_path / "notes", "--limit", 1)
    assert build(tmp_path / "rigs", "--output", tmp_path / "out", *flags) == 0
    page, [sample] = show(tmp_path / "out"), motionshards.open_dataset(tmp_path / "out")
    assert "only a part: frames was built with --limit 1" in text(page, ".warning")
    page.click("[name=trails]")
    overlay = image(page, "canvas", "e.toDataURL()")
    x, y = (10 * (sample["tracks"][6] + 0.5)).astype(int).T
    for role in (0, 2):
        chosen = sample["tracks_visible"][6] & (sample["tracks_role"] == role)
        assert tuple(np.median(overlay[y[chosen], x[chosen], 2::-1], axis=0)) == ROLES[role][1]
    plain = image(page, ".screen img").astype(int)
    page.click("button[name=masks]")
    tinted = np.abs(image(page, ".screen img") - plain).max(axis=-1) > 25
    assert (tinted == (sample["masks"][6] > 0)).mean() > 0.97
    assert page.on(".legend .swatch", "e.textContent") == sample["meta"]["object_names"]
