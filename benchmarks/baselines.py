"""The baselines are eager PyTorch with its defaults, in NCHW, a frame at a time, with all heads."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.timing import Work
from ugpl.backends.backend import Backend
from ugpl.backends.opening import open_backend
from ugpl.backends.trial import random_batch, random_weights
from ugpl.config.schema import Config, NetworkSettings
from ugpl.data import flow
from ugpl.data.images import network_input, output_map, size_of
from ugpl.data.video import read_video
from ugpl.formats import checkpoint
from ugpl.formats.tensors import Weights
from ugpl.models.registry import SPECS, stage_spec
from ugpl.models.spec import Spec

SIDE = 2048  # of the matrices


def capped_to_avx2(contender: Callable[[], Work]) -> Work:
    """Cap PyTorch to AVX2, as MindSpore is on a CPU."""
    os.environ.update(ONEDNN_MAX_CPU_ISA="AVX2", ATEN_CPU_CAPABILITY="avx2")
    return contender()


def network_alone(weights: Path, device: str) -> Work:
    network, side = _network(weights, device)
    picture = np.random.default_rng(0).integers(0, 256, (1, 3, side, side), np.uint8)
    return lambda: sum(len(network(picture, picture)) for _ in range(3))


def plain_loop(weights: Path, device: str, video: Path, out: Path) -> Work:
    network, side = _network(weights, device)
    out.mkdir(parents=True, exist_ok=True)

    def work() -> int:
        for index, frame, pair in flow.frame_pairs(read_video(video)):
            pictures = frame, flow.picture(flow.estimate(*pair, side))
            found = network(*(np.ascontiguousarray(network_input(x, side)[None]) for x in pictures))
            Image.fromarray(output_map(found[0], size_of(frame))).save(out / f"{index:05d}.png")
        return index + 1

    return work


def plain_step(config: Config, stage: str, device: str) -> Work:
    """Train with `backward` and PyTorch's default optimisers, and read the loss at each step."""
    import torch

    backend, method, spec = open_backend("torch", "cpu"), config.method, stage_spec(config, stage)
    networks = [
        _loaded(backend, spec.with_adversary[role], config, weights, device).train()
        for role, weights in random_weights(backend, config, stage).items()
    ]
    video = spec.steps["video"]
    sgd = torch.optim.SGD(networks[0].parameters(), 1e-4, method.momentum, 0, method.weight_decay)
    adam = torch.optim.Adam(networks[-1].parameters(), 1e-4)
    arrays = random_batch(config, stage, "video")

    def descend(optimizer: torch.optim.Optimizer, loss: torch.Tensor) -> None:
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss.item()

    def step() -> None:
        inputs = [torch.tensor(array, device=device) for array in arrays.values()]
        for optimizer, loss in ((sgd, video.loss), (adam, video.adversary_loss)):
            if loss:
                results = backend.find(loss)(*networks, method, *inputs)
                descend(optimizer, results[0])
                inputs = [x.detach() for x in results[len(video.losses) :]]

    def work() -> int:
        for _ in range(count := steps_at_once(device)):
            step()
        return count

    return work


def steps_at_once(device: str) -> int:
    """An accelerator's queue takes some steps to fill."""
    return 1 if device.lower() == "cpu" else 10


def matrix_products(config: Config, stage: str, device: str) -> Work:
    """Multiply matrices, and count that as a share of one step's operations."""
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    step = plain_step(config, stage, device)
    with FlopCounterMode(display=False) as counter:
        steps = step()
    matrix, count = torch.randn(SIDE, SIDE, device=device), 10 if device == "cpu" else 1000

    def work() -> float:
        for _ in range(count):
            product = matrix @ matrix
        product[0, 0].item()  # which waits for the device
        return count * 2 * SIDE**3 * steps / counter.get_total_flops()

    return work


def pillow_loop(config: Config, data: Path, batches: int) -> Work:
    """Read a frame, its flow picture and its mask for each sample of the saliency stage."""
    random, side = np.random.default_rng(0), config.architecture.size
    names = [path.stem for path in data.glob("motion/*")]

    def sample() -> list[np.ndarray]:
        name, (left, top) = random.choice(names), random.integers(0, 30, 2)
        files = f"videos/clip/{name}.jpg", f"motion/{name}.jpg", f"masks/clip/{name}.png"
        box, size = (left, top, left + 800, top + 450), (side, side)
        pictures = (Image.open(data / file).crop(box) for file in files)
        return [np.asarray(x.resize(size, Image.Resampling.BILINEAR)) for x in pictures]

    def work() -> int:
        for _ in range(batches):
            samples = [sample() + sample() for _ in range(config.saliency.batch)]
            list(map(np.stack, zip(*samples, strict=True)))
        return batches

    return work


def _network(weights: Path, device: str) -> tuple[Callable[..., np.ndarray], int]:
    import torch

    from torch_ref.networks.layers import normalize

    saved = checkpoint.load(weights, "saliency")
    generator = _loaded(
        open_backend("torch", "cpu"), SPECS[saved.kind], saved, saved.weights, device
    ).eval()

    @torch.inference_mode()
    def run(*pictures: np.ndarray) -> np.ndarray:
        logits = generator(*(normalize(torch.tensor(x, device=device)) for x in pictures))
        return logits[2].sigmoid().cpu().numpy()

    return run, saved.architecture.size


def _loaded(
    backend: Backend, spec: Spec, sizes: NetworkSettings, weights: Weights, device: str
) -> Any:
    """Leave out `Backend.prepare`, which would choose the layout."""
    network = backend.build(spec, sizes)
    backend.write(backend.runtime.tensors(network), weights)
    return network.to(backend.devices.select_device(device))
