"""Choosing which curvature to build, and from how many rows.

The rule: spend on curvature about as much as has been spent on sweeps. An easy problem then never pays for a
Hessian it does not need, and a hard one soon gets the exact one. Costs are rough nanoseconds on a small CPU. They
come from sizes, never from a clock, so a fit is repeatable.
"""

from collections.abc import Callable
from typing import NamedTuple

from ..runtime.limits import MOST_COVARIANCE_SIDE
from .curvature import Curvature, Diagonal, Factored, Full, Kronecker
from .objective import Objective

MOST_MATRIX_VALUES = MOST_COVARIANCE_SIDE**2  # over all fits of a batch
ROWS_PER_PARAMETER = 250  # a sample this large gives a Hessian that gains two digits a sweep
FEWEST_ROWS_PER_PARAMETER = 6  # with fewer, a sampled Hessian misleads more than the diagonal does
WARM_UP_ROWS_PER_PARAMETER, STREAM_WARM_UP_ROWS_PER_PARAMETER = 50, 10  # a rougher first fit saves no sweep
FEWEST_SAMPLE_ROWS = 2000  # a smaller sample is summed no faster
FIRST_BUDGET_SWEEPS = 6  # about the fewest that any fit takes
NEWTON_SWEEPS = 2.5  # a Hessian that costs less is taken at every step, since that halves the steps
SHARED_DIRECTIONS, MOST_SHARED_DIRECTIONS = 16, 64  # for each logit, and in all
PIVOT_PARAMETERS = 600  # with kinks, a model of this size takes about one factorisation; they grow as its square

# What things cost. These were fitted to timings; an error of a factor of two changes little.
SWEEP_OVERHEAD, KINKED_SWEEP_OVERHEAD, STEP_PER_PARAMETER = 1e5, 4e5, 60
DENSE_VALUE, DENSE_VALUE_PER_LOGIT, SPARSE_VALUE_PER_LOGIT, LOGIT = 0.25, 0.012, 1.0, 4
GRAM_ENTRY, SPARSE_GRAM_ENTRY, SPARSE_GRAM_ROW, DENSIFYING = 0.005, 5, 50, 3
CODED_GRAM_ENTRY = 2
FACTOR_CUBE, FACTOR_SQUARE, EIGEN_CUBE, EIGEN_SQUARE = 0.008, 8, 0.1, 50
DIAGONAL_SWEEPS, SHARED_DIRECTION_SWEEPS = 2, 6
WARM_UP_SWEEP = 5e5  # a cheaper sweep is mostly overhead, which a sample would pay too


class Plan(NamedTuple):
    kind: type[Curvature]
    rows: int
    cost: float


class _Option(NamedTuple):
    kind: type[Curvature]
    cost: Callable[[int], float]  # from so many rows
    unknowns: int
    values: int  # that it holds


def shared_directions(logits: int) -> int:
    """Finding more costs little beside the sweeps of many classes or fits."""
    return min(SHARED_DIRECTIONS * logits, MOST_SHARED_DIRECTIONS)


