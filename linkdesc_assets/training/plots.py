"""The plot of a training run, as SVG."""

import io
from collections.abc import Mapping, Sequence

import matplotlib
from matplotlib.figure import Figure as Canvas

CURVES = {"loss": "Loss", "kl": "KL to the description", "span": "Loss on short answers"}
STYLE = {
    "svg.hashsalt": "linkdesc",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,
}


@matplotlib.rc_context(STYLE)  # type: ignore[arg-type]
def training_plot(histories: Mapping[str, Sequence[Mapping[str, float]]]) -> str:
    """Return an SVG of each named run's training and validation curves."""
    canvas = Canvas((8, 2.8), layout="constrained")
    curves = {field: title for field, title in CURVES.items() if field in next(iter(histories.values()))[0]}
    for axes, (field, title) in zip(canvas.subplots(1, len(curves)), curves.items(), strict=True):
        for color, (name, history) in enumerate(histories.items()):
            steps = [point["step"] for point in history]
            for prefix, style, label in (("", ":", None), ("valid_", "o-", name or None)):
                values = [point[prefix + field] for point in history]
                axes.plot(steps, values, style, color=f"C{color}", markersize=3, label=label)
        axes.set(title=title, xlabel="step (dotted: training, solid: validation)")
    if len(histories) > 1:
        axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return to_svg(canvas)


def to_svg(canvas: Canvas) -> str:
    """Return a figure as SVG, which is the same each time."""
    stream = io.StringIO()
    canvas.savefig(stream, format="svg", metadata={"Date": None, "Creator": None})
    return stream.getvalue()
