"""`ugpl check`, the limits, and config files as people save them."""

import os
import struct
import subprocess
import sys
import zlib

import pytest

from tests.support import (
    QUICK,
    call,
    contents,
    disc,
    make_clip,
    noise,
    refused,
    run,
    save,
    save_video,
)
from ugpl.data import images
from ugpl.training.settings import make_config, read_settings


def test_it_says_what_it_found(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_clip(tmp_path / "data", "a", range(9), (0, 7))
    save_video(tmp_path / "data/videos/bare.mp4", [noise(32, 16)] * 2)
    before = contents(tmp_path / "data")
    out, _ = run("check", "data")
    for fact in ("Layout: own data", "Frames: 11", "Masks: 2", "mask: 6 frames", "64x48, 32x16"):
        assert fact in out
    assert "with no masks: bare" in out
    assert (tmp_path / "runs/check-data.html").read_text().count("<img") == 2
    run("check", "data")
    assert contents(tmp_path / "data") == before
    (tmp_path / "mine.html").write_text("mine")
    assert "exists already" in refused("check", "data", "--out", "mine.html")


def test_it_lists_every_problem_at_once_and_training_stops_on_them(tmp_path):
    data = tmp_path / "data"
    make_clip(data, "a")
    make_clip(data, "b", masks=("0", "7"))
    (data / "videos/a/1.jpg").write_bytes(b"")
    (data / "videos/c.mp4").write_bytes(b"junk")
    save(data / "masks/a/2.png", disc(30, 30))
    save(data / "masks/b/1.png", noise())
    (data / "val.txt").write_text("d\n")
    code, out, _ = call(["check", data, "--out", tmp_path / "sheet.html"])
    problems = [line for line in out.splitlines() if line.startswith("Problem")]
    assert (code, len(problems)) == (1, 6)
    for culprit in ("a/1.jpg", "c.mp4", "a/2.png", "b/1.png", "b/7.png", "val.txt, line 1"):
        assert sum(culprit in problem for problem in problems) == 1
    # The video has no masks, so training never reads it.
    assert "5 problems" in refused("train", "--data", data, "--out", tmp_path / "run", *QUICK)
    assert "ugpl check" in refused("label", data, "--out", tmp_path / "run", *QUICK)
    assert not (tmp_path / "run").exists()


def test_stills(clips, tmp_path):
    assert "still images" in run("check", clips / "stills", "--out", tmp_path / "a.html")[0]


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [8200, 12_000, 60_000])
def test_a_huge_frame_is_refused_by_its_header(tmp_path, side):
    make_clip(tmp_path, "a")
    file = save(tmp_path / "videos/a/3.png", disc())
    header = b"IHDR" + struct.pack(">II", side, side) + file.read_bytes()[24:29]
    file.write_bytes(
        file.read_bytes()[:12]
        + header
        + struct.pack(">I", zlib.crc32(header))
        + file.read_bytes()[33:]
    )
    assert "over the limit" in refused("check", tmp_path, "--out", tmp_path / "a.html")


def test_the_limit_is_above_8k_and_holds_for_video(tmp_path, monkeypatch):
    images.require_pixels((8192, 4320), "8K")
    monkeypatch.setattr(images, "MAX_PIXELS", 1000)
    video = save_video(tmp_path / "a.mp4", [noise()])
    assert "64x48, over the limit" in refused("frames", video, "--out", tmp_path / "out")


CLEAN = "data: [数据, '007']\nmodel: small\nlabeler:\n  steps: 7\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "  \r\n\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        "Data:\n- 数据\n- 007\nMODEL: Small # mine\nlabeler.steps: '7'".encode(),
        '{"data": ["数据", "007"], "model": "small", "labeler": {"steps": 7}}'.encode(),
    ],
)
def test_config_files_as_people_save_them(tmp_path, content):
    (tmp_path / "clean").write_bytes(CLEAN.encode())
    (tmp_path / "saved").write_bytes(content)
    clean, saved = (
        make_config(read_settings(tmp_path / x, {}), model="full") for x in ("clean", "saved")
    )
    assert saved == clean
    assert (saved.labeler.steps, saved.data[1][-3:]) == (7, "007")


ALIASES = "".join(f"k{i + 1}: &k{i + 1} [{f'*k{i}, ' * 9}]\n" for i in range(9))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"seed: 1\nseed: 2", "line 2: seed is set twice"),
        (b"labeler.steps: 1\nLabeler: {steps: 2}", "labeler.steps is set twice"),
        (b"labeler:\n\tsteps: 2", "not valid YAML"),
        ("data: 数据".encode("gbk"), "not valid YAML"),
        (b"#" * 70_000, "over the limit"),
        (f"k0: &k0 1\n{ALIASES}".encode(), "over the limit"),
        (b"a: &a {b: *a}", "over the limit"),
        (b"[" * 5000, "nested too deeply"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_config_file_says_why(tmp_path, content, cause):
    (tmp_path / "a.yaml").write_bytes(content)
    assert cause in refused("train", "--config", tmp_path / "a.yaml", "--out", tmp_path / "run")


@pytest.mark.parametrize("line", ["../escape", "/JPEGImages/480p/../../escape/0.jpg", "/tmp"])
def test_a_listed_name_is_never_a_path(tmp_path, line):
    make_clip(tmp_path / "data", "a")
    make_clip(tmp_path / "data", "../escape")
    (tmp_path / "data/train.txt").write_text(f"a\n{line}\n")
    before = contents(tmp_path)
    assert "line 2" in refused("label", tmp_path / "data", "--out", tmp_path / "out", *QUICK)
    assert contents(tmp_path) == before


def test_checking_and_scoring_load_no_framework():
    probe = "import sys, ugpl.cli.check, ugpl.cli.evaluate\n"
    probe += "sys.exit(bool({'torch', 'mindspore'} & {*sys.modules}))"
    assert subprocess.run([sys.executable, "-c", probe]).returncode == 0


def test_names_in_another_script_than_the_terminals(tmp_path):
    make_clip(tmp_path, "猫")
    command = [sys.executable, "-m", "ugpl", "check", tmp_path, "--out", tmp_path / "a.html"]
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert rb"\u732b" in subprocess.check_output(command, env=environment)
