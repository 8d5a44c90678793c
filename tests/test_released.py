"""`full` with `released`, against values that the authors' own code computed."""

import csv
import json
import runpy
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from tests.support import relative_l2
from torch_ref.backend import Backend
from ugpl.backends.trainer import Trainer
from ugpl.models.registry import SPECS, preset, stage_spec
from weights_convert.authors import authors_name

CONFIG = preset("full", "released")
KINDS = {"labeler": "matching", "saliency": "two_stream", "discriminator": "discriminator"}
# The name under which each of a batch's arrays was seeded, where it is not the array's own.
SEEDED_AS = {"mask": "frame", "label": "unlabelled"}


@pytest.fixture(scope="module")
def seeded(reference):
    return SimpleNamespace(**runpy.run_path(str(reference / "released/seeded.py")))


def seeded_weights(seeded, backend, network):
    shapes = backend.outline(SPECS[KINDS[network]], CONFIG).shapes
    return {
        name: seeded.weight(authors_name(KINDS[network], name), x) for name, x in shapes.items()
    }


@pytest.mark.parametrize("network", ["labeler", "saliency", "discriminator"])
def test_tensors_are_the_authors(reference, backend, network):
    with (reference / f"released/{network}.tsv").open() as table:
        theirs = {
            row["name"]: row["shape"]
            for row in csv.DictReader(table, delimiter="\t")
            if "num_batches" not in row["name"] and not row["name"].startswith("module.fc.")
        }
    shapes = backend.outline(SPECS[KINDS[network]], CONFIG).shapes
    assert len(shapes) == len(theirs)
    assert {
        authors_name(KINDS[network], n): "x".join(map(str, s)) for n, s in shapes.items()
    } == theirs


@pytest.mark.parametrize(
    ("network", "file", "outputs"),
    [
        ("labeler", "labeler", ["aux", "main"]),
        ("saliency", "saliency", ["rgb", "flow", "fused"]),
        ("discriminator", "saliency", ["discriminator"]),
    ],
)
@pytest.mark.slow
def test_outputs(reference, seeded, backend, network, file, outputs):
    model = backend.build(SPECS[KINDS[network]], CONFIG)
    backend.prepare(model, seeded_weights(seeded, backend, network), training=False)

    def image(name):
        picture = backend.runtime.to_device(seeded.images(name), "cpu")
        return backend.find("networks.layers.normalize")(picture)

    def mask(name):
        picture = backend.runtime.to_device(seeded.masks(name), "cpu")
        return backend.find("networks.layers.unit_range")(picture)

    inputs = {
        "labeler": [image("reference"), mask("reference"), image("frame")],
        "saliency": [image("frame"), image("flow")],
        "discriminator": [mask("frame")],
    }[network]
    forward = backend.runtime.compile_graph(model, backend.compiled)
    results = forward(*inputs)
    expected = np.load(reference / f"released/{file}_outputs.npz")
    for name, result in zip(outputs, results if len(outputs) > 1 else [results], strict=True):
        error = relative_l2(backend.runtime.to_numpy(result), expected[name])
        print(f"{backend.name} {name}: {error:.1e}")
        assert error < 1e-4, name


@pytest.fixture
def float64():
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("stage", ["labeler", "saliency"])
@pytest.mark.slow
def test_four_steps_in_float64(reference, seeded, float64, stage):
    backend = Backend("cpu")
    start = {
        network: seeded_weights(seeded, backend, network)
        for network in stage_spec(CONFIG, stage).with_adversary
    }
    trainer = Trainer(backend, CONFIG, stage, start)
    rates = {stage: getattr(CONFIG, stage).rate, "discriminator": CONFIG.discriminator_rate}
    steps = json.loads((reference / f"released/{stage}_steps.json").read_text())
    assert [step["kind"] for step in steps] == ["still", "video", "video", "still"]
    worst = 0
    for number, step in enumerate(steps):
        batch = {}
        for field in trainer.spec.steps[step["kind"]].inputs:
            draw = seeded.masks if field.endswith(("mask", "label")) else seeded.images
            name = SEEDED_AS.get(field, field).removesuffix("_mask").replace("_", " ")
            batch[field] = draw(f"{name} {number}")
        trainer.step(step["kind"], batch, rates)
        (losses,) = trainer.read_metrics()
        assert losses["loss"] == pytest.approx(step["loss"], rel=1e-6)
        if "discriminator_loss" in step:
            assert losses["discriminator"] == pytest.approx(step["discriminator_loss"], rel=1e-6)
        for network, weights in trainer.weights().items():
            assert len(weights) == len(step[network])
            for name, value in weights.items():
                key = authors_name(KINDS[network], name)
                expected = step[network][key]
                found = seeded.fingerprint(key, value - start[network][name])
                error = np.abs(np.subtract(found, expected)).max()
                assert error <= 1e-6 * expected[0], (number, key)
                worst = max(worst, error / (expected[0] or 1))
    print(f"{stage}: worst fingerprint {worst:.1e}")
