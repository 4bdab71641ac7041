"""`solve`: the L2 fit as a pure JAX function, on the same step as every other fit."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import cho_solve

from ..core import Params
from ..rows.base import Block
from ..rows.matrices import Dense, WithOnes
from ..runtime.settings import public_jit, usual_promotion
from ..solvers import kernels, step
from ..solvers.objective import Point, penalised

MOST_STEPS = 100
GOALS = {"float32": step.Goal(1e-9, 1e-6, 1e-6, floor=1e-10), "float64": step.Goal(1e-15, 1e-9, 1e-14)}


@partial(public_jit, static_argnames=["intercept"])
def solve(x: Array, y: Array, alpha: Any = 1.0, weights: Array | None = None, intercept: bool = True) -> Params:
    """Minimise `sum(weights * log_loss) + alpha / 2 * |w|^2` for labels `y` from 0 to 1.

    `jit` and `vmap` work through it, and `grad` does by implicit differentiation: with respect to `x`, `y`,
    `weights` and `alpha`, which may hold a value for each column. A traced function cannot raise, so bad
    values, or columns too nearly dependent for the dtype, give NaN.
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
    theta = _optimum(Block(x - center, y.astype(x.dtype)[None], weights[None]), ridge)[0]
    valid = ((y >= 0) & (y <= 1) & (weights >= 0)).all() & (ridge >= 0).all()
    theta = theta * jnp.where(valid, 1, jnp.nan).astype(x.dtype)
    return Params(theta[1:], theta[0] - (theta[1:] * center).sum()) if intercept else Params(theta)


def _evaluate(table: Block, ridge: Array, theta: Array) -> tuple[Point, Array]:
    x = Dense(table.x)
    block = table._replace(x=WithOnes(x) if len(ridge) > table.x.shape[1] else x)
    loss, gradient, grams = kernels.loss_gradient_and_hessian(block, theta[:, None])
    return penalised(theta, loss.astype(theta.dtype), gradient, ridge), grams[0, 0] + jnp.diag(ridge)


def _newton_step(hessian: Array, gradient: Array) -> Array:
    scale = jnp.diag(hessian) ** -0.5
    factor = jnp.linalg.cholesky(hessian * scale * scale[:, None])
    resolved = jnp.diag(factor).min() ** 2 > 30 * jnp.finfo(factor.dtype).eps  # else the step is mostly rounding
    return -scale * jnp.where(resolved, 1, jnp.nan) * cho_solve((factor, True), scale * gradient[0])[None]


@jax.custom_jvp
@usual_promotion()
def _optimum(table: Block, ridge: Array) -> Array:
    goal = GOALS[ridge.dtype.name]

    def aimed(state: step.State, hessian: Array) -> step.State:
        direction = _newton_step(hessian, state.point.gradient)
        slope = (direction * state.point.gradient).sum(1)
        return step.aim(state, direction, slope, -0.5 * slope, True, goal)

    def advance(carry: tuple[step.State, int]) -> tuple[step.State, int]:
        point, hessian = _evaluate(table, ridge, step.trial(carry[0]))
        return aimed(step.receive(carry[0], point, goal), hessian), carry[1] + 1

    point, hessian = _evaluate(table, ridge, jnp.zeros_like(ridge)[None])
    state, _ = jax.lax.while_loop(
        lambda carry: (carry[0].status[0] == step.RUNNING) & (carry[1] < MOST_STEPS),
        advance,
        (aimed(step.init(point), hessian), 0),
    )
    close = (state.status == step.CONVERGED) | (
        (state.status == step.RUNNING) & (state.gap <= goal.promise * state.point.value)
    )
    return jnp.where(close[:, None], step.answer(state), jnp.nan)


@_optimum.defjvp
@usual_promotion()  # JAX traces this rule later, outside `solve`
def _optimum_tangent(inputs: Any, tangents: Any) -> tuple[Array, Array]:
    """The gradient stays zero at the optimum, so the optimum moves by -H^-1 times the gradient's own change."""
    theta = _optimum(*inputs)
    _, change = jax.jvp(lambda table, ridge: _evaluate(table, ridge, theta)[0].gradient, inputs, tangents)
    return theta, _newton_step(_evaluate(*inputs, theta)[1], change)  # type: ignore[call-arg]
