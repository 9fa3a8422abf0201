"""The report's plots, as SVG."""

from collections.abc import Mapping, Sequence

import matplotlib
from matplotlib.figure import Figure as Canvas

from linkdesc_assets.evaluation.figures import Figure
from linkdesc_assets.training.plots import STYLE, to_svg


@matplotlib.rc_context(STYLE)  # type: ignore[arg-type]
def comparison_plot(panels: Mapping[str, Sequence[Figure]], experiments: Sequence[str]) -> str:
    """For each measure, a bar for each system, with its interval."""
    sizes = [len(figures) + 1 for figures in panels.values()]
    canvas = Canvas((8, 0.26 * sum(sizes) + 0.3 * len(sizes)), layout="constrained")
    column = canvas.subplots(len(panels), sharex=True, squeeze=False, height_ratios=sizes)[:, 0]
    for axes, (title, figures) in zip(column, panels.items(), strict=True):
        errors = [[max(abs(one[edge] - one["value"]), 0) for one in figures] for edge in ("low", "high")]  # type: ignore[literal-required]
        colors = ["C0" if one["system"].partition(",")[0] in experiments else "0.72" for one in figures]
        bars = axes.barh(
            [one["system"] for one in figures], [one["value"] for one in figures], xerr=errors, color=colors
        )
        axes.bar_label(bars, fmt="%.3f", padding=4)
        axes.set_title(title, loc="left")
        axes.set_xlim(0, 1.08)
        axes.invert_yaxis()
    return to_svg(canvas)
