import json

import numpy as np
import pytest
from playwright.sync_api import expect

import motionshards
from beam_pipeline.cli import main
from motionshards.dataset.index import Index
from motionshards.drawing.colours import PINK
from tests.pages import decoded, texts, unnamed_controls
from tests.support import build, panning_video

RIG, EGO = ".picker button:first-child", ".picker button:last-child"
SLIDER = "input[type=range]"


@pytest.fixture
def show(page, tmp_path):
    """Opens a dataset's report. Afterwards, it must have asked for no other file."""
    path, urls = tmp_path / "page.html", set()
    page.on("request", lambda request: urls.add(request.url))

    def open_report(dataset):
        assert main(["report", str(dataset), "--output", str(path)]) == 0
        page.goto(path.as_uri())
        return page

    yield open_report
    assert {url for url in urls if not url.startswith("data:")} == {path.as_uri()}


def text(page, selector):
    return " ".join(texts(page, selector))


def image(page, selector=".screen img"):
    return decoded(page.get_attribute(selector, "src"))


def choose(page, title):
    page.locator(".layers").get_by_role("button", name=title, exact=True).click()


def test_it_has_the_totals_scores_failures_settings_and_licences(show, mixed):
    page = show(mixed)
    assert texts(page, ".tile b")[:3] == ["2", "2", "24"]
    assert "forbids commercial use and redistribution" in text(page, ".warning")
    assert texts(page, "#left-out summary b") == ["2 rejected", "1 failed"]
    assert "--clip-frames48" in text(page, ".component dl")
    assert "Apache-2.0" in text(page, ".component table")
    assert texts(page, ".worst td:first-child")[0] == "wave/0"
    assert page.locator(".score:first-child .bars i[title^='0 ']").count() in (18, 19)
    assert "Pose error⚑ 1" in texts(page, ".score h3")
    page.click(".tabs button:last-child")
    assert texts(page, ".score h3:has(.bad)") == ["No agent⚑ 1"]


def test_text_from_the_data_stays_text(show, mixed, hostile):
    page = show(mixed)
    page.click(RIG)
    assert text(page, "h1") == f"dataset {hostile}"
    assert text(page, ".facts h3") == hostile
    assert text(page, "blockquote") == f"</script>{hostile}"
    assert f"broken {hostile}" in text(page, "#left-out dt")
    assert page.evaluate("[window.ran, document.scripts.length]") == [None, 2]
    assert page.locator("img:not([src^='data:'])").count() == 0


def test_the_slider_shows_the_frame_that_the_clock_names(show, mixed):
    page, [sample] = show(mixed), motionshards.open_dataset(mixed, components=["frames"])
    choose(page, "Image")
    for key, t in (("Home", 0), ("ArrowRight", 1), ("End", 11)):
        page.press(SLIDER, key)
        assert text(page, "output") == f"frame {t} · {sample['time'][t]:.2f} s"
        assert np.abs(sample["rgb"] - image(page)).mean(axis=(1, 2, 3)).argmin() == t


def test_each_picture_reads_right_by_its_legend(show, mixed):
    page, [sample] = show(mixed), motionshards.open_dataset(mixed, components=["frames"])
    lengths_mm = 1000 * np.linalg.norm(sample["scene_flow"][6, [10, 38], 32], axis=-1)
    for title, unit, expected in (("Depth", " m", (1, 2)), ("Scene flow", " mm a frame", lengths_mm)):
        choose(page, title)
        _, low, _, high, _ = page.eval_on_selector(".legend > span", "e => [...e.childNodes].map(n => n.textContent)")
        strip, shown = image(page, ".legend img")[0], image(page)
        levels = [np.abs(strip - shown[row, 32]).sum(axis=1).argmin() / 255 for row in (10, 38)]
        values = np.interp(levels, (0, 1), (float(low), float(high.removesuffix(unit))))
        assert values == pytest.approx(expected, rel=0.1)
    choose(page, "Flow")
    assert "px a frame" in text(page, ".legend")
    np.testing.assert_allclose(image(page)[24, 32], image(page, ".legend img")[32, 0], atol=40)


def test_play_advances_until_paused(show, mixed):
    page = show(mixed)
    before = text(page, "output")
    page.get_by_role("button", name="Play").click()
    expect(page.locator("output")).not_to_have_text(before)
    page.get_by_role("button", name="Pause").click()
    assert text(page, ".play") == "Play"


def test_a_dataset_without_images_still_shows_its_tracks(show, tracks_only):
    page = show(tracks_only)
    assert texts(page, ".layers button") == ["Labels"]
    assert image(page).max() > 150


