import csv
import hashlib
import itertools
import json
import shutil
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from unittest import mock

import mindspore
import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch

from tests.support import QUICK, call, contents, load, refused, run
from torch_ref.backend import Backend
from ugpl.backends.opening import open_backend
from ugpl.backends.trainer import Trainer
from ugpl.config.schema import TRAINED_STAGES
from ugpl.formats import checkpoint
from ugpl.models.initial import moved
from ugpl.models.registry import SPECS, checkpoint_of, preset, stage_spec
from weights_convert.naming import key_table, spares

TORCH = Backend("cpu")
NETWORK_NAMES = (*TRAINED_STAGES, "discriminator")
SUFFIXES = (".safetensors", ".pth", ".ckpt")


def spec_for(network, config):
    return SPECS[network] if network == "discriminator" else stage_spec(config, network)


def made_up(network, recipe="released", shapes=None):
    config, random = preset("tiny", recipe), np.random.default_rng(0)
    spec = spec_for(network.removesuffix(".optimizer"), config)
    shapes = shapes or TORCH.outline(spec, config).shapes
    weights = {name: np.asarray(random.normal(size=x), np.float32) for name, x in shapes.items()}
    return replace(checkpoint_of(spec, config, weights), network=network)


def assert_same(found, expected):
    assert found.description() == expected.description()
    as_bytes = [
        {n: (x.shape, x.tobytes()) for n, x in c.weights.items()} for c in (found, expected)
    ]
    assert as_bytes[0] == as_bytes[1]


def through_every_format(original, folder, names):
    """Each of the six directions once, ending where it began."""
    order = [SUFFIXES[i] for i in (0, 1, 2, 0, 2, 1, 0)]
    paths = [folder / f"{original.network}-{i}{suffix}" for i, suffix in enumerate(order)]
    original.save(paths[0])
    for source, target in itertools.pairwise(paths):
        run("convert", source, target, "--names", "mirror" if target == paths[-1] else names)
    return checkpoint.load(paths[-1], original.network)


@pytest.mark.parametrize("names", ["mirror", "authors"])
@pytest.mark.parametrize("network", NETWORK_NAMES)
def test_round_trips_are_bit_exact(tmp_path, network, names):
    assert_same(through_every_format(made_up(network), tmp_path, names), made_up(network))


@pytest.mark.parametrize("names", ["mirror", "authors"])
@pytest.mark.slow
def test_optimizer_state_round_trips(tmp_path, backend, names):
    start = {network: made_up(network).weights for network in ("saliency", "discriminator")}
    for network, state in (
        Trainer(backend, preset("tiny", "paper"), "saliency", start).optimizer_state().items()
    ):
        original = made_up(f"{network}.optimizer", shapes={n: x.shape for n, x in state.items()})
        assert_same(through_every_format(original, tmp_path, names), original)


@pytest.mark.parametrize("network", NETWORK_NAMES)
def test_the_frameworks_load_the_files_by_themselves(tmp_path, network):
    original = made_up(network)
    original.save(tmp_path / "a.safetensors")
    for mirror, name in ((TORCH, "a.pth"), (open_backend("mindspore", "cpu"), "a.ckpt")):
        run("convert", tmp_path / "a.safetensors", tmp_path / name)
        model = mirror.build(SPECS[original.kind], original)
        if mirror is TORCH:
            model.load_state_dict(torch.load(tmp_path / name), strict=True)
        else:
            mindspore.load_checkpoint(str(tmp_path / name), model, strict_load=True)
        loaded = mirror.read(mirror.runtime.tensors(model))
        assert_same(replace(original, weights=loaded), original)


@pytest.mark.parametrize("network", ["labeler", "saliency", "discriminator"])
def test_the_authors_keys_are_written_in_full(reference, network):
    config = preset("full", "released")
    spec = spec_for(network, config)
    table = key_table(spec.kind, TORCH.outline(spec, config), "authors")
    tensors = {key: np.broadcast_to(np.float32(0), shape) for key, (_, shape) in table.items()}
    tensors |= spares(tensors)
    with (reference / f"released/{network}.tsv").open() as file:
        theirs = {row["name"]: row for row in csv.DictReader(file, delimiter="\t")}
    assert {key: x.dtype.name for key, x in tensors.items()} == {
        k: x["dtype"] for k, x in theirs.items()
    }
    assert all(
        "x".join(map(str, x.shape)) == theirs[k]["shape"] for k, x in tensors.items() if x.ndim
    )


@pytest.mark.parametrize("suffix", [".pth", ".ckpt"])
@pytest.mark.parametrize(
    ("network", "recipe"),
    [*((name, "paper") for name in NETWORK_NAMES), ("labeler", "released"), ("labeler", "guided")],
)
@pytest.mark.slow
def test_a_file_without_metadata_is_recognised(tmp_path, network, recipe, suffix):
    made_up(network, recipe).save(tmp_path / "a.safetensors")
    run("convert", tmp_path / "a.safetensors", tmp_path / f"b{suffix}")
    (tmp_path / f"b{suffix}.json").unlink()
    assert "By its keys" in run("convert", tmp_path / f"b{suffix}", tmp_path / "c.safetensors")[1]
    assert_same(checkpoint.load(tmp_path / "c.safetensors", network), made_up(network, recipe))


