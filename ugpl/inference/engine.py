"""An engine is a trained network with what will run it: a framework, or onnxruntime on a CPU."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from ugpl.backends.backend import Backend
from ugpl.backends.opening import open_backend, open_rank
from ugpl.backends.predictor import predictors_of
from ugpl.backends.ranks import ALONE, ProcessGroup, launched_for
from ugpl.data.clips import Clip
from ugpl.errors import UgplError
from ugpl.formats.checkpoint import Checkpoint
from ugpl.inference.export import export_unchecked
from ugpl.models.task import Predictors
from weights_convert.checkpoints import read_checkpoint


@dataclass(frozen=True)
class Engine:
    checkpoint: Checkpoint  # without weights, if they are in an exported file
    file: Path  # the weights, as the user gave them
    backend: Backend | None  # runs the network or exports it, unless the file is exported already
    onnx: bool = False
    int8: bool = False

    @property
    def group(self) -> ProcessGroup:
        return self.backend.group if self.backend else ALONE

    def __str__(self) -> str:
        return (
            f"onnx on cpu, in {'int8' if self.int8 else 'fp32'}" if self.onnx else str(self.backend)
        )

    def predictors(self, clips: list[Clip]) -> Predictors:
        """Return the network's predictors. int8 is calibrated on the clips."""
        if self.backend and not self.onnx:
            return predictors_of(self.backend, self.checkpoint)
        from ugpl.inference.onnx.session import Session  # an extra

        with TemporaryDirectory() as scratch:
            file = Path(scratch, "network.onnx") if self.backend else self.file
            if self.backend:
                export_unchecked(self.backend, self.checkpoint, file)
            session = Session(file)
            if self.int8:
                from ugpl.inference.onnx.int8 import calibrated  # float32 needs no quantiser

                session = calibrated(file, session, self.checkpoint, clips)
        return {"predict": session}.__getitem__


def open_engine(
    weights: Path,
    name: str | None = None,
    device: str | None = None,
    precision: str | None = None,
    compiled: bool = False,
    opener: Callable[..., Backend] = open_rank,
    networks: tuple[str, ...] = ("saliency",),
) -> Engine:
    """Unless a framework is named, a lone CPU runs a saliency network in onnxruntime."""
    name, device, precision = (x and x.lower() for x in (name, device, precision))
    exported, int8 = weights.suffix.lower() == ".onnx", precision == "int8"
    if not (exported or name == "onnx" or int8):
        backend = opener(name, device, precision, compiled)
        network = read_checkpoint(weights, backend).require(networks, weights)
        plain = (backend.name, backend.device, backend.arithmetic.precision, backend.group.size)
        suits_onnx = plain == ("torch", "cpu", "fp32", 1) and network.network == "saliency"
        return Engine(
            network, weights, backend, suits_onnx and not (name or compiled) and has_onnx()
        )
    _require_fit_for_onnx(name, device, precision, compiled)
    if not (exported or find_spec("torch")):
        raise UgplError(
            f"Only PyTorch can turn {weights} into ONNX. Run `ugpl export` on a host that has it, "
            "and give its .onnx file as --weights."
        )
    from ugpl.inference.onnx.files import description  # an extra

    exporter = None if exported else open_backend("torch", "cpu")
    network = read_checkpoint(weights, exporter) if exporter else description(weights)
    return Engine(network.require(("saliency",), weights), weights, exporter, True, int8)


def has_onnx() -> bool:
    return bool(find_spec("onnx") and find_spec("onnxruntime"))


def require_onnx() -> None:
    if not has_onnx():
        raise UgplError(
            "ONNX is not installed. In ugpl's source folder, run: pip install '.[onnx]'"
        )


def _require_fit_for_onnx(
    name: str | None, device: str | None, precision: str | None, compiled: bool
) -> None:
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
    if compiled:
        raise UgplError("--compile is for PyTorch, not for int8 or ONNX. Drop one.")
    require_onnx()
