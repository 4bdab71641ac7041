"""Gradient descent: one step, and one `lax.scan` loop for every batch size, penalty and optimizer.

`descent/` holds what surrounds them: the checks, the walk over batches, and the scores after each epoch.
"""

from collections.abc import Sequence
from functools import partial

import jax
from jax import Array, lax
from numpy.typing import ArrayLike

from .core import Params
from .descent.batches import Rows
from .descent.history import Run
from .descent.job import Options, prepare
from .descent.legs import run_in_legs
from .descent.rules import Optimizer, Rule, Schedule, State, optax_step
from .runtime.devices import DeviceChoice


def step(rule: Rule, state: State, batch: Rows) -> State:
    """Move the parameters a little way downhill."""
    params = state.params
    slope = batch.gradient(params)  # core.gradient, on the rows of this batch
    if rule.ridge is not None:
        slope = Params(slope.weights + rule.ridge * params.weights, slope.bias)
    if rule.optimizer is not None:
        return optax_step(rule, state, slope, batch)
    return State(jax.tree.map(lambda p, g: p - rule.rate * g, params, slope))


@partial(jax.jit, static_argnames="epochs")
def descend(rule: Rule, state: State, rows: Rows, orders: Array | None, epochs: int) -> tuple[State, Params]:
    """The state after so many epochs, and the parameters after each. `orders` holds each epoch's shuffle, if any."""

    def epoch(state: State, order: Array | None) -> tuple[State, Params]:
        state = rows.for_each_batch(partial(step, rule), state, order)
        return state, state.params

    return lax.scan(epoch, state, orders, length=epochs, unroll=rows.unroll)


@partial(jax.jit, static_argnames="epochs")
def descend_many(rules: Rule, states: State, rows: Rows, orders: Array | None, epochs: int) -> tuple[State, Params]:
    """The same loop for many learning rates at once."""
    return jax.vmap(lambda rule, state: descend(rule, state, rows, orders, epochs))(rules, states)


def train(
    x: ArrayLike,
    y: ArrayLike,
    epochs: int = 100_000,
    learning_rate: float | Schedule = 1e-3,
    *,
    bias: bool = True,
    init: Params | None = None,
    alpha: float = 0.0,
    batch_size: int | None = None,
    shuffle: int | None = None,
    validation: tuple[ArrayLike, ArrayLike] | None = None,
    patience: int | None = None,
    optimizer: Optimizer = None,
    device: DeviceChoice = None,
) -> Run:
    """Minimise the log-loss by gradient descent.

    Args:
        x: (n, d) numbers.
        y: (n,) labels: 0 and 1, or 0 to K - 1 for K classes.
        epochs: the number of passes over the rows.
        learning_rate: the factor on the gradient; or an optax schedule, which gives it for each step.
        bias: whether the model has one.
        init: the parameters to start from; by default zeros.
        alpha: adds the ridge penalty `alpha / 2 * |weights|^2` to the sum of the rows' losses, as `fit` does.
        batch_size: None takes one step an epoch on all rows; a number takes one on each batch of that many.
        shuffle: a seed, which gives the rows a new order in each epoch; None keeps their order.
        validation: held-out `(x, y)`, scored after each epoch.
        patience: stop this many epochs after the lowest validation loss, and return the parameters that gave it.
        optimizer: replaces the plain step: either an optax transformation such as `optax.adam(0.01)`, which brings
            its own rate, or its maker, `optax.adam`, which is given `learning_rate`.
        device: "cpu", "gpu" or a JAX device; by default where a JAX `x` lies, or else the fastest for the size.

    Returns:
        The parameters, with the loss and accuracy after each epoch.

    Example:
        >>> run = jl.train([[-1.0], [1.0]], [0, 1], epochs=2, learning_rate=1.0)
        >>> run.params.weights.round(3)
        array([0.878])
    """
    options = Options(epochs, bias, init, alpha, batch_size, shuffle, validation, patience, optimizer, device)
    (run,) = run_in_legs(descend, prepare(x, y, learning_rate, options, many=False))
    return run


def train_many(
    x: ArrayLike,
    y: ArrayLike,
    learning_rates: Sequence[float] | ArrayLike,
    epochs: int = 100_000,
    *,
    bias: bool = True,
    init: Params | None = None,
    alpha: float = 0.0,
    batch_size: int | None = None,
    shuffle: int | None = None,
    validation: tuple[ArrayLike, ArrayLike] | None = None,
    patience: int | None = None,
    optimizer: Optimizer = None,
    device: DeviceChoice = None,
) -> list[Run]:
    """`train` at each of several learning rates, in one compiled loop.

    Args:
        x, y, epochs, bias, init, alpha, batch_size, validation, device: as for `train`.
        learning_rates: a list of numbers.
        shuffle: a seed; all the runs see the same orders.
        patience: each run stops at its own epoch.
        optimizer: a maker such as `optax.adam`, which is given each rate.

    Returns:
        A run for each rate, in order.

    Example:
        >>> runs = jl.train_many([[-1.0], [1.0]], [0, 1], learning_rates=[0.1, 1.0], epochs=2)
        >>> [round(float(run.loss[-1]), 3) for run in runs]
        [0.645, 0.348]
    """
    options = Options(epochs, bias, init, alpha, batch_size, shuffle, validation, patience, optimizer, device)
    return run_in_legs(descend_many, prepare(x, y, learning_rates, options, many=True))
