"""`solve`: the L2 fit as a pure JAX function, on the same step as every other fit."""

from functools import partial
from typing import NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.linalg import cho_solve
from jax.typing import ArrayLike

from ..core import Params
from ..likelihoods import likelihood_of
from ..rows.blocks import DesignBlock
from ..rows.matrices import Dense, WithOnes
from ..runtime.arrays import Flat
from ..runtime.checks import check_count
from ..runtime.labels import is_label
from ..runtime.settings import public_jit, usual_promotion
from ..runtime.textbook import as_array, check_known_labels, on_any_mesh
from ..solvers import kernels, step, stopping
from ..solvers.factoring import unit_diagonal
from ..solvers.penalties import Point, Ridge
from ..solvers.search import Proposal
from ..solvers.stopping import Goal

MOST_STEPS = 100  # Newton's method takes about ten; a fit that needs more is separated
LEAST_PIVOT = 30  # roundings; below it the step is mostly rounding
GOALS = {
    "float32": Goal(tolerance=1e-9, promise=1e-6, noise=1e-6, floor=1e-10),
    "float64": Goal(tolerance=1e-15, promise=1e-9, noise=1e-14),
}


class _Inputs(NamedTuple):
    """All that the optimum depends on. These are JAX's arrays; see `runtime.arrays` on their type."""

    x: np.ndarray  # centred
    y: np.ndarray
    weights: np.ndarray
    ridge: np.ndarray  # (logits, size): for the intercept, if there is one, and each column


def solve(
    x: ArrayLike,
    y: ArrayLike,
    alpha: ArrayLike = 1.0,
    weights: ArrayLike | None = None,
    intercept: bool = True,
    *,
    classes: int = 2,
) -> Params:
    """Minimise `sum(weights * log_loss) + alpha / 2 * |w|^2`.

    `jit` and `vmap` work through it, and `grad` does by implicit differentiation: with respect to `x`, `weights`,
    `alpha`, which may hold a value for each column, and for two classes `y`. A wrong label is an error where its value
    is known. A traced function cannot raise, so other bad values, or columns too nearly dependent for the dtype,
    give NaN. A class with no rows has no finite intercept, and may too.

    Args:
        x: (rows, columns).
        y: (rows,) labels from 0 to `classes` - 1. With two classes they may be fractions.
        alpha: the penalty's strength.
        weights: (rows,), or None for equal ones.
        intercept: whether the model has one. It is never penalised.
        classes: how many there are. With more than two, the result's weights are (columns, classes), and each
            column's weights add up to zero, as the biases do.

    Example:
        >>> x, y = np.array([[0.0], [0], [0], [1], [1], [1]]), np.array([0, 0, 1, 0, 1, 1])
        >>> round(float(np.exp(jl.solve(x, y, alpha=0.0).weights[0])), 3)
        4.0
    """
    classes, y = check_count(classes, "classes", 2), as_array(y, "y")
    check_known_labels(y, classes, fractions=classes == 2, for_more="For {classes} classes, pass classes={classes}.")
    weights = None if weights is None else as_array(weights, "weights")
    return _compiled(as_array(x, "x"), y, as_array(alpha, "alpha"), weights, intercept, classes=classes)


@partial(public_jit, static_argnames=["intercept", "classes"])
def _compiled(
    x: Array, y: Array, alpha: ArrayLike = 1.0, weights: Array | None = None, intercept: bool = True, classes: int = 2
) -> Params:
    if x.ndim != 2 or y.shape != x.shape[:1] or (weights is not None and weights.shape != y.shape):
        raise ValueError(
            f"solve needs x of shape (n, d), and y and weights of shape (n,); got {x.shape} and {y.shape}."
        )
    return on_any_mesh(partial(_solve, intercept, classes), x, y, alpha, weights)


for _stage in ("trace", "lower", "eval_shape", "clear_cache"):  # so that `jax.export` takes it as jitted
    setattr(solve, _stage, getattr(_compiled, _stage))


