"""Many fits that share `x`, as columns of one matrix product: `fit_many` and `bootstrap`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..data.columns import as_coded
from ..data.complete import Setup
from ..data.frames import as_column
from ..data.problem import Problem
from ..inference.statistics import normal_quantile
from ..rows.memory import MemoryRows
from ..rows.orthogonal import Basis
from ..runtime.checks import as_numbers, check_count, check_finite, check_number
from ..runtime.errors import SeparationWarning, warn
from ..runtime.limits import MOST_COVARIANCE_SIDE
from ..runtime.progress import Progress
from ..solvers.dependence import clearly_full_rank
from ..solvers.minimise import Solution
from ..solvers.objective import Objective
from ..solvers.separation import identified, undecided_grams
from .estimate import estimate, solve, solving, unpenalised_columns
from .fit import make_problem
from .paths import warn_of_failures
from .penalty import checked_penalty

BATCH_VALUES = 2**23  # in a batch's weights, and in its Hessians
CPU_BATCH = 256

PerRow = Callable[[int, int], dict[str, np.ndarray]]  # the labels or weights of the fits from `start` to `stop`


@dataclass(frozen=True)
class Fits:
    """The first axis of each array counts fits."""

    coef: np.ndarray
    intercept: np.ndarray
    converged: np.ndarray
    separated: np.ndarray  # whether some coefficient, or the intercept, has no finite best value
    aliased: np.ndarray  # (fits, columns): set aside in that fit, with a coefficient of 0
    classes: np.ndarray
    names: list[str]


@dataclass(frozen=True)
class Bootstrap(Fits):
    """Percentile intervals, with low and high on a last axis."""

    coef_interval: np.ndarray
    intercept_interval: np.ndarray


class Batch(NamedTuple):
    """The solver's results for some fits, which the first axis of each array counts."""

    theta: np.ndarray
    converged: np.ndarray
    free: np.ndarray
    signs: np.ndarray
    undetermined: np.ndarray


class Limits(NamedTuple):
    """Each fit's intercepts and coefficients: infinite where unbounded, and NaN where aliased or unconverged.

    The two differ only where separation leaves the sign open.
    """

    lowest: np.ndarray
    highest: np.ndarray


def fit_many(
    x: Any,
    y: Any,
    alpha: float = 0.0,
    l1_ratio: float = 0.0,
    *,
    weights: Any = None,
    intercept: bool = True,
    offset: Any = None,
    device: Any = None,
) -> Fits:
    """A fit for each row of `weights` (fits, rows), or each column of `y` (rows, fits), or each pair of both."""
    targets = None if isinstance(y, str) or np.ndim(y) != 2 else np.asarray(y)
    many = (
        None if weights is None or isinstance(weights, str) or np.ndim(weights) != 2 else as_numbers(weights, "weights")
    )
    counts = {len(each) for each in (None if targets is None else targets.T, many) if each is not None}
    if targets is not None and targets.shape[1] == 1 and many is not None:
        targets, counts = None, {len(many)}
    if len(counts) != 1 or 0 in counts:
        raise ValueError(
            "fit_many needs weights of shape (fits, rows) or y of shape (rows, fits); if both, equally many."
        )
    if targets is not None:
        labels = as_coded(as_column(targets.T.ravel(), "y"))
        if (labels.codes < 0).any():
            raise ValueError(f"y has a missing value at row {labels.codes.argmin() % len(targets)}. Drop that row.")
        codes, y = labels.codes.reshape(targets.T.shape), np.resize(labels.levels, len(targets))
    setup = Setup(
        {"weights": weights if many is None else None, "offset": offset},
        intercept,
        device=device,
        penalised=bool(alpha),
    )
    problem = make_problem(x, y, setup)
    if many is not None:
        _check_weights(many, problem.tally.stored_rows + problem.tally.dropped)
    kept = np.s_[:] if isinstance(problem.kept, range) else problem.kept

    def per_row(start: int, stop: int) -> dict[str, np.ndarray]:
        arrays = {} if many is None else {"weights": np.asarray(many[start:stop])[:, kept]}
        return arrays if targets is None else arrays | {"y": codes[start:stop, kept]}

    return _fit_all(problem, alpha, l1_ratio, counts.pop(), per_row, warm=targets is None)[0]


