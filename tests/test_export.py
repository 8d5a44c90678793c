import numpy as np
import pytest

from tests.support import load, refused, run
from torch_ref import export as torch_export
from ugpl.api.convert import EXPORTERS
from ugpl.data import flow
from ugpl.data.images import network_input, output_map


@pytest.mark.parametrize("network", ["saliency", "labeler"])
def test_the_exported_file_repeats_the_runs_map(clips, trained, tmp_path, backend, network):
    suffix = next(suffix for suffix, name in EXPORTERS.items() if name == backend.name)
    target = tmp_path / f"net.v1{suffix}"
    run("export", trained / f"{network}.safetensors", target)
    assert list(tmp_path.iterdir()) == [target]
    assert "exists already" in refused("export", trained / f"{network}.safetensors", target)
    name, folder = ("val-00", "maps") if network == "saliency" else ("train-00", "labels")
    first, second, third = (load(clips / f"videos/{name}/0000{i}.png") for i in range(3))
    if network == "saliency":
        pictures = {"frame": second, "flow": flow.picture(flow.estimate(second, third, 64))}
    else:
        mask = load(clips / f"masks/{name}/00000.png")
        pictures = {"reference": first, "reference_mask": mask, "frame": second}
    inputs = {
        key: network_input(x, 64)[None].astype(np.float32, "C") for key, x in pictures.items()
    }
    found = output_map(backend.find("export.load_exported")(target)(**inputs)[0], (128, 96))
    assert np.abs(np.int16(found) - load(trained / folder / name / "00001.png")).max() <= 1


def test_a_wrong_export_is_not_kept(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(torch_export.Deployed, "forward", lambda _, frame, flow: frame[:, :1] / 255)
    assert "not kept" in refused("export", trained / "saliency.safetensors", tmp_path / "a.onnx")
    assert list(tmp_path.iterdir()) == []


def test_only_predictors_are_exported(trained, tmp_path):
    message = refused("export", trained / "discriminator.safetensors", tmp_path / "a.onnx")
    assert "saliency, labeler" in message


@pytest.mark.parametrize("batch", [1, 3])
def test_predict_runs_an_export_of_any_batch(clips, trained, tmp_path, backend, batch):
    suffix = next(suffix for suffix, name in EXPORTERS.items() if name == backend.name)
    target = tmp_path / f"net{suffix.upper()}"
    run("export", trained / "saliency.safetensors", target, "--batch", batch)
    pictures = dict.fromkeys(("frame", "flow"), np.zeros((batch, 3, 64, 64), np.float32))
    assert len(backend.find("export.load_exported")(target)(**pictures)) == batch
    run("predict", clips, "--split", "val", "--weights", target, "--out", tmp_path / "maps")
    run("compare", trained, tmp_path / "maps", "--out", tmp_path / "page.html")
    assert "saliency (two_stream)" in run("inspect", target)[0]


def test_a_mindir_file_that_cannot_run_is_refused(clips, trained, tmp_path):
    def message(file, *more):
        return refused("predict", clips, "--weights", file, "--out", tmp_path / "maps", *more)

    run("export", trained / "labeler.safetensors", file := tmp_path / "a.mindir")
    assert "holds the labeler" in message(file)
    assert "Drop --backend" in message(file, "--backend", "torch")
    file.write_bytes(file.read_bytes()[:1000])
    assert "truncated" in message(file)
    assert "at most 64" in refused("export", tmp_path / "b.mindir", "--batch", 65)
