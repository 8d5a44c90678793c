"""The jobs behind the commands. Only this module turns a backend's name into a backend."""

import importlib
import platform
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ugpl.backend import Backend, Weights
from ugpl.checkpoint import NETWORK_NAMES, Checkpoint, load, require_shapes
from ugpl.config import Config
from ugpl.console import mute, say
from ugpl.data import generated, layouts
from ugpl.data.cache import clear_cache
from ugpl.data.checks import checked
from ugpl.data.clips import Clip
from ugpl.data.digests import content_digest, listing_digest
from ugpl.data.findings import strictly
from ugpl.errors import UgplError
from ugpl.evaluation.methods import score_methods
from ugpl.evaluation.protocol import score_folder, withheld_masks
from ugpl.evaluation.scores import Scores
from ugpl.evaluation.survey import Survey, require_sheet_path
from ugpl.files import replacing, require_absent
from ugpl.inference import outputs
from ugpl.inference.doubt import write_doubts
from ugpl.inference.engine import (
    Engine,
    FrameworkEngine,
    OnnxEngine,
    has_onnx,
    require_fit_for_onnx,
    require_onnx,
)
from ugpl.inference.export import export_checked
from ugpl.inference.labelling import write_labels
from ugpl.inference.maps import write_maps
from ugpl.inference.prediction import map_entries, with_suitable_flow, write_predictions
from ugpl.inference.views import Views
from ugpl.ledger import Entry
from ugpl.team import LAUNCHERS, launched_for
from ugpl.training.material import gather, gather_for_labels
from ugpl.training.networks import Starts
from ugpl.training.run_folder import RunFolder
from ugpl.training.schedule import shortened
from ugpl.training.stages import run_stages
from weights_convert import formats
from weights_convert.checkpoints import read_checkpoint, write_checkpoint
from weights_convert.imagenet import read_imagenet
from weights_convert.naming import network_shapes

MIRRORS = {"torch": "torch_ref", "mindspore": "ms_impl"}
EXPORTERS = {".onnx": "torch", ".mindir": "mindspore"}
NO_VIEWS = Views()


def open_backend(
    name: str | None = None,
    device: str | None = None,
    precision: str | None = None,
    compiled: bool = False,
) -> Backend:
    """By default the installed framework that suits the device, on its best device.

    `compiled` asks for `torch.compile`. MindSpore always compiles.
    """
    name, device = name and name.lower(), device and device.lower()
    if name and name not in MIRRORS:
        raise UgplError(f"Unknown backend {name!r}. Choose torch or mindspore, or onnx to predict.")
    on_ascend = device and device.startswith(("ascend", "npu"))
    if not name and on_ascend:
        name = "mindspore"
    candidates = [name] if name else list(MIRRORS)
    installed = [framework for framework in candidates if find_spec(framework)]
    if not installed:
        extra = "ascend" if on_ascend else candidates[0]
        raise UgplError(
            f"{' or '.join(candidates)} is not installed. "
            f"In ugpl's source folder, run: pip install '.[{extra}]'"
        )
    if platform.machine() == "aarch64":
        # There a framework uses up the room for thread-local storage, and scikit-learn's OpenMP,
        # which scoring loads, would fail after hours of training.
        importlib.import_module("ugpl.evaluation.measures")
    mirror = importlib.import_module(f"{MIRRORS[installed[0]]}.backend")
    compiled = compiled or mirror.runtime.COMPILED
    return mirror.Backend(device, compiled, precision and precision.lower())


def open_rank(
    name: str | None, device: str | None, precision: str | None, compiled: bool = False
) -> Backend:
    """A backend that, under a launcher, has joined the job's other processes."""
    if not (launched := launched_for()):
        return open_backend(name, device, precision, compiled)
    if name and (launcher := LAUNCHERS.get(name.lower())) and launcher != LAUNCHERS[launched]:
        raise UgplError(f"{LAUNCHERS[launched]} cannot start the {name} backend. Use {launcher}.")
    if device and ":" in device:
        raise UgplError(
            f"Under {LAUNCHERS[launched]} each rank takes its own device. Drop the number from "
            "--device, and choose with CUDA_VISIBLE_DEVICES or ASCEND_RT_VISIBLE_DEVICES."
        )
    backend = open_backend(name or launched, device, precision, compiled)
    backend.join()
    mute(not backend.team.leads)
    return backend


