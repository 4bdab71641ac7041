"""An ordinal model's data, ready for the solver."""

from dataclasses import dataclass, replace

import numpy as np

from ..data.problem import Problem
from ..likelihoods import Likelihood
from ..likelihoods.ordinal import Ordinal
from ..rows.base import Rows
from ..rows.centring import centred, uncentred
from ..rows.matrices import totals_by_code
from ..rows.memory import MemoryRows
from ..runtime.arrays import Array, Flat
from .rows import CutRows

RAREST_SAMPLED_SHARE = 0.0025  # the smallest sample then has about five rows of a class
MISSED_CLASS = 1e-7  # of its weight: its thresholds then all but meet, as they do at the exact optimum


def _has_no_rare_class(problem: Problem) -> bool:
    return bool(problem.class_totals.min() >= RAREST_SAMPLED_SHARE * problem.class_totals.sum())


@dataclass(frozen=True, eq=False, repr=False)
class OrdinalProblem(Problem):
    """Its parameters are an intercept, the coefficients and the gaps."""

    rows: CutRows
    likelihood: Ordinal

    @classmethod
    def of(cls, plain: Problem) -> "OrdinalProblem":
        likelihood = plain.likelihood
        assert isinstance(likelihood, Ordinal)
        if not plain.encoding.intercept:
            raise ValueError(
                "An ordinal model's thresholds are its intercepts, so it cannot do without them. "
                "Leave out intercept=False, or the formula's - 1."
            )
        rows = CutRows(plain.rows, likelihood.cuts, _has_no_rare_class(plain))
        spread = np.append(plain.spread, np.full(likelihood.gaps, np.inf))
        return replace(cls(**vars(plain)), rows=rows, spread=spread)

    @property
    def free(self) -> Array:
        return np.ones((1, 1 + len(self.rows.center)), bool)

    @property
    def rows_in_memory(self) -> MemoryRows:
        assert isinstance(self.rows.plain, MemoryRows)
        return self.rows.plain

    @property
    def plain_rows(self) -> Rows:
        return self.rows.plain

    def for_solver(self, rows: MemoryRows) -> Rows:
        """A draw or a fold that has missed a class keeps a trace of it, which holds its gap open."""
        (codes,), own = np.asarray(rows.table.y), self.rows_in_memory.table.weights
        weights = np.asarray(rows.table.weights)
        if (is_missed := totals_by_code(weights, codes, self.likelihood.classes) == 0).any():
            trace = MISSED_CLASS * (1.0 if own is None else own)
            rows = rows.with_per_row(weights=np.where(is_missed[:, codes], trace, weights))
        return CutRows(rows, self.likelihood.cuts, _has_no_rare_class(self))

    def start(self) -> Flat:
        return np.insert(self.likelihood.intercept_only(self.class_totals), 1, np.zeros(self.encoding.width))[None]

    def coefficients(self, theta: Flat) -> tuple[Array, Array]:
        """The intercepts are 0, since the thresholds stand in for them."""
        return theta[:, 1 : 1 + self.encoding.width], np.zeros(len(theta))

    def thresholds(self, theta: Flat) -> Array:
        return self.likelihood.as_reported(uncentred(theta, self.rows.center))[:, : self.likelihood.cuts.count]

    def fitted_likelihood(self, theta: Flat) -> Likelihood:
        return self.likelihood.with_thresholds(self.thresholds(theta)[0])

    def parameters_of(self, by_logit: Array, likelihood: Likelihood) -> Flat:
        assert isinstance(likelihood, Ordinal)
        without_columns = self.likelihood.parameters_at(np.array(likelihood.thresholds))
        return centred(np.insert(without_columns, 1, by_logit[0, 1:]), self.rows.center)[None]
