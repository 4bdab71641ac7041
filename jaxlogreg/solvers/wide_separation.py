"""The separation that can be seen without a matrix: of all rows, or by one column or one reference level."""

from collections.abc import Sequence

import numpy as np

from ..likelihoods import Likelihood
from ..rows.blocks import StoredBlock, is_categorical
from ..rows.eager import MOST_VALUES
from ..rows.matrices import add_up
from .objective import Objective
from .separation import Separation, contests


def find_wide_separation(
    objective: Objective, theta: np.ndarray, among: np.ndarray, terms: Sequence[list[int]]
) -> Separation | None:
    """Look among the unpenalised columns `among` (1 + columns,). `terms` are the groups of columns that code levels."""
    likelihood, rows = objective.likelihood, objective.rows
    open_terms = [term for term in terms if len(term) > 1 and among[0] and among[1:][term].all()]
    parts = (_signed_counts(part, likelihood, open_terms) for table in rows.stored() for part in _slices(table))
    positive, negative, members = rows.combine(add_up(parts))

    # The fit itself proves complete separation if its unpenalised part gets every row right.
    witness = likelihood.against_first(theta) * likelihood.for_each_logit(among)
    (wins,), _ = contests(objective, witness)
    every_contest = (
        contests(objective, witness, -np.inf)[0][0] if likelihood.gaps else members.sum() * (len(members) - 1)
    )
    if wins == every_contest:
        signs = np.sign(likelihood.as_reported(witness)[0]).astype(int)
        return Separation(signs, signs != 0, np.flatnonzero(signs))

    # A class's coefficient can rise for ever if the column is positive only in that class, and negative only outside.
    columns = len(rows.center) - likelihood.gaps
    in_use = (positive + negative).any(0) & np.append(among[1 : 1 + columns], np.ones(len(open_terms), bool))
    rises = in_use & (positive == positive.sum(0)) & (negative == 0)
    falls = in_use & (negative == negative.sum(0)) & (positive == 0)
    # Against the first class, whose fall is every other's rise.
    rises, falls = rises[1:] | falls[0], falls[1:] | rises[0]

    up, down = (np.pad(each[:, :columns], ((0, 0), (1, 0))) for each in (rises, falls))
    for index, term in enumerate(open_terms, columns):  # a reference level is the intercept less the term's columns
        up[:, 0] |= rises[:, index]
        down[:, 0] |= falls[:, index]
        up[:, 1:][:, term] |= falls[:, index, None]
        down[:, 1:][:, term] |= rises[:, index, None]
    if not (up | down).any():
        return None
    first_class = theta.shape[1] - up.size - likelihood.gaps
    up, down = (np.pad(each.ravel(), (first_class, likelihood.gaps)) for each in (up, down))
    signs = likelihood.as_reported(np.where(up, 1, np.where(down, -1, 0))).astype(int)
    return Separation(signs, likelihood.as_reported(1.0 * (up & down), sizes=True) > 0, np.flatnonzero(up | down))


def _slices(table: StoredBlock) -> list[StoredBlock]:
    """Dense rows come a few at a time, since each comparison copies them."""
    if is_categorical(table.x):
        return [table._replace(x=table.x.tocsr())]
    rows, columns = table.x.shape
    step = max(1, MOST_VALUES // columns) if isinstance(table.x, np.ndarray) else rows
    return [table.take(slice(start, start + step)) for start in range(0, rows, step)]


def _signed_counts(
    table: StoredBlock, likelihood: Likelihood, terms: list[list[int]]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Counts of each class's rows: with a positive value, with a negative one, and in all. References come last."""
    members = likelihood.members(table.y if likelihood.has_soft_labels else table.y[0])
    members = (members if table.weights is None else members & (table.weights[0] > 0)).astype(float)
    references = np.reshape([1 - table.x[:, term].sum(1) for term in terms], (len(terms), table.y.shape[1])).T
    positive = np.hstack([members @ (table.x > 0), members @ (references > 0)])
    negative = np.hstack([members @ (table.x < 0), members @ (references < 0)])
    return positive, negative, members.sum(1)
