"""Choosing which curvature to build, and from how many rows.

The rule: spend on curvature about as much as has been spent on sweeps. An easy problem then never pays
for a Hessian it does not need, and a hard one soon gets the exact one. Costs are rough nanoseconds. They
come from sizes, never from a clock, so a fit is repeatable, and they only ever change its speed.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..rows.base import Work
from ..runtime.limits import MOST_COVARIANCE_SIDE
from . import kernels
from .curvature import Curvature, Diagonal, Factored, Full, Kronecker, means_and_variances
from .families import from_pairs, pair_count
from .objective import Objective

MOST_MATRIX_VALUES = MOST_COVARIANCE_SIDE**2  # over all fits of a batch
ROWS_PER_PARAMETER = 250  # a sample this large gives a Hessian that gains two digits a sweep
FEWEST_ROWS_PER_PARAMETER = 6
FIRST_BUDGET_SWEEPS = 6


class Plan(NamedTuple):
    kind: type
    rows: int
    cost: float


def _shared_directions(logits: int) -> int:
    """Finding more costs little beside the sweeps of many classes or fits."""
    return min(16 * logits, 64)


class Budget:
    def __init__(self, objective: Objective, fits: int) -> None:
        rows, self._classes, self._fits = objective.rows, objective.classes, fits
        self._count, self._columns, self._speed = rows.count, len(rows.center) + 1, rows.speed
        self._parameters = self._columns * self._classes
        logits, values = fits * self._classes, rows.values_per_row
        product = values * 1.0 * logits if rows.sparse else values * (0.25 + 0.012 * logits)
        self._read = values * rows.read_cost
        self._row = product + 4 * logits
        self.sweep = 1e5 + self._count * (self._row / self._speed + self._read) + 60 * fits * self._parameters
        self._gram = 0.005 * self._columns**2 + self._columns
        if rows.sparse:
            self._gram = min(3 * self._gram, 5 * values**2 + 50)
        self._largest_sample = rows.largest_sample
        # With kinks, each pivot of the active-set method factors a matrix.
        self._factorisations = 1 if objective.kinks is None else max(2, (self._parameters / 400) ** 2)
        self._kronecker_allowed = self._classes > 1 and objective.kinks is None
        fits_in_memory = _shared_directions(logits) * fits * self._parameters <= MOST_MATRIX_VALUES / 8
        wide = not rows.sparse and self._columns > 2 * _shared_directions(logits)
        self._factored_allowed = wide and fits_in_memory and objective.kinks is None
        self._restricted = objective.basis is not None

    def _full(self, rows: int) -> float:
        per_row = (self._row + self._gram * pair_count(self._classes) * self._fits) / self._speed
        factor = self._factorisations * (0.008 * self._parameters + 8) * self._parameters**2 * self._fits
        return rows * per_row + factor + self._count * self._read * (rows == self._count)

    def _kronecker(self, rows: int) -> float:
        eigenproblems = 0.1 * (self._columns**3 + self._classes**3) + 50 * self._columns**2
        return rows * (self._row + self._gram) / self._speed + eigenproblems

    @property
    def newton_is_cheap(self) -> bool:
        fits_in_memory = self._fits * self._parameters**2 <= MOST_MATRIX_VALUES
        return fits_in_memory and self._full(self._count) <= 2.5 * self.sweep

    @property
    def warm_up_rows(self) -> int:
        """Rows for a rough first fit, or 0 where so few would not be much cheaper than all."""
        if self._read:
            return self._largest_sample if self._largest_sample >= 10 * self._parameters else 0
        rows = min(max(2000, ROWS_PER_PARAMETER * self._parameters), self._largest_sample)
        return rows if rows >= max(2000, 50 * self._parameters) and self.sweep > 5e5 else 0

    def plan(self, sweeps: int, last: Plan | None) -> Plan:
        """The best curvature that `sweeps` sweeps so far justify."""
        if self._restricted:
            return Plan(Full, self._count, self._full(self._count))
        allowance = self.sweep * max(FIRST_BUDGET_SWEEPS, sweeps)
        options: list[tuple[type, Callable[[int], float], int, int]]
        options = [(Full, self._full, self._parameters, self._fits * self._parameters**2)]
        if self._kronecker_allowed:
            options.append((Kronecker, self._kronecker, self._columns, self._columns**2))
        for kind, cost, unknowns, values in options:
            if values > MOST_MATRIX_VALUES:
                continue
            again = last is not None and last.kind is kind
            wanted = self._count if again else max(2000, ROWS_PER_PARAMETER * unknowns)
            if wanted > 2 * self._largest_sample and cost(self._count) <= allowance:
                return Plan(kind, self._count, cost(self._count))
            affordable = (allowance - cost(0)) / (cost(1) - cost(0))
            rows = int(min(wanted, self._largest_sample, affordable))
            if rows >= FEWEST_ROWS_PER_PARAMETER * unknowns:
                return Plan(kind, rows, cost(rows))
        if last is not None and self._factored_allowed:
            return Plan(Factored, self._count, (2 if last.kind is Factored else 6) * self.sweep)
        return Plan(Diagonal, self._count, 2 * self.sweep)

    def on_all_rows(self, plan: Plan) -> Plan | None:
        """The same curvature from every row, unless that is far dearer."""
        cost = (self._full if plan.kind is Full else self._kronecker)(self._count)
        worth_it = plan.rows < self._count and cost <= 3 * FIRST_BUDGET_SWEEPS * self.sweep
        return Plan(plan.kind, self._count, cost) if worth_it else None


def build(
    plan: Plan, objective: Objective, theta: np.ndarray, dtype: type, last: Curvature | None
) -> tuple[Curvature, bool]:
    """The curvature at `theta`, and whether its rows missed a column altogether."""
    rows, shaped, fits = objective.rows.sample(plan.rows), objective.unflatten(theta), len(theta)
    if issubclass(plan.kind, Diagonal):
        edges = rows.sum(kernels.hessian_edges, shaped, work=objective.work(fits))
        if plan.kind is Diagonal:
            return Diagonal(*edges), False
        loadings = last.loadings if isinstance(last, Factored) else _loadings(objective, shaped, *edges)
        return Factored(edges[0], edges[1], loadings), False
    float32 = dtype is np.float32 and not rows.sparse
    curvature: Curvature
    if plan.kind is Kronecker:
        work = objective.work(1, dtype=dtype)._replace(grams=1)
        products, gram = rows.sum(kernels.hessian_factors, shaped, work=work)
        curvature, diagonal = Kronecker(products, gram, float32), gram.diagonal()
    else:
        (grams,) = rows.sum(
            kernels.plain(kernels.hessian) if objective.plain else kernels.hessian,
            shaped,
            work=objective.work(fits, True, dtype),
        )
        curvature, diagonal = Full(from_pairs(grams, objective.classes), float32), grams[:, 0].diagonal(0, 1, 2)
    return curvature, plan.rows < objective.rows.count and bool(((diagonal == 0) & objective.free).any())


def _loadings(objective: Objective, theta: np.ndarray, squares: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """The strongest directions of the columns' correlation matrix, from its products with random probes (Nystrom)."""
    free = objective.free[0]
    means, variances = means_and_variances(squares[0].sum(0), sums[0].sum(0), free[0])
    scale = free * np.where(variances > 0, variances, np.inf) ** -0.5
    scale[0] = 0
    probes = np.random.default_rng(0).standard_normal((_shared_directions(len(theta) * objective.classes), len(scale)))
    vectors = probes * scale
    vectors[:, 0] = -vectors @ means
    work = Work(len(probes) + objective.classes)
    images = objective.rows.sum(kernels.gram_products, theta, vectors, work=work)[0] * scale
    values, mixes = np.linalg.eigh(np.nan_to_num(probes @ images.T, posinf=0, neginf=0))
    seen = values > 1e-6 * abs(values[-1])
    return (mixes[:, seen] / np.sqrt(values[seen])).T @ images
