"""ugpl never loses a user's files, and never passes off old output as new."""

import shutil
import signal
import subprocess
import sys
import tracemalloc
from unittest import mock

import numpy as np
import pytest

from tests.support import (
    QUICK,
    as_version_1,
    box,
    boxes,
    call,
    contents,
    load,
    noise,
    painted,
    read_through,
    refused,
    results,
    run,
    save,
    save_video,
    train_command,
    visible,
)
from ugpl.data.clips import Clip
from ugpl.data.digests import listing_digest
from ugpl.data.masks import Mask
from ugpl.inference import maps
from ugpl.models.guided import priors
from ugpl.system.files import locked

MINE = (
    ".bashrc", ".cache/mine/file", ".cache/cat/00000.frame.npy", ".state/labeler-2/file",
    ".earlier/1/labeler.safetensors", ".partial-notes/file", ".partial-abcdefgh/file", ".lock",
    ".git/.partial-x/file",
)  # fmt: skip


def put(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine")
    return dict.fromkeys(names, b"mine")


def label(data, out):
    return "label", data, "--out", out, *QUICK


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Two clips, which no test may change."""
    root = tmp_path_factory.mktemp("boxes")
    return boxes(boxes(root, {"0": box(0)}, length=5), {"0": box(0), "5": box(5)}, "dog", 6)


@pytest.fixture(params=["predict", "label"])
def job(request, trained):
    network = {"predict": "saliency", "label": "labeler"}[request.param]
    options = ("--weights", trained / f"{network}.safetensors", "--backend", "torch")
    return lambda source, out, *more: (request.param, source, "--out", out, *options, *more)


def test_label_leaves_the_users_files_whatever_their_names(data, tmp_path):
    data, out = shutil.copytree(data, tmp_path / "data"), tmp_path / "out"
    mine = put(out, MINE)
    assert "Going on" not in run(*label(data, out))[1]
    mine |= put(out, (".cache-2/cat/notes.txt", ".state-2/notes.txt", "events.out.tfevents.1.host"))
    save(data / "masks/cat/3.png", box(3))
    assert f"moved to {out / '.earlier-2/1'}" in run(*label(data, out))[1]
    assert mine.items() <= contents(out).items()
    assert not list(out.glob(".cache-2/**/*.npy"))


def test_label_leaves_an_array_that_is_named_like_those_of_its_cache(data, tmp_path):
    data, out = shutil.copytree(data, tmp_path / "data"), tmp_path / "out"
    run(*label(data, out))
    mine = put(out, (".cache/cat/00000.depth.npy",))
    save(data / "masks/cat/3.png", box(3))
    run(*label(data, out))
    assert mine.items() <= contents(out).items()
    assert [x.name for x in out.glob(".cache*/**/*.npy")] == ["00000.depth.npy"]


def test_the_other_commands_leave_the_users_files_too(data, job, tmp_path):
    mine = put(tmp_path / "maps", (*MINE, "doubt.csv"))
    run(*job(data, tmp_path / "maps"))
    assert mine.items() <= contents(tmp_path / "maps").items()
    put(tmp_path / "taken", ["cat/notes.txt"])
    assert "already holds cat" in refused(*job(data, tmp_path / "taken"))
    assert list(contents(tmp_path / "taken")) == ["cat/notes.txt"]


def test_so_do_train_and_ablate(clips, tmp_path):
    mine = put(tmp_path, MINE)
    run(*train_command(clips, tmp_path, "--until", "pretrain"))
    mine |= put(tmp_path, ["table-3.csv"])
    assert "exists already" in refused("ablate", 3, "--data", clips, "--out", tmp_path, *QUICK)
    assert mine.items() <= contents(tmp_path).items()


def test_a_ranking_that_the_user_has_marked_up_stays(data, tmp_path):
    run(*label(data, tmp_path))
    run(*label(data, tmp_path))
    assert not (tmp_path / "doubt-2.csv").exists()
    mine = put(tmp_path, ["doubt.csv"])
    assert "doubt-2.html" in run(*label(data, tmp_path))[1]
    assert mine.items() <= contents(tmp_path).items()


def test_labels_follow_the_present_masks_whoever_wrote_the_last(tmp_path):
    first, out = boxes(tmp_path / "R", {"0": box(0)}, length=5), tmp_path / "L"
    run(*label(first, out))
    second = boxes(tmp_path / "R2", {"0": box(0)}, "dog", 5)
    run("label", second, "--weights", out / "labeler.safetensors", "--out", out)
    theirs = contents(out / "dog")
    boxes(first, {"0": box(0), "3": box(3) | box(50)}, "dog", 5)
    run(*label(first, out))
    np.testing.assert_array_equal(load(out / "dog/00003.png"), box(3) | box(50))
    assert contents(out / ".earlier/1/dog") == theirs
    assert "finished already" in run(*label(first, out))[1]

    put(out, ["bird/00000.png"])
    boxes(first, {"0": box(0)}, "bird", 5)
    before = contents(out)
    assert "holds bird, which this run did not make" in refused(*label(first, out))
    assert contents(out) == before


def test_a_run_never_takes_another_commands_maps_for_its_own(clips, trained, tmp_path):
    run(*train_command(clips, tmp_path, "--until", "pretrain"))
    run("predict", clips, "--weights", trained / "saliency.safetensors", "--out", tmp_path / "maps")
    assert "val-00 from another command" in refused(*train_command(clips, tmp_path))


def bitmaps(root, seed):
    for index in range(3):
        save(root / f"videos/cat/{index}.bmp", noise(96, 64, seed + index))
    save(root / "masks/cat/0.png", box(0))
    return root


@pytest.mark.parametrize("early", [False, True])
def test_other_frames_of_the_same_size_are_noticed(tmp_path, early):
    command = label(bitmaps(tmp_path / "data", 0), tmp_path / "out")
    run(*command)
    if early:
        as_version_1(tmp_path / "out")
        assert "finished already" in run(*command)[1]
    bitmaps(tmp_path / "data", 5)
    assert "differs in the data (sequence cat)" in refused(*command)


def test_so_are_other_stills(clips, tmp_path):
    data = shutil.copytree(clips, tmp_path / "data", ignore=shutil.ignore_patterns("images"))
    command = train_command(data, tmp_path / "run", "--until", "pretrain")
    for seed in (0, 1):
        for index in range(3):
            save(data / f"stills/images/{index:05d}.bmp", noise(128, 96, seed))
        assert ("differs in the data (the stills)" in call(command)[2]) == bool(seed)


def test_the_digest_that_format_1_stores(tmp_path):
    put(tmp_path, ("a.mp4", "0.png", "0.flo", "init"))
    masks, flow = {0: Mask((tmp_path / "0.png",))}, {0: tmp_path / "0.flo"}
    clip = Clip("a", tmp_path / "a.mp4", masks=masks, flow=flow)
    stills = [(tmp_path / "a.mp4", masks[0])]
    assert listing_digest([clip], stills, [tmp_path / "init"])[:16] == "969c93180904bee7"


def test_an_early_folder_whose_labels_contradict_the_masks_is_labelled_again(data, tmp_path):
    run(*label(data, tmp_path))
    as_version_1(tmp_path)
    save(tmp_path / "dog/00005.png", box(40))
    assert "masks have changed" in run(*label(data, tmp_path))[1]
    np.testing.assert_array_equal(load(tmp_path / "dog/00005.png"), box(5))


KILLED = """if True:
    import os, signal, sys
    from ugpl.cli import main
    from ugpl.inference import maps
    write = maps.write_png
    def write_or_die(path, grey):
        if path.parts[-2:] == ("dog", "00002.png"):
            os.kill(os.getpid(), signal.SIGKILL)
        write(path, grey)
    maps.write_png = write_or_die
    main(sys.argv[1:])
"""


@pytest.mark.slow
def test_a_killed_job_goes_on_and_finishes_every_output(data, job, tmp_path):
    calm, killed = (
        job(data, tmp_path / name, "--overlay", "--cutouts") for name in ("calm", "out")
    )
    run(*calm)
    died = subprocess.run([sys.executable, "-c", KILLED, *map(str, killed)], capture_output=True)
    assert died.returncode == -signal.SIGKILL
    assert list(tmp_path.glob("out/.partial-*"))
    assert "Written already: cat." in run(*killed)[1]
    finished = contents(tmp_path / "out")
    assert finished.keys() == contents(tmp_path / "calm").keys()
    assert not list(tmp_path.glob("out/.partial-*"))
    assert contents(tmp_path / "out/dog") == contents(tmp_path / "calm/dog")
    run(*killed)
    assert contents(tmp_path / "out") == finished


def test_an_interrupted_job_takes_no_other_inputs(data, job, tmp_path):
    data, out, write = shutil.copytree(data, tmp_path / "data"), tmp_path / "out", maps.write_png

    def interrupted(path, grey):
        if path.parent.name == "dog":
            raise KeyboardInterrupt
        write(path, grey)

    with mock.patch.object(maps, "write_png", interrupted):
        assert call(job(data, out))[0] == 130
    before, command = contents(out), list(job(data, out))
    weights = bytearray(command[5].read_bytes())
    weights[-4] ^= 1
    command[5] = tmp_path / "other.safetensors"
    command[5].write_bytes(weights)
    assert "already holds cat, from other weights" in refused(*command)
    assert "already holds cat, as" in refused("frames", data, "--out", out)
    if command[0] == "label":
        save(data / "masks/cat/3.png", box(3))
        assert "from other masks" in refused(*job(data, out))
    save_video(data / "videos/cat.mp4", [painted(box(9))] * 5)
    assert "from other footage" in refused(*job(data, out))
    assert contents(out) == before


def test_a_sequence_with_a_map_missing_is_not_finished(data, job, tmp_path):
    run(*job(data, tmp_path))
    (tmp_path / "cat/00002.png").unlink()
    assert "lacks 00002.png" in refused(*job(data, tmp_path))


@pytest.mark.slow
def test_a_second_job_on_one_folder_is_refused_at_its_start(data, job, tmp_path):
    messages, write = [], maps.write_png

    def meanwhile(path, grey):
        if path.parts[-2:] == ("cat", "00000.png"):
            command = [sys.executable, "-m", "ugpl", *map(str, job(data, tmp_path))]
            messages.append(subprocess.run(command, capture_output=True, text=True).stderr)
        write(path, grey)

    with mock.patch.object(maps, "write_png", meanwhile):
        run(*job(data, tmp_path))
    assert "at work" in messages[0]
    assert "check:" not in messages[0]
    with locked(tmp_path):
        assert "at work" in refused("frames", data, "--out", tmp_path)


@pytest.mark.parametrize("place", ["masks/new", "masks/cat/new", "videos/new", "flow", "link/new"])
def test_no_command_writes_where_the_dataset_is_read(data, job, tmp_path, place):
    data = shutil.copytree(data, tmp_path / "data")
    (data / "link").symlink_to(data / "masks")
    before, out = sorted(data.rglob("*")), data / place
    for command in (
        job(data, out),
        label(data, out),
        ("train", "--data", data, "--out", out, *QUICK),
        ("frames", data / "videos/cat.mp4", "--out", out),
        ("evaluate", data / "masks", "--truth", data, "--out", out),
    ):
        assert "would be read as data" in refused(*command)
    assert sorted(data.rglob("*")) == before


def test_output_beside_the_input_does_not_hide_it(data, job, tmp_path):
    shutil.copytree(data, tmp_path / "download/set")
    for _ in range(2):
        run(*job(tmp_path / "download", tmp_path / "download/runs/first"))
    assert [clip.name for clip in read_through(tmp_path / "download")] == ["cat", "dog"]


def test_a_folder_that_only_has_a_layouts_name_is_free(data, tmp_path):
    (tmp_path / "Videos").mkdir()
    for place in ("flow/project/out", "Videos/out", "masks"):
        run("frames", data, "--out", tmp_path / place)


def test_predict_may_write_beside_its_videos(data, trained, tmp_path):
    shutil.copytree(data / "videos", tmp_path, dirs_exist_ok=True)
    for _ in range(2):
        run("predict", tmp_path, "--weights", trained / "saliency.safetensors", "--out", tmp_path)
    assert len(results(tmp_path)) == 11


@pytest.mark.slow
def test_a_long_gap_takes_no_more_memory_and_little_disk(tmp_path, monkeypatch):
    size, peaks, stored = (1280, 720), [], []
    frame, mask = np.resize(noise(), (*size[::-1], 3)), np.zeros(size[::-1], np.uint8)
    mask[200:400, 300:600] = 255
    run(*label(boxes(tmp_path / "small", {"0": box(0)}, length=3), tmp_path / "run"))

    class Counted(priors.SpooledTemporaryFile):
        def __exit__(self, *error):
            stored.append(self.seek(0, 2))
            super().__exit__(*error)

    monkeypatch.setattr(priors, "SpooledTemporaryFile", Counted)
    monkeypatch.setattr(priors, "HELD_BYTES", 1)
    for length in (45, 130):
        data, out = tmp_path / f"data{length}", tmp_path / f"out{length}"
        save_video(data / "videos/a.mp4", [frame] * length)
        save(data / f"masks/a/{length - 1}.png", mask)
        tracemalloc.start()
        run("label", data, "--weights", tmp_path / "run/labeler.safetensors", "--out", out)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert len(visible(out / "a")) == length
    assert peaks[1] < peaks[0] + 10 * frame.nbytes
    assert stored[1] < 130 * frame.nbytes / 40
