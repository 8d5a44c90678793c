import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from tests.support import disc, noise, save
from ugpl.data.masks import Mask
from ugpl.errors import UgplError

FIRST, SECOND = disc() > 0, disc(x=50, y=34, radius=8) > 0
BOTH = FIRST | SECOND
INDICES = (FIRST + 2 * SECOND).astype(np.uint8)
WHITE = np.uint8(255) * BOTH


def read_mask(path):
    return Mask((path,)).read()


def painted(*colours):
    return np.uint8(colours)[INDICES]


def palette(*colours):
    image = Image.fromarray(INDICES)
    image.putpalette(np.ravel(colours).tolist())
    return image


ENCODINGS = {
    "0 and 255": WHITE,
    "0 and 1": BOTH.astype(np.uint8),
    "one bit": BOTH,
    "indices": INDICES,
    "grey objects": painted(0, 128, 255),
    "16-bit indices": INDICES.astype(np.uint16),
    "16-bit white": np.uint16(65535) * BOTH,
    "palette": palette([0, 0, 0], [128, 0, 0], [0, 128, 0]),
    "palette with white first": palette([0, 0, 0], [255, 255, 255], [255, 0, 0]),
    "black palette": palette([0, 0, 0], [0, 0, 0], [0, 0, 0]),
    "palette without black": palette([68, 1, 84], [253, 231, 37], [33, 145, 140]),
    "video range": painted(16, 235, 235),
    "RGB": painted([0, 0, 0], [255, 255, 255], [255, 255, 255]),
    "colours on black": painted([0, 0, 0], [0, 0, 90], [250, 200, 0]),
    "colours on white": painted([255, 255, 255], [255, 0, 0], [0, 90, 255]),
    "opaque grey with alpha": np.dstack([WHITE, np.full_like(WHITE, 255)]),
    "black paint on transparency": painted([0, 0, 0, 0], [0, 0, 0, 255], [0, 0, 0, 255]),
    "white under transparency": painted([255, 255, 255, 0], [255] * 4, [255] * 4),
    "translucent paint": painted([0, 0, 0, 0], [255, 0, 0, 128], [0, 255, 0, 128]),
    "cut-out": np.dstack([noise(), WHITE]),
    "transparent margin": np.dstack([WHITE, np.pad(np.full((46, 62), 255, np.uint8), 1)]),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_gives_the_same_mask(tmp_path, encoding):
    mask = read_mask(save(tmp_path / "mask.png", ENCODINGS[encoding]))
    assert mask.dtype == np.uint8
    np.testing.assert_array_equal(mask, WHITE)


@pytest.mark.parametrize("value", [0, 255])
@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "P"])
def test_empty_and_full_masks_stay_so(tmp_path, value, mode):
    image = Image.new("L", (9, 7), value).convert(mode)
    assert (read_mask(save(tmp_path / "mask.png", image)) == value).all()


@pytest.mark.parametrize("encoding", ["0 and 255", "RGB", "grey objects", "colours on white"])
@pytest.mark.parametrize("quality", [60, 95])
@pytest.mark.parametrize("name", ["mask.jpg", "mask.webp"])
def test_lossy_files_leave_no_halo(tmp_path, encoding, quality, name):
    mask = read_mask(save(tmp_path / name, ENCODINGS[encoding], quality=quality))
    kernel = np.ones((3, 3), np.uint8)
    assert not mask[cv2.dilate(WHITE, kernel) == 0].any()
    assert mask[cv2.erode(WHITE, kernel) > 0].all()


@given(blur=st.floats(0.3, 3), radius=st.integers(12, 20), steps=st.sampled_from([4, 16, 255]))
def test_soft_edges_stay_as_they_are(tmp_path_factory, blur, radius, steps):
    smooth = cv2.GaussianBlur(disc(x=32, y=24, radius=radius) / 255, (0, 0), blur)
    soft = np.rint(np.rint(smooth * steps) * 255 / steps).astype(np.uint8)
    path = save(tmp_path_factory.mktemp("soft") / "mask.png", soft)
    np.testing.assert_array_equal(read_mask(path), soft)


