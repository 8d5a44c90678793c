"""The two-stream saliency network is NS-GAN's generator, as in the paper's Fig. 3."""

import torch
from torch import Tensor, nn

from torch_ref.networks.encoder import Trunk
from torch_ref.networks.layers import Block, Convolution, Head, global_mean, normalize, resize
from torch_ref.precision import matched, widened
from ugpl.config.schema import Architecture


class Stream(nn.Module):
    """This is the RGB or the flow stream. Pre-training trains an RGB stream by itself."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width = architecture.width
        self.trunk = Trunk(architecture)
        self.head = Head(width + architecture.detail, (width, width))

    def features(self, picture: Tensor) -> Tensor:
        detail, context = self.trunk(picture)[:2]
        return torch.cat([resize(context, detail, aligned=True), detail], 1)

    def forward(self, picture: Tensor) -> Tensor:
        return resize(self.head(self.features(picture)), picture, aligned=True)


class Recalibration(nn.Module):
    """This is one stream's half of CRM."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.reduce = Block(inputs, width, 1)
        self.channel = Convolution(width, width, 1, bias=True)
        self.relu = nn.ReLU()
        self.own = Convolution(width, 1, 1, bias=True)
        self.common = Convolution(width, 1, 1, bias=True)

    def channel_gate(self, x: Tensor) -> Tensor:
        return torch.sigmoid(self.relu(self.channel(global_mean(x))))

    def forward(self, x: Tensor, own_gate: Tensor, common_gate: Tensor) -> Tensor:
        own, common = x * own_gate, x * common_gate
        return own * self.own(own) + common * self.common(common)


class CRM(nn.Module):
    """It fuses the streams. Each is gated by its own channel weights, and by those of both."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.rgb = Recalibration(inputs, width)
        self.flow = Recalibration(inputs, width)

    def forward(self, rgb: Tensor, flow: Tensor) -> Tensor:
        rgb, flow = self.rgb.reduce(rgb), self.flow.reduce(flow)
        rgb_gate, flow_gate = self.rgb.channel_gate(rgb), self.flow.channel_gate(flow)
        common = matched(widened(rgb_gate + flow_gate).softmax(1), rgb)
        return torch.cat([self.rgb(rgb, rgb_gate, common), self.flow(flow, flow_gate, common)], 1)


class Generator(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width = architecture.width
        self.rgb = Stream(architecture)
        self.flow = Stream(architecture)
        self.crm = CRM(width + architecture.detail, width)
        self.head = Head(2 * width, (width, width, width // 2))

    def forward(self, frame: Tensor, flow: Tensor) -> tuple[Tensor, Tensor, Tensor]:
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
        return torch.sigmoid(resize(self.head(self.crm(appearance, motion)), frame, aligned=True))
