"""What happened in some rows: their labels, trials and weights, found by the names that the fit used."""

from typing import NamedTuple

import numpy as np

from ..data.columns import MISSING, UNKNOWN, Coded, Column, as_coded, as_values
from ..data.complete_frames import outcome_values
from ..data.files.spellings import label_key
from ..data.frames import ByRow, as_column, by_name, column_names, is_frame
from ..data.shares import COUNT_ROUNDING, SUM_ROUNDING
from ..runtime.checks import check_same_index
from ..runtime.errors import listed
from .fitted import Fitted
from .sample import Sample, amounts, column_of, row_count, row_weights


class Outcomes(NamedTuple):
    y: np.ndarray  # (rows,): places among the classes, negative if unknown; or (rows, classes): shares, NaN if unknown
    weights: np.ndarray | None  # times the trials

    @property
    def are_shares(self) -> bool:
        return self.y.ndim == 2

    @property
    def counted(self) -> np.ndarray:
        known = ~np.isnan(self.y).any(1) if self.are_shares else self.y >= 0
        return known if self.weights is None else known & (self.weights > 0)

    def take(self, rows: slice | np.ndarray) -> "Outcomes":
        return Outcomes(self.y[rows], None if self.weights is None else self.weights[rows])


def observed(
    model: Fitted, x: object, y: object, weights: ByRow, trials: ByRow, offset: ByRow
) -> tuple[Sample, Outcomes]:
    """The rows that have a label, a weight and every variable."""
    rows = row_count(model, x)
    check_same_index({"x": x, "y": y})
    labels = _labels(model, x, y, rows)
    counts = row_weights(model, x, weights, ("weights", "survey_weights"), rows)
    if trials is None and "trials" in model.per_row and (trials := model.per_row_values("trials", x)) is None:
        raise ValueError("This model was fitted with trials, which these rows lack. Pass them as trials=, or trials=1.")
    outcomes = outcomes_of(model, labels, counts, None if trials is None else amounts(model, x, trials, "trials", rows))
    if not outcomes.are_shares and (unknown := (outcomes.y == UNKNOWN) & (counts is None or counts > 0)).any():
        seen = [label for label, count in as_coded(labels[unknown]).totals().items() if count]
        raise ValueError(
            f"y has {listed(seen)}, but the model's classes are {listed(model.classes)}. Recode or drop those rows."
        )
    sample = Sample.of(model, x, offset, outcomes.counted)
    sample.check_has_rows()
    return sample, outcomes if len(sample) == rows else outcomes.take(sample.numbers)


def _labels(model: Fitted, x: object, y: object, rows: int) -> Column:
    if isinstance(y, str):
        if not is_frame(x) or y not in column_names(x):
            raise ValueError(f"y={y!r} is not a column of these rows.")
        y = by_name(x).column(y, "y")
    y = _as_in_the_fit(model, x) if y is None else y
    if not model.statistics.proportions:
        return column_of(y, "y", rows)
    if is_frame(y) and set(column_names(y)) == set(names := list(map(str, model.classes.tolist()))):
        y = _side_by_side(y, names)
    if len(shares := as_column(y, "y")) != rows:
        raise ValueError(f"x has {rows} rows but y has {len(shares)}; they must match.")
    return shares


def _side_by_side(frame: object, names: list[str]) -> np.ndarray:
    return np.column_stack([as_values(each) for each in by_name(frame).columns(names).values()])


def _as_in_the_fit(model: Fitted, x: object) -> Column:
    name, given = model.outcome, by_name(x if is_frame(x) else {})
    if name is not None and name in given:
        return given.column(name, "y")
    if model.statistics.proportions and set(names := list(map(str, model.classes.tolist()))) <= given.keys():
        return _side_by_side(x, names)
    if name is None or not given:
        raise ValueError("The labels are missing. Pass them after the rows: (x, y).")
    from ..data.formulas.formula import plain_factor

    if (outcome := plain_factor(name, list(given))) is None:
        raise ValueError(f"The label {name!r} cannot be found or computed from these rows. Pass the labels as y=.")
    return outcome_values(outcome, given)


def outcomes_of(model: Fitted, y: Column, weights: np.ndarray | None, trials: np.ndarray | None) -> Outcomes:
    if trials is None and not model.statistics.proportions:
        return Outcomes(class_codes(y, model), weights)
    if isinstance(y, Coded) and not y.holds_numbers:
        raise ValueError(f"y must hold counts or shares, not {listed(y.levels, 3)}.")
    shares, classes = as_values(y).astype(float), len(model.classes)
    if trials is not None:
        weights = trials if weights is None else weights * trials
        shares = shares / np.where(trials > 0, trials, np.nan)
    shares = np.column_stack([1 - shares, shares]) if shares.ndim == 1 else shares
    if shares.shape[1] != classes:
        raise ValueError(f"y must have a column of shares for each of the model's {classes} classes.")
    is_wrong = (shares < -COUNT_ROUNDING).any(1) | (abs(shares.sum(1) - 1) > SUM_ROUNDING)
    if (is_wrong := is_wrong if weights is None else is_wrong & (weights > 0)).any():
        needed = "shares from 0 to 1, which add up to 1" if trials is None else "successes, from 0 to trials"
        raise ValueError(f"y must hold {needed}, but row {is_wrong.argmax()} (counted from 0) does not.")
    shares = shares.clip(0, 1)
    with np.errstate(invalid="ignore"):  # a row of no weight may hold anything
        return Outcomes(shares / shares.sum(1, keepdims=True), weights)


def class_codes(y: Column, model: Fitted) -> np.ndarray:
    """Each label's place among the model's classes, or `MISSING` or `UNKNOWN`."""
    labels, classes = as_coded(y), model.classes.tolist()
    places: dict[object, int] = {label_key(label): index for index, label in enumerate(classes)}
    if set(classes) in ({-1, 1}, {0, 1}):  # LIBSVM files write the negative class either way
        places |= dict.fromkeys((-1, 0), 1 - classes.index(1))
    places |= {label: index for index, label in enumerate(classes)}
    table = [places.get(level, places.get(label_key(level), UNKNOWN)) for level in labels.levels.tolist()]
    return labels.looked_up(np.array(table, np.int16), MISSING)
