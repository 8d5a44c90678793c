"""A saliency network with what will run it: a framework, or onnxruntime on a CPU."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Protocol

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


class Engine(Protocol):
    @property
    def network(self) -> Checkpoint: ...

    @property
    def file(self) -> Path:
        """The weights, as the user gave them."""

    @property
    def int8(self) -> bool: ...

    @property
    def team(self) -> Team: ...

    def saliency_predictor(self, clips: list[Clip]) -> SaliencyPredictor:
        """int8 is calibrated on the clips."""


@dataclass(frozen=True)
class FrameworkEngine:
    network: Checkpoint
    file: Path
    backend: Backend
    int8 = False

    @property
    def team(self) -> Team:
        return self.backend.team

    def __str__(self) -> str:
        return in_words(self.backend)

    def saliency_predictor(self, clips: list[Clip]) -> SaliencyPredictor:
        return self.backend.saliency_predictor(self.network.architecture, self.network.weights)


@dataclass(frozen=True)
class OnnxEngine:
    network: Checkpoint  # without weights, if they are in an exported file
    file: Path
    exporter: Backend | None = None  # unless the file is exported already
    int8: bool = False
    team = ALONE

    @staticmethod
    def of_file(path: Path, int8: bool) -> "OnnxEngine":
        from ugpl.onnx_engine import files  # an extra

        return OnnxEngine(files.description(path).require(("saliency",), path), path, int8=int8)

    def __str__(self) -> str:
        return f"onnx on cpu, in {'int8' if self.int8 else 'fp32'}"

    def saliency_predictor(self, clips: list[Clip]) -> SaliencyPredictor:
        if not self.exporter:
            return self._session(self.file, clips)
        with TemporaryDirectory() as scratch:
            file = Path(scratch, "saliency.onnx")
            export_unchecked(self.exporter, self.network, file)
            return self._session(file, clips)

    def _session(self, file: Path, clips: list[Clip]) -> SaliencyPredictor:
        from ugpl.onnx_engine import session  # an extra

        if not self.int8:
            return session.in_float32(file)
        from ugpl.onnx_engine import int8  # float32 need not load the quantiser

        return int8.calibrated(file, clips, self.network.architecture.size)
