"""This is the labeler, which the paper calls the Uncertainty-Guided Pseudo Label Generator."""

from mindspore import Tensor, nn, ops

from ms_impl import losses
from ms_impl.networks.cfgmm import CFGMM
from ms_impl.networks.encoder import Trunk
from ms_impl.networks.layers import Block, Head, normalize, resize, unit_range
from ugpl.config.schema import Architecture, Method


class MatchingEncoder(nn.Cell):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width, detail = architecture.width, architecture.detail
        self.trunk = Trunk(architecture)
        self.skip = Block(architecture.channels[1], detail, 1, relu=False)
        self.blocks = nn.SequentialCell(Block(detail + width, width, 3), Block(width, width, 3))

    def construct(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        """Return the paper's F, at stride 8, and the detail skip."""
        detail, context, stride8 = self.trunk(picture)
        joined = ops.cat([self.skip(stride8), resize(context, stride8, aligned=True)], 1)
        return self.blocks(joined), detail


class UADDM(nn.Cell):
    """This is the Uncertainty-Aware Dual Decoder Module. Eq. 6's weight links its two heads."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.aux = Head(inputs, (width, width))
        self.main = Head(inputs, (width, width))

    def construct(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return self.aux(features), self.main(features)


class Labeler(nn.Cell):
    def __init__(self, architecture: Architecture, method: Method) -> None:
        super().__init__()
        width = architecture.width
        self.method, self.matching = method, method.matching
        self.encoder = MatchingEncoder(architecture)
        self.cfgmm = CFGMM(width, method)
        self.merge = Block(2 * width, width, 3)
        self.uaddm = UADDM(width + architecture.detail, width)

    def encode(self, reference: Tensor) -> Tensor:
        return self.encoder(reference)[0]

    def match(self, reference_features: Tensor, mask: Tensor, frame: Tensor) -> Tensor:
        """Compute Eq. 4, which both heads read, at stride 4."""
        features, detail = self.encoder(frame)
        if self.matching:
            warped = self.cfgmm(reference_features, mask, features)
        else:
            warped = ops.zeros_like(features)
        merged = self.merge(ops.cat([warped, features], 1))
        return ops.cat([resize(merged, detail, aligned=False), detail], 1)

    def construct(self, reference: Tensor, mask: Tensor, frame: Tensor) -> tuple[Tensor, Tensor]:
        """Return the auxiliary and the main logits."""
        encoded = self.encode(reference) if self.matching else reference  # which is then unread
        aux, main = self.uaddm(self.match(encoded, mask, frame))
        return resize(aux, frame, aligned=False), resize(main, frame, aligned=False)

    def encode_reference(self, reference: Tensor) -> Tensor:
        """Return the features that serve each frame near a reference, from pixels in 0..255."""
        return self.encode(normalize(reference))

    def label(self, features: Tensor, reference_mask: Tensor, frame: Tensor) -> Tensor:
        """Return the main head's probabilities."""
        main = self.uaddm.main(self.match(features, unit_range(reference_mask), normalize(frame)))
        return ops.sigmoid(resize(main, frame, aligned=False))

    def predict(self, reference: Tensor, reference_mask: Tensor, frame: Tensor) -> Tensor:
        return self.label(self.encode_reference(reference), reference_mask, frame)

    def uncertainty(
        self, features: Tensor, reference_mask: Tensor, frame: Tensor, mask: Tensor
    ) -> Tensor:
        """Return the weight that Eq. 6 would give each pixel, if this were the frame's mask."""
        aux = self.uaddm.aux(self.match(features, unit_range(reference_mask), normalize(frame)))
        error = losses.bce(resize(aux, frame, aligned=False), unit_range(mask))
        return losses.uncertainty_weight(error, self.method)