@pytest.fixture
def authors_state(trained, tmp_path):
    """A run's saliency network, as the authors' code would have saved it."""
    run("convert", trained / "saliency.safetensors", tmp_path / "theirs.pth", "--names", "authors")
    (tmp_path / "theirs.pth.json").unlink()
    return torch.load(tmp_path / "theirs.pth")


@pytest.mark.slow
def test_predict_takes_the_authors_file(clips, trained, tmp_path, authors_state, backend):
    options = ["--weights", tmp_path / "theirs.pth", "--backend", backend.name, "--device", "cpu"]
    _, err = run("predict", clips / "videos/val-00", "--out", tmp_path / "maps", *options)
    assert "--flow DIR" in err
    for name in contents(trained / "maps"):
        assert (
            np.abs(np.int16(load(tmp_path / "maps" / name)) - load(trained / "maps" / name)).max()
            <= 1
        )


def test_prefixes_and_nesting_do_not_matter(trained, tmp_path, authors_state):
    plain = {key.removeprefix("module."): value for key, value in authors_state.items()}
    expected = checkpoint.load(trained / "saliency.safetensors", "saliency").weights
    optimizer = torch.optim.Adam([torch.zeros(1)]).state_dict()
    optimizer["state"] = {0: {"step": torch.ones(())}}
    beside = {
        "epoch": 3,
        "optimizer": optimizer,
        "args": Namespace(out=Path("a")),
        "s": np.float64(1),
    }
    nested = [
        {key: authors_state, **beside} for key in ("state_dict", "model_state_dict", "model", "net")
    ]
    nested += [{"model": "tiny", "model_state_dict": plain}, {"model": {"state_dict": plain}}]
    nested += [{"ema": {"a": torch.zeros(1)}, "model": plain}]
    for number, state in enumerate([plain, *nested]):
        torch.save(state, tmp_path / "a.PTH", _use_new_zipfile_serialization=bool(number))
        run("convert", tmp_path / "a.PTH", tmp_path / f"{number}.safetensors")
        found = checkpoint.load(tmp_path / f"{number}.safetensors", "saliency")
        assert_same(found, replace(found, weights=expected))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_bfloat16_is_widened(tmp_path, suffix):
    narrow = {k: torch.tensor(x).bfloat16() for k, x in made_up("discriminator").weights.items()}
    source = tmp_path / f"a{suffix}"
    if suffix == ".ckpt":
        open_backend("mindspore", "cpu")
        entries = [
            {"name": name, "data": mindspore.Tensor(x.float().numpy()).to(mindspore.bfloat16)}
            for name, x in narrow.items()
        ]
        mindspore.save_checkpoint(entries, str(source))
    else:
        (torch.save if suffix == ".pth" else safetensors.torch.save_file)(narrow, source)
    run("convert", source, tmp_path / "b.safetensors")
    found = checkpoint.load(tmp_path / "b.safetensors", "discriminator").weights
    np.testing.assert_equal(found, {name: x.float().numpy() for name, x in narrow.items()})


def test_a_whole_file_that_ugpl_cannot_use_is_not_called_damaged(tmp_path):
    file, command = (
        tmp_path / "a.safetensors",
        ("convert", tmp_path / "a.safetensors", tmp_path / "b.pth"),
    )
    safetensors.torch.save_file({"a": torch.zeros(2, dtype=torch.float8_e4m3fn)}, file)
    assert "holds F8_E4M3 tensors" in refused(*command)
    network = made_up("saliency")
    for section in (None, "method", "architecture"):
        described = network.description()
        (described[section] if section else described)["depth_input"] = True
        safetensors.numpy.save_file(network.weights, file, {"ugpl": json.dumps(described)})
        assert "the setting depth_input, which this version of ugpl lacks" in refused(*command)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_bad_files_are_named_and_nothing_is_written(tmp_path, authors_state):
    def message(state, name="bad.pth"):
        if isinstance(state, bytes):
            (tmp_path / name).write_bytes(state)
        else:
            torch.save(state, tmp_path / name)
        found = refused("convert", tmp_path / name, tmp_path / "out/a.ckpt")
        assert not (tmp_path / "out").exists()
        return found

    key = "module.fusion.spa_att3.bias"
    assert "lacks fusion.spa_att3.bias" in message(
        {k: x for k, x in authors_state.items() if k != key}
    )
    assert "misshapen fusion.spa_att3.bias" in message(authors_state | {key: torch.zeros(2)})
    assert "unknown extra" in message(authors_state | {"extra": torch.zeros(2)})
    assert "no network that ugpl knows" in message({"stranger": torch.zeros(2)})
    assert "several state dicts: G, D" in message({"G": authors_state, "D": authors_state})
    assert "Python objects" in message({"weights": Trap(tmp_path / "sprung")})
    assert not (tmp_path / "sprung").exists()
    whole = (tmp_path / "theirs.pth").read_bytes()
    assert "is a PyTorch file" in message(whole, "renamed.ckpt")
    assert "truncated" in message(whole[:-100])
    assert "empty" in message(b"")
    run("convert", tmp_path / "theirs.pth", tmp_path / "whole.ckpt")
    assert "truncated" in message((tmp_path / "whole.ckpt").read_bytes()[:-100], "cut.ckpt")
    assert "exists already" in refused("convert", tmp_path / "theirs.pth", tmp_path / "whole.ckpt")


