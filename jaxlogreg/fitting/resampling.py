"""`bootstrap`."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Unpack

import numpy as np

from ..data.frames import ByRow, Data
from ..data.problem import Problem
from ..runtime.arrays import Array
from ..runtime.checks import check_count
from ..runtime.settings import jax_settings
from .balancing import with_class_weights, without_class_weights
from .batches import Batch, Fits, PerRow, as_fits, fit_all
from .draws import resampled
from .options import ClassWeight, checked_options, showing_options
from .request import request_of_batch
from .sources import Source, make_problem

if TYPE_CHECKING:
    from jax import Device

    from .keywords import ResamplingKeywords


@dataclass(frozen=True)
class Bootstrap(Fits):
    """What `bootstrap` returns: `Fits`, one for each draw.

    Attributes:
        coef_interval, intercept_interval: percentile intervals, with low and high on a last axis.
        thresholds_interval: the same, in an ordinal model.

    Example:
        >>> draws = jl.bootstrap(*jl.read_xy("data/generated_boundary.csv"), draws=100, alpha=1)
        >>> draws.coef.shape, draws.intercept_interval.shape
        ((100, 2), (2,))
    """

    coef_interval: np.ndarray
    intercept_interval: np.ndarray
    thresholds_interval: np.ndarray | None = None


@showing_options
def bootstrap(
    x: "Data | str",
    y: "Data | ByRow" = None,
    draws: int = 1000,
    seed: int = 0,
    *,
    data: "Data | None" = None,
    context: Mapping[str, object] | None = None,
    **options: "Unpack[ResamplingKeywords]",
) -> Bootstrap:
    """Refit to `draws` resamples of the rows, or of whole clusters.

    In the intervals an unbounded coefficient counts as infinite, at both ends if its sign is open. An aliased or
    unconverged one is left out.

    Args:
        x, y: as for `fit`; or a formula and its frame, as for `fit_formula`. A formula's transforms, such as a
            spline's knots, are learned once from all rows, so a coefficient means the same in every draw.
        draws: how many resamples.
        seed: the same one gives the same resamples, on any device.
        level: of the percentile intervals.
        cluster: each row's cluster, to resample those.
        data: another name for a formula's frame.
        context: functions and values that a formula may use, by name.
        **options: others of `fit`, but for groups and standard errors. "balanced" is worked out for each draw.

    Example:
        >>> draws = jl.bootstrap(*jl.read_xy("data/generated_boundary.csv"), draws=100, alpha=1)
        >>> low, high = draws.coef_interval.T
        >>> bool((low < high).all())
        True
        >>> frame = jl.read_table("data/generated_police.txt")
        >>> jl.bootstrap("Police ~ np.log1p(Reservations) + Tourists", frame, draws=20, alpha=1).names
        ['np.log1p(Reservations)', 'Tourists']
    """
    chosen, draws = checked_options("bootstrap", options), check_count(draws, "draws", 1)
    setup = chosen.setup(penalised=chosen.checked_alpha() > 0, fits=draws)
    problem = make_problem(Source.of_either(x, y, data, context), setup)
    request, level = request_of_batch(chosen, problem), chosen.level
    batch = fit_all(problem, request, draws, resampler(problem, seed, chosen.class_weight), warm=True)
    fits = as_fits(batch, problem, request, {"class_counts": None})
    lowest, highest = _limits(batch, fits, problem)
    ends = np.stack([_quantile(lowest, 0.5 - level / 2), _quantile(highest, 0.5 + level / 2)], axis=-1)
    ends = problem.likelihood.for_users(ends, axis=0)
    if fits.thresholds is not None:
        of_thresholds, of_coef = np.split(ends, [fits.thresholds.shape[1]])
        return Bootstrap(
            **vars(fits), coef_interval=of_coef, intercept_interval=np.zeros(2), thresholds_interval=of_thresholds
        )
    return Bootstrap(**vars(fits), coef_interval=ends[..., 1:, :], intercept_interval=ends[..., 0, :])


def resampler(problem: Problem, seed: int, class_weight: ClassWeight = None) -> PerRow:
    """The weights of each draw. Ask for draws in order. Those for a device are made there, and are JAX's arrays."""
    if problem.tally.clusters_are_crossed:
        raise ValueError("The bootstrap resamples one kind of cluster. Give cluster a single column.")
    rows = problem.rows_in_memory
    table, random = rows.table, np.random.default_rng(check_count(seed, "seed", 0))
    if table.cluster is None and table.copies is not None and (table.copies % 1).any():
        raise ValueError("The bootstrap resamples each of a row's copies, so its weights must be whole numbers.")

    def counts(start: int, stop: int, devices: "Sequence[Device]") -> Array:
        if table.cluster is not None:
            return resampled(seed, start, stop, int(table.cluster.max()) + 1, devices)[:, table.cluster[0]]
        if table.copies is None:
            return resampled(seed, start, stop, rows.count, devices)
        total = table.copies.sum()  # there may be far too many to pick one by one
        return random.multinomial(int(total), table.copies[0] / total, stop - start) / np.maximum(table.copies, 1)

    def per_row(start: int, stop: int) -> dict[str, Array]:
        devices = rows.devices_for_work()
        with jax_settings() if devices else nullcontext():
            drawn = counts(start, stop, devices)
            weights = drawn if table.weights is None else drawn * table.weights
        if class_weight is not None:
            weights = with_class_weights(problem, without_class_weights(problem, np.asarray(weights)), class_weight)
        return {"weights": weights}

    return per_row


def _quantile(draws: np.ndarray, share: float) -> np.ndarray:
    """Along the first axis, leaving out NaN. NumPy's own turns infinite draws into NaN."""
    ordered = np.sort(draws, axis=0)  # NaN sorts last, so each coefficient's usable draws come first
    rank = share * np.maximum((~np.isnan(draws)).sum(0, keepdims=True) - 1, 0)
    below, above = (np.take_along_axis(ordered, side(rank).astype(int), 0) for side in (np.floor, np.ceil))
    with np.errstate(invalid="ignore"):
        return np.where(below == above, below, below * (1 - rank % 1) + above * (rank % 1))[0]


def _limits(batch: Batch, fits: Fits, problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest that each draw's intercept and coefficients may be, as (draws, logits, 1 + columns).

    They are infinite where unbounded, and NaN where aliased or unconverged. They differ only where the sign is open.
    """
    by_logit = problem.likelihood.by_logit
    leading = fits.intercept[..., None] if fits.thresholds is None else fits.thresholds
    free = np.roll(batch.free, problem.likelihood.gaps, axis=1)  # thresholds come first, where gaps came last
    values = np.concatenate([leading, fits.coef], axis=-1).reshape(by_logit(batch.theta).shape)
    values = np.where(by_logit(batch.signs).any(1, keepdims=True), np.copysign(np.inf, values), values)
    always_fixed = ~free.any(0)  # an absent intercept, or a column that is aliased in every draw
    is_known = (free | always_fixed)[:, None] & (fits.converged | fits.separated)[:, None, None]
    is_open = by_logit(batch.undetermined).any(1, keepdims=True)
    lowest, highest = (np.where(is_known, np.where(is_open, end, values), np.nan) for end in (-np.inf, np.inf))
    return lowest, highest
