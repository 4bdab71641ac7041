"""The effect curve: how the probability changes along one variable."""

from collections.abc import Iterable

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.typing import ColorType

from ..data.columns import Level
from ..data.frames import ByRow, Data, Groups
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
LONGEST_LEVEL, LONGEST_KEY = 20, 30

Line = tuple[str, np.ndarray]  # its name, and at each value the estimate and its limits


def effect(
    model: Model,
    x: Data,
    variable: str | list[str],
    by: Groups = None,
    ax: Axes | None = None,
    *,
    values: object = None,
    level: float = 0.95,
    offset: ByRow = None,
    weights: ByRow = None,
) -> Axes:
    """`model.margins` drawn: the mean probability with every row set to each value of a variable, and its band.

    A category gets points with intervals, for its 30 commonest levels. With more than two classes each has a curve.

    Args:
        model: a fitted model. One with no covariance has no band.
        x: the rows to average over. Of very many, a weighted sample stands for the rest.
        variable: its name in the data. In a list, each further variable is set too, with a curve for each value.
        by: a curve for each group, averaged over its own rows: a column's name, a list of names, or a value
            for each row.
        ax: the axis to draw on; by default a new one.
        values: where to draw it. By default, over all but the outer 0.1% of the rows at each end.
        level, offset, weights: as for `margins`.

    Example:
        >>> frame = jl.read_table("data/generated_recovery.csv")
        >>> model = jl.fit_formula("readmitted ~ bs(age, df=4) + sex", frame)
        >>> jl.plots.effect(model, frame, "age", by="sex").get_xlabel()
        'age'
    """
    check_variables(model, variables := as_list(variable))
    if not variables or len(set(variables)) < len(variables) or (isinstance(by, str) and by in variables):
        raise ValueError(f"Name one or more different variables, and none of them as `by` too; got {variable!r}.")
    name, *others = variables
    curves = Curves(model, x, by, offset, weights)
    classes = model.classes[shown_classes(model)].tolist()
    shown = sorted(np.argsort(model.statistics.class_totals)[-MOST_LINES:]) if len(classes) > 1 else [0]
    keys = curves.keys(others)
    if len(keys) * len(shown) > MOST_CURVES:
        raise ValueError(
            f"That makes {len(keys) * len(shown):,} curves, and more than {MOST_CURVES} cannot be told apart. "
            "Pass fewer groups, such as by=pandas.qcut(frame[name], 3)."
        )
    grid = curves.grid(name, None if values is None else _distinct(name, values), MOST_NAMES)
    table = curves.along(name, grid.values, others, level)
    numbers = table[["estimate", "ci_low", "ci_high"]].to_numpy().reshape(len(classes), -1, len(keys), 3).clip(0, 1)
    class_keys = [[label] for label in classes] if len(classes) > 1 else [[]]
    lines = [
        (_name([*class_keys[index], *key]), numbers[index, :, place])
        for index in shown
        for place, key in enumerate(keys)
    ]

    title = "Adjusted probability" if by is None else "Probability by group"
    if table["ci_low"].notna().any():
        title += f" with {100 * level:g}% {'band' if grid.is_continuous else 'intervals'}"
    if len(shown) < len(classes):
        title += f"\n(the {len(shown)} commonest of {len(classes):,} classes)"
    across = abridged(name)
    if grid.levels > len(grid.values):
        across += f" (the {len(grid.values)} commonest of {grid.levels:,})"
    ax = labelled(ax, across, _what_is_predicted(model), title)
    (_draw_curves if grid.is_continuous else _draw_points)(ax, grid, lines)
    if told_apart_by := [each for each in table.index.names if each != name]:
        legend = ax.legend(title=_name(told_apart_by), fontsize=8, title_fontsize=8)
        if len(lines) > MOST_IN_AN_INNER_LEGEND:
            legend.set_loc("upper left")
            legend.set_bbox_to_anchor((1, 1))
    return ax


def _distinct(variable: str, values: object) -> list[Level]:
    if not (distinct := list(dict.fromkeys(as_list(values)))):
        raise ValueError(f"values must hold one or more values of {variable!r}.")
    return distinct


def _what_is_predicted(model: Model) -> str:
    outcome, found = abridged(model.outcome or "y", LONGEST_LEVEL), model.statistics
    if len(model.classes) > 2:
        return f"probability of each {outcome}"
    if found.grouped or (found.proportions and model.classes.tolist() == [0, 1]):
        return "probability of success" if found.grouped else f"expected {outcome}"
    return f"probability that {outcome} = {abridged(model.classes[1], LONGEST_LEVEL)}"


def _name(parts: Iterable[object]) -> str:
    return short(", ".join(map(_plain, parts)), LONGEST_KEY)


def _plain(value: object) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _color(index: int, count: int) -> ColorType:
    return (BLUE, ORANGE, GREEN)[index] if count <= 3 else colormaps["tab10"](index % MOST_LINES)


def _draw_curves(ax: Axes, grid: Grid, lines: list[Line]) -> None:
    across = grid.values
    for index, (name, numbers) in enumerate(lines):
        color, (estimate, low, high) = _color(index, len(lines)), numbers.T
        ax.plot(across, estimate, "-" if index < MOST_LINES else "--", color=color, label=name)
        ax.fill_between(across, low, high, color=color, alpha=0.2 if len(lines) <= 3 else 0.1, linewidth=0)
    ax.locator_params("x", nbins=6)  # more would run together where the numbers are long
    rug = grid.rug[(grid.rug >= across[0]) & (grid.rug <= across[-1])]
    ax.vlines(rug, 0, 0.02, color="grey", linewidth=0.5, transform=ax.get_xaxis_transform())


def _draw_points(ax: Axes, grid: Grid, lines: list[Line]) -> None:
    places = np.arange(len(grid.values))
    for index, (name, numbers) in enumerate(lines):
        color, (estimate, low, high) = _color(index, len(lines)), numbers.T
        across = places + 0.6 * ((index + 0.5) / len(lines) - 0.5)
        ax.plot(across, estimate, "o" if index < MOST_LINES else "s", color=color, markersize=4, label=name)
        ax.vlines(across, low, high, color=color)
        if not np.isnan(low).all():  # beside points with intervals, one without would look exact
            lacks_interval = np.isnan(low) & ~np.isnan(estimate)
            for point in zip(across[lacks_interval], estimate[lacks_interval]):
                ax.annotate("no interval", point, (0, 5), textcoords="offset points", ha="center", fontsize=7)
    names = [short(_plain(value), LONGEST_LEVEL) for value in grid.values]
    if max(map(len, names)) * len(names) <= LEVEL_LETTERS:
        ax.set_xticks(places, names)
    else:
        ax.set_xticks(places, names, rotation=45 if len(names) <= MOST_LINES else 90, fontsize=8)
        for label in ax.get_xticklabels():
            label.set(ha="right", va="center", rotation_mode="anchor")
    ax.set_xlim(-0.6, len(places) - 0.4)
