"""The second step of validation: the values of complete rows, from an array, a frame or a stream's chunk."""

from typing import NamedTuple

import numpy as np

from ..likelihoods import Likelihood
from ..rows.blocks import StoredBlock
from ..runtime.checks import as_numbers, check_finite
from ..runtime.errors import listed
from ..runtime.limits import check_class_count
from .columns import Coded, Column, Kind, Level, as_coded, as_values
from .complete import Complete, RowNumbers
from .encoding import Encoding, as_matrix
from .indicators import values_seen
from .tally import Tally

COUNT_ROUNDING = 2e-7  # relative; enough for a share that was kept as float32


class Classes(NamedTuple):
    labels: list[Level]  # the reference first
    weights: np.ndarray | None  # the factor on each one's rows
    likelihood: Likelihood


class Chunk(NamedTuple):
    """Checked rows, whose labels and clusters are not yet numbered: a later chunk may bring new ones."""

    table: StoredBlock
    labels: Coded | None  # None for counts of successes
    clusters: Coded | None
    tally: Tally
    numbers: RowNumbers

    def numbered(self, classes: Classes, clusters: dict[Level, int]) -> StoredBlock:
        table = self.table
        if self.labels is not None:
            codes = self.labels.recoded(classes.labels)  # a class that only rows of zero weight have is left out
            y = classes.likelihood.labels(codes)
            table = table._replace(y=y[None])
            if classes.weights is not None:
                weights = classes.weights[y.astype(np.intp)][None]
                table = table._replace(weights=weights if table.weights is None else weights * table.weights)
        if self.clusters is not None:
            places = np.array([clusters.get(level, 0) for level in self.clusters.levels.tolist()])
            table = table._replace(cluster=places[self.clusters.codes.astype(np.intp)][None])
        return table


def checked_chunk(complete: Complete, encoding: Encoding, whole: bool = False) -> Chunk:
    """`whole` if no other chunk or process has rows."""
    x, columns, numbers = complete.x, complete.columns, complete.numbers
    if complete.specification is None:
        encoding.check_width_of(variables := x)
    else:
        variables = {name: x[name] for name in encoding.variables}  # a chunk may have them in another order
        x = as_matrix(encoding.as_terms.stored_matrix(encoding.as_terms.aligned(x), len(numbers), whole))
    amounts = _amounts(complete)
    weights = np.prod(list(amounts.values()), axis=0) if amounts else None
    rows = len(numbers) if weights is None else int(np.count_nonzero(weights))
    copies = amounts.get("weights")
    tally = Tally(
        rows=rows,
        observations=rows if copies is None or weights is None else float(copies[weights > 0].sum()),
        stored_rows=len(numbers) + complete.weightless,
        dropped=complete.dropped,
        missing=complete.missing,
        values_seen=values_seen(variables),
    )
    labels = clusters = offset = None
    if weights is not None and "trials" in amounts:
        y = _shares(_amount(columns["y"], "y", numbers), amounts["trials"], weights, numbers, tally)
    else:
        labels = _labels(columns["y"], numbers)
        y, tally.classes = labels.codes, labels.totals(weights)
    if "cluster" in columns:
        clusters = as_coded(columns["cluster"])
        tally.clusters, tally.clusters_are_crossed = clusters.totals(weights), clusters.kind is Kind.COMBINED
    if "offset" in columns:
        offset = np.atleast_2d(_numbers(columns["offset"], "offset", numbers).T)
    table = StoredBlock(
        x, y[None], None if weights is None else weights[None], offset, None if copies is None else copies[None]
    )
    return Chunk(table, labels, clusters, tally, numbers)


def _amounts(complete: Complete) -> dict[str, np.ndarray]:
    roles = [role for role in ("weights", "survey_weights", "trials") if role in complete.columns]
    return {role: _amount(complete.columns[role], role, complete.numbers) for role in roles}


def repeats(complete: Complete) -> np.ndarray | None:
    """How many rows each row stands for. The scale of survey weights means nothing."""
    amounts = _amounts(complete)
    if "survey_weights" in amounts:
        amounts["survey_weights"] = amounts["survey_weights"] / amounts["survey_weights"].mean()
    return np.prod(list(amounts.values()), axis=0) if amounts else None


def _numbers(column: Column, name: str, rows: RowNumbers) -> np.ndarray:
    if isinstance(column, Coded) and not column.holds_numbers:
        raise ValueError(f"{name} must hold numbers, not {listed(column.levels, 3)}.")
    values = np.asarray(as_numbers(as_values(column), name), np.float64)
    check_finite(values, name, rows=rows)
    return values


def _amount(column: Column, name: str, rows: RowNumbers) -> np.ndarray:
    values = _numbers(column, name, rows)
    if values.min(initial=0) < 0:
        at = int(values.argmin())
        raise ValueError(
            f"{name} must not be negative, but row {rows[at]} is {values[at]:g}. Use 0 to leave a row out."
        )
    return values


def _labels(column: Column, rows: RowNumbers) -> Coded:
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
    check_class_count(len(labels.levels))
    return labels


def _rounded(counts: np.ndarray) -> np.ndarray:
    """A count that was worked out from a share, as 0.07 * 100 is, misses its whole number by rounding."""
    whole = np.rint(counts)
    return np.where(abs(counts - whole) <= COUNT_ROUNDING * np.maximum(whole, 1), whole, counts)


def _shares(
    successes: np.ndarray, trials: np.ndarray, weights: np.ndarray, rows: RowNumbers, tally: Tally
) -> np.ndarray:
    from scipy.special import gammaln, xlogy

    successes, trials = _rounded(successes), _rounded(trials)
    wrong = np.flatnonzero((successes > trials) | (successes % 1 != 0))
    if len(wrong):
        at = wrong[0]
        raise ValueError(
            f"With trials, y counts successes: a whole number from 0 to trials. "
            f"Row {rows[at]} has {successes[at]:.12g} of {trials[at]:.12g}."
        )
    divisor = np.where(trials > 0, trials, 1)
    share = successes / divisor
    tally.classes = {0: float(weights @ (1 - share)), 1: float(weights @ share)}
    tally.saturated_loss = -float(weights @ (xlogy(share, share) + xlogy(1 - share, 1 - share)))
    choices = gammaln(trials + 1) - gammaln(successes + 1) - gammaln(trials - successes + 1)
    tally.log_choices = float((weights / divisor) @ choices)
    return share