def open_engine(
    weights: Path,
    name: str | None = None,
    device: str | None = None,
    precision: str | None = None,
    opener: Callable[..., Backend] = open_rank,
    networks: tuple[str, ...] = ("saliency",),
    compiled: bool = False,
) -> Engine:
    """Unless a framework is named, a lone CPU runs a saliency network in onnxruntime."""
    name, device, precision = (x and x.lower() for x in (name, device, precision))
    exported = weights.suffix.lower() == ".onnx"
    if not (exported or name == "onnx" or precision == "int8"):
        backend = opener(name, device, precision, compiled)
        network = read_checkpoint(weights, backend.shapes).require(networks, weights)
        plain = (backend.name, backend.device, backend.arithmetic.precision, backend.team.size)
        suits_onnx = plain == ("torch", "cpu", "fp32", 1) and network.network == "saliency"
        if suits_onnx and not (name or compiled) and has_onnx():
            return OnnxEngine(network, weights, backend)
        return FrameworkEngine(network, weights, backend)
    require_fit_for_onnx(name, device, precision)
    if compiled:
        raise UgplError("--compile is for PyTorch, not for int8 or ONNX. Drop one.")
    if exported:
        return OnnxEngine.of_file(weights, int8=precision == "int8")
    if not find_spec("torch"):
        raise UgplError(
            f"Only PyTorch can turn {weights} into ONNX. Run `ugpl export` on a host that has it, "
            "and give its .onnx file as --weights."
        )
    backend = open_backend("torch", "cpu")
    network = read_checkpoint(weights, backend.shapes).require(("saliency",), weights)
    return OnnxEngine(network, weights, backend, int8=precision == "int8")


def train(
    config: Config, out: Path, backend: Backend, until: str = "saliency"
) -> dict[str, Scores]:
    """Run the stages up to and including `until`. Without data, train on generated clips."""
    run = RunFolder(out, "train", config)
    run.require_ours()
    if until == "pretrain" and config.data and not config.stills:
        raise UgplError("There is nothing to pre-train on. Give --stills, or a later --until.")
    if config.labels and until == "labeler":
        raise UgplError("With --labels no labeler is trained. Choose another --until.")
    with TemporaryDirectory() as temporary:
        scratch = f"{temporary}/generated"  # which names the dataset in the scores
        if not config.data:
            say(f"No --data was given: training {config.model} on generated clips.")
            generated.generate(Path(scratch))
            config = replace(config, data=[scratch], stills=config.stills or f"{scratch}/stills")
        if config.model == "full" and backend.device.lower() == "cpu":
            say("The full model's schedule takes days on a CPU. --model small is made for one.")
        material = gather(config)
        starts = _starting_weights(config, backend)
        if not config.stills and "pretrain" not in starts.weights:
            say("Without --stills, pre-training is skipped.")
        if not config.stills and config.method.still_steps:
            say("Without --stills, this recipe's steps on still images are skipped.")
        with run.claim(material, backend.team):
            if backend.team.leads and not run.config.data and not (out / "data").exists():
                with replacing(out / "data") as copy:
                    shutil.copytree(scratch, copy)
            return run_stages(backend, run, material, starts, until)


def train_and_label(
    config: Config, out: Path, backend: Backend, split: str = "train", views: Views = NO_VIEWS
) -> Scores | None:
    """Train a labeler on a dataset's own masks, then label it. `config.every` withholds some."""
    run = RunFolder(out, "label", config)
    run.require_ours()
    material = gather_for_labels(Path(config.data[0]), split, config.every)
    starts = _starting_weights(config, backend)
    with run.claim(material, backend.team):
        if earlier := run.rounds.last_labeler():
            say(f"Going on from {earlier}, for a third of the steps.")
            labeler = load(earlier, "labeler")
            starts = Starts({"labeler": labeler.weights}, {"labeler": labeler.seen})
            run.config = replace(config, labeler=shortened(config.labeler, 3))
        else:
            say(f"No --weights were given: training a {config.model} labeler on these masks first.")
        scores = run_stages(backend, run, material, starts, until="labels")
        views.write(backend.team.share(material.train), out)
        if backend.team.leads:
            clear_cache(run.cache, [clip.name for clip in material.train])
            _rank_frames([x.thinned(config.every) for x in material.train], out)
    return scores.get("labels")


def label(
    data: Path,
    weights: Path,
    out: Path,
    backend: Backend,
    every: int = 1,
    split: str = "train",
    views: Views = NO_VIEWS,
) -> Scores | None:
    """Label a dataset with a trained labeler. With `every`, score the labels on withheld masks."""
    labeler = read_checkpoint(weights, backend.shapes).require(("labeler",), weights)
    team = backend.team
    with outputs.holding(out, team):
        clips = gather_for_labels(data, split, every).train
        outputs.require_free(out, clips)
        given, digest = [clip.thinned(every) for clip in clips], content_digest([weights])
        entries = {
            clip.name: Entry(
                "labels",
                {"weights": digest, "footage": clip.digest, "masks": listing_digest([clip])},
                outputs.given_frames(clip, labeler.seen),
            )
            for clip in given
        }
        if outputs.begin(out, clips, entries, team):
            write_labels(backend, labeler, given, out)
        views.write(team.share(clips), out)
        if team.leads:
            _rank_frames(given, out)
        withheld = withheld_masks(clips, entries, every) if team.leads else []
        return score_folder(out, withheld) if withheld else None


