"""Two trained networks come with the package."""

from pathlib import Path

FOLDER = Path(__file__).parents[1] / "weights"
SHIPPED, SHIPPED_LABELER = (FOLDER / f"{x}.safetensors" for x in ("saliency", "labeler"))


def weights_path(given: str | Path) -> Path:
    """Return a checkpoint's path. Two words stand for the networks that ship."""
    shipped = {"shipped": SHIPPED, "shipped-labeler": SHIPPED_LABELER}.get(str(given).lower())
    return shipped if shipped and not Path(given).is_file() else Path(given).expanduser()
