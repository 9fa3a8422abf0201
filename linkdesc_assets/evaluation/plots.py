"""The report's plots, as SVG. Each is narrow enough to read on a phone."""

import base64
from collections.abc import Mapping, Sequence

import matplotlib
from matplotlib.figure import Figure as Canvas

from linkdesc_assets.training.plots import CURVES, STYLE, to_svg


@matplotlib.rc_context(STYLE)  # type: ignore[arg-type]
def training_curves(histories: Mapping[str, Sequence[Mapping[str, float]]]) -> dict[str, str]:
    """Return a plot in base64 for each curve of each run, by its title. Different runs' losses do not compare."""
    plots = {}
    for name, history in histories.items():
        steps = [point["step"] for point in history]
        for field in filter(history[0].__contains__, CURVES):
            canvas = Canvas((3.6, 2.3), layout="constrained")
            axes = canvas.subplots()
            axes.plot(steps, [point[field] for point in history], ".:", color="0.45", label="training")
            axes.plot(steps, [point[f"valid_{field}"] for point in history], ".-", color="C0", label="validation")
            title = f"{name}: {CURVES[field]}" if len(histories) > 1 else CURVES[field]
            axes.set(title=title, xlabel="step")
            axes.legend(frameon=False)
            plots[title] = base64.b64encode(to_svg(canvas).encode()).decode()
    return plots
