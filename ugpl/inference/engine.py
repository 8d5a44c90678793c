"""An engine is a trained network with what will run it: a framework, or onnxruntime on a CPU."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path

from ugpl.backends.backend import Backend
from ugpl.backends.opening import open_backend, open_rank
from ugpl.backends.predictor import predictors_of
from ugpl.backends.ranks import ALONE, ProcessGroup, launched_for
from ugpl.data.clips import Clip
from ugpl.errors import UgplError
from ugpl.formats.checkpoint import Checkpoint
from ugpl.formats.shipped import SHIPPED, weights_path
from ugpl.inference import exports, mindir
from ugpl.inference.export import export_unchecked
from ugpl.models.registry import checkpoint_spec, faster, task_of
from ugpl.models.task import Predictors
from ugpl.system.host import has_int8
from weights_convert.checkpoints import read_checkpoint
from weights_convert.dinov2 import with_trunk


@dataclass(frozen=True)
class Engine:
    checkpoint: Checkpoint  # without weights, if they are in an exported file
    file: Path  # the weights, as the user gave them
    backend: Backend | None  # runs the network or exports it, unless the file is ONNX
    onnx: bool = False
    int8: bool = False
    fast: bool = False

    @property
    def group(self) -> ProcessGroup:
        return self.backend.group if self.backend else ALONE

    @property
    def is_exported(self) -> bool:
        return self.file.suffix.lower() in (".onnx", ".mindir")

    def __str__(self) -> str:
        if self.backend and self.is_exported:
            return f"mindspore on {self.backend.device}, on the file's own float32 graph"
        return (
            f"onnx on cpu, in {'int8' if self.int8 else 'fp32'}" if self.onnx else str(self.backend)
        )

    @property
    def calibrates(self) -> bool:
        """Convolutions in int8 need their ranges beforehand. A transformer finds its own."""
        return self.int8 and not checkpoint_spec(self.checkpoint).whole

    def predictors(self, clips: list[Clip]) -> Predictors:
        """Return the network's predictors. If it `calibrates`, it does so on the clips."""
        if self.backend and self.is_exported:
            return {
                "predict": mindir.predictor(self.backend, self.file, self.checkpoint)
            }.__getitem__
        if self.backend and not self.onnx:
            return predictors_of(self.backend, self.checkpoint)
        from ugpl.inference.onnx.session import Session  # an extra

        task, sessions = task_of(self.checkpoint), {}
        for entry in task.entries:
            with self._onnx_file(entry) as file:
                sessions[entry] = Session(file, task.batch)
                if self.calibrates:
                    from ugpl.inference.onnx.int8 import calibrated  # float32 needs no quantiser

                    sessions[entry] = calibrated(file, sessions[entry], self.checkpoint, clips)
        return sessions.__getitem__

    def faster(self) -> "Engine":
        """Return the engine under the settings of `--fast`."""
        if self.is_exported:
            raise UgplError(
                f"{self.file} was exported at one size. Drop --fast, or give it to `ugpl export`."
            )
        return replace(self, checkpoint=faster(self.checkpoint), fast=True)

    def with_trunk(self, source: str | None) -> "Engine":
        """Read any frozen trunk, unless an exported file holds it already."""
        if self.is_exported and source:
            raise UgplError(f"{self.file} holds the whole network. Drop --trunk.")
        if self.is_exported or (
            self.onnx and not source and all(map(exports.is_kept, self._keys.values()))
        ):
            return self
        return replace(self, checkpoint=with_trunk(self.checkpoint, source))

    @property
    def _is_quantized(self) -> bool:
        return self.int8 and not self.calibrates

    @cached_property
    def _keys(self) -> dict[str, str]:
        entries = task_of(self.checkpoint).entries
        return {x: exports.key_of(self.file, x, self.fast, self._is_quantized) for x in entries}

    def _onnx_file(self, entry: str) -> AbstractContextManager[Path]:
        if not (self.backend or self._is_quantized):
            return nullcontext(self.file)
        return exports.kept(self._keys[entry], partial(self._export, entry))

    def _export(self, entry: str, target: Path) -> None:
        if self.backend:
            export_unchecked(self.backend, self.checkpoint, target, entry)
        if self._is_quantized:
            from ugpl.inference.onnx.int8 import quantize_products

            source = target if self.backend else self.file
            quantize_products(source, target, checkpoint_spec(self.checkpoint).stays_float)


def open_engine(
    weights: Path | None,
    name: str | None = None,
    device: str | None = None,
    precision: str | None = None,
    compiled: bool = False,
    opener: Callable[..., Backend] = open_rank,
    networks: tuple[str, ...] = ("saliency",),
    trunk: str | None = None,
    fast: bool = False,
) -> Engine:
    """Unless a framework is named, a lone CPU runs what it can in onnxruntime."""
    name, device, precision = (x and x.lower() for x in (name, device, precision))
    file = weights_path(weights or SHIPPED)
    if file.suffix.lower() == ".mindir":
        if name not in (None, "mindspore") or precision not in (None, "fp32"):
            raise UgplError(
                f"{file} is a float32 graph for MindSpore. Drop --backend and --precision."
            )
        backend = opener("mindspore", device, precision, compiled)
        if (network := mindir.description(file).require(networks, file)).network != "saliency":
            raise UgplError(f"{file} holds a labeler, which ugpl runs only from its checkpoint.")
        engine = Engine(network, file, backend)
    elif file.suffix.lower() == ".onnx" or name == "onnx" or precision == "int8":
        _require_fit_for_onnx(name, device, precision, compiled)
        engine = _in_onnx(file, precision == "int8", networks)
    else:
        backend = opener(name, device, precision, compiled)
        network = read_checkpoint(file, backend).require(networks, file)
        plain = (backend.name, backend.device, backend.arithmetic.precision, backend.group.size)
        suits_onnx = plain == ("torch", "cpu", "fp32", 1) and _runs_in_onnx(network)
        engine = Engine(
            network, file, backend, suits_onnx and not (name or compiled) and has_onnx()
        )
    if checkpoint_spec(engine.checkpoint).whole and not precision:  # it loses next to nothing
        if engine.onnx:
            engine = replace(engine, int8=has_int8())
        elif engine.backend:
            engine.backend.prefer_bfloat16()
    return (engine.faster() if fast else engine).with_trunk(trunk)


def _runs_in_onnx(network: Checkpoint) -> bool:
    return network.network == "saliency" or bool(checkpoint_spec(network).whole)


def _in_onnx(file: Path, int8: bool, networks: tuple[str, ...]) -> Engine:
    exported = file.suffix.lower() == ".onnx"
    if not (exported or find_spec("torch")):
        raise UgplError(
            f"Only PyTorch can turn {file} into ONNX. Run `ugpl export` on a host that has it, "
            "and give its .onnx file as --weights."
        )
    from ugpl.inference.onnx.files import description  # an extra

    exporter = None if exported else open_backend("torch", "cpu")
    network = read_checkpoint(file, exporter) if exporter else description(file)
    if (network := network.require(networks, file)).network != "saliency" and (
        exported or not _runs_in_onnx(network)
    ):
        raise UgplError(
            f"{file} holds a labeler that ugpl runs only from its checkpoint, in a framework. "
            "Give that, and drop --backend onnx and int8."
        )
    return Engine(network, file, exporter, True, int8)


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