class Budget:
    def __init__(self, objective: Objective, fits: int) -> None:
        rows, likelihood = objective.rows, objective.likelihood
        self._objective, self._fits, self._count, self._speed = objective, fits, rows.count, rows.speed
        self._columns = len(rows.center) + 1
        self._parameters = self._columns * likelihood.logits
        logits, values = fits * likelihood.logits, rows.values_per_row
        per_value = SPARSE_VALUE_PER_LOGIT * logits if rows.sparse else DENSE_VALUE + DENSE_VALUE_PER_LOGIT * logits
        self._read = values * rows.read_cost  # these three are for one row
        self._row = values * per_value + LOGIT * logits
        self._gram = GRAM_ENTRY * self._columns**2 + self._columns
        if rows.bundles:
            self._gram = GRAM_ENTRY * values**2 + values + CODED_GRAM_ENTRY * values * rows.bundles
        elif rows.sparse:
            self._gram = min(DENSIFYING * self._gram, SPARSE_GRAM_ENTRY * values**2 + SPARSE_GRAM_ROW)
        overhead = SWEEP_OVERHEAD if objective.penalty.is_smooth else KINKED_SWEEP_OVERHEAD
        host = overhead + STEP_PER_PARAMETER * fits * self._parameters
        self.sweep = host + self._count * (self._row / self._speed + self._read)

    def _full(self, rows: int) -> float:
        objective, parameters = self._objective, self._parameters
        per_row = (self._row + self._gram * objective.likelihood.pairs * self._fits) / self._speed
        factorisations = 1 if objective.penalty.is_smooth else max(1, (parameters / PIVOT_PARAMETERS) ** 2)
        factoring = factorisations * (FACTOR_CUBE * parameters + FACTOR_SQUARE) * parameters**2 * self._fits
        reading = self._count * self._read if rows == self._count else 0  # a sample is already in memory
        return rows * per_row + factoring + reading

    def _kronecker(self, rows: int) -> float:
        logits = self._objective.likelihood.logits
        eigenproblems = EIGEN_CUBE * (self._columns**3 + logits**3) + EIGEN_SQUARE * self._columns**2
        return rows * (self._row + self._gram) / self._speed + eigenproblems

    @property
    def newton_is_cheap(self) -> bool:
        if not self._objective.is_sum_of_rows:
            return True
        fits_in_memory = self._fits * self._parameters**2 <= MOST_MATRIX_VALUES
        return fits_in_memory and self._full(self._count) <= NEWTON_SWEEPS * self.sweep

    @property
    def warm_up_rows(self) -> int:
        """Rows for a rough first fit, or 0 where so few would not be much cheaper than all."""
        largest, parameters = self._objective.rows.largest_sample, self._parameters
        if self._read:
            return largest if largest >= STREAM_WARM_UP_ROWS_PER_PARAMETER * parameters else 0
        rows = min(max(FEWEST_SAMPLE_ROWS, ROWS_PER_PARAMETER * parameters), largest)
        is_enough = rows >= max(FEWEST_SAMPLE_ROWS, WARM_UP_ROWS_PER_PARAMETER * parameters)
        return rows if is_enough and self.sweep > WARM_UP_SWEEP else 0

    def plan(self, sweeps: int, last: Plan | None) -> Plan:
        """The best curvature that `sweeps` sweeps so far justify."""
        if self._objective.span is not None or not self._objective.is_sum_of_rows:
            return Plan(Full, self._count, self._full(self._count))
        allowance = self.sweep * max(FIRST_BUDGET_SWEEPS, sweeps)
        for option in self._matrices():
            again = last is not None and last.kind is option.kind
            if rows := self._affordable_rows(option, allowance, again):
                return Plan(option.kind, rows, option.cost(rows))
        if last is not None and self._may_share_directions():
            sweeps_to_build = DIAGONAL_SWEEPS if last.kind is Factored else SHARED_DIRECTION_SWEEPS
            return Plan(Factored, self._count, sweeps_to_build * self.sweep)
        return Plan(Diagonal, self._count, DIAGONAL_SWEEPS * self.sweep)

    def _matrices(self) -> list[_Option]:
        """Those that fit in memory, best first."""
        options = [_Option(Full, self._full, self._parameters, self._fits * self._parameters**2)]
        if self._objective.likelihood.redundant_logits and self._objective.penalty.is_smooth:
            options.append(_Option(Kronecker, self._kronecker, self._columns, self._columns**2))
        return [option for option in options if option.values <= MOST_MATRIX_VALUES]

    def _affordable_rows(self, option: _Option, allowance: float, again: bool) -> int:
        """0 if too few are. A second matrix of a kind wants all rows."""
        largest, cost = self._objective.rows.largest_sample, option.cost
        wanted = self._count if again else max(FEWEST_SAMPLE_ROWS, ROWS_PER_PARAMETER * option.unknowns)
        if wanted > 2 * largest and cost(self._count) <= allowance:
            return self._count
        rows = int(min(wanted, largest, (allowance - cost(0)) / (cost(1) - cost(0))))
        return rows if rows >= FEWEST_ROWS_PER_PARAMETER * option.unknowns else 0

    def _may_share_directions(self) -> bool:
        objective = self._objective
        count = shared_directions(self._fits * objective.likelihood.logits)
        fits_in_memory = 8 * count * self._fits * self._parameters <= MOST_MATRIX_VALUES  # with its temporaries
        return (
            fits_in_memory and self._columns > 2 * count and not objective.rows.sparse and objective.penalty.is_smooth
        )

    def on_all_rows(self, plan: Plan) -> Plan | None:
        """The same curvature from every row, unless that is far dearer."""
        cost = (self._full if plan.kind is Full else self._kronecker)(self._count)
        worth_it = plan.rows < self._count and cost <= 3 * FIRST_BUDGET_SWEEPS * self.sweep
        return Plan(plan.kind, self._count, cost) if worth_it else None