def _check_weights(weights: np.ndarray, rows: int) -> None:
    if weights.shape[1] != rows:
        raise ValueError(f"weights must have shape (fits, {rows}), a row for each fit; got {weights.shape}.")
    check_finite(weights, "weights")
    if weights.min() < 0 or not weights.any(1).all():
        fit = np.flatnonzero((weights.min(1) < 0) | ~weights.any(1))[0]
        raise ValueError(f"Fit {fit}'s weights are negative or all zero. Give it some positive ones, and none below 0.")


def bootstrap(
    x: Any,
    y: Any,
    draws: int = 1000,
    seed: int = 0,
    *,
    alpha: float = 0.0,
    l1_ratio: float = 0.0,
    level: float = 0.95,
    intercept: bool = True,
    weights: Any = None,
    offset: Any = None,
    trials: Any = None,
    cluster: Any = None,
    device: Any = None,
) -> Bootstrap:
    """Refit to `draws` resamples of the rows, or of whole clusters.

    In the intervals an unbounded coefficient counts as infinite, at both ends if its sign is open. An aliased or
    unconverged one is left out.
    """
    normal_quantile(level)
    random = np.random.default_rng(check_count(seed, "seed", 0))
    per_row_options = {"weights": weights, "offset": offset, "trials": trials, "cluster": cluster}
    problem = make_problem(x, y, Setup(per_row_options, intercept, device=device, penalised=bool(alpha)))
    if problem.tally.clusters_are_crossed:
        raise ValueError("The bootstrap resamples one kind of cluster. Give cluster a single column.")
    assert isinstance(problem.rows, MemoryRows)
    table = problem.rows.table
    if table.cluster is None and table.copies is not None and (table.copies % 1).any():
        raise ValueError("The bootstrap resamples each of a row's copies, so its weights must be whole numbers.")

    def per_row(start: int, stop: int) -> dict[str, np.ndarray]:
        if table.cluster is not None:
            counts = _resampled(random, stop - start, int(table.cluster.max()) + 1)[:, table.cluster[0]]
        elif table.copies is not None:
            total = table.copies.sum()
            counts = random.multinomial(int(total), table.copies[0] / total, stop - start) / np.maximum(table.copies, 1)
        else:
            counts = _resampled(random, stop - start, problem.rows.count)
        return {"weights": counts if table.weights is None else counts * table.weights}

    fits, limits = _fit_all(problem, alpha, l1_ratio, check_count(draws, "draws", 1), per_row, warm=True)
    ends = np.stack([_quantile(limits.lowest, 0.5 - level / 2), _quantile(limits.highest, 0.5 + level / 2)], axis=-1)
    return Bootstrap(**vars(fits), coef_interval=ends[..., 1:, :], intercept_interval=ends[..., 0, :])


def _quantile(draws: np.ndarray, share: float) -> np.ndarray:
    """Along the first axis, leaving out NaN. NumPy's own turns infinite draws into NaN."""
    ordered = np.sort(draws, axis=0)  # NaN sorts last, so each coefficient's usable draws come first
    rank = share * np.maximum((~np.isnan(draws)).sum(0, keepdims=True) - 1, 0)
    below, above = (np.take_along_axis(ordered, side(rank).astype(int), 0) for side in (np.floor, np.ceil))
    with np.errstate(invalid="ignore"):
        return np.where(below == above, below, below * (1 - rank % 1) + above * (rank % 1))[0]


def _resampled(random: np.random.Generator, draws: int, units: int) -> np.ndarray:
    """How often each draw picks each unit. No unit is ever picked 256 times."""
    counts = np.empty((draws, units), np.uint8)
    for row, picks in zip(counts, random.integers(units, size=(draws, units))):
        row[:] = np.bincount(picks, minlength=units)
    return counts


