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
from ..runtime.settings import public_jit, usual_promotion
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
    ridge: np.ndarray  # for the intercept, if there is one, and each column


@partial(public_jit, static_argnames=["intercept"])
def solve(x: Array, y: Array, alpha: ArrayLike = 1.0, weights: Array | None = None, intercept: bool = True) -> Params:
    """Minimise `sum(weights * log_loss) + alpha / 2 * |w|^2` for labels `y` from 0 to 1.

    `jit` and `vmap` work through it, and `grad` does by implicit differentiation: with respect to `x`, `y`,
    `weights` and `alpha`, which may hold a value for each column. A traced function cannot raise, so bad
    values, or columns too nearly dependent for the dtype, give NaN.

    Args:
        x: (rows, columns).
        y: (rows,).
        alpha: the penalty's strength.
        weights: (rows,), or None for equal ones.
        intercept: whether the model has one. It is never penalised.

    Example:
        >>> x, y = np.array([[0.0], [0], [0], [1], [1], [1]]), np.array([0, 0, 1, 0, 1, 1])
        >>> round(float(np.exp(jl.solve(x, y, alpha=0.0).weights[0])), 3)
        4.0
    """
    if x.ndim != 2 or y.shape != x.shape[:1] or (weights is not None and weights.shape != y.shape):
        raise ValueError(
            f"solve needs x of shape (n, d), and y and weights of shape (n,); got {x.shape} and {y.shape}."
        )
    x = x.astype(jnp.result_type(x, jnp.float32) if jnp.issubdtype(x.dtype, jnp.floating) else float)
    weights = jnp.ones(len(x), x.dtype) if weights is None else weights.astype(x.dtype)
    center = jax.lax.stop_gradient(jnp.average(x, 0, weights)) if intercept else 0
    ridge = jnp.broadcast_to(jnp.asarray(alpha, x.dtype), x.shape[1:])
    ridge = jnp.concatenate([jnp.zeros(int(intercept), x.dtype), ridge])
    theta = jnp.asarray(_optimum(_Inputs._make([x - center, y.astype(x.dtype), weights, ridge]))[0])
    valid = ((y >= 0) & (y <= 1) & (weights >= 0)).all() & (ridge >= 0).all()
    theta = theta * jnp.where(valid, 1, jnp.nan).astype(x.dtype)
    return Params(theta[1:], theta[0] - (theta[1:] * center).sum()) if intercept else Params(theta)


def _evaluate(inputs: _Inputs, theta: Flat) -> tuple[Point, np.ndarray]:
    x, has_intercept = Dense(inputs.x), len(inputs.ridge) > inputs.x.shape[1]
    block = DesignBlock(WithOnes(x) if has_intercept else x, inputs.y[None], inputs.weights[None])
    loss, gradient, grams = kernels.loss_gradient_and_hessian(likelihood_of(2), block, theta[:, None])
    return Ridge(inputs.ridge).added_to(theta, loss.astype(theta.dtype), gradient), grams[0, 0] + jnp.diag(inputs.ridge)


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

    point, hessian = _evaluate(inputs, cast(Flat, jnp.zeros_like(inputs.ridge)[None]))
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
