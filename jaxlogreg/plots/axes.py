"""What all figures share."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

BLUE, ORANGE, GREEN = "#0072B2", "#D55E00", "#009E73"  # distinct to colour-blind readers too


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


def save_figures(
    folder: str | Path, drawings: Mapping[str, Callable[..., Any] | list[Callable[..., Any]]]
) -> list[Path]:
    """Write NAME.png for each `draw(ax=...)`; a list is drawn side by side. Needs no display."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = []
    for name, drawing in drawings.items():
        panels = drawing if isinstance(drawing, list) else [drawing]
        figure = Figure(figsize=(6.4 * len(panels), 4.8), layout="constrained")
        for draw, ax in zip(panels, figure.subplots(1, len(panels), squeeze=False)[0]):
            draw(ax=ax)
        paths.append(Path(folder) / f"{name}.png")
        figure.savefig(paths[-1], dpi=110)
    return paths
