import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.support import disc, noise, save, save_video
from ugpl.data.checks import checked
from ugpl.data.clips import nearest
from ugpl.data.layouts import find_dataset, find_stills
from ugpl.errors import UgplError


def make_clip(root, name, frames=("0", "1", "2"), masks=("0",), folders=("videos", "masks")):
    for stem in frames:
        save(root / folders[0] / name / f"{stem}.jpg", noise())
    for stem in masks:
        save(root / folders[1] / name / f"{stem}.png", disc())


def split_names(root):
    dataset = find_dataset(root)
    return [clip.name for clip in dataset.train], [clip.name for clip in dataset.val]


@given(
    numbers=st.sets(st.integers(0, 120), min_size=1, max_size=6),
    frame_name=st.sampled_from(["{}", "{:05d}", "cam.a_{:04d}", "take2 ({})"]),
    mask_name=st.sampled_from(["{}", "{:03d}", "take2_{}_mask"]),
    data=st.data(),
)
def test_masks_pair_by_number(tmp_path_factory, numbers, frame_name, mask_name, data):
    root, ordered = tmp_path_factory.mktemp("pairs"), sorted(numbers)
    masked = data.draw(st.sets(st.sampled_from(ordered), min_size=1))
    make_clip(root, "a", map(frame_name.format, numbers), map(mask_name.format, masked))
    (clip,) = find_dataset(root).all
    assert [path.stem for path in clip.files] == [frame_name.format(n) for n in ordered]
    found = {index: path.stem for index, path in clip.masks.items()}
    assert found == {ordered.index(n): mask_name.format(n) for n in masked}


@given(labelled=st.sets(st.integers(0, 30), min_size=1), index=st.integers(0, 30))
def test_the_nearest_mask_is_the_earlier_on_a_tie(labelled, index):
    assert nearest(sorted(labelled), index) == min(labelled, key=lambda x: (abs(x - index), x))


def test_clutter_and_letter_case_do_not_matter(tmp_path):
    root = tmp_path / "2024-10-10 数据"
    make_clip(root, "Caf\u00e9", masks=(), folders=("Videos", "MASKS"))
    save(root / "MASKS/cafe\u0301/1.PNG", disc())
    for junk in (".DS_Store", "Caf\u00e9/._0.jpg", "Caf\u00e9/Thumbs.db", "notes.txt"):
        (root / "Videos" / junk).write_bytes(b"junk")
    (clip,) = checked(find_dataset(root).all)
    assert (clip.length, list(clip.masks)) == (3, [1])


@pytest.mark.parametrize(
    "text", [b"a\nb\n", b"\xef\xbb\xbfa\r\nb", b"\n  A \n\nb\t\n\n", b"b/\ra\ra\r"]
)
def test_split_lists_as_people_save_them(tmp_path, text):
    for name in "abc":
        make_clip(tmp_path, name)
    assert split_names(tmp_path) == (["a", "b", "c"],) * 2
    (tmp_path / "Train.TXT").write_bytes(text)
    assert split_names(tmp_path) == (["a", "b"], ["c"])


@pytest.mark.parametrize(
    ("train", "cause"),
    [
        (b"a\n../x", "line 2"),
        (b"a\nb", "Both train.txt and val.txt"),
        ("a".encode("utf-16"), "UTF-8"),
    ],
)
def test_bad_split_lists(tmp_path, train, cause):
    for name in "ab":
        make_clip(tmp_path, name)
    (tmp_path / "train.txt").write_bytes(train)
    (tmp_path / "val.txt").write_text("b")
    with pytest.raises(UgplError, match=cause):
        find_dataset(tmp_path)


def test_davis_2016(tmp_path):
    (tmp_path / "ImageSets/480p").mkdir(parents=True)
    for split, name in (("train", "bear"), ("val", "cows")):
        make_clip(tmp_path, name, ["00000"], ["00000"], ("JPEGImages/480p", "Annotations/480p"))
        line = f"/JPEGImages/480p/{name}/00000.jpg /Annotations/480p/{name}/00000.png \n"
        (tmp_path / f"ImageSets/480p/{split}.txt").write_text(line)
    assert split_names(tmp_path) == (["bear"], ["cows"])


@pytest.mark.parametrize("folders", [("images", "masks"), ("DUTS-TR-Image", "DUTS-TR-Mask")])
def test_stills(tmp_path, folders):
    make_clip(tmp_path, ".", ["x", "y"], ["x", "y"], folders)
    assert [(a.name, b.name) for a, b in find_stills(tmp_path)] == [
        ("x.jpg", "x.png"),
        ("y.jpg", "y.png"),
    ]
    (tmp_path / folders[1] / "x.png").unlink()
    with pytest.raises(UgplError, match=r"x\.jpg"):
        find_stills(tmp_path)


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])


FAULTS = {
    r"0\.png is 48x64": lambda root: save(root / "masks/a/0.png", disc(48, 64)),
    r"1\.jpg cannot be read": lambda root: cut(root / "videos/a/1.jpg"),
    r"9\.png matches no frames": lambda root: save(root / "masks/a/9.png", disc()),
    "belong to the same frame": lambda root: save(root / "masks/a/00.png", disc()),
    "have the same name": lambda root: save(root / "videos/a/1.png", noise()),
    "matches no clip": lambda root: shutil.copytree(root / "masks/a", root / "masks/typo"),
    "flow of a lacks 1": lambda root: save(root / "flow/a/0.png", noise()),
    r"3\.png is for frame 3": lambda root: (
        save_video(root / "videos/b.mp4", [noise()] * 3),
        save(root / "masks/b/3.png", disc()),
    ),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_bad_file_is_named(tmp_path, cause):
    make_clip(tmp_path, "a")
    FAULTS[cause](tmp_path)
    with pytest.raises(UgplError, match=cause):
        checked(find_dataset(tmp_path).all)


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.AVI", {})],
)
def test_a_truncated_video_is_not_a_shorter_clip(tmp_path, name, options):
    video = save_video(tmp_path / "videos" / name, [noise(seed=i) for i in range(40)], **options)
    save(tmp_path / "masks/a/00000.png", disc())
    assert checked(find_dataset(tmp_path).all)[0].length == 40
    cut(video)
    with pytest.raises(UgplError, match=name):
        checked(find_dataset(tmp_path).all)


def test_frames_are_turned_as_a_player_shows_them(tmp_path):
    stored, shown = np.dstack([disc()] * 3), np.rot90(disc(), -1)
    exif = Image.Exif()
    exif[0x0112] = 6
    save(tmp_path / "videos/photo/0.jpg", stored, exif=exif, quality=95)
    save_video(tmp_path / "videos/phone.mp4", [stored], rotation=-90)
    for name in ("photo", "phone"):
        save(tmp_path / "masks" / name / "0.png", shown)
    for clip in checked(find_dataset(tmp_path).all):
        np.testing.assert_array_equal(next(clip.read())[..., 0] > 128, shown > 0)


def test_real_davis(reference):
    dataset = find_dataset(reference / "data/davis2016")
    train = checked(dataset.train)
    assert (len(train), len(dataset.val), sum(clip.length for clip in train)) == (30, 10, 2079)
    assert sum(len(clip.thinned(10).masks) for clip in train) == 215
    assert sum(len(clip.withheld(10).masks) for clip in train) == 1864
