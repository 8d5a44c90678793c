"""The pages in a browser, and the curves in TensorBoard."""

import json
import shutil
import struct

import pytest
from playwright.sync_api import sync_playwright
from tensorboardX.proto.event_pb2 import Event

import ugpl
from tests.support import QUICK, in_palette, load, pair_of, run, save, two_objects

NAME = "<img src=x> & 数据"


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


def faults(browser, path, width=390):
    """Broken pictures, requests for anything but the page, and a page wider than its window."""
    page, found = browser.new_page(viewport={"width": width, "height": 800}, offline=True), []
    page.on("request", lambda x: found.extend([x.url] * (x.url != path.as_uri())))
    page.on("console", lambda message: found.append(message.text))  # a request that was blocked
    page.goto(path.as_uri())
    found += page.evaluate("[...document.images].filter(x => !x.naturalWidth).map(x => 'broken')")
    found += ["too wide"] * (page.evaluate("document.documentElement.scrollWidth") > width)
    return page, found


@pytest.fixture(scope="module")
def pages(clips, tmp_path_factory):
    root = tmp_path_factory.mktemp("pages")
    data = shutil.copytree(clips, root / "data", ignore=shutil.ignore_patterns("*.txt"))
    for kind in ("videos", "masks"):
        (data / kind / "train-01").rename(data / kind / NAME)
    run("train", "--data", data, "--every", 3, "--out", root / "run", *QUICK)
    run("evaluate", root / "run/maps", "--truth", data, "--out", root / "scores")
    run("check", data, "--out", root / "check/report.html")
    return root


@pytest.mark.parametrize("width", [390, 1400])
@pytest.mark.parametrize("folder", ["run", "scores", "check"])
@pytest.mark.slow
def test_a_page_opens_offline(browser, pages, folder, width):
    page, found = faults(browser, pages / folder / "report.html", width)
    assert found == []
    assert page.locator("img").count() >= 2
    assert NAME in page.locator("td").all_inner_texts()


@pytest.mark.slow
def test_a_broken_page_would_be_seen(browser, pages, tmp_path):
    html = (pages / "run/report.html").read_text().replace("</body>", '<img src="absent.png">')
    (tmp_path / "a.html").write_text(html)
    found = faults(browser, tmp_path / "a.html")[1]
    assert "broken" in found
    assert any("absent.png" in fault for fault in found)


@pytest.mark.slow
def test_the_worst_sequence_comes_first_with_every_picture(browser, pages):
    page, _ = faults(browser, pages / "run/report.html")
    scores = json.loads((pages / "run/scores.json").read_bytes())["labels"]["sequences"]
    assert (
        page.locator("h3").first.inner_text().startswith(min(scores, key=lambda x: scores[x]["s"]))
    )
    assert page.locator(".pictures").first.locator("figcaption").all_inner_texts() == [
        "frame", "flow", "mask", "pseudo label", "uncertain pixels", "confidence", "prediction"
    ]  # fmt: skip


def test_tensorboard_has_the_logged_losses(trained):
    found = {}
    for path in (trained / "tensorboard").iterdir():
        records = path.read_bytes()
        while records:  # a length, its checksum, the event, its checksum
            (length,) = struct.unpack_from("<Q", records)
            event, records = Event.FromString(records[12 : 12 + length]), records[16 + length :]
            found |= {(value.tag, event.step): value.simple_value for value in event.summary.value}
    for row in map(json.loads, (trained / "metrics.jsonl").read_text().splitlines()):
        assert found[f"{row['stage']}/loss", row["step"]] == pytest.approx(row["loss"])


@pytest.mark.slow
def test_the_doubts_hand_over_their_frames_and_play_the_overlay(browser, tracker, tmp_path):
    name = f"{NAME} #1?"
    save(tmp_path / f"data/masks/{name}/0.png", in_palette(pair_of(0)))
    run(
        "label",
        two_objects(tmp_path / "data", clip=name),
        "--out",
        tmp_path / "out",
        "--overlay",
        *tracker,
    )
    for file in ("report.html", "doubt.html"):
        page, found = faults(browser, tmp_path / "out" / file)
        assert (
            found == []
            and name in page.inner_text("body")
            and "UADDM" not in page.inner_text("body")
        )
    with page.expect_download() as saving:
        page.get_by_text("Save the frame").first.click()
    frames = list(ugpl.read_frames(tmp_path / f"data/videos/{name}.mp4"))
    assert (load(saving.value.path()) == frames[int(saving.value.suggested_filename[:-4])]).all()
    played = page.locator("video").first.evaluate("async x => (await x.play(), x.videoWidth)")
    assert played == 128
