import shutil

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from PIL import Image

from tests.support import dataset, disc, make_clip, noise, read_through, save, save_video
from ugpl.data.clips import nearest
from ugpl.data.diagnostics import strictly
from ugpl.data.stills import find_stills
from ugpl.errors import UgplError


def split_names(root):
    found = dataset(root)
    return [clip.name for clip in found.train], [clip.name for clip in found.val]


def stills_in(root):
    with strictly() as diagnostics:
        return find_stills(root, diagnostics)


@given(
    numbers=st.sets(st.integers(0, 120), min_size=1, max_size=6),
    frame_name=st.sampled_from(["{}", "{:05d}", "cam.a_{:04d}", "take2 ({})"]),
    mask_name=st.sampled_from(["{}", "{:03d}", "take2_{}_mask", "A_{}"]),
    data=st.data(),
)
def test_masks_pair_by_number(tmp_path_factory, numbers, frame_name, mask_name, data):
    root, ordered = tmp_path_factory.mktemp("pairs"), sorted(numbers)
    masked = data.draw(st.sets(st.sampled_from(ordered), min_size=1))
    make_clip(root, "a", map(frame_name.format, numbers), map(mask_name.format, masked))
    if len(masked) < 3 and "take2" in mask_name:  # too few to tell which number is the frame's
        (root / "ugpl.yaml").write_text("frame_number: 2")
    (clip,) = dataset(root).all
    assert [path.stem for path in clip.files] == [frame_name.format(n) for n in ordered]
    found = {index: mask.path.stem for index, mask in clip.masks.items()}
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
    (clip,) = read_through(root)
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
        (b"\r\n", "lists no clip"),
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
        dataset(tmp_path)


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
    assert [(a.name, b.path.name) for a, b in stills_in(tmp_path)] == [
        ("x.jpg", "x.png"),
        ("y.jpg", "y.png"),
    ]
    (tmp_path / folders[1] / "x.png").unlink()
    with pytest.raises(UgplError, match=r"x\.jpg"):
        stills_in(tmp_path)


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])


FAULTS = {
    r"0\.png is 48x64": lambda root: save(root / "masks/a/0.png", disc(48, 64)),
    r"1\.jpg cannot be read": lambda root: cut(root / "videos/a/1.jpg"),
    r"9\.png matches no one frame": lambda root: save(root / "masks/a/9.png", disc()),
    "belong to the same frame": lambda root: save(root / "masks/a/00.png", disc()),
    "have the same name": lambda root: save(root / "videos/a/1.png", noise()),
    r"3\.HEIC: ugpl cannot read": lambda root: (root / "videos/a/3.HEIC").write_bytes(b"x"),
    r"2\.psd: ugpl cannot read": lambda root: (root / "masks/a/2.psd").write_bytes(b"x"),
    r"00002 \(1\)\.png matches no one": lambda root: save(root / "masks/a/00002 (1).png", disc()),
    r"1\.gif holds several pictures": lambda root: save(
        root / "masks/a/1.gif", disc(), save_all=True, append_images=[Image.fromarray(disc(x=40))]
    ),
    r"1\.png: all white, among masks on white": lambda root: (
        save(root / "masks/a/0.png", 255 - np.dstack([0 * disc(), disc(), disc()])),
        save(root / "masks/a/1.png", 255 + 0 * noise()),
    ),
    "look inverted": lambda root: save(root / "masks/a/0.png", 255 - disc()),
    "matches no clip": lambda root: shutil.copytree(root / "masks/a", root / "masks/typo"),
    "has no clip's flow": lambda root: save(root / "flow/typo/0.png", noise()),
    "flow of a lacks 1": lambda root: save(root / "flow/a/0.png", noise()),
    r"4\.png is for frame 4": lambda root: (
        save_video(root / "videos/b.mp4", [noise()] * 3),
        save(root / "masks/b/4.png", disc()),
    ),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_bad_file_is_named(tmp_path, cause):
    make_clip(tmp_path, "a")
    FAULTS[cause](tmp_path)
    with pytest.raises(UgplError, match=cause):
        read_through(tmp_path)


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.AVI", {})],
)
def test_a_truncated_video_is_not_a_shorter_clip(tmp_path, name, options):
    video = save_video(tmp_path / "videos" / name, [noise(seed=i) for i in range(40)], **options)
    save(tmp_path / "masks/a/00000.png", disc())
    assert read_through(tmp_path)[0].length == 40
    cut(video)
    with pytest.raises(UgplError, match=name):
        read_through(tmp_path)


def test_frames_are_turned_as_a_player_shows_them(tmp_path):
    stored, shown = np.dstack([disc()] * 3), np.rot90(disc(), -1)
    exif = Image.Exif()
    exif[0x0112] = 6
    save(tmp_path / "videos/photo/0.jpg", stored, exif=exif, quality=95)
    save_video(tmp_path / "videos/phone.mp4", [stored], rotation=-90)
    for name in ("photo", "phone"):
        save(tmp_path / "masks" / name / "0.png", shown)
    for clip in read_through(tmp_path):
        np.testing.assert_array_equal(next(clip.read())[..., 0] > 128, shown > 0)


@pytest.mark.parametrize("rotation", [0, 90, 180])
def test_a_mirrored_video_is_mirrored(tmp_path, rotation):
    save_video(tmp_path / "videos/a.mp4", [np.dstack([disc()] * 3)], rotation=rotation, hflip=True)
    shown = np.rot90(disc(), rotation // 90)[:, ::-1]
    save(tmp_path / "masks/a/0.png", shown)
    np.testing.assert_array_equal(next(read_through(tmp_path)[0].read())[..., 0] > 128, shown > 0)


@given(
    positions=st.sets(st.integers(0, 99), min_size=2, max_size=4),
    name=st.sampled_from(["{:05d}_v2", "2024-10-10_{}", "frame_{:06d}_obj1", "IMG_0042 {}"]),
)
def test_the_number_that_changes_is_the_frames(tmp_path_factory, positions, name):
    root = tmp_path_factory.mktemp("numbers")
    make_clip(root, "a", frames=(), masks=map(name.format, positions))
    (root / "videos").mkdir()
    (root / "videos/a.mp4").touch()
    assume(max(positions) > len(positions) or "{:0" in name)  # or it could count objects
    found = {index: mask.path.stem for index, mask in dataset(root).all[0].masks.items()}
    assert found == {position: name.format(position) for position in positions}


@pytest.mark.parametrize(
    ("lists", "expected"),
    [
        ({"test.txt": "c"}, (["a", "b"], ["c"])),
        ({"val.txt": "b", "test.txt": "c"}, (["a"], ["b"])),
        ({"Validation.txt.txt": "a"}, (["b", "c"], ["a"])),
    ],
)
def test_other_lists_are_held_out_too(tmp_path, lists, expected):
    for name in "abc":
        make_clip(tmp_path, name)
    for name, text in lists.items():
        (tmp_path / name).write_text(text)
    assert split_names(tmp_path) == expected


def test_a_list_in_other_scripts(tmp_path):
    for name in ("猫 1", "Caf\u00e9", "Собака"):
        make_clip(tmp_path, name)
    (tmp_path / "val.txt").write_bytes("\ufeff猫 1\u3000\r\n\r\ncafe\u0301\xa0\r\n".encode())
    assert split_names(tmp_path) == (["Собака"], ["Caf\u00e9", "猫 1"])
