"""The second step of validation: the values of complete rows, from an array, a frame or a stream's chunk."""

from typing import NamedTuple

import numpy as np

from ..likelihoods import Likelihood
from ..rows.blocks import StoredBlock
from ..runtime.checks import as_numbers, check_finite
from ..runtime.errors import listed
from ..runtime.limits import check_class_count
from .columns import Coded, Column, Kind, Level, RowNumbers, as_coded, as_values, kind_of
from .complete import Complete
from .encoding import Encoding, as_matrix
from .indicators import values_seen
from .shares import checked_proportions, checked_soft_labels, shares_of_trials
from .survey import cells_of
from .tally import Tally


class Classes(NamedTuple):
    labels: list[Level]  # the reference first
    weights: np.ndarray | None  # the factor on each one's rows
    likelihood: Likelihood


class Chunk(NamedTuple):
    """Checked rows, whose labels and clusters are not yet numbered: a later chunk may bring new ones."""

    table: StoredBlock
    labels: Coded | None  # None for counts of successes, proportions and soft labels
    clusters: Coded | None
    tally: Tally
    numbers: RowNumbers
    soft_classes: list[Level] | None = None  # whose shares the table's y holds, as (classes, rows)

    def numbered(self, classes: Classes, clusters: dict[Level, int]) -> StoredBlock:
        table = self.table
        if self.labels is not None:
            codes = self.labels.recoded(classes.labels)  # a class that only rows of zero weight have is left out
            y = classes.likelihood.labels(codes)
            table = table._replace(y=y[None])
            if classes.weights is not None:
                weights = classes.weights[y.astype(np.intp)][None]
                table = table._replace(weights=weights if table.weights is None else weights * table.weights)
        if self.soft_classes is not None:
            table = table._replace(y=self._shares_of(classes, self.soft_classes))
        if self.clusters is not None:
            places = np.array([clusters.get(level, 0) for level in self.clusters.levels.tolist()])
            table = table._replace(cluster=places[self.clusters.codes.astype(np.intp)][None])
        return table

    def _shares_of(self, classes: Classes, own: list[Level]) -> np.ndarray:
        """In the order of the classes. Two classes keep only the second's."""
        wanted = classes.labels if classes.likelihood.has_soft_labels else classes.labels[1:]
        if wanted == own:
            return self.table.y
        by_class = dict(zip(own, self.table.y))
        return np.stack([by_class.get(label, np.zeros(len(self.numbers))) for label in wanted])


def checked_chunk(complete: Complete, encoding: Encoding, whole: bool = False) -> Chunk:
    """`whole` if no other chunk or process has rows."""
    x, columns, numbers = complete.x, complete.columns, complete.numbers
    if complete.specification is None:
        encoding.check_width_of(variables := x)
    else:
        variables = {name: x[name] for name in encoding.variables}  # a chunk may have them in another order
        terms, frame = encoding.as_terms, encoding.as_terms.aligned(x)
        variables |= {name: frame[name] for name in terms.imputed}
        x = as_matrix(terms.stored_matrix(frame, len(numbers), whole))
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
    y, labels, soft_classes = _outcomes(complete, amounts, weights, tally)
    tally.class_counts, tally.sampled = tally.classes, complete.sampled or {}
    if weights is not None and "survey_weights" in amounts:
        counts = np.divide(weights, amounts["survey_weights"], out=np.zeros(len(weights)), where=weights > 0)
        _outcomes(complete, amounts, counts, unweighted := Tally())
        tally.class_counts = unweighted.classes
    clusters = offset = None
    if "cluster" in columns or "strata" in columns:
        clusters = cells_of(columns)
        tally.clusters = clusters.totals(weights)
        tally.clusters_are_crossed = "cluster" in columns and kind_of(columns["cluster"]) is Kind.COMBINED
    if "offset" in columns:
        offset = np.atleast_2d(_numbers(columns["offset"], "offset", numbers).T)
    table = StoredBlock(
        x, y, None if weights is None else weights[None], offset, None if copies is None else copies[None]
    )
    return Chunk(table, labels, clusters, tally, numbers, soft_classes)


def _outcomes(
    complete: Complete, amounts: dict[str, np.ndarray], weights: np.ndarray | None, tally: Tally
) -> tuple[np.ndarray, Coded | None, list[Level] | None]:
    """A chunk's `table.y`, `labels` and `soft_classes`. They are added to the tally."""
    column, rows = complete.columns["y"], complete.numbers
    if complete.proportions:
        values = _numbers(column, "y", rows)
        if values.ndim == 1:
            return checked_proportions(values, weights, rows, tally)[None], None, None
        check_class_count(values.shape[1])
        classes: list[Level] = list(complete.share_names or range(values.shape[1]))
        return checked_soft_labels(values, classes, weights, rows, tally), None, classes
    if weights is not None and "trials" in amounts:
        return shares_of_trials(_amount(column, "y", rows), amounts["trials"], weights, rows, tally)[None], None, None
    labels = _labels(column, rows)
    tally.classes = labels.totals(weights)
    return labels.codes[None], labels, None


def _amounts(complete: Complete) -> dict[str, np.ndarray]:
    roles = [role for role in ("weights", "survey_weights", "trials") if role in complete.columns]
    return {role: _amount(complete.columns[role], role, complete.numbers) for role in roles}


def repeats(complete: Complete) -> np.ndarray | None:
    """How many rows each row stands for. The scale of survey weights means nothing."""
    amounts = _amounts(complete)
    if "survey_weights" in amounts:
        amounts["survey_weights"] = amounts["survey_weights"] / amounts["survey_weights"].mean()
    return np.prod(list(amounts.values()), axis=0) if amounts else None


def copies_of(complete: Complete) -> np.ndarray | None:
    """How many observations each row is: its frequency weight times its trials."""
    amounts = [values for role, values in _amounts(complete).items() if role != "survey_weights"]
    return np.prod(amounts, axis=0) if amounts else None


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
                "For shares, pass proportions=True; for counts of successes, give their totals as trials."
            )
    check_class_count(len(labels.levels))
    return labels
