"""The `tracker` labeler matches a frame's DINOv2 tokens against those of masked frames.

It is CFGMM without learned weights, followed by `dino`'s head and a stage at full resolution.
"""

from mindspore import Tensor, nn, ops

from ms_impl.networks.cfgmm import pixels
from ms_impl.networks.dino import GAIN, DinoHead, unfolded
from ms_impl.networks.dinov2 import DinoV2
from ms_impl.networks.layers import Block, Convolution, normalize, pooled, resize, unit_range
from ms_impl.precision import widened
from ugpl.config.schema import PATCH, Architecture

TEMPERATURE = 0.02
SPREAD = 4.0  # on differences of cosines, which brings them to about -1..1


def squashed(x: Tensor) -> Tensor:
    return 2 * ops.sigmoid(2 * x) - 1  # on CPU, ops.tanh loses two digits far from 0


def evidence(tokens: Tensor, keys: Tensor, shares: Tensor) -> Tensor:
    """Return [B, 3, N]: the keys' vote, the object's lead over the background, and its best match.

    `shares` is [B, 1, keys], and says how much of each key is the object.
    """
    # Normalised tokens all have one length. Scaled first, the product stays within float16.
    cosines = ops.BatchMatMul(transpose_b=True)(widened(tokens) / tokens.shape[2], widened(keys))
    vote = (ops.softmax(cosines / TEMPERATURE, -1) * shares).sum(2)
    inside, outside = ops.amax(cosines + shares - 1, 2), ops.amax(cosines - shares, 2)
    lead, best = squashed(SPREAD * (inside - outside)), squashed(SPREAD * (inside - 0.6))
    return ops.stack([vote, lead, best], 1)


class TrackerHead(nn.Cell):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        thin = architecture.head_width // 12
        self.coarse = DinoHead(architecture)
        self.edges = nn.SequentialCell(Block(5, thin, 3, stride=2), Block(thin, thin, 3, 2))
        self.logit = Convolution(thin, 4, 3)

    def construct(
        self, tokens: Tensor, frame: Tensor, prior: Tensor, *references: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return logits at half of the frame's side, and at the whole.

        The references are tokens and a mask in turn: of two masked frames, and of the frame before.
        """
        batch, _, height, width = frame.shape
        prior = unit_range(prior)
        shares = [pooled(unit_range(references[i]), PATCH).reshape(batch, 1, -1) for i in (1, 3, 5)]
        keys = ops.cat([references[0], references[2]], 1)
        masked = evidence(tokens, keys, ops.cat([shares[0], shares[1]], 2))
        recent = evidence(tokens, references[4], shares[2])
        # In this order, the prior and the masks' vote stand where `dino` reads speed.
        found = ops.cat([recent[:, :2], masked[:, 1:], masked[:, :1]], 1)
        small = resize(
            pooled(prior, 2), prior[:, :, : 4 * height // PATCH, : 4 * width // PATCH], False
        )
        found = resize(found.reshape(batch, 5, height // PATCH, width // PATCH), small, False)
        hints = ops.cat([found[:, :4], small, found[:, 4:]], 1)
        coarse = self.coarse(tokens, frame, 128 + 64 * hints)
        rough = resize(coarse, frame, aligned=False)
        seen = ops.cat([normalize(frame), 2 * prior - 1, squashed(rough / GAIN)], 1)
        return coarse, rough + GAIN * unfolded(pixels(widened(self.logit(self.edges(seen)))), frame)


class Tracker(nn.Cell):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.trunk = DinoV2(architecture)
        self.head = TrackerHead(architecture)

    def construct(self, frame: Tensor, prior: Tensor, reference: Tensor, mask: Tensor) -> Tensor:
        keys = self.trunk(reference)
        return self.head(self.trunk(frame), frame, prior, keys, mask, keys, mask, keys, mask)[1]

    def predict(self, frame: Tensor, prior: Tensor, reference: Tensor, mask: Tensor) -> Tensor:
        """Return probabilities, from one masked frame and pixels in 0..255."""
        return ops.sigmoid(self.construct(frame, prior, reference, mask))

    def encode(self, frame: Tensor) -> Tensor:
        return self.trunk(frame)

    def label(self, tokens: Tensor, frame: Tensor, prior: Tensor, *references: Tensor) -> Tensor:
        """Return logits, from frames that are encoded already."""
        return self.head(tokens, frame, prior, *references)[1]
