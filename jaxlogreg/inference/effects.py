"""What a model says about given rows: intervals for probabilities, and marginal effects. Both by the delta method."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from scipy.special import expit, logsumexp

from ..data.columns import Coded, is_frame
from ..data.encoding import Dummies, Encoding, Positional
from ..rows.base import Block, Work
from ..rows.eager import design_blocks
from ..runtime.checks import check_finite, is_sparse
from ..runtime.errors import warn
from ..solvers.families import DECIDED_MARGIN
from .statistics import normal_quantile, wald_columns

if TYPE_CHECKING:
    from ..model.model import Model

CHUNK_VALUES = 2**22


def _prepared(model: "Model", x: Any, offset: Any) -> tuple[Any, np.ndarray, np.ndarray | None]:
    """The model's columns, the logits against the first class, and which rows of `x` they are."""
    matrix, offset, complete = model.design(x, offset)
    matrix = matrix if is_sparse(matrix) else np.asarray(matrix)
    model.encoding.check_finite(matrix)
    z = _logits(model, matrix)
    return (
        matrix,
        z if offset is None else z + (offset if offset.shape[1] == 1 else offset[:, 1:] - offset[:, :1]),
        complete,
    )


def _logits(model: "Model", matrix: Any) -> np.ndarray:
    return matrix @ model.contrasts[:, 1:].T + model.contrasts[:, 0]


