import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import noise
from ugpl.data import flow
from ugpl.errors import UgplError


def colour(across, down, **options):
    return flow.picture(np.int8([[[across, down]]]), **options)[0, 0].tolist()


def test_the_colour_wheel():
    assert colour(0, 0) == [255, 255, 255]
    assert colour(127, 0) == [255, 0, 0]
    assert colour(-127, 0) == [0, 209, 255]
    assert colour(0, 127) == pytest.approx([255, 229.5, 0], abs=0.5)
    assert colour(0, -127) == pytest.approx([88, 0, 255], abs=1)


@given(st.integers(-89, 89), st.integers(-89, 89))
def test_reversing_gives_the_colour_of_the_opposite_motion(across, down):
    assert colour(across, down, reverse_x=True) == colour(-across, down)


def test_flow_points_to_the_next_frame():
    first = cv2.resize(noise(16, 12), (128, 96), interpolation=cv2.INTER_CUBIC)
    motion = flow.estimate(first, np.roll(first, 3, axis=1), side=64)
    across, down = np.median(motion, axis=(0, 1))
    assert across > 60
    assert abs(down) < 5


def test_a_still_scene_stays_white():
    frame = cv2.resize(noise(40, 30), (448, 336), interpolation=cv2.INTER_CUBIC)
    grainy = (frame + np.random.default_rng(0).normal(0, 2, frame.shape)).clip(0, 255)
    assert flow.picture(flow.estimate(frame, frame, 224)).min() == 255
    assert flow.picture(flow.estimate(frame, grainy.astype(np.uint8), 224)).mean() > 245


@pytest.mark.parametrize(
    ("frames", "pairs"), [("a", ["aa"]), ("ab", ["ab", "ab"]), ("abc", ["ab", "bc", "bc"])]
)
def test_the_last_frame_repeats_the_flow_before_it(frames, pairs):
    pictures = (np.full((2, 2), letter) for letter in frames)
    found = [(i, x[0, 0], a[0, 0] + b[0, 0]) for i, x, (a, b) in flow.frame_pairs(pictures)]
    assert found == list(zip(range(len(frames)), frames, pairs, strict=True))


def test_flo_files(tmp_path):
    path = tmp_path / "0.flo"
    vectors = np.zeros((6, 8, 2), np.float32)
    vectors[1, 2], vectors[3, 4], vectors[5, 5] = (4, 0), (0, -1), (1e10, 1e10)
    cv2.writeOpticalFlow(str(path), vectors)
    motion = flow.read_flow(path, side=64)
    assert motion[[1, 3, 5], [2, 4, 5]].tolist() == [[127, 0], [0, -32], [0, 0]]
    path.write_bytes(path.read_bytes()[:-4])
    with pytest.raises(UgplError, match="truncated"):
        flow.read_flow(path, side=64)
