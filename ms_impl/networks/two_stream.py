"""The two-stream saliency network is NS-GAN's generator, as in the paper's Fig. 3."""

import math

from mindspore import Tensor, nn, ops

from ms_impl.networks.encoder import Trunk
from ms_impl.networks.layers import Block, Convolution, Head, global_mean, normalize, resize
from ms_impl.precision import matched, widened
from ugpl.config.schema import Architecture


class Stream(nn.Cell):
    """This is the RGB or the flow stream. Pre-training trains an RGB stream by itself."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width = architecture.width
        self.trunk = Trunk(architecture)
        self.head = Head(width + architecture.detail, (width, width))

    def features(self, picture: Tensor) -> Tensor:
        detail, context = self.trunk(picture)[:2]
        return ops.cat([resize(context, detail, aligned=True), detail], 1)

    def construct(self, picture: Tensor) -> Tensor:
        return resize(self.head(self.features(picture)), picture, aligned=True)


class Recalibration(nn.Cell):
    """This is one stream's half of CRM."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.reduce = Block(inputs, width, 1)
        self.channel = Convolution(width, width, 1, bias=True)
        self.relu = nn.ReLU()
        self.own = Convolution(width, 1, 1, bias=True)
        self.common = Convolution(width, 1, 1, bias=True)

    def channel_gate(self, x: Tensor) -> Tensor:
        return ops.sigmoid(self.relu(self.channel(global_mean(x))))

    def construct(self, x: Tensor, own_gate: Tensor, common_gate: Tensor) -> Tensor:
        own, common = x * own_gate, x * common_gate
        return own * self.own(own) + common * self.common(common)


class CRM(nn.Cell):
    """It fuses the streams. Each is gated by its own channel weights, and by those of both."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.rgb = Recalibration(inputs, width)
        self.flow = Recalibration(inputs, width)

    def construct(self, rgb: Tensor, flow: Tensor) -> Tensor:
        rgb, flow = self.rgb.reduce(rgb), self.flow.reduce(flow)
        rgb_gate, flow_gate = self.rgb.channel_gate(rgb), self.flow.channel_gate(flow)
        # A softmax, of values up to 2. On a CPU, softmax and exp are 3e-6 off, and pow is not.
        raised = ops.pow(math.e, widened(rgb_gate + flow_gate))
        common = matched(raised / raised.sum(1, keepdims=True), rgb)
        return ops.cat([self.rgb(rgb, rgb_gate, common), self.flow(flow, flow_gate, common)], 1)


class Generator(nn.Cell):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width = architecture.width
        self.rgb = Stream(architecture)
        self.flow = Stream(architecture)
        self.crm = CRM(width + architecture.detail, width)
        self.head = Head(2 * width, (width, width, width // 2))

    def construct(self, frame: Tensor, flow: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the RGB, flow and fused logits."""
        appearance, motion = self.rgb.features(frame), self.flow.features(flow)
        return (
            resize(self.rgb.head(appearance), frame, aligned=True),
            resize(self.flow.head(motion), frame, aligned=True),
            resize(self.head(self.crm(appearance, motion)), frame, aligned=True),
        )

    def predict(self, frame: Tensor, flow: Tensor) -> Tensor:
        """Return the fused head's probabilities, from pixels in 0..255."""
        appearance, motion = (
            self.rgb.features(normalize(frame)),
            self.flow.features(normalize(flow)),
        )
        return ops.sigmoid(resize(self.head(self.crm(appearance, motion)), frame, aligned=True))
