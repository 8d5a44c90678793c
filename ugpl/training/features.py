"""A frozen trunk's features take much disk, so a run states how much, and removes them after."""

import shutil

from ugpl.config.schema import TRAINED_STAGES, Config
from ugpl.data.cache import Cache, clear_cache
from ugpl.errors import UgplError
from ugpl.models.registry import stage_spec
from ugpl.models.sampling import TrainingSet
from ugpl.system.console import say
from ugpl.training.run_data import TrainingData
from ugpl.training.run_folder import RunFolder

GB = 1e9


def require_room(run: RunFolder, config: Config, data: TrainingData, until: str) -> None:
    """Refuse features that would pass the limit, or fill the disk."""
    last = "saliency" if until == "saliency" else "pretrain"  # it caches all that the other does
    clips = [clip.thinned(config.every) for clip in data.train]
    learnt = TrainingSet(config, clips, data.stills, Cache(run.cache), run.labels)
    stages = [last] + ["labeler"] * bool(config.labeler.steps and until != "pretrain")
    needed = sum(stage_spec(config, x).task(config).feature_bytes(learnt) for x in stages)
    if not needed or run.checkpoint(last).exists():
        return
    fact = f"The trunk's features take {needed / GB:.1f} GB in {run.cache}"
    fewer = "or take fewer --stills, or a lower --pseudo-share."
    if needed > config.cache_limit * GB:
        raise UgplError(
            f"{fact}, over the limit of {config.cache_limit:g}. Raise --cache-limit, {fewer}"
        )
    stored = sum(x.stat().st_size for x in run.cache.glob("*/*.npy"))
    free = shutil.disk_usage(next(x for x in run.cache.absolute().parents if x.exists())).free
    if needed - stored > free:
        raise UgplError(f"{fact}, where {free / GB:.1f} GB are free. Choose another --out, {fewer}")
    say(f"{fact}, until the saliency network is trained.")


def clear_features(run: RunFolder) -> None:
    for spec in (x for stage in TRAINED_STAGES if (x := stage_spec(run.config, stage)).whole):
        clear_cache(run.cache, [x.name for x in run.cache.glob("*/")], spec.task.cached)
