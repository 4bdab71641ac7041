"""Gradient descent: one `lax.scan` loop for every batch size and optimizer."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import jax
import numpy as np
from jax import Array, lax
from numpy.typing import ArrayLike

from .core import Params, gradient, log_loss
from .descent.batches import fold_rows, mean_over_blocks
from .descent.checks import check_outcome, checked_inputs
from .descent.curves import EPOCHS_AT_ONCE, score_path
from .runtime.arithmetic import ceil_div
from .runtime.progress import Progress
from .runtime.settings import jax_settings
from .runtime.threads import cores

if TYPE_CHECKING:
    import optax

Optimizer: TypeAlias = "optax.GradientTransformation | Callable[..., optax.GradientTransformation] | None"
State: TypeAlias = "optax.OptState"

CPU_BLOCK_VALUES = 2**16  # a block this size stays in cache between x @ w and error @ x
GPU_BLOCK_VALUES = 2**26  # fills a GPU, and bounds the temporaries
LEG_VALUES = 2**31  # values of x read in one compiled call; between calls Ctrl-C works
LEG_EPOCHS = 12_500  # longer legs save calls, but leave more to score after the last one
TRAJECTORY_VALUES = 2**20  # parameters kept; a longer run keeps only every few epochs
ROW_OVERHEAD = 16  # a row's sigmoid costs about as much as this many values of x
FEWEST_BLOCK_ROWS = 8  # however wide they are; fewer would waste the products


@dataclass(frozen=True)
class Run:
    """What `train` found.

    Attributes:
        params: the parameters after the last epoch.
        loss: `loss[k]` is the log-loss after k epochs, k = 0..epochs.
        accuracy: likewise, the share of rows classified correctly.
        trajectory: row i holds the parameters after `trajectory_epochs[i]` epochs.
        trajectory_epochs: every epoch, or evenly spaced ones where all would take too much memory.
        device: the JAX device that did the work.

    Example:
        >>> run = jl.train([[-1.0], [1.0]], [0, 1], epochs=2, learning_rate=1.0)
        >>> run.loss.round(3)
        array([0.693, 0.474, 0.348])
        >>> run.trajectory.weights.shape
        (3, 1)
    """

    params: Params
    loss: np.ndarray
    accuracy: np.ndarray
    trajectory: Params
    trajectory_epochs: np.ndarray
    device: jax.Device


def train(
    x: ArrayLike,
    y: ArrayLike,
    epochs: int = 100_000,
    learning_rate: float = 1e-3,
    *,
    bias: bool = True,
    init: Params | None = None,
    batch_size: int | None = None,
    optimizer: Optimizer = None,
    device: Any = None,
) -> Run:
    """Minimise the log-loss by gradient descent.

    Args:
        x: (n, d) numbers.
        y: (n,) labels, each 0 or 1.
        epochs: the number of passes over the rows.
        learning_rate: the factor on the gradient in each step.
        bias: whether the model has one.
        init: the parameters to start from; by default zeros.
        batch_size: None takes one step an epoch on all rows; a number takes one step on each batch of that many
            rows, in order.
        optimizer: replaces the plain step: either an optax transformation such as `optax.adam(0.01)`, which brings
            its own rate, or its maker, `optax.adam`, which is given `learning_rate` and is not recompiled when
            that changes.
        device: "cpu", "gpu" or a JAX device; by default the fastest for the size.

    Returns:
        The final parameters, with the loss and accuracy after each epoch.

    Example:
        >>> run = jl.train([[-1.0], [1.0]], [0, 1], epochs=2, learning_rate=1.0)
        >>> run.params.weights.round(3)
        array([0.878])
    """
    with jax_settings():
        x, y, params, rate = checked_inputs(x, y, epochs, learning_rate, bias, init, batch_size, optimizer, device)
        block, scoring_block = _block_rows(x)
        leg = _leg_length(epochs, x.shape)
        stride = ceil_div((epochs + 1) * x.shape[1], TRAJECTORY_VALUES)
        kept = np.append(np.arange(0, epochs, stride), epochs)

        def record(path: Params, first: int) -> tuple[np.ndarray, np.ndarray, Params]:
            with jax_settings():
                loss, right = score_path(path, x, y, block=scoring_block)
            start, stop = np.searchsorted(kept, [first, first + len(loss)])
            rows = kept[start:stop] - first
            return np.asarray(loss), np.asarray(right), jax.tree.map(lambda a: np.asarray(a)[rows], path)

        # The loop keeps only parameters; a second thread scores each leg while the next one runs, given a core for it.
        overlap = not _on_cpu(x) or cores(most=2) > 1
        with ThreadPoolExecutor(1) as scorer, Progress("train", "epochs", epochs) as progress:
            legs: list[Future] = [scorer.submit(record, jax.tree.map(lambda a: np.asarray(a)[None], params), 0)]
            state = None if optimizer is None else _start(params, rate, optimizer=optimizer)
            for done in range(0, epochs, leg):
                if not overlap:
                    legs[-1].result()
                (params, state), path = _descend(
                    params, state, x, y, rate, epochs=leg, batch=batch_size or len(x), block=block, optimizer=optimizer
                )
                legs.append(scorer.submit(record, path, done + 1))
                legs[-2].result()  # never runs more than a leg ahead, which bounds memory
                progress.advance(min(leg, epochs - done))
            loss, right, path = jax.tree.map(lambda *parts: np.concatenate(parts), *(each.result() for each in legs))

    last = jax.tree.map(lambda a: a[-1].copy(), path)
    run = Run(last, loss[: epochs + 1], right[: epochs + 1], path, kept, x.device)
    check_outcome(run.loss, learning_rate, optimizer)
    return run


@partial(jax.jit, static_argnames=("epochs", "batch", "block", "optimizer"))
def _descend(
    params: Params,
    state: State,
    x: Array,
    y: Array,
    rate: Array,
    *,
    epochs: int,
    batch: int,
    block: int,
    optimizer: Optimizer,
) -> tuple[tuple[Params, State], Params]:
    """Run `epochs` epochs; return where they end and the parameters after each."""

    def step(carry: tuple[Params, State], x: Array, y: Array) -> tuple[Params, State]:
        params, state = carry
        slope = mean_over_blocks(partial(gradient, params), x, y, block)
        if optimizer is None:
            return jax.tree.map(lambda p, g: p - rate * g, params, slope), state
        loss = partial(log_loss, x=x, y=y)  # for line searches; compiled away where unused
        change, state = _transformation(optimizer, rate).update(
            slope, state, params, value=loss(params), grad=slope, value_fn=loss
        )
        return jax.tree.map(lambda p, c: (p + c).astype(p.dtype), params, change), state

    def epoch(carry: tuple[Params, State], _: None) -> tuple[tuple[Params, State], Params]:
        carry = fold_rows(step, carry, x, y, batch)
        return carry, carry[0]

    # Unrolling lets a GPU launch several steps at once.
    tiny_steps = optimizer is None and batch >= len(x) and len(x) <= block
    run = partial(lax.scan, epoch, length=epochs)
    return lax.platform_dependent(
        (params, state), cpu=partial(run, unroll=1), default=partial(run, unroll=16 if tiny_steps else 1)
    )


@partial(jax.jit, static_argnames="optimizer")
def _start(params: Params, rate: Array, optimizer: Optimizer) -> State:
    return _transformation(optimizer, rate).init(params)


def _transformation(optimizer: Optimizer, rate: Array) -> "optax.GradientTransformationExtraArgs":
    import optax

    return optax.with_extra_args_support(optimizer(rate) if callable(optimizer) else optimizer)


def _on_cpu(x: Array) -> bool:
    (device,) = x.devices()
    return device.platform == "cpu"


def _block_rows(x: Array) -> tuple[int, int]:
    """Rows in a block of the gradient, a power of two; and of the scores, which hold many epochs for each row."""
    values = CPU_BLOCK_VALUES if _on_cpu(x) else GPU_BLOCK_VALUES
    columns = x.shape[1]
    for_gradient = 2 ** int(np.log2(max(FEWEST_BLOCK_ROWS, values / columns)))
    for_scores = max(FEWEST_BLOCK_ROWS, 3 * values // max(columns, EPOCHS_AT_ONCE))
    return for_gradient, for_scores


def _leg_length(epochs: int, shape: tuple[int, ...]) -> int:
    """Equal legs share one compilation; the few epochs that the last one overruns are discarded."""
    rows, columns = shape
    epoch_values = rows * (columns + ROW_OVERHEAD)
    longest = max(1, min(LEG_EPOCHS, LEG_VALUES // epoch_values, TRAJECTORY_VALUES // columns))
    legs = max(1, ceil_div(epochs, longest))
    return max(1, ceil_div(epochs, legs))
