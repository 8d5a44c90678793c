from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import disc, refused, save, train_command
from ugpl.data.clips import Clip
from ugpl.data.masks import Mask
from ugpl.models.initial import initial_weights
from ugpl.models.registry import SPECS, preset
from ugpl.models.sampling import TrainingSet
from ugpl.models.spec import Start
from ugpl.training.batches import Batches
from ugpl.training.schedule import rate_factor, total_steps


class Numbered:
    """A cache whose frames are filled with their clip's number and their position."""

    def get(self, frame, *names):
        clip, index = frame
        held = {
            "flow": np.full((48, 64, 2), (127, 0), np.int8),
            "mask": disc(x=14),
            "frame": np.dstack(
                [np.full((48, 64, 2), (int(clip.name), index), np.uint8), disc(x=14)]
            ),
        }
        return [held[name] for name in names]


def batches(stage, lengths, recipe="paper", size=3, stills=(), seed=0):
    config = replace(preset("tiny", recipe), seed=seed)
    config = replace(config, **{stage: replace(getattr(config, stage), batch=size)})
    clips = [
        Clip(str(number), Path(), masks=dict.fromkeys(range(0, length, 5)), length=length)
        for number, length in enumerate(lengths)
    ]
    return Batches(stage, TrainingSet(config, clips, list(stills), Numbered(), None))


def identities(pictures):
    return [tuple(picture[:2, 0, 0].tolist()) for picture in pictures]


LENGTHS = st.lists(st.integers(1, 30), min_size=1, max_size=3)


@given(LENGTHS, st.integers(2, 5), st.integers(0, 2))
def test_a_labeler_epoch_labels_each_mask_from_a_near_one(lengths, size, epoch):
    source = batches("labeler", lengths, size=size)
    seen = []
    for step in range(epoch * source.epoch_steps, (epoch + 1) * source.epoch_steps):
        _, batch = source(step)
        seen += identities(batch["frame"])
        pairs = zip(identities(batch["frame"]), identities(batch["reference"]), strict=True)
        for (clip, index), (other_clip, other) in pairs:
            assert clip == other_clip
            assert abs(index - other) in ((5, 10) if lengths[clip] > 5 else (0,))
    wanted = [(clip, i) for clip, length in enumerate(lengths) for i in range(0, length, 5)]
    assert sorted(seen[: len(wanted)]) == wanted
    assert len(seen) - len(wanted) < size


@pytest.fixture(scope="module")
def stills(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stills")
    return [(save(folder / "image.png", disc()), Mask((save(folder / "mask.png", disc()),)))]


@given(length=st.integers(2, 40), recipe=st.sampled_from(["paper", "released"]))
def test_a_saliency_epoch_passes_over_half_of_the_labels(stills, length, recipe):
    source = batches("saliency", [length], recipe, stills=stills)
    epoch = [source(source.epoch_steps + offset) for offset in range(source.epoch_steps)]
    still_steps = [offset for offset, (kind, _) in enumerate(epoch) if kind == "still"]
    assert still_steps == (list(range(0, len(epoch), 3)) if recipe == "released" else [])
    video = [batch for kind, batch in epoch if kind == "video"]
    unlabelled = {index for batch in video for _, index in identities(batch["unlabelled"])}
    assert sorted(unlabelled) == [i for i in range(length) if i % 5][::2]
    assert all(index % 5 == 0 for batch in video for _, index in identities(batch["frame"]))


@pytest.mark.parametrize(
    ("recipe", "flipped"), [("paper", [0, 209, 255]), ("released", [255, 0, 0])]
)
def test_frame_mask_and_flow_flip_together(recipe, flipped):
    _, batch = batches("saliency", [20], recipe, size=12)(0)
    np.testing.assert_array_equal(batch["frame"][:, 2:], batch["mask"])
    on_right = [mask[..., 32:].sum() > mask[..., :32].sum() for mask in batch["mask"]]
    assert 0 < sum(on_right) < 12
    assert batch["flow"][:, :, 0, 0].tolist() == [flipped if x else [255, 0, 0] for x in on_right]


def test_a_batch_depends_only_on_seed_and_step():
    used = batches("labeler", [30])
    for step in range(7):
        used(step)
    frame = used(7)[1]["frame"]
    np.testing.assert_array_equal(batches("labeler", [30])(7)[1]["frame"], frame)
    assert not np.array_equal(batches("labeler", [30], seed=1)(7)[1]["frame"], frame)


@pytest.mark.parametrize(
    ("recipe", "stage", "epochs", "rates"),
    [
        ("paper", "pretrain", 60, {29: 1e-2, 30: 1e-3}),
        ("paper", "labeler", 70, {24: 5e-3, 25: 5e-4, 50: 5e-5}),
        ("released", "labeler", 70, {34: 5e-3, 35: 5e-4, 55: 5e-5}),
        ("paper", "saliency", 50, {0: 1.5e-2, 20: 1.5e-3, 49: 1.5e-4}),
    ],
)
def test_the_papers_schedules(recipe, stage, epochs, rates):
    schedule = getattr(preset("full", recipe), stage)
    assert total_steps(schedule, 7) == 7 * epochs
    for epoch, rate in rates.items():
        assert schedule.rate * rate_factor(schedule, 7 * epoch, 7) == pytest.approx(rate)


def test_where_each_stage_starts(backend):
    config = preset("tiny", "paper")

    def start(kind, **sources):
        shapes = backend.outline(SPECS[kind], config).shapes
        weights = initial_weights(SPECS[kind], shapes, 0, sources)
        assert {name: x.shape for name, x in weights.items()} == shapes
        return weights

    imagenet, pretrained = (
        {name: np.full_like(x, value) for name, x in start(kind).items()}
        for kind, value in (("resnet", 1), ("stream", 2))
    )
    saliency, labeler, guided = (
        start(kind, resnet=imagenet, stream=pretrained)
        for kind in ("two_stream", "matching", "guided")
    )
    assert (guided["resnet.layer3.0.conv1.weight"] == 2).all()
    assert not guided["resnet.prior.weight"].any()
    assert all((x == 2).all() for name, x in saliency.items() if name.startswith("rgb."))
    assert all((x == 2).all() for name, x in labeler.items() if name.startswith("encoder.trunk."))
    assert (saliency["flow.trunk.resnet.conv1.weight"] == 1).all()
    assert labeler["merge.conv.weight"].std() == pytest.approx(0.01, rel=0.05)
    assert saliency["head.blocks.0.conv.weight"].std() == pytest.approx((2 / 288) ** 0.5, rel=0.05)


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        (Start("stream", "backbone.", "encoder.trunk."), "lacks encoder.trunk.resnet"),
        (Start("stream", "trunk.", "encoder."), "lacks encoder.trunk.resnet"),
        (Start("stream", "trunk.", "backbone."), "has no backbone."),
    ],
)
def test_pretrained_keys_that_miss_stop_the_run_first(clips, tmp_path, monkeypatch, start, cause):
    monkeypatch.setitem(SPECS, "matching", replace(SPECS["matching"], starts=(start,)))
    assert cause in refused(*train_command(clips, tmp_path / "run"))
    assert not (tmp_path / "run").exists()
