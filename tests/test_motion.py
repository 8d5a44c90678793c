"""`dino`'s motion input, and its averaging along the flow."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import disc, save
from ugpl.data.clips import Clip
from ugpl.models.dino import motion, views
from ugpl.models.dino.motion import Link, Moment
from ugpl.models.dino.steadying import steadied

SIDE = 168


def texture(seed, side=400):
    coarse = np.random.default_rng(seed).integers(0, 256, (side // 8, side // 8, 3), np.uint8)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)


def scene(index, pan, walk):
    frame = texture(0)[:126, 50 + pan * index :][:, :224].copy()
    frame[40:80, 80 + walk * index :][:, :40] = texture(1)[:40, :40]
    return frame


def moments_of(folder, frames):
    files = tuple(save(folder / f"{i}.png", x) for i, x in enumerate(frames))
    return list(motion.moments(Clip("a", folder, files, length=len(files)), SIDE))


@pytest.mark.parametrize(("pan", "walk"), [(0, 3), (3, 0), (-4, 2)])
def test_the_camera_is_taken_out_of_the_motion(tmp_path, pan, walk):
    for moment in moments_of(tmp_path, [scene(i, pan, walk) for i in range(3)]):
        pixels = moment.residual * 224
        assert np.median(pixels[26:34, 48:56], (0, 1)) == pytest.approx(
            [walk + pan, 0] * 2, abs=0.3
        )
        assert np.median(np.abs(pixels[:12])) < 0.1


def test_a_still_scene_has_no_motion(tmp_path):
    for moment in moments_of(tmp_path, [scene(0, 0, 0)] * 2):
        assert (motion.encoded(moment.residual) == 128).all()


def test_nothing_is_linked_across_a_cut(tmp_path):
    frames = [scene(0, 1, 1), scene(1, 1, 1), texture(5)[:126, :224], texture(5)[:200, :100]]
    links = [(bool(x.before), bool(x.after)) for x in moments_of(tmp_path, frames)]
    assert links == [(False, True), (True, False), (False, False), (False, False)]


def chain(length, shift=0.0):
    ones, residual = np.ones((4, 40), np.float32), np.zeros((4, 40, 4), np.float32)
    before, after = (Link(np.dstack([x * ones, 0 * ones]), ones) for x in (-shift, shift))
    return [
        Moment(i, (40, 4), ones, before if i else None, after if i < length - 1 else None, residual)
        for i in range(length)
    ]


@given(st.lists(st.floats(-8, 8), min_size=1, max_size=30), st.integers(1, 8))
def test_steadying_is_a_weighted_mean_of_the_frames_around(values, reach):
    moments = chain(len(values))
    maps = [np.full((4, 40), x, np.float32) for x in values]
    found = list(steadied(zip(moments, maps, strict=True), 0.5, reach))
    assert [x.position for x, _ in found] == list(range(len(values)))
    for index, (_, mean) in enumerate(found):
        seen = values[: (index // reach + 2) * reach]
        weights = 0.5 ** np.abs(np.arange(len(seen)) - index)
        assert mean == pytest.approx(np.average(seen, weights=weights), abs=1e-4)


def test_a_frame_without_a_map_takes_its_neighbours_along_the_flow():
    bars = [np.tile(np.arange(40) // 5 == 1 + i, (4, 1)).astype(np.float32) for i in range(5)]
    given = [x if i % 4 == 0 else None for i, x in enumerate(bars)]
    found = steadied(zip(chain(5, shift=5), given, strict=True), 0.8, 4)
    assert np.allclose([x for _, x in found], bars)


@given(st.integers(0, 999), st.integers(1, 90), st.integers(1, 90), st.integers(0, 60))
def test_views_keep_the_mask_on_the_object(seed, width, height, radius):
    mask = disc(width, height, width // 3, height // 3, radius)
    random = np.random.default_rng(seed)
    for look in views.looks(random, np.dstack([mask] * 3), mask, 56, 3, pastes=True):
        assert look.picture.shape == (3, 56, 56) and look.mask.shape == (1, 56, 56)
        if (look.mask == 255).any() and (look.mask == 0).any():
            assert (
                look.picture[:1][look.mask == 255].mean() > look.picture[:1][look.mask == 0].mean()
            )