def _solve(intercept: bool, classes: int, x: Array, y: Array, alpha: ArrayLike, weights: Array | None) -> Params:
    x = x.astype(jnp.result_type(x, jnp.float32) if jnp.issubdtype(x.dtype, jnp.floating) else float)
    weights = jnp.ones(len(x), x.dtype) if weights is None else weights.astype(x.dtype)
    center = jax.lax.stop_gradient(jnp.average(x, 0, weights)) if intercept else 0
    ridge = jnp.broadcast_to(jnp.asarray(alpha, x.dtype), x.shape[1:])
    ridge = jnp.concatenate([jnp.zeros(int(intercept), x.dtype), ridge])
    ridge = jnp.tile(ridge, (likelihood_of(classes).logits, 1))
    theta = jnp.asarray(_optimum(_Inputs._make([x - center, y.astype(x.dtype), weights, ridge]))).reshape(ridge.shape)
    valid = (is_label(y, classes, fractions=classes == 2) & (weights >= 0)).all() & (ridge >= 0).all()
    theta = (theta[0] if classes == 2 else theta) * jnp.where(valid, 1, jnp.nan).astype(x.dtype)
    if not intercept:
        return Params(theta.T)
    return Params(theta[..., 1:].T, theta[..., 0] - (theta[..., 1:] * center).sum(-1))


def _evaluate(inputs: _Inputs, theta: Flat) -> tuple[Point, np.ndarray]:
    (logits, size), x = inputs.ridge.shape, Dense(inputs.x)
    likelihood, ridge = likelihood_of(max(2, logits)), inputs.ridge.ravel()
    block = DesignBlock(WithOnes(x) if size > inputs.x.shape[1] else x, inputs.y[None], inputs.weights[None])
    loss, gradient, grams = kernels.loss_gradient_and_hessian(likelihood, block, theta.reshape(1, logits, size))
    hessian = likelihood.hessians(grams)[0].astype(theta.dtype) + jnp.diag(ridge)
    point = Ridge(ridge).added_to(theta, loss.astype(theta.dtype), gradient)
    return point, hessian if logits == 1 else hessian + _against_common_shifts(hessian, logits)


def _against_common_shifts(hessian: np.ndarray, classes: int) -> Array:
    """Curvature along the directions that move every class alike.

    They change no probability, so they have none of their own, and the gradient has no part along them. Adding some
    makes the Hessian invertible, and leaves the step as it was.
    """
    typical = jnp.diag(hessian).reshape(classes, -1).mean(0)
    return jnp.tile(jnp.diag(typical / classes), (classes, classes))


def _newton_step(hessian: np.ndarray, gradient: Flat) -> Flat:
    scaled, scale = unit_diagonal(hessian)
    factor = jnp.linalg.cholesky(scaled)
    is_resolved = jnp.diag(factor).min() ** 2 > LEAST_PIVOT * jnp.finfo(factor.dtype).eps
    return -scale * jnp.where(is_resolved, 1, jnp.nan) * cho_solve((factor, True), scale * gradient[0])[None]


@jax.custom_jvp
@usual_promotion()
def _optimum(inputs: _Inputs) -> Flat:
    goal = GOALS[inputs.ridge.dtype.name]

    def aimed(state: step.State, hessian: np.ndarray) -> step.State:
        direction = _newton_step(hessian, state.point.gradient)
        slope = (direction * state.point.gradient).sum(1)
        return step.aim(state, Proposal(direction, slope, gap=-0.5 * slope), goal, exact=True)

    def goes_on(carry: tuple[step.State, int]) -> np.ndarray:
        state, steps = carry
        return state.verdict.running[0] & (steps < MOST_STEPS)

    def advance(carry: tuple[step.State, int]) -> tuple[step.State, int]:
        state, steps = carry
        point, hessian = _evaluate(inputs, step.trial(state))
        return aimed(step.receive(state, point, goal), hessian), steps + 1

    point, hessian = _evaluate(inputs, cast(Flat, jnp.zeros_like(inputs.ridge).reshape(1, -1)))
    state, _ = jax.lax.while_loop(goes_on, advance, (aimed(step.begin(point), hessian), 0))
    is_close = stopping.is_within_promise(state.verdict, state.point.value, goal)
    return cast(Flat, jnp.where(is_close[:, None], step.answer(state), jnp.nan))


@_optimum.defjvp
@usual_promotion()  # JAX traces this rule later, outside `solve`
def _optimum_tangent(primals: tuple[_Inputs], tangents: tuple[_Inputs]) -> tuple[Flat, Flat]:
    """The gradient stays zero at the optimum, so the optimum moves by -H^-1 times the gradient's own change."""
    (inputs,) = primals
    theta = _optimum(inputs)
    _, change = jax.jvp(lambda inputs: _evaluate(inputs, theta)[0].gradient, primals, tangents)
    _, hessian = _evaluate(inputs, theta)
    return theta, _newton_step(hessian, change)
