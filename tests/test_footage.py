"""Videos and folders as cameras, browsers and editors leave them."""

import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from tests.support import box, boxes, load, noise, painted, refused, run, save, save_video, visible
from ugpl.arrays import read_frames
from ugpl.data import flow
from ugpl.formats import checkpoint

SWATCHES = np.uint8(
    [[[20, 20, 20], [118, 118, 118], [200, 150, 120], [60, 140, 70], [70, 90, 190], [190, 60, 50]]]
)
CHART = SWATCHES.repeat(64, 0).repeat(16, 1)
TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")


@pytest.fixture(scope="module")
def predict(trained, tmp_path_factory):
    """`ugpl predict` with a network whose maps are all black, or with `sure` all white."""
    network, folder = (
        checkpoint.load(trained / "saliency.safetensors", "saliency"),
        tmp_path_factory.mktemp("weights"),
    )
    for sure in (False, True):
        network.weights["head.logit.weight"][:] = 0
        network.weights["head.logit.bias"][:] = 30 if sure else -30
        network.save(folder / f"{sure}.safetensors")

    def command(source, out, *more, sure=False):
        weights = folder / f"{sure}.safetensors"
        return "predict", source, "--weights", weights, "--out", out, "--backend", "torch", *more

    return command


def encode(path, frames, milliseconds=None, codec="libx264", pixels="yuv420p", rate=25, **tags):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as file:
        stream = file.add_stream(codec, rate=rate, width=96, height=64, pix_fmt=pixels)
        stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
        for frame, time in zip(frames, milliseconds or range(0, 10**6, 40), strict=False):
            if isinstance(frame, np.ndarray):
                frame = av.VideoFrame.from_ndarray(
                    frame, "rgba" if frame.shape[2] == 4 else "rgb24"
                )
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def moving(count, first=0):
    return [painted(box(index)) for index in range(first, first + count)]


def times(path):
    with av.open(str(path)) as file:
        return [round(1000 * frame.time) for frame in file.decode(video=0)], file.duration / 1e6


def tags_of(path):
    with av.open(str(path)) as file:
        frame = next(file.decode(video=0))
        return tuple(int(getattr(frame, name)) for name in TAGS)


def swatches(picture):
    return picture[32, 8::16].astype(int)


@pytest.mark.parametrize(
    ("name", "codec", "rate"),
    [("a.mkv", "libx264", 25), ("a.mp4", "libx264", 25), ("a.webm", "libvpx", 1000)],
)
def test_every_frame_keeps_its_time(predict, tmp_path, name, codec, rate):
    uneven = [*range(0, 500, 20), *range(500, 5500, 200)]
    run(
        *predict(
            encode(tmp_path / name, moving(50), uneven, codec, rate=rate), tmp_path, "--overlay"
        )
    )
    found, duration = times(tmp_path / "a/overlay.mp4")
    assert found == uneven
    assert 5.3 < duration <= 5.5


def segments(path, restart):
    parts = []
    for first in range(0, 50, 10):
        start = 0 if restart else 40 * first
        parts.append(encode(path, moving(10, first), range(start, start + 400, 40)).read_bytes())
    path.write_bytes(b"".join(parts))
    return path


@pytest.mark.parametrize("restart", [False, True])
def test_joined_segments_are_one_clip(predict, tmp_path, restart):
    run(*predict(segments(tmp_path / "a.ts", restart), tmp_path, "--overlay"))
    assert len(list(tmp_path.glob("a/*.png"))) == 50
    assert times(tmp_path / "a/overlay.mp4")[0] == list(range(0, 2000, 40))
    for index, frame in enumerate(read_frames(tmp_path / "a.ts")):
        assert np.abs(np.int16(frame) - painted(box(index))).mean() < 3


@pytest.mark.parametrize("place", [0.3, 0.5, 0.8])
def test_a_transport_stream_that_lost_packets_is_still_damaged(tmp_path, place):
    video = encode(tmp_path / "a.ts", [noise(96, 64, seed) for seed in range(30)])
    content = video.read_bytes()
    cut = 188 * int(place * len(content) / 188)
    video.write_bytes(content[:cut] + content[cut + 188 * 5 :])
    assert "damaged" in refused("frames", video, "--out", tmp_path / "out")


