"""These are the key names of the authors' released checkpoints."""


def _block(ours: str, conv: str, bn: str) -> list[tuple[str, str]]:
    return [(f"{ours}.conv", conv), (f"{ours}.bn", bn)]


def _blocks(ours: str, theirs: str, count: int) -> list[tuple[str, str]]:
    """They number a sequence's layers in a row: convolution, BatchNorm, ReLU."""
    return [
        pair
        for i in range(count)
        for pair in _block(f"{ours}.blocks.{i}", f"{theirs}.{3 * i}", f"{theirs}.{3 * i + 1}")
    ]


def _head(ours: str, theirs: str, count: int = 2) -> list[tuple[str, str]]:
    return [*_blocks(ours, theirs, count), (f"{ours}.logit", f"{theirs}.{3 * count}")]


def _trunk(ours: str, theirs: str) -> list[tuple[str, str]]:
    aspp, their_aspp = f"{ours}.aspp", f"{theirs}.aspp"
    pairs = [
        (f"{ours}.resnet", theirs),
        *_block(f"{ours}.detail", f"{theirs}.conv2", f"{theirs}.bn2"),
    ]
    for i in range(4):
        branch = f"{their_aspp}.aspp{i + 1}"
        pairs += _block(f"{aspp}.branches.{i}", f"{branch}.atrous_convolution", f"{branch}.bn")
    pooled = f"{their_aspp}.global_avg_pool"
    pairs += _block(f"{aspp}.pooled", f"{pooled}.1", f"{pooled}.2")
    return pairs + _block(f"{aspp}.project", f"{their_aspp}.conv1", f"{their_aspp}.bn1")


def _stream(ours: str, theirs: str) -> list[tuple[str, str]]:
    return _trunk(f"{ours}trunk", theirs) + _head(f"{ours}head", f"{theirs}.last_conv")


def _recalibration(ours: str, reduce: str, channel: str, first: int) -> list[tuple[str, str]]:
    down = f"module.fusion.down_{reduce}_channel"
    return [
        *_block(f"crm.{ours}.reduce", f"{down}.0", f"{down}.1"),
        (f"crm.{ours}.channel", f"module.fusion.channel_attention_{channel}.0"),
        (f"crm.{ours}.own", f"module.fusion.spa_att{first}"),
        (f"crm.{ours}.common", f"module.fusion.spa_att{first + 2}"),
    ]


# For each kind of network, this pairs the start of our names with the start of theirs.
PREFIXES = {
    "stream": _stream("", "module"),
    "matching": [
        *_trunk("encoder.trunk", "module.encoder"),
        *_block("encoder.skip", "module.encoder.conv3", "module.encoder.bn3"),
        *_blocks("encoder", "module.encoder.cat_conv", 2),
        ("cfgmm.project", "module.linear_e"),
        ("cfgmm.gate", "module.gate"),
        *_block("merge", "module.conv2", "module.bn2"),
        *_head("uaddm.aux", "module.last_conv1"),
        *_head("uaddm.main", "module.last_conv2"),
    ],
    "two_stream": [
        *_stream("rgb.", "module.app_branch"),
        *_stream("flow.", "module.mot_branch"),
        *_recalibration("rgb", "rgb", "rgb", 1),
        *_recalibration("flow", "opt", "depth", 2),
        *_head("head", "module.fusion.last_conv", 3),
    ],
    "discriminator": [
        (name, f"module.{name}") for name in ("conv1", "conv2", "conv3", "conv4", "classifier")
    ],
}


def authors_name(kind: str, name: str) -> str:
    """Return their key for one of our tensors."""
    for ours, theirs in PREFIXES[kind]:
        if name.startswith(f"{ours}."):
            return theirs + name.removeprefix(ours)
    raise KeyError(name)