def test_the_authors_labeler_cannot_lose_its_gate(tmp_path):
    made_up("labeler", "paper").save(tmp_path / "a.safetensors")
    run("convert", tmp_path / "a.safetensors", tmp_path / "a.pth", "--names", "authors")
    (tmp_path / "a.pth.json").unlink()
    assert "lacks gate.weight" in refused("convert", tmp_path / "a.pth", tmp_path / "b.ckpt")


def test_a_format_needs_only_its_own_framework(trained, tmp_path, monkeypatch):
    for module in ("ugpl.api.convert", "ugpl.backends.opening", "weights_convert.formats"):
        monkeypatch.setattr(f"{module}.find_spec", lambda name: name == "mindspore")
    source = trained / "labeler.safetensors"
    run("convert", source, tmp_path / "a.ckpt")
    assert json.loads((tmp_path / "a.ckpt.json").read_text())["network"] == "labeler"
    assert "needs PyTorch" in refused("convert", source, tmp_path / "a.pth")
    assert set(contents(tmp_path)) == {"a.ckpt", "a.ckpt.json"}


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_torchvision_resnet(clips, trained, tmp_path, suffix):
    stream = checkpoint.load(trained / "pretrain.safetensors", "pretrain").weights
    resnet = moved(stream, "trunk.resnet.", "")
    state = {name: torch.tensor(x) for name, x in resnet.items()} | {"fc.bias": torch.zeros(9)}
    torch.save(state, tmp_path / "torchvision.pth")
    run("convert", tmp_path / "torchvision.pth", tmp_path / f"a{suffix}")
    options = ["--imagenet", tmp_path / f"a{suffix}", "--labeler.rate", 0, "--until", "labeler"]
    run("train", "--data", clips, "--out", tmp_path / "run", *QUICK, *options)
    weights = checkpoint.load(tmp_path / "run/labeler.safetensors", "labeler").weights
    np.testing.assert_array_equal(weights["encoder.trunk.resnet.bn1.weight"], resnet["bn1.weight"])


def test_init_starts_stages_from_checkpoints(clips, trained, tmp_path):
    run("convert", trained / "pretrain.safetensors", tmp_path / "theirs.pth", "--names", "authors")
    (tmp_path / "theirs.pth.json").unlink()
    labeler = shutil.copy(trained / "labeler.safetensors", tmp_path)
    command = ["train", "--data", clips, *QUICK, "--labeler.rate", 0, "--saliency.rate", 0]
    run(*command, "--init", tmp_path / "theirs.pth", labeler, "--out", tmp_path / "run")

    def tensor(folder, network, name):
        return checkpoint.load(folder / f"{network}.safetensors", network).weights[name].tolist()

    new = tmp_path / "run"
    assert tensor(new, "saliency", "rgb.head.logit.weight") == tensor(
        trained, "pretrain", "head.logit.weight"
    )
    assert tensor(new, "labeler", "merge.conv.weight") == tensor(
        trained, "labeler", "merge.conv.weight"
    )
    assert "another run" in refused(*command, "--init", labeler, "--out", new)
    misfit = refused(*command, "--init", labeler, "--recipe", "released", "--out", tmp_path / "b")
    assert "--recipe paper" in misfit


@pytest.mark.parametrize("name", ["timm/resnet18.tv_in1k", "someone/resnet"])
def test_a_download_is_checked_against_its_digest(clips, trained, tmp_path, monkeypatch, name):
    stream = checkpoint.load(trained / "pretrain.safetensors", "pretrain").weights
    content = safetensors.numpy.save(moved(stream, "trunk.resnet.", ""))
    blob, link = tmp_path / hashlib.sha256(content).hexdigest(), tmp_path / "model.safetensors"
    link.symlink_to(blob)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_: link)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    command = ("train", "--data", clips, "--imagenet", name, "--until", "labeler", *QUICK)
    blob.write_bytes(content[:-4] + b"spam")
    assert "does not have the SHA-256 digest" in refused(*command, "--out", tmp_path / "run")
    blob.write_bytes(content)
    assert call([*command, "--out", tmp_path / "run"])[0] == name.startswith("timm")  # is pinned


def test_an_unreachable_hub_suggests_a_mirror(clips, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.hf_hub_download", mock.Mock(side_effect=ConnectionError))
    assert "HF_ENDPOINT" in refused(
        "train", "--data", clips, "--imagenet", "a/b", "--out", tmp_path, *QUICK
    )