def predict(
    source: Path,
    engine: Engine,
    out: Path,
    flow: Path | None = None,
    split: str = "all",
    views: Views = NO_VIEWS,
) -> None:
    """Write a saliency map for every frame of a video, a folder or a dataset."""
    team, side = engine.team, engine.network.architecture.size
    with outputs.holding(out, team):
        with strictly(listed_by_check=False) as findings:
            clips = layouts.find_footage(source, findings).split(split)
            outputs.require_free(out, clips)
            clips = with_suitable_flow(clips, engine.network, flow, findings)
        if outputs.begin(out, clips, map_entries(clips, engine), team):
            write_predictions(engine.saliency_predictor(clips), side, clips, out, team)
        views.write(team.share(clips), out)


def frames(source: Path, out: Path, every: int) -> None:
    """Write each Nth frame, under the name that its mask should have."""

    def name_of(clip: Clip, index: int) -> str:
        if not (name := clip.mask_name(index)):
            raise UgplError(
                f"The numbering in {clip.conventions.file} has no name for frame {index} of "
                f"{clip.name}. Choose another --every, or name its masks after their own frames."
            )
        return name

    def files_of(clip: Clip) -> list[str]:
        return [name_of(clip, index) for index in range(0, clip.length, every)]

    def chosen(clip: Clip) -> Iterator[tuple[int, np.ndarray]]:
        positions = range(0, clip.length, every)
        return zip(positions, clip.read(positions), strict=True)

    with outputs.holding(out):
        with strictly(listed_by_check=False) as findings:
            clips = layouts.find_footage(source, findings).all
            outputs.require_free(out, clips)
            clips = checked([replace(clip, flow={}) for clip in clips], findings)
        entries = {
            x.name: Entry("frames", {"footage": x.digest, "frames": " ".join(files_of(x)[:2])})
            for x in clips
        }
        outputs.begin(out, clips, entries, files_of=files_of)
        write_maps("frames", clips, out, chosen, every=every, name_of=name_of)


def check(data: Path, sheet: Path) -> Survey:
    """Read a dataset through, and write its contact sheet. Its problems are in the result."""
    require_sheet_path(sheet)
    survey = Survey.of(data)
    survey.write_sheet(sheet)
    return survey


def evaluate(
    methods: Mapping[str, Path], truths: Sequence[Path], split: str | None = None, every: int = 1
) -> dict[str, Scores]:
    """Score maps on the validation splits or, with `every`, pseudo labels on the training ones."""
    return score_methods(methods, truths, split, every)


def convert(source: Path, target: Path, authors: bool = False) -> Checkpoint:
    """Write a checkpoint in the format of the target's extension. Nothing is overwritten."""
    formats.require_writable(target)
    needed = [formats.format_of(path) for path in (source, target)]
    # Either mirror knows the networks' shapes, so take one that the formats need anyway.
    name = next((name for name in MIRRORS if name in needed and find_spec(name)), None)
    if "mindspore" in needed and find_spec("mindspore"):
        open_backend("mindspore", "cpu")  # or its tensors would claim an accelerator
    shapes = open_backend(name, "cpu").shapes
    checkpoint = read_checkpoint(source, shapes)
    write_checkpoint(checkpoint, target, shapes, authors)
    return checkpoint


def export(source: Path, target: Path) -> float:
    """Write ONNX or MindIR. Returns its largest error against the network, in grey levels."""
    if target.suffix.lower() not in EXPORTERS:
        raise UgplError(f"{target} has no known extension. Use .onnx or .mindir.")
    require_absent(target)
    if target.suffix.lower() == ".onnx":
        require_onnx()
    backend = open_backend(EXPORTERS[target.suffix.lower()], "cpu")
    checkpoint = read_checkpoint(source, backend.shapes).require(("saliency", "labeler"), source)
    return export_checked(backend, checkpoint, target)


def _rank_frames(clips: list[Clip], labels: Path) -> None:
    if page := write_doubts(clips, labels):
        say(f"The frames that most need a mask are in {page}")


def _starting_weights(config: Config, backend: Backend) -> Starts:
    """The networks of `config.init`, and ImageNet's "resnet" unless they leave no use for it."""
    starts: dict[str, Weights] = {}
    seen = {}
    for path in map(Path, config.init):
        given = read_checkpoint(path, backend.shapes).require(NETWORK_NAMES, path)
        if given.network in starts:
            raise UgplError(f"--init names two {given.network} checkpoints. Keep one.")
        expected = backend.shapes(given.network, config.architecture, config.method)
        require_shapes(
            given.weights,
            expected,
            f"{path}, of --model {given.model} and --recipe {given.recipe},",
        )
        starts[given.network], seen[given.network] = given.weights, given.seen
    covered = "saliency" in starts and (
        "pretrain" in starts or ("labeler" in starts and not config.stills)
    )
    if config.imagenet is not None and not covered:
        expected = network_shapes(backend.shapes, "resnet", config.architecture, config.method)
        starts["resnet"] = read_imagenet(config.imagenet, expected)
    return Starts(starts, seen)
