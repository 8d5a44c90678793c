"""Line plots are drawn as SVG."""

import io
import warnings
from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from ugpl.reports.pages import embedded

# Names are text, not formulae, and the viewer's own fonts draw them.
STYLE: Any = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "ugpl"}


def line_plot(lines: Mapping[str, tuple[ArrayLike, ArrayLike]], **settings: Any) -> bytes:
    """Each line is its x and its y. The settings are those of Matplotlib's `Axes.set`."""
    import matplotlib  # slow to import, and most commands plot nothing
    from matplotlib.figure import Figure

    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(figsize=(4.8, 3.3), layout="constrained")
        axes = figure.add_subplot(**settings)
        drawn = [axes.plot(x, y, "-" if len(x) > 1 else "o")[0] for x, y in lines.values()]  # type: ignore[arg-type]
        if settings.get("yscale") == "log":
            axes.yaxis.set_major_formatter("{x:.0e}")  # the usual labels are formulae
            axes.yaxis.set_minor_formatter("")
        axes.legend(drawn, list(lines), fontsize="small")
        axes.grid(alpha=0.3)
        buffer = io.BytesIO()
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()


def curves_plot(curves: Mapping[str, Mapping[int, float]], stage: str, label: str) -> str:
    """Return a plot of values by their step, as the `src` of an `img`."""
    lines = {name: ([*x], [*x.values()]) for name, x in curves.items() if x}
    return embedded(line_plot(lines, title=stage, xlabel="step", ylabel=label), "svg+xml")