def test_a_rare_matrix_is_named(tmp_path):
    video = encode(tmp_path / "a.mp4", moving(2), options={"x264-params": "colormatrix=bt2020c"})
    assert "a.mp4 has a rare colour matrix" in refused("frames", video, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def planes(signal, red, blue, full=False, bits=8):
    """A frame in Y'CbCr, by the standards' own equations."""
    luma = signal @ [red, 1 - red - blue, blue]
    chroma = [(signal[..., 2] - luma) / (2 - 2 * blue), (signal[..., 0] - luma) / (2 - 2 * red)]
    levels = [255 * luma if full else 16 + 219 * luma]
    levels += [128 + (255 if full else 224) * x[::2, ::2] for x in chroma]
    frame = av.VideoFrame(96, 64, "yuv420p" if bits == 8 else "yuv420p10le")
    for plane, values in zip(frame.planes, levels, strict=True):
        rows = np.frombuffer(plane, np.uint8 if bits == 8 else "<u2").reshape(len(values), -1)
        rows[:, : values.shape[1]] = np.rint(values * 2 ** (bits - 8))
    return frame


@pytest.mark.parametrize(
    ("tags", "red", "blue"),
    [
        ((1, 1, 1, 1), 0.2126, 0.0722),
        ((1, 2, 12, 13), 0.2126, 0.0722),
        ((5, 1, 5, 6), 0.299, 0.114),
        ((6, 2, 6, 6), 0.299, 0.114),
        ((9, 1, 9, 14), 0.2627, 0.0593),
    ],
)
def test_colours_are_read_by_their_tags_and_the_overlay_keeps_them(
    predict, tmp_path, tags, red, blue
):
    frame = planes(CHART / 255, red, blue, full=tags[1] == 2)
    video = encode(tmp_path / "a.mp4", [frame], **dict(zip(TAGS, tags, strict=True)))
    run(*predict(video, tmp_path, "--overlay"))
    assert tags_of(tmp_path / "a/overlay.mp4") == tags_of(video) == tags
    for path in (video, tmp_path / "a/overlay.mp4"):
        np.testing.assert_allclose(swatches(next(read_frames(path))), SWATCHES[0], atol=5)


def in_hdr(transfer):
    """CHART as ITU-R BT.2408 puts it into HDR, with white at 203 cd/m²."""
    wide = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
    light = 203 * (CHART / 255) ** 2.4 @ np.transpose(wide)
    if transfer == 16:
        power = (light / 10_000) ** 0.1593017578125
        return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    scene = light / 1000 * (light / 1000 @ [0.2627, 0.6780, 0.0593])[..., None] ** (-0.2 / 1.2)
    bright = 0.17883277 * np.log((12 * scene - 0.28466892).clip(1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)


@pytest.mark.parametrize("transfer", [16, 18], ids=["PQ", "HLG"])
def test_hdr_looks_as_it_should_in_frames_cutouts_and_the_overlay(predict, tmp_path, transfer):
    frame, tags = planes(in_hdr(transfer), 0.2627, 0.0593, bits=10), (9, 1, 9, transfer)
    video = encode(
        tmp_path / "a.mov",
        [frame],
        pixels="yuv420p10le",
        options={"qp": "1"},
        **dict(zip(TAGS, tags, strict=True)),
    )
    run("frames", video, "--out", tmp_path / "frames")
    run(*predict(video, tmp_path / "none", "--overlay"))
    run(*predict(video, tmp_path / "all", "--cutouts", sure=True))
    assert tags_of(tmp_path / "none/a/overlay.mp4") == (1, 1, 1, 1)
    for picture in (
        load(tmp_path / "frames/a/00000.png"),
        load(tmp_path / "all/a/cutouts/00000.png")[..., :3],
        next(read_frames(tmp_path / "none/a/overlay.mp4")),
    ):
        np.testing.assert_allclose(swatches(picture), SWATCHES[0], atol=6)


def add_clean_aperture(path, *numbers):
    """Into the sample entry, whose parents all grow. The file's last box must be `moov`."""
    content = bytearray(path.read_bytes())
    clap = struct.pack(">I4s8i", 40, b"clap", *(x for number in numbers for x in (number, 1)))
    place = content.rindex(b"moov")
    for name in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        place = content.index(name, place)
        struct.pack_into(
            ">I", content, place - 4, int.from_bytes(content[place - 4 : place], "big") + 40
        )
    path.write_bytes(content[: place + 82] + clap + content[place + 82 :])


@pytest.mark.parametrize("rotation", [0, 90])
def test_the_clean_aperture_is_what_is_seen(predict, tmp_path, rotation):
    video = save_video(tmp_path / "data/videos/a.mov", moving(2), "libx264", rotation)
    stored = np.rot90(next(read_frames(video)), -rotation // 90)
    add_clean_aperture(video, 80, 48, -4, 2)
    shown = np.rot90(stored[10:58, 4:84], rotation // 90)
    run("frames", video, "--out", tmp_path / "frames")
    np.testing.assert_array_equal(load(tmp_path / "frames/a/00000.png"), shown)
    save(tmp_path / "data/masks/a/0.png", np.rot90(box(0)[10:58, 4:84], rotation // 90))
    run("check", tmp_path / "data", "--out", tmp_path / "sheet.html")
    run(*predict(video, tmp_path, "--overlay"))
    assert next(read_frames(tmp_path / "a/overlay.mp4")).shape == shown.shape


def test_a_gif_is_a_clip_for_every_command(predict, trained, tmp_path):
    data = boxes(tmp_path / "data", {"0": box(0)}, "dog", length=2)
    first, *rest = map(Image.fromarray, moving(20))
    save(data / "videos/cat.GIF", first, save_all=True, append_images=rest, duration=40)
    for index in (0, 10, 19):
        save(data / f"masks/cat/{index}.png", box(index))
    assert "Frames: 22" in run("check", data, "--out", tmp_path / "sheet.html")[0]
    run("label", data, "--weights", trained / "labeler.safetensors", "--out", tmp_path / "labels")
    run(*predict(data / "videos", tmp_path / "maps", "--overlay"))
    run("frames", data, "--every", 1, "--out", tmp_path / "frames")
    for folder in ("labels", "maps", "frames"):
        assert len(list(tmp_path.glob(f"{folder}/cat/*.png"))) == 20
    assert times(tmp_path / "maps/cat/overlay.mp4")[0] == list(range(0, 800, 40))
    assert "cat" in run("evaluate", tmp_path / "maps", "--truth", data)[0]


def test_a_stray_picture_hides_no_clip_and_is_no_frame(predict, tmp_path):
    expected = {f"{name}/{index}.png" for name in ("cat", "dog") for index in range(3)}
    for name in (*expected, "folder.jpg", "dog/cover.jpg"):
        save(tmp_path / "footage" / name, noise())
    _, err = run(*predict(tmp_path / "footage", tmp_path / "out"))
    assert set(visible(tmp_path / "out")) == expected
    assert "folder.jpg" in err
    assert "cover.jpg" in err


def test_frames_beside_a_folder_of_frames_are_a_clip_too(predict, tmp_path):
    for name in ("1.jpg", "2.jpg", "later/1.jpg", "masks/1.png"):
        save(tmp_path / "cat" / name, noise())
    run(*predict(tmp_path / "cat", tmp_path / "out"))
    assert set(visible(tmp_path / "out")) == {"cat/1.png", "cat/2.png", "later/1.png"}
    assert len(list(read_frames(tmp_path / "cat"))) == 2


def test_pictures_of_other_proportions_are_not_one_shot(tmp_path):
    pictures = [noise(), noise(seed=1), noise(48, 64), noise(seed=2)]
    pairs = [[id(x) for x in pair] for _, _, pair in flow.frame_pairs(pictures)]
    assert pairs == [[id(pictures[i]) for i in x] for x in ((0, 1), (0, 1), (2, 2), (3, 3))]
    for index, picture in enumerate(pictures):
        save(tmp_path / f"videos/a/{index}.png", picture)
    save(tmp_path / "masks/a/0.png", box(0)[:48, :64])
    assert "differ in size" in refused("check", tmp_path, "--out", tmp_path / "sheet.html")


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [("a", None, None), ("a.mov", "png", "rgba"), ("a.webm", "libvpx-vp9", "yuva420p")],
)
def test_a_cutout_is_no_more_opaque_than_its_source(predict, tmp_path, name, codec, pixels):
    alpha = np.uint8([[0, 100, 255]]).repeat(64, 0).repeat(32, 1)
    frames = [np.dstack([picture, alpha]) for picture in moving(2)]
    if codec:
        encode(tmp_path / name, frames, codec=codec, pixels=pixels, options={"lossless": "1"})
    for index, frame in enumerate([] if codec else frames):
        save(tmp_path / f"a/{index:05d}.png", frame)
    run(*predict(tmp_path / name, tmp_path / "out", "--cutouts", sure=True))
    np.testing.assert_array_equal(load(tmp_path / "out/a/cutouts/00001.png")[..., 3], alpha)
