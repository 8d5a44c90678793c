"""Each porting mistake is planted in a copy of the MindSpore mirror, to show that checks fail."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from parity.sides.side import Side

MIRROR = Path(__file__).parents[2] / "ms_impl"
_copies = count()


@dataclass(frozen=True)
class Fault:
    name: str
    file: str  # in the mirror, without its extension
    right: str  # this text of the file becomes...
    wrong: str  # ...this
    caught: dict[str, str]  # cases that must fail, and where each must first diverge


def two_percent(name: str, file: str, value: str, case: str, where: str) -> Fault:
    """The last number or name in `value` is 2% too low."""
    return Fault(f"{name}-2%", file, value, f"{value} * 0.98", {case: where})


LABELER, GENERATOR = "matching.Labeler:train", "two_stream.Generator:train"
STEM = "encoder.trunk.resnet"

# fmt: off
FAULTS = {fault.name: fault for fault in [
    Fault("same-padding", "networks/layers", '"pad", padding,', '"same", 0,', {
        "layers.Convolution:3x3-stride": "activation of itself",
        LABELER: f"activation of {STEM}.conv1"}),
    Fault("align-corners", "networks/matching", "stride8, aligned=True", "stride8, aligned=False", {
        LABELER: "activation of encoder.resize()"}),
    Fault("batch-norm-momentum", "networks/layers", "momentum=0.9", "momentum=0.1", {
        "layers.batch_norm:train": "statistics of itself",
        LABELER: f"statistics of {STEM}.bn1"}),
    Fault("batch-norm-epsilon", "networks/layers", "eps=BATCH_NORM_EPSILON", "eps=1e-3", {
        "layers.batch_norm:eval": "activation of itself",
        LABELER: f"activation of {STEM}.bn1"}),
    Fault("cfgmm-softmax-axis", "networks/cfgmm", "softmax(affinity, -1)", "softmax(affinity, 1)", {
        "cfgmm.warp": "activation of warp()",
        LABELER: "activation of cfgmm.warp()"}),
    Fault("crm-softmax-axis", "networks/two_stream", "raised.sum(1,", "raised.sum(0,", {
        GENERATOR: "activation of crm.rgb.common"}),
    Fault("transposed-w", "networks/cfgmm",
          "self.project(pixels(keys)), pixels(values), pixels(queries)",
          "pixels(keys), pixels(values), self.project(pixels(queries))", {
        "cfgmm.CFGMM:paper": "activation of project",
        LABELER: "activation of cfgmm.project"}),
    Fault("mask-sampled-late", "networks/cfgmm", "::8, ::8", "1::8, 1::8", {
        "cfgmm.CFGMM:paper": "activation of pixels()"}),
    Fault("dropped-dilation", "networks/resnet", "outputs, 3, 1, dilation", "outputs, 3, 1, 1", {
        LABELER: f"activation of {STEM}.layer4.0.conv2"}),
    Fault("aspp-order", "networks/encoder", "parts + [pooled]", "[pooled] + parts", {
        "encoder.ASPP:train": "activation of project.conv"}),
    Fault("bgr-mean", "networks/layers", "Tensor(IMAGENET_MEAN,", "Tensor(IMAGENET_MEAN[::-1],", {
        "layers.normalize": "activation of normalize()"}),
    Fault("leaky-relu-at-zero", "networks/layers", "0.2 * x + 0.8 * ops.relu(x)",
          "ops.select(x >= 0, x, 0.2 * x)", {
        "layers.leaky_relu": "gradient of input 1"}),
    Fault("left-in-eval-mode", "runtime", "set_train(training)", "set_train(False)", {
        LABELER: f"activation of {STEM}.bn1"}),
    Fault("no-stop-gradient", "losses", "ops.stop_gradient(ops.sigmoid(on_label))",
          "ops.sigmoid(on_label)", {
        "losses.unlabelled_loss:paper": "gradient of input 5"}),
    Fault("no-decay-on-gamma-and-beta", "optimizers", "self.weight_decay * weight",
          'self.weight_decay * weight * (".bn" not in self.names[i])', {
        "optimizers.SGD:faint": "step 1, momentum of blocks.0.bn"}),
    Fault("dropped-nesterov", "optimizers", "nesterov=spec.nesterov", "nesterov=False", {
        "optimizers.SGD:released": "step 1, update of blocks.0.bn",
        "objectives.stream:released": "step 1, update of pretrain.head.logit"}),
    Fault("adam-epsilon-first", "optimizers", "ops.sqrt(square / square_bias) + self.epsilon",
          "(ops.sqrt(square) + self.epsilon) / ops.sqrt(square_bias)", {
        "optimizers.Adam:faint": "step 1, update of blocks.0.bn"}),
    Fault("adam-idle-on-stills", "step",
          "own = ops.Map()(ops.zeros_like, optimizer.weights)",
          "continue", {
        "objectives.two_stream:released": "step 1, mean of discriminator.classifier"}),
    Fault("scale-left-in", "scaler", "1 / self.scale", "self.scale / self.scale", {
        "scaler.Scaler:growing": "step 1, output of gradient 1"}),
    Fault("gelu-by-tanh", "networks/dinov2", 'gelu(x, "none")', 'gelu(x, "tanh")', {
        "dinov2.gelu": "activation of gelu()"}),
    Fault("layer-norm-epsilon", "networks/dinov2", "epsilon=LAYER_NORM_EPSILON", "epsilon=1e-7", {
        "dinov2.layer_norm:faint": "activation of itself"}),
    Fault("keys-for-queries", "networks/dinov2", "queries, keys, values", "keys, queries, values", {
        "dinov2.DinoV2": "activation of blocks.0.attend()"}),
    Fault("patches-channels-last", "networks/dinov2", "4, 1, 3, 5", "4, 3, 5, 1", {
        "dinov2.DinoV2": "activation of patches()"}),
    Fault("vote-over-queries", "networks/tracker", "TEMPERATURE, -1)", "TEMPERATURE, 1)", {
        "tracker.evidence": "activation of evidence()"}),
    two_percent("temperature", "networks/tracker", "TEMPERATURE = 0.02",
                "tracker.evidence", "activation of evidence()"),
    two_percent("batch-norm-epsilon", "networks/layers", "eps=BATCH_NORM_EPSILON",
                "layers.batch_norm:faint", "activation of itself"),
    two_percent("batch-norm-momentum", "networks/layers", "momentum=0.9",
                "layers.batch_norm:train", "statistics of itself"),
    two_percent("leaky-slope", "networks/layers", "return 0.2",
                "layers.leaky_relu", "activation of leaky_relu()"),
    two_percent("threshold", "losses", "error > method.uncertainty_threshold",
                "losses.labeler_losses:paper", "activation of uncertainty_weight()"),
    two_percent("scaled-threshold", "losses", "low > method.uncertainty_threshold",
                "losses.labeler_losses:released", "activation of uncertainty_weight()"),
    two_percent("alpha", "losses", "method.uncertainty_weight",
                "losses.labeler_losses:paper", "activation of uncertainty_weight()"),
    two_percent("discriminator-weight", "losses", "method.discriminator_weight",
                "losses.discriminator_loss:paper", "activation of discriminator_loss()"),
    two_percent("delta", "losses", "method.flow_weight",
                "losses.labelled_loss:paper", "activation of streams_bce()"),
    two_percent("adversarial-weight", "losses", "method.adversarial_weight",
                "losses.generator_loss:released", "activation of generator_loss()"),
    two_percent("weight-decay", "optimizers", "self.weight_decay = spec.weight_decay",
                "optimizers.SGD:faint", "step 1, momentum of blocks.0.bn"),
    two_percent("momentum", "optimizers", "spec.momentum",
                "optimizers.SGD:paper", "step 2, momentum of blocks.0.bn"),
    two_percent("adam-beta1", "optimizers", "= (0.9",
                "optimizers.Adam:fresh", "step 1, mean of blocks.0.bn"),
    two_percent("adam-beta2", "optimizers", "0.9, 0.999",
                "optimizers.Adam:fresh", "step 1, square of blocks.0.bn"),
    two_percent("adam-epsilon", "optimizers", "1e-8",
                "optimizers.Adam:faint", "step 1, update of blocks.0.bn"),
    two_percent("adam-decay", "optimizers", "rate * self.decay",
                "optimizers.Adam:decayed", "step 1, update of blocks.0.bn"),
    two_percent("still-weight", "objectives/two_stream", "method.still_weight",
                "objectives.two_stream:released", "step 1, loss of loss"),
    two_percent("learning-rate", "step", "rates[index]",
                "objectives.stream:paper", "step 1, update of pretrain.head.logit"),
]}
# fmt: on


@contextmanager
def planted(fault: Fault, side: Side) -> Iterator[Side]:
    """Yield the side, running a copy of the mirror that has the fault in its source."""
    package = f"planted_{next(_copies)}"
    with TemporaryDirectory() as scratch:
        copy = Path(scratch, package)
        shutil.copytree(MIRROR, copy, ignore=shutil.ignore_patterns("__pycache__"))
        for path in copy.rglob("*.py"):
            source = path.read_text(encoding="utf-8")
            if path == copy / f"{fault.file}.py":
                if source.count(fault.right) != 1:
                    raise LookupError(f"{fault.name} needs {fault.right!r} once in {path.name}.")
                source = source.replace(fault.right, fault.wrong)
            path.write_text(source.replace(MIRROR.name, package), encoding="utf-8")
        sys.path.append(scratch)
        try:
            yield replace(side, package=package)
        finally:
            sys.path.remove(scratch)
