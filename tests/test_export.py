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
    found = output_map(backend.find("export.run_exported")(target, inputs)[0], (128, 96))
    assert np.abs(np.int16(found) - load(trained / folder / name / "00001.png")).max() <= 1


def test_a_wrong_export_is_not_kept(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(torch_export.Deployed, "forward", lambda _, frame, flow: frame[:, :1] / 255)
    assert "not kept" in refused("export", trained / "saliency.safetensors", tmp_path / "a.onnx")
    assert list(tmp_path.iterdir()) == []


def test_only_predictors_are_exported(trained, tmp_path):
    message = refused("export", trained / "discriminator.safetensors", tmp_path / "a.onnx")
    assert "saliency, labeler" in message
