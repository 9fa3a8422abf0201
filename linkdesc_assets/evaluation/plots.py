"""The report's plots, as SVG."""

import io
from collections.abc import Mapping, Sequence

import matplotlib
from matplotlib.figure import Figure as Canvas

from linkdesc_assets.evaluation.figures import Figure

_CURVES = {"loss": "Loss", "kl": "KL to the description", "span": "Loss on short answers"}
_STYLE = {
    "svg.hashsalt": "linkdesc",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,
}


@matplotlib.rc_context(_STYLE)  # type: ignore[arg-type]
def training_plot(histories: Mapping[str, Sequence[Mapping[str, float]]]) -> str:
    canvas = Canvas((8, 2.8), layout="constrained")
    curves = {field: title for field, title in _CURVES.items() if field in next(iter(histories.values()))[0]}
    for axes, (field, title) in zip(canvas.subplots(1, len(curves)), curves.items(), strict=True):
        for color, (name, history) in enumerate(histories.items()):
            steps = [point["step"] for point in history]
            for prefix, style, label in (("", ":", None), ("valid_", "o-", name or None)):
                values = [point[prefix + field] for point in history]
                axes.plot(steps, values, style, color=f"C{color}", markersize=3, label=label)
        axes.set(title=title, xlabel="step (dotted: training, solid: validation)")
    if len(histories) > 1:
        axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return _svg(canvas)


@matplotlib.rc_context(_STYLE)  # type: ignore[arg-type]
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
    return _svg(canvas)


def _svg(canvas: Canvas) -> str:
    stream = io.StringIO()
    canvas.savefig(stream, format="svg", metadata={"Date": None, "Creator": None})
    return stream.getvalue()