def test_an_empty_dataset_has_a_page(show, tmp_path):
    (tmp_path / "dataset.json").write_bytes(Index().to_bytes())
    assert "no samples" in text(show(tmp_path), "#samples")


def test_a_flagged_sample_opens_on_its_worst_frame_with_the_error_drawn(show, mixed):
    page, [sample] = show(mixed), motionshards.open_dataset(mixed, components=["egodex"])
    assert text(page, ".picker [aria-pressed=true] b") == "typical 1 ⚑"
    page.click(EGO)
    assert text(page, f"{EGO} b") == "worst 1 ⚑"
    errors_px = sample["meta"]["frame_quality"]["pose_error_px"]
    worst_px = errors_px[int(page.input_value(SLIDER))]
    assert (worst_px, np.mean(errors_px)) == pytest.approx(
        (max(errors_px), sample["meta"]["quality"]["pose_error_px"]), abs=1e-3
    )
    assert text(page, ".verdict") == f"Pose error in this, the worst frame: {worst_px:.3g} px"
    assert texts(page, ".layers [aria-pressed=true]") == ["Pose error"]
    choose(page, "Labels")
    np.testing.assert_allclose(image(page)[125, 405], PINK, atol=50)


def test_the_chosen_picture_stays_from_sample_to_sample(show, mixed):
    page = show(mixed)
    choose(page, "Depth")
    page.click(EGO)  # It has no depth.
    page.click(RIG)
    assert texts(page, ".layers [aria-pressed=true]") == ["Depth"]


def test_a_clip_shows_every_frame_or_says_that_it_does_not_and_so_does_a_build_with_a_limit(show, tmp_path):
    for frames in (48, 60, 61):
        panning_video(tmp_path / f"videos/{frames}.mp4", frames)
    flags = ("--store", "rgb", "--clip-frames", 60, "--limit", 2)
    assert build(tmp_path / "videos", "--output", tmp_path / "out", *flags) == 0
    page = show(tmp_path / "out")
    assert "only a part: video was built with --limit 2" in text(page, ".warning")
    for frames, is_cut in ((48, False), (60, True)):
        page.click(f".picker [aria-label$='frames 0–{frames - 1}']")
        assert page.get_attribute(SLIDER, "max") == "47"
        assert (f"Only 48 of this clip's {frames} frames" in text(page, ".player")) == is_cut


def test_every_failed_file_is_listed_with_its_own_message(show, invent, tmp_path):
    dataset = invent(tmp_path / "out", {"c": []})
    reasons = [f"/data/{n}.mp4: it has {n} frames" for n in range(105)]
    lines = ({"episode": f"e{n}", "stage": "decode", "kind": "failed", "reason": why} for n, why in enumerate(reasons))
    (dataset / "failures.jsonl").write_text("\n".join(map(json.dumps, lines)))
    page = show(dataset)
    assert text(page, "#left-out summary") == f"105 failed at decode, such as {reasons[0]}"
    assert texts(page, "#left-out dd") == reasons[:100]
    assert "5 more episodes" in text(page, "#left-out")
    assert str(dataset / "failures.jsonl") in text(page, "#left-out")


def test_buttons_differ_though_their_episodes_ids_begin_alike(show, invent, tmp_path):
    rows = [(f"{'a long start ' * 6}{n}", {"valid_flow": n / 20}) for n in range(6)]
    page = show(invent(tmp_path / "out", {"c": [rows]}, playable=True))
    assert len(set(page.locator(".picker button").all_inner_texts())) == 6
    assert not page.eval_on_selector_all(".picker span", "all => all.some(e => e.scrollWidth > e.clientWidth)")
    assert unnamed_controls(page) == []


def test_a_phone_gets_a_usable_slider_and_every_column(show, mixed):
    page = show(mixed)
    for width in (320, 375):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.locator(SLIDER).bounding_box()["width"] >= 150
        cells = [cell.bounding_box() for cell in page.locator("td").all()]
        assert all(100 < cell["width"] <= width - cell["x"] for cell in cells)
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_keyboard_copies_the_command_for_the_fourth_worst_episode(show, invent, tmp_path):
    rows = [(f"e{n}", {"valid_flow": n / 20}) for n in range(6)]
    page = show(invent(tmp_path / "out", {"c": [rows]}, playable=True))
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    button = page.locator(".worst button").nth(3)
    button.press("Enter")
    expect(button).to_have_text("Copied")
    command = f"motionshards view {tmp_path / 'out'} --component=c --episode=e3 --camera=front --frame=0"
    assert page.evaluate("navigator.clipboard.readText()") == command
