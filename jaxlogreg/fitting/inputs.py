"""The one validation path: x, y and the per-row options of an array, a frame or a stream's chunk."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..checks import as_numbers, check_finite, one_per_row
from ..errors import listed
from ..limits import MOST_CLASSES, check_limit
from ..rows.base import Block
from ..tables.columns import Coded, Frame, as_coded, as_column, by_name, is_frame, merged_totals, missing
from ..tables.encoding import Encoding, as_matrix, numeric_frame_as_array

PER_ROW = ("weights", "survey_weights", "offset", "trials", "cluster")


@dataclass
class Tally:
    """What a model's statistics need to know about the rows, added up over chunks and processes."""

    rows: int = 0
    observations: float = 0.0  # rows, each counted as often as its frequency weight says
    stored_rows: int = 0  # those of zero weight too
    stored_values: int = 0
    dropped: int = 0
    saturated_loss: float = 0.0  # of a model that fits each group of trials exactly
    log_choices: float = 0.0  # the binomial coefficients' part of the log-likelihood
    classes: dict[Any, float] = field(default_factory=dict)
    clusters: dict[Any, float] = field(default_factory=dict)
    missing: dict[Any, float] = field(default_factory=dict)  # by column

    def add(self, other: "Tally") -> None:
        for name, value in vars(other).items():
            if name in ("clusters", "missing"):  # in any order, and in place: there may be millions
                for key, count in value.items():
                    getattr(self, name)[key] = getattr(self, name).get(key, 0) + count
            else:
                setattr(
                    self, name, merged_totals(self.classes, value) if name == "classes" else getattr(self, name) + value
                )


class Complete(NamedTuple):
    """The rows that have no missing value."""

    x: Any  # a matrix or a Frame
    columns: dict[str, Any]  # y and the per-row options
    numbers: Any  # the user's numbers for these rows
    missing: dict[Any, float]
    dropped: int


def complete_rows(
    x: Any, y: Any, options: dict[str, Any], formula: Any = None, outcome: str | None = None, whole_frame: bool = False
) -> Complete:
    """Resolve columns given by name, check lengths, and drop a frame's incomplete rows from everything together."""
    given = {name: values for name, values in {"y": y, **options}.items() if values is not None}
    named = {name: values for name, values in given.items() if isinstance(values, str)}
    shown = {name: named.get(name, name) for name in ("y", *options)}
    frame: dict[str, Any] = {}
    framed = is_frame(x) or formula is not None
    if framed:
        frame, shown["y"] = by_name(x), outcome or "y"
        for name, column in named.items():
            if column not in frame:
                raise ValueError(f"{name}={column!r} is not a column; the data has {listed(frame, 20)}.")
            given[name] = frame[column]
        used = [name for name in frame if name not in named.values()]
        if formula is not None:
            used, given["y"], shown["y"] = formula.read(frame, used)
        array = None if named or formula is not None or whole_frame else numeric_frame_as_array(x)
        if array is None:
            frame = {name: as_column(frame[name], f"Column {name!r}") for name in used}
        x, frame = (frame, frame) if array is None else (array, {})
    elif named:
        raise ValueError(f"{listed(named)} names a column, but x is not a data frame. Pass the values themselves.")
    else:
        x = as_matrix(x)
    if "y" not in given:
        raise ValueError("y is missing. Pass the labels, or the name of their column.")

    columns = {name: as_column(values, name) for name, values in given.items()}
    if any(np.ndim(column) == 0 for column in columns.values() if not isinstance(column, Coded)):
        rows = x.shape[0] if not isinstance(x, dict) else len(next(iter(x.values()), columns["y"]))
        columns = {name: np.full(rows, c) if getattr(c, "ndim", 1) == 0 else c for name, c in columns.items()}
    rows = len(next(iter(x.values()), columns["y"])) if isinstance(x, dict) else x.shape[0]
    for name, column in [*columns.items(), *frame.items()]:
        values = column.codes if isinstance(column, Coded) else column
        one_per_row(values[:, 0] if name == "offset" and values.ndim == 2 else values, name, rows)

    gaps = {name: missing(column) for name, column in frame.items()}
    gaps |= {shown[name]: missing(column) for name, column in columns.items()}
    counts: dict[Any, float] = {name: int(np.count_nonzero(gap)) for name, gap in gaps.items() if gap.any()}
    if not counts:
        return Complete(x, columns, range(rows), {}, 0)
    if not framed:
        name = next(iter(counts))
        raise ValueError(
            f"{name} contains NaN or a missing value at row {gaps[name].argmax()} (counted from 0). "
            "Drop that row or fill in the value."
        )
    keep = np.flatnonzero(~np.any([gaps[name] for name in counts], axis=0))
    x = {name: column[keep] for name, column in x.items()} if isinstance(x, dict) else x[keep]
    return Complete(x, {name: column[keep] for name, column in columns.items()}, keep, counts, rows - len(keep))


def levels_in(frame: Frame, categories: Any = ()) -> dict[str, dict[Any, float] | None]:
    """How often each level of each category occurs; None for a column of numbers."""
    return {
        name: as_coded(column).totals() if isinstance(column, Coded) or name in categories else None
        for name, column in frame.items()
    }