def probability_intervals(model: "Model", x: Any, level: float, offset: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each class's interval is found on the scale of its own log-odds, so it stays within 0 and 1."""
    covariance, center = model.statistics.centred_covariance, model.statistics.center
    if covariance is None:
        raise ValueError("This model has no covariance: it is penalised or bounded, or was fitted with cov=None.")
    matrix, z, complete = _prepared(model, x, offset)
    rows, others, size = *z.shape, len(center) + 1
    pairs = covariance.reshape(others, size, others, size).swapaxes(1, 2).reshape(-1, size, size)
    blocks = design_blocks(Block(matrix, np.zeros((1, rows))), center, Work(others**2, 1)) if rows else iter(())
    forms = [block.x.quadratic_forms((pairs + pairs.mT) / 2) for block in blocks]
    variance = np.concatenate([np.empty((others**2, 0)), *forms], axis=1).T.reshape(rows, others, others)

    z = np.column_stack([np.zeros(rows), z])
    ends = np.full((2, rows if complete is None else len(complete), others + 1), np.nan)
    for own in range(others + 1):
        rivals = np.where(np.arange(others + 1) == own, -np.inf, z)
        against = logsumexp(rivals, axis=1, keepdims=True) if rows else z[:, :1]
        slope = (np.eye(others + 1)[own] - np.exp(rivals - against))[:, 1:]
        margin = normal_quantile(level) * np.sqrt(np.einsum("rk,rkl,rl->r", slope, variance, slope).clip(0))
        if model.statistics.signs is not None:  # such a row's certainty comes from a coefficient that has no error
            margin[np.ptp(z, axis=1) > DECIDED_MARGIN] = np.nan
        ends[:, np.s_[:] if complete is None else complete, own] = expit(z[:, own] - against[:, 0] + [-margin, margin])
    return ends[0], ends[1]


def _probabilities(z: Array) -> Array:
    return jax.nn.softmax(jnp.pad(z, ((0, 0), (1, 0))), axis=1).sum(0)


@jax.jit
def _slope(z: Array, change: Array) -> tuple[Array, tuple[Array, Array]]:
    """The probabilities' rate of change as the logits move by `change`, and its Jacobians."""

    def rate(z: Array, change: Array) -> Array:
        return jax.jvp(_probabilities, (z,), (change,))[1]

    return rate(z, change), jax.jacrev(rate, (0, 1))(z, change)


@jax.jit
def _jump(z: Array, change: Array) -> tuple[Array, tuple[Array, Array]]:
    def difference(z: Array, change: Array) -> Array:
        return _probabilities(z + change) - _probabilities(z)

    return difference(z, change), jax.jacrev(difference, (0, 1))(z, change)


def marginal_effects(model: "Model", x: Any, level: float, offset: Any) -> pd.DataFrame:
    matrix, z, complete = _prepared(model, x, offset)
    if not len(z):
        raise ValueError("There are no complete rows to average over.")
    theta, center, covariance = model.contrasts, model.statistics.center, model.statistics.centred_covariance
    step = max(1, CHUNK_VALUES // (len(theta) + 1) ** 2)
    names, effects, errors = [], [], []
    for name, kernel, start, change in _changes(model.encoding, x, matrix, complete):
        logits = z if start is matrix else z + _logits(model, start) - _logits(model, matrix)
        shift = change @ theta[:, 1:].T
        effect, jacobian = np.zeros(len(theta) + 1), np.zeros((len(theta) + 1, *theta.shape))
        for first in range(0, len(z), step):
            rows = slice(first, first + step)
            with jax.enable_x64():
                total, (by_logit, by_shift) = jax.device_get(kernel(logits[rows], shift[rows]))
            effect += total / len(z)
            for index in range(len(effect)):
                sums = by_logit[index].sum(0)[:, None]
                by_column = by_logit[index].T @ start[rows] - sums * center + by_shift[index].T @ change[rows]
                jacobian[index] += np.column_stack([sums, by_column]) / len(z)
        flat, signs = jacobian.reshape(len(effect), -1), model.statistics.signs
        unbounded = signs is not None and (abs(change) @ signs[:, 1:].any(0).astype(float)).any()
        names.append(name)
        effects.append(effect * np.nan if unbounded and kernel is _slope else effect)
        variance = effect * np.nan if covariance is None or unbounded else np.vecdot(flat @ covariance, flat)
        errors.append(np.sqrt(variance.clip(0)))

    shape = (len(names), len(theta) + 1)
    columns = wald_columns(np.reshape(effects, shape).T, np.reshape(errors, shape).T, level)
    if len(theta) == 1:
        return pd.DataFrame({key: values[1] for key, values in columns.items()}, pd.Index(names, name="variable"))
    index = pd.MultiIndex.from_product([model.classes.tolist(), names], names=["class", "variable"])
    return pd.DataFrame({key: values.ravel() for key, values in columns.items()}, index)


def _changes(
    encoding: Encoding, x: Any, matrix: Any, complete: np.ndarray | None
) -> Iterator[tuple[str, Any, Any, Any]]:
    """For each effect: its name, its kernel, the model's columns to start from, and how they change."""
    from scipy import sparse

    rows = matrix.shape[0]
    frame = {} if isinstance(encoding, Positional) or not is_frame(x) else dict(encoding.aligned(x, complete))
    for name, levels in encoding.variables.items():
        if levels is not None:
            at = (
                encoding.matrix(frame | {name: Coded(np.full(rows, code), frame[name].levels)})
                for code in range(len(levels))
            )
            base = next(at)
            yield from ((f"{name}[T.{level}]", _jump, base, other - base) for level, other in zip(levels[1:], at))
        elif not frame or isinstance(encoding, Dummies):
            ones = (np.ones(rows), np.full(rows, encoding.terms[name][0]), np.arange(rows + 1))
            yield name, _slope, matrix, sparse.csr_array(ones, matrix.shape)
        elif encoding.has_steps(name):
            remedy = "For the effect of crossing a threshold, make the groups a text column and refit."
            warn(f"{name!r} enters the formula in steps, so it has no slope and is left out. {remedy}", UserWarning)
        else:
            yield name, _slope, matrix, _derivative(encoding, frame, name)


def _derivative(encoding: Encoding, frame: dict[str, Any], name: str) -> Any:
    """Of a formula's columns, by central differences: its transforms are NumPy code, which JAX cannot trace."""
    values = frame[name].astype(float)
    scale = np.minimum(np.where(values == 0, np.inf, abs(values)), values.std() or np.inf)
    step = np.maximum(1e-5 * np.where(scale < np.inf, scale, 1), 1e-11 * abs(values))
    ends = np.array([values - step, values + step])
    try:
        low, high = (encoding.matrix(frame | {name: end}) for end in ends)
        check_finite(low, name)
    except ValueError:  # a spline or a square root stops at the end of its range
        ends = ends.clip(values.min(), values.max())
        low, high = (encoding.matrix(frame | {name: end}) for end in ends)
    change = high - low
    per_unit = 1 / (ends[1] - ends[0])[:, None]
    return change.multiply(per_unit).tocsr() if is_sparse(change) else change * per_unit