def _fit_all(
    problem: Problem, alpha: float, l1_ratio: float, count: int, per_row: PerRow, warm: bool
) -> tuple[Fits, Limits]:
    objective = checked_penalty(problem.encoding, l1_ratio).objective(problem, check_number(alpha, "alpha"))
    rows, start = problem.rows, problem.start()
    assert isinstance(rows, MemoryRows)
    largest = BATCH_VALUES * rows.speed // max(rows.count, min(start.size**2, BATCH_VALUES))
    batches = -(-count // int(max(1, min(largest, CPU_BATCH * rows.speed))))
    size = -(-count // batches)
    results, basis = [], Basis.plain(objective.free.shape[1])
    with solving(problem), Progress("fit", "fits", count) as progress:
        if warm or not alpha:
            whole = estimate(objective, start)
            objective, basis = replace(objective, free=whole.objective.free), whole.aliasing.basis
            start = whole.theta if warm and whole.separation is None else start
        for first in range(0, count, size):
            stop = min(first + size, count)
            # A short last batch repeats a fit, and so needs no new compilation.
            arrays = {
                name: np.pad(a, ((0, first + size - stop), (0, 0)), "edge") for name, a in per_row(first, stop).items()
            }
            found = _fit_batch(problem, replace(objective, rows=rows.with_per_row(**arrays)), basis, start, size)
            results.append([each[: stop - first] for each in found])
            progress.advance(stop - first)
    theta, converged, free, signs, undetermined = map(np.concatenate, zip(*results))
    separated = np.count_nonzero(signs, axis=1) > 0
    warn_of_failures(converged | separated)
    if separated.any():
        remedy = "`separated` marks them. A penalty such as alpha=1 keeps coefficients finite."
        warn(f"{separated.sum():,} of {count:,} fits are separated; {remedy}", SeparationWarning)
    coef, intercept = problem.coefficients(theta)
    limits = np.concatenate([intercept[..., None], coef], axis=-1).reshape(count, problem.logits, -1)
    signs = signs.reshape(limits.shape)
    limits = np.where(signs.any(1, keepdims=True), np.copysign(np.inf, limits), limits)
    known = (free | ~objective.free)[:, None] & (converged | separated)[:, None, None]
    open_sign = undetermined.reshape(limits.shape).any(1, keepdims=True)
    ends = [np.where(known, np.where(open_sign, end, limits), np.nan) for end in (-np.inf, np.inf)]
    fits = Fits(coef, intercept, converged, separated, ~free[:, 1:], problem.classes, list(problem.encoding.names))
    return fits, Limits(*(each[:, 0] if problem.logits == 1 else each for each in ends))


def _fit_batch(problem: Problem, objective: Objective, basis: Basis, start: np.ndarray, fits: int) -> Batch:
    """Fit all together in `basis`; then fit alone, with the full checks, any that look separated or aliased."""
    rows = objective.rows
    assert isinstance(rows, MemoryRows)
    together = replace(objective, rows=basis.applied_to(rows))
    solution = solve(together, np.repeat(basis.from_plain(start), fits, axis=0), cold=False)
    theta = basis.to_plain(solution.theta)
    free, signs = np.repeat(objective.free, fits, axis=0), np.zeros(theta.shape, np.int8)
    batch = Batch(theta, solution.converged.copy(), free, signs, np.zeros(theta.shape, bool))
    if unpenalised_columns(objective)[0, 1:].any():
        too_wide_to_screen = start.size > MOST_COVARIANCE_SIDE
        for fit in range(fits) if too_wide_to_screen else _doubtful_fits(together, solution):
            own = {
                name: a[fit % len(a)][None] for name in ("y", "weights") if (a := getattr(rows.table, name)) is not None
            }
            first = theta[fit, None] if too_wide_to_screen else start
            single = replace(objective, rows=rows.with_per_row(**own))
            alone = estimate(single, first, cold=not too_wide_to_screen, encoding=problem.encoding)
            theta[fit], free[fit] = alone.theta[0], alone.objective.free[0]
            batch.converged[fit] = alone.solution.converged[0]
            if alone.separation is not None:
                signs[fit], batch.undetermined[fit] = alone.separation.signs, alone.separation.undetermined
    elif objective.free[0, 0]:  # a penalty bounds everything but the intercept of a class that has no rows
        table = rows.table
        counted = np.ones((1, 1), bool) if table.weights is None else table.weights > 0
        members = (
            [table.y < 1, table.y > 0] if objective.classes == 1 else (table.y == k for k in range(objective.classes))
        )
        signs[:, 0] = ~np.all([(each & counted).any(1) for each in members], axis=0)
    return batch


def _doubtful_fits(objective: Objective, solution: Solution) -> np.ndarray:
    places = np.flatnonzero(identified(objective.free, objective.classes))
    grams = undecided_grams(objective, objective.rows, solution.theta, solution.value)
    return np.flatnonzero(~clearly_full_rank(grams[:, places[:, None], places]) | ~solution.converged)