class Chunk(NamedTuple):
    """Checked rows, whose labels and clusters are not yet numbered: a later chunk may bring new ones."""

    table: Block
    labels: Coded | None  # None for counts of successes
    clusters: Coded | None
    tally: Tally
    numbers: Any

    def numbered(self, classes: list[Any], class_weights: np.ndarray | None, clusters: dict[Any, int]) -> Block:
        table = self.table
        if self.labels is not None:
            codes = self.labels.recoded(classes)  # a class that only rows of zero weight have is left out
            y = (codes == 1) if len(classes) == 2 else np.maximum(codes, 0).astype(np.int16)
            table = table._replace(y=y[None])
            if class_weights is not None:
                weights = class_weights[y.astype(np.intp)][None]
                table = table._replace(weights=weights if table.weights is None else weights * table.weights)
        if self.clusters is not None:
            places = np.array([clusters.get(level, 0) for level in self.clusters.levels.tolist()])
            table = table._replace(cluster=places[self.clusters.codes.astype(np.intp)][None])
        return table


def checked_chunk(complete: Complete, encoding: Encoding) -> Chunk:
    x, columns, numbers = complete.x, complete.columns, complete.numbers
    if isinstance(x, dict):
        x = as_matrix(encoding.matrix(encoding.aligned(x))) if x else np.empty((len(numbers), 0))
    else:
        x = encoding.from_array(x)
    amounts = {
        name: _amount(columns[name], name, numbers)
        for name in ("weights", "survey_weights", "trials")
        if name in columns
    }
    weights = np.prod(list(amounts.values()), axis=0) if amounts else None
    rows = len(numbers) if weights is None else int(np.count_nonzero(weights))
    copies = amounts.get("weights")
    tally = Tally(
        rows=rows,
        observations=rows if copies is None or weights is None else float(copies[weights > 0].sum()),
        stored_rows=len(numbers),
        stored_values=getattr(x, "nnz", x.size),
        dropped=complete.dropped,
        missing=complete.missing,
    )
    labels = clusters = offset = None
    if "trials" in amounts:
        y = _shares(_amount(columns["y"], "y", numbers), amounts["trials"], weights, numbers, tally)
    else:
        labels = _labels(columns["y"], numbers)
        y, tally.classes = labels.codes, labels.totals(weights)
    if "cluster" in columns:
        clusters = as_coded(columns["cluster"])
        tally.clusters = clusters.totals(weights)
    if "offset" in columns:
        offset = np.atleast_2d(_numbers(columns["offset"], "offset", numbers).T)
    table = Block(
        x, y[None], None if weights is None else weights[None], offset, None if copies is None else copies[None]
    )
    return Chunk(table, labels, clusters, tally, numbers)


def _numbers(column: Any, name: str, rows: Any) -> np.ndarray:
    if isinstance(column, Coded):
        raise ValueError(f"{name} must hold numbers, not {listed(column.levels, 3)}.")
    values = np.asarray(as_numbers(column, name), np.float64)
    check_finite(values, name, rows=rows)
    return values


def _amount(column: Any, name: str, rows: Any) -> np.ndarray:
    values = _numbers(column, name, rows)
    if values.min(initial=0) < 0:
        at = int(values.argmin())
        raise ValueError(
            f"{name} must not be negative, but row {rows[at]} is {values[at]:g}. Use 0 to leave a row out."
        )
    return values


def _labels(column: Any, rows: Any) -> Coded:
    labels = as_coded(column)
    if labels.levels.dtype.kind == "f" and not isinstance(column, Coded):
        if not np.isfinite(labels.levels).all():
            check_finite(column, "y", rows=rows)
        fractions = labels.levels[labels.levels % 1 != 0]
        if len(fractions):
            raise ValueError(
                f"y must hold class labels, but has continuous values such as {fractions[0]:g}. "
                "For proportions, pass the counts of successes as y and their totals as trials."
            )
    check_limit(len(labels.levels), MOST_CLASSES, "classes in y", "Check that y is the label and not an identifier.")
    return labels


def _shares(successes: np.ndarray, trials: np.ndarray, weights: Any, rows: Any, tally: Tally) -> np.ndarray:
    from scipy.special import gammaln, xlogy

    wrong = np.flatnonzero((successes > trials) | (successes % 1 != 0))
    if len(wrong):
        at = wrong[0]
        raise ValueError(
            f"With trials, y counts successes: a whole number from 0 to trials. "
            f"Row {rows[at]} has {successes[at]:g} of {trials[at]:g}."
        )
    divisor = np.where(trials > 0, trials, 1)
    share = successes / divisor
    tally.classes = {0: float(weights @ (1 - share)), 1: float(weights @ share)}
    tally.saturated_loss = -float(weights @ (xlogy(share, share) + xlogy(1 - share, 1 - share)))
    choices = gammaln(trials + 1) - gammaln(successes + 1) - gammaln(trials - successes + 1)
    tally.log_choices = float((weights / divisor) @ choices)
    return share


def check_enough_rows(tally: Tally) -> None:
    if tally.dropped > tally.stored_rows:
        worst = ", ".join(f"{name!r} in {count:,}" for name, count in Counter(tally.missing).most_common(5))
        raise ValueError(
            f"Missing values would drop {tally.dropped:,} of {tally.dropped + tally.stored_rows:,} rows ({worst}). "
            "Leave out the worst columns, or fill in or drop those rows yourself."
        )
    if not tally.stored_rows:
        raise ValueError("The data is empty: there are no rows to fit.")
    if not tally.rows:
        raise ValueError("Every row has a weight of zero, so there is nothing to fit. Give some a positive weight.")
