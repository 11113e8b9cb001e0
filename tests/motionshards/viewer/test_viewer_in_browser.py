import re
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
from motionshards.schema.scores import with_scores
from tests.labelled_clips import robot_clips
from tests.made_datasets import write_dataset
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
    return [decoded(uri) for uri in page.eval_on_selector_all(".frame", "all => all.map(e => e.toDataURL())")]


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
        const canvases = [...document.querySelectorAll(".frame")];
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
    assert page.evaluate("[window.ran, document.scripts.length, document.images.length]") == [None, 2, 0]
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


@pytest.fixture(scope="module")
def posed(tmp_path_factory):
    """Two episodes in 3D, whose cup moves in frames 3 to 6. `turned` has a wrong pose at 6, and `dark` a dark 2."""
    samples = []
    for episode, score, frame in (("turned", "pose_error_px", 6), ("dark", "dark_frames", 2)):
        for clip in robot_clips(episode, 9, moved_objects=[1], language="a long task " * 80):
            frames = clip["frame_index"]
            by_frame = {"pose_error_px": [0.1] * 5, "dark_frames": [0] * 5} | {
                score: (9.0 * (frames == frame)).tolist()
            }
            meta = with_scores(clip["meta"], {name: max(values) for name, values in by_frame.items()})
            moving = (frames[:, None] >= 3) & (frames[:, None] <= 6)
            samples.append(clip | {"meta": meta | {"frame_quality": by_frame}, "object_moving": moving})
    return write_dataset(tmp_path_factory.mktemp("posed"), samples)


def space(page):
    page.evaluate("updateSpace().then(drawSpace)")
    return page.eval_on_selector("#space", "e => e.toDataURL()")


def test_after_a_worst_frame_another_episode_has_its_tracks_and_its_own_worst_score(view, posed):
    page = view(posed, episode="turned")
    assert texts(page, "#objects .note") == ["cup moves in frames 3–6"]
    page.click("#worst")
    expect(page.locator("#clock")).to_contain_text("frame 6")
    expect(page.locator("#legends b")).to_have_text(["Masks", "Pose error"])
    page.select_option("#score", "pose_error_px")
    page.get_by_role("link", name="dark").click()
    expect(page.locator("#score")).to_have_value("dark_frames")
    expect(page.locator("#legends b")).to_have_text(["Tracks by role", "Masks"])
    page.click("#worst")
    expect(page.locator("#clock")).to_contain_text("frame 2")


def test_the_picture_and_the_3d_view_are_seen_with_the_slider_at_any_width(view, posed):
    page = view(posed, episode="turned")
    for width, height, episode in ((390, 700, "dark"), (900, 700, "turned"), (1280, 800, "dark")):
        page.set_viewport_size({"width": width, "height": height})
        page.get_by_role("link", name=episode).click()
        expect(page.locator("h1")).to_have_text(episode)
        expect(page.locator(".frame")).to_be_in_viewport(ratio=1)
        page.locator("#space").scroll_into_view_if_needed()
        expect(page.locator("#space")).to_be_in_viewport(ratio=0.99)
        expect(page.locator("#moment")).to_be_in_viewport(ratio=1)
        page.locator("#space").hover()  # This waits for as long as anything covers it.
        assert decoded(space(page)).any()


def test_each_tab_has_its_own_3d_view_which_turns_without_asking_the_server(view, posed):
    page = view(posed, episode="turned", frame=1)
    first, other = space(page), page.context.new_page()
    other.goto(page.url.replace("frame=1", "frame=7"))
    other.wait_for_selector("#worst:enabled")
    assert space(other) != first
    page.bring_to_front()
    assert space(page) == first
    page.route("**/scene?*", lambda route: route.abort())
    page.drag_and_drop("#space", "#space", target_position={"x": 20, "y": 20})
    assert page.evaluate("drawSpace().then(() => byId('space').toDataURL())") != first
    expect(page.locator("#problem")).to_be_hidden()


def test_a_reload_while_playing_keeps_the_frame_the_search_and_the_sort(view, flat):
    page = view(flat, episode="e2")
    page.fill("#words", "the")
    page.select_option("#sort", "valid_flow")
    page.route("**/picture?*frame=6&*", lambda route: None)  # Playing waits there.
    page.click("#play")
    expect(page.locator("#clock")).to_contain_text("frame 5")
    page.reload()
    expect(page.locator("#clock")).to_contain_text("frame 5")
    expect(page.locator("#episodes a > :first-child")).to_have_text(["e10", "e2"])
    assert (page.input_value("#words"), page.input_value("#sort")) == ("the", "valid_flow")
    assert texts(page, "#sort option") == ["As stored", "Worst first", "Valid flow"]
    page.click("#mark")
    page.select_option("#marks", "marked")
    expect(page.locator("#episodes a")).to_have_text([re.compile("^e2.*Marked as bad")])


@pytest.mark.parametrize("retry", ["#retry", "#play"])
def test_the_banner_goes_when_a_retry_succeeds(view, flat, retry):
    page = view(flat)
    page.route("**/picture?*", lambda route: route.abort())
    page.press("#moment", "End")
    expect(page.locator("#problem")).to_contain_text("does not answer")
    page.unroute("**/picture?*")
    page.click(retry)
    expect(page.locator("#problem")).to_be_hidden()
