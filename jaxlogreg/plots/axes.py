"""What all figures share."""

from collections.abc import Callable, Mapping
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

BLUE, ORANGE, GREEN = "#0072B2", "#D55E00", "#009E73"  # distinct to colour-blind readers too
PANEL_WIDTH, PANEL_HEIGHT = 6.4, 4.8  # in inches: matplotlib's own default

Drawing = Callable[..., object]  # called with `ax=`
MOST_POINTS = 3000  # in a scatter: more would hide each other, and what lies beneath them


def literal(text: object) -> str:
    """Text that matplotlib shows as written: not as a formula, and not hidden from a legend."""
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def labelled(ax: Axes | None, x: object, y: object, title: object = "") -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(layout="constrained")[1]
    ax.set(xlabel=literal(x), ylabel=literal(y), title=literal(title))
    return ax


def save_figures(folder: str | Path, drawings: Mapping[str, Drawing | list[Drawing]]) -> list[Path]:
    """Write figures as PNG files. Needs no display.

    Args:
        folder: where to write them; it is made if need be.
        drawings: for each file's name, a function `draw(ax=...)`, or a list of them to draw side by side.

    Returns:
        The files' paths.

    Example:
        >>> [path.name for path in jl.plots.save_figures("figures", {"sigmoid": jl.plots.sigmoid_curve})]
        ['sigmoid.png']
    """
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = []
    for name, drawing in drawings.items():
        panels = drawing if isinstance(drawing, list) else [drawing]
        figure = Figure(figsize=(PANEL_WIDTH * len(panels), PANEL_HEIGHT), layout="constrained")
        for draw, ax in zip(panels, figure.subplots(1, len(panels), squeeze=False)[0]):
            draw(ax=ax)
        paths.append(Path(folder) / f"{name}.png")
        figure.savefig(paths[-1], dpi=110)
    return paths
