"""A saliency network with what will run it: a framework, or onnxruntime on a CPU."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from ugpl.backend import Backend, SaliencyPredictor, in_words
from ugpl.checkpoint import Checkpoint
from ugpl.data.clips import Clip
from ugpl.errors import UgplError
from ugpl.inference.export import export_unchecked
from ugpl.team import ALONE, Team, launched_for


def has_onnx() -> bool:
    return bool(find_spec("onnx") and find_spec("onnxruntime"))


def require_onnx() -> None:
    if not has_onnx():
        raise UgplError(
            "ONNX is not installed. In ugpl's source folder, run: pip install '.[onnx]'"
        )


def require_fit_for_onnx(name: str | None, device: str | None, precision: str | None) -> None:
    for option, value, fitting in (
        ("backend", name, ("onnx",)),
        ("device", device, ("cpu",)),
        ("precision", precision, ("fp32", "int8")),
    ):
        if value and value not in fitting:
            raise UgplError(
                f"int8, .onnx files and --backend onnx need --{option} {' or '.join(fitting)}, "
                f"not {value}. Drop one."
            )
    if launched_for():
        raise UgplError("onnxruntime uses every core of one host. Run it without a launcher.")
    require_onnx()


@dataclass(frozen=True)
class Engine:
    network: Checkpoint  # without weights, if they are in an exported file
    backend: Backend | None  # runs the network, or else exports it
    onnx: bool = False
    int8: bool = False
    file: Path | None = None

    @staticmethod
    def of_file(path: Path, int8: bool) -> "Engine":
        from ugpl.onnx_engine import files  # an extra

        network = files.description(path).require(("saliency",), path)
        return Engine(network, None, onnx=True, int8=int8, file=path)

    @property
    def team(self) -> Team:
        return self.backend.team if self.backend else ALONE

    def __str__(self) -> str:
        if self.backend and not self.onnx:
            return in_words(self.backend)
        return f"onnx on cpu, in {'int8' if self.int8 else 'fp32'}"

    def saliency_predictor(self, clips: list[Clip]) -> SaliencyPredictor:
        """int8 is calibrated on the clips."""
        network = self.network
        if self.backend and not self.onnx:
            return self.backend.saliency_predictor(network.architecture, network.weights)
        from ugpl.onnx_engine import session  # an extra

        with TemporaryDirectory() as scratch:
            file = self.file or Path(scratch, "saliency.onnx")
            if self.backend:
                export_unchecked(self.backend, network, file)
            if self.int8:
                from ugpl.onnx_engine import int8  # float32 need not load the quantiser

                return int8.calibrated(file, clips, network.architecture.size)
            return session.in_float32(file)