@pytest.mark.parametrize("levels", [(90, 90), (100, 255)])
def test_dim_objects_with_smooth_edges_keep_their_size(tmp_path, levels):
    smooth = cv2.GaussianBlur(painted(0, *levels), (3, 3), 0.8)
    found = read_mask(save(tmp_path / "mask.png", smooth)) > 128
    assert found.sum() == pytest.approx(BOTH.sum(), rel=0.08)


def test_a_pseudo_label_that_never_reaches_white_stays_as_it_is(tmp_path):
    label = cv2.GaussianBlur(disc(radius=16) // 255 * 243, (0, 0), 2)
    np.testing.assert_array_equal(read_mask(save(tmp_path / "mask.png", label)), label)


@pytest.mark.parametrize(
    ("picture", "cause"),
    [
        (painted([68, 1, 84], [253, 231, 37], [253, 231, 37]), "no black or transparent"),
        (painted(170, 255, 255), "no black or transparent"),
        (painted(1, 2, 2), "no black or transparent"),
        (noise(), "photograph"),
        (noise() * BOTH[..., None], "photograph"),
    ],
)
def test_an_ambiguous_mask_is_named(tmp_path, picture, cause):
    with pytest.raises(UgplError, match=rf"odd\.png .*{cause}"):
        read_mask(save(tmp_path / "odd.png", picture))


@given(
    indices=arrays(np.uint8, (6, 7), elements=st.integers(0, 3)),
    colours=st.lists(
        st.tuples(*[st.integers(0, 255)] * 3).filter(lambda x: max(x) > 40), min_size=3, max_size=3
    ),
    form=st.sampled_from(["indices", "palette", "colours", "alpha"]),
    suffix=st.sampled_from([".png", ".tif"]),
)
def test_any_objects_in_any_form(tmp_path_factory, indices, colours, form, suffix):
    """On a margin of black that is larger than they are."""
    indices = np.pad(indices, 2).repeat(5, 0).repeat(5, 1)
    table = np.uint8([(0, 0, 0), *colours])
    image = Image.fromarray(indices)
    if form == "palette":
        image.putpalette(table.ravel().tolist())
    elif form != "indices":
        alpha = [np.uint8(255) * (indices > 0)] * (form == "alpha")
        image = Image.fromarray(np.dstack([table[indices], *alpha]))
    path = save(tmp_path_factory.mktemp("forms") / f"mask{suffix}", image)
    np.testing.assert_array_equal(read_mask(path), 255 * (indices > 0))


@pytest.mark.parametrize(
    ("greys", "merged"), [((51, 102, 153, 204, 255), True), ((57, 85, 170, 227, 255), False)]
)
def test_even_greys_are_objects_and_uneven_ones_are_votes(tmp_path, greys, merged):
    stripes = np.pad(np.uint8([greys]), 1).repeat(9, 0).repeat(9, 1)
    found = read_mask(save(tmp_path / "mask.png", stripes))
    np.testing.assert_array_equal(found, 255 * (stripes > 0) if merged else stripes)


def test_many_indices(tmp_path):
    indices = np.arange(60, dtype=np.uint8).reshape(6, 10).repeat(8, 0).repeat(8, 1)
    mask = read_mask(save(tmp_path / "mask.png", indices))
    np.testing.assert_array_equal(mask, 255 * (indices > 0))


@given(levels=st.tuples(st.integers(1, 255), st.integers(1, 255)))
def test_objects_of_any_grey_are_merged_unless_one_could_be_background(tmp_path_factory, levels):
    path = save(tmp_path_factory.mktemp("objects") / "mask.png", painted(0, *levels))
    if min(levels) <= 40 < max(levels) - min(levels):
        with pytest.raises(UgplError, match="looks like the background"):
            read_mask(path)
    else:
        np.testing.assert_array_equal(read_mask(path), WHITE)


@pytest.mark.parametrize(
    ("pattern", "pixels"),
    [
        ("samples/masks/palette-two-objects.png", 14_437),
        ("samples/masks/grey-indices.png", 148_289),
        ("samples/fbms/**/bear02_0001_gt.ppm", 34_777),
        ("davis2016/masks/bear/00077.png", 46_035),
    ],
)
def test_real_masks(reference, pattern, pixels):
    (path,) = (reference / "data").glob(pattern)
    assert (read_mask(path) > 128).sum() == pixels
