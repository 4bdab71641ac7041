"""The forest plot of odds ratios."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from ..display.measures import Term
from ..inference.changes import as_list
from ..model.model import Model
from ..runtime.checks import check_count
from ..runtime.errors import listed
from .axes import BLUE, labelled
from .labels import MOST_NAMES, short

LONGEST_NAME = 30  # leaves room for the values
LARGEST_LOG_ODDS = 30  # an axis that reached further would squash the other terms
SMALLEST_LOG_ODDS = 1e-6  # a ratio nearer 1 has more zeros than anyone can count
INTERVAL_REACH = np.log(30)  # how far past the furthest point an interval may stretch the axis
ROW_HEIGHT, MARGIN_HEIGHT = 0.2, 1.4  # in inches
MOST_DIGITS = 8


def odds_ratios(
    model: Model, ax: Axes | None = None, *, terms: str | Sequence[str] | None = None, most: int = MOST_NAMES
) -> Axes:
    """A forest plot: each odds ratio with its interval, drawn and printed.

    Intercepts and the bases of splines have no odds ratio, and unbounded terms no place on the axis. They are left out.

    Args:
        model: a fitted model.
        ax: the axis to draw on; by default a new one, as tall as the terms need.
        terms: only these, in this order: terms, their single columns, or variables.
        most: of more rows than this, those with the largest z are drawn.

    Example:
        >>> x, y = jl.read_xy("data/generated_boundary.csv")
        >>> model = jl.fit(x, y)
        >>> jl.plots.odds_ratios(model, terms=["x1"]).get_title()
        'Odds ratios with 95% intervals'
    """
    if not model.likelihood.has_odds_ratios:
        raise ValueError(
            f"A {model.likelihood.link_name} model has no odds ratios to draw. Fit it with the logit link, "
            "or draw plots.effect."
        )
    rows = _rows_of(model, terms)
    drawable = [row for row in rows if is_drawable(row)]
    if terms is not None and not drawable:
        raise ValueError(f"{listed(as_list(terms))} has no finite odds ratio. For a spline, draw plots.effect.")
    clearest = np.argsort([-clarity(row) for row in drawable], kind="stable")[: check_count(most, "most", 1)]
    shown = [drawable[index] for index in np.sort(clearest)]
    has_intervals = model.statistics.covariance_kind is not None
    title = f"Odds ratios with {100 * model.statistics.level:g}% intervals" if has_intervals else "Odds ratios"
    if len(shown) < len(drawable):
        title += f"\n(the {len(shown)} {'clearest' if has_intervals else 'largest'} of {len(drawable):,})"
    is_new, ax = ax is None, labelled(ax, "odds ratio, for one unit" + _left_out(rows), "", title)
    if is_new:
        ax.figure.set_figheight(height_for(len(shown)))  # type: ignore[union-attr]
    _draw(ax, shown)
    return ax


def height_for(rows: int) -> float:
    return MARGIN_HEIGHT + ROW_HEIGHT * max(rows, 4)


def is_drawable(row: Term) -> bool:
    return bool(np.isfinite(row["estimate"]) and not np.isnan(row.get("odds_ratio", np.nan)))


def clarity(row: Term) -> float:
    """How plainly a row differs from no effect."""
    return float(np.nan_to_num(abs(row["estimate"] if np.isnan(row["z"]) else row["z"])))


def _rows_of(model: Model, terms: str | Sequence[str] | None) -> list[Term]:
    """The table's rows for the model's columns, so not for intercepts."""
    columns = model.names if terms is None else [name for term in as_list(terms) for name in _columns_of(model, term)]
    places = {name: place for place, name in enumerate(dict.fromkeys(columns))}
    rows = [row for row in model.summary().terms if row["term"] in places]
    return rows if terms is None else sorted(rows, key=lambda row: places[row["term"]])


def _columns_of(model: Model, name: str) -> list[str]:
    encoding = model.encoding
    if name in encoding.terms:
        return [encoding.names[place] for place in encoding.terms[name]]
    if name in encoding.names:
        return [name]
    if name in encoding.variables:
        return encoding.as_terms.involving(name)[0].names
    raise ValueError(f"The model has no term {name!r}. It has {listed(encoding.terms, 20)}.")


def _left_out(rows: list[Term]) -> str:
    unbounded = sum(np.isinf(row["estimate"]) for row in rows)
    others = sum(not is_drawable(row) for row in rows) - unbounded
    counts = [f"{count:,} {why}" for count, why in ((unbounded, "unbounded"), (others, "with no ratio")) if count]
    return f"\n(columns left out: {', '.join(counts)})" if counts else ""


def _draw(ax: Axes, rows: list[Term]) -> None:
    logs = np.reshape([[row[key] for key in ("estimate", "ci_low", "ci_high")] for row in rows], (-1, 3))
    left, right = _limits(logs)
    for place, (estimate, *ends) in enumerate(logs):
        ax.plot(np.exp(np.clip(ends, left, right)), [place, place], color=BLUE)
        marker = "<" if estimate < left else ">" if estimate > right else "o"
        ax.plot(np.exp(np.clip(estimate, left, right)), place, marker, color=BLUE, markersize=4, clip_on=False)
    ax.axvline(1, color="grey", linewidth=0.8, zorder=0)
    ax.set(xscale="log", xlim=np.exp([left, right]), ylim=(max(len(rows), 1) - 0.3, -0.7))
    _set_ticks(ax, (right - left) / np.log(10))
    names = [f"{row['class']}: {row['term']}" if "class" in row else row["term"] for row in rows]
    ax.set_yticks(range(len(rows)), [short(name, LONGEST_NAME) for name in names], fontsize=8)
    for place, row in enumerate(logs):
        ax.text(1.03, place, _in_words(*row), fontsize=8, va="center", transform=ax.get_yaxis_transform())


def _limits(logs: np.ndarray) -> tuple[float, float]:
    """Of the log of the axis. It holds 1, and one wild interval runs off it and does not squash the others."""
    logs = logs[abs(logs[:, 0]) <= LARGEST_LOG_ODDS]
    reach = logs[:, 0].min(initial=0) - INTERVAL_REACH, logs[:, 0].max(initial=0) + INTERVAL_REACH
    values = np.nan_to_num(logs).clip(*reach)
    left, right = values.min(initial=0), values.max(initial=0)
    margin = max(0.05 * (right - left), SMALLEST_LOG_ODDS) if right > left else 1.0
    return left - margin, right + margin


def _set_ticks(ax: Axes, decades: float) -> None:
    """A few plain numbers, such as 0.5 and 2, where matplotlib would write powers of ten."""
    if decades < 0.8:
        ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    else:
        steps = (1, 2, 5) if decades < 1.8 else (1, 3) if decades < 2.6 else (1,)
        ax.xaxis.set_major_locator(LogLocator(subs=steps, numticks=5))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.{MOST_DIGITS}g}"))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.tick_params("x", labelsize=8)


def _in_words(estimate: float, low: float, high: float) -> str:
    """Two decimals, and more for a ratio so near 1 that it would read as none."""
    size = np.nanmax([abs(estimate), (high - low) / 4])
    digits = int(np.clip(2 - np.floor(np.log10(5 * size)), 3, MOST_DIGITS)) if 0 < size < 1 else 3

    def ratio(log: float) -> str:
        if np.isfinite(log) and (abs(log) > LARGEST_LOG_ODDS or 0 < size < SMALLEST_LOG_ODDS):
            return f"exp({log:.3g})"
        value = np.exp(log)
        return f"{value:.{digits - 1}f}" if 0.1 <= value < 1000 else f"{value:#.2g}"

    return ratio(estimate) + ("" if np.isnan([low, high]).any() else f" ({ratio(low)}, {ratio(high)})")
