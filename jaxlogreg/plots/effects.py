"""The effect curve: how the probability changes along one variable."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes

from ..inference.averages import shown_classes
from ..inference.changes import as_list
from ..inference.curves import Curves, Grid
from ..inference.sample import check_variables
from ..model.model import Model
from .axes import BLUE, GREEN, ORANGE, labelled
from .labels import MOST_LINES, MOST_NAMES, abridged, short

MOST_CURVES = 2 * MOST_LINES  # each colour, solid and dashed
MOST_IN_AN_INNER_LEGEND = 4
LEVEL_LETTERS = 45  # that fit side by side under the axis
LONGEST_LEVEL = 20


def effect(
    model: Model,
    x: Any,
    variable: str,
    by: Any = None,
    ax: Axes | None = None,
    *,
    values: Any = None,
    level: float = 0.95,
    offset: Any = None,
    weights: Any = None,
) -> Axes:
    """`model.margins` drawn: the mean probability with every row set to each value of a variable, and its band.

    A category gets points with intervals, for its 30 commonest levels. With more than two classes each has a curve.

    Args:
        model: a fitted model. One with no covariance has no band.
        x: the rows to average over. Of very many, a weighted sample stands for the rest.
        variable: its name in the data.
        by: a curve for each group of rows: a column's name, a list of names, or a value for each row.
        ax: the axis to draw on; by default a new one.
        values: where to draw it. By default, over all but the outer 0.1% of the rows at each end.
        level, offset, weights: as for `margins`.

    Example:
        >>> frame = jl.read_table("data/generated_recovery.csv")
        >>> model = jl.fit_formula("readmitted ~ bs(age, df=4) + sex", frame)
        >>> jl.plots.effect(model, frame, "age", by="sex").get_xlabel()
        'age'
    """
    check_variables(model, [variable])
    if isinstance(by, str) and by == variable:
        raise ValueError(f"{variable!r} is the variable that changes, so it cannot be `by` too.")
    curves = Curves(model, x, by, offset, weights)
    classes = model.classes[shown_classes(model)].tolist()
    shown = sorted(np.argsort(model.statistics.class_totals)[-MOST_LINES:]) if len(classes) > 1 else [0]
    groups = [None] if curves.groups is None else curves.groups.tolist()
    if len(groups) * len(shown) > MOST_CURVES:
        raise ValueError(
            f"by makes {len(groups) * len(shown):,} curves, and more than {MOST_CURVES} cannot be told apart. "
            "Pass fewer groups, such as by=pandas.qcut(frame[name], 3)."
        )
    grid = curves.grid(variable, None if values is None else _distinct(variable, values), MOST_NAMES)
    table = curves.along(variable, sorted(grid.values) if grid.is_continuous else grid.values, level)
    numbers = table[["estimate", "ci_low", "ci_high"]].to_numpy().reshape(len(classes), -1, len(groups), 3).clip(0, 1)

    title = "Adjusted probability"
    if table["ci_low"].notna().any():
        title += f" with {100 * level:g}% {'band' if grid.is_continuous else 'intervals'}"
    if len(shown) < len(classes):
        title += f"\n(the {len(shown)} commonest of {len(classes):,} classes)"
    across = abridged(variable)
    if grid.levels > len(grid.values):
        across += f" (the {len(grid.values)} commonest of {grid.levels:,})"
    ax = labelled(ax, across, _what_is_predicted(model), title)
    lines = [
        (_name(classes[index] if len(classes) > 1 else None, group), numbers[index, :, place])
        for index in shown
        for place, group in enumerate(groups)
    ]
    (_draw_curves if grid.is_continuous else _draw_points)(ax, grid, lines)
    if len(lines) > 1 or by is not None:
        _add_legend(ax, len(lines), curves.groups)
    return ax


Line = tuple[str, np.ndarray]  # its name, and at each value the estimate and its limits


def _distinct(variable: str, values: Any) -> list[Any]:
    if not (values := list(dict.fromkeys(as_list(values)))):
        raise ValueError(f"values must hold one or more values of {variable!r}.")
    return values


def _what_is_predicted(model: Model) -> str:
    outcome, found = abridged(model.outcome or "y", LONGEST_LEVEL), model.statistics
    if len(model.classes) > 2:
        return f"probability of each {outcome}"
    if found.grouped or (found.proportions and model.classes.tolist() == [0, 1]):
        return "probability of success" if found.grouped else f"expected {outcome}"
    return f"probability that {outcome} = {abridged(model.classes[1], LONGEST_LEVEL)}"


def _name(label: object, group: object) -> str:
    parts = [label, *(group if isinstance(group, tuple) else [group])]
    return short(", ".join(_plain(part) for part in parts if part is not None), LONGEST_LEVEL + 10)


def _plain(value: object) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _color(index: int, count: int) -> Any:
    return (BLUE, ORANGE, GREEN)[index] if count <= 3 else colormaps["tab10"](index % MOST_LINES)


def _draw_curves(ax: Axes, grid: Grid, lines: list[Line]) -> None:
    across = sorted(grid.values)
    for index, (name, numbers) in enumerate(lines):
        color, (estimate, low, high) = _color(index, len(lines)), numbers.T
        ax.plot(across, estimate, "-" if index < MOST_LINES else "--", color=color, label=name)
        ax.fill_between(across, low, high, color=color, alpha=0.2 if len(lines) <= 3 else 0.1, linewidth=0)
    rug = grid.rug[(grid.rug >= across[0]) & (grid.rug <= across[-1])]
    ax.vlines(rug, 0, 0.02, color="grey", linewidth=0.5, transform=ax.get_xaxis_transform())


def _draw_points(ax: Axes, grid: Grid, lines: list[Line]) -> None:
    places = np.arange(len(grid.values))
    for index, (name, numbers) in enumerate(lines):
        color, (estimate, low, high) = _color(index, len(lines)), numbers.T
        across = places + 0.6 * ((index + 0.5) / len(lines) - 0.5)
        ax.plot(across, estimate, "o" if index < MOST_LINES else "s", color=color, markersize=4, label=name)
        ax.vlines(across, low, high, color=color)
    names = [short(_plain(value), LONGEST_LEVEL) for value in grid.values]
    if max(map(len, names)) * len(names) <= LEVEL_LETTERS:
        ax.set_xticks(places, names)
    else:
        ax.set_xticks(places, names, rotation=45 if len(names) <= MOST_LINES else 90, fontsize=8)
        for label in ax.get_xticklabels():
            label.set(ha="right", va="center", rotation_mode="anchor")
    ax.set_xlim(-0.6, len(places) - 0.4)


def _add_legend(ax: Axes, lines: int, groups: pd.Index | None) -> None:
    title = None if groups is None else short(", ".join(map(str, groups.names)))
    beside = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if lines > MOST_IN_AN_INNER_LEGEND else {}
    ax.legend(title=title, fontsize=8, title_fontsize=8, **beside)
