"""The quickest way through the one loop for a job's shape and device. All give the same steps, up to rounding."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from inspect import unwrap

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..core import Params, gradient, is_binary
from ..runtime.threads import blas_threads
from .batches import Rows
from .gradients import by_library_products, column_by_column, on_all_cores
from .history import joined
from .job import Job
from .rules import Rule, State
from .sizes import block_rows

Loop = Callable[[Rule, State, Rows, Array | None, int], tuple[State, Params]]

THREADED_VALUES = 2**22  # a step on so many repays leaving the compiled loop for the host's threads
GPU_UNROLL = 25  # lets a GPU launch several steps at once; it divides the longest leg
TINY_ROWS, TINY_COLUMNS = 1024, 16  # a GPU spends longer launching a step on so few than computing it


def choose_route(loop: Loop, job: Job) -> tuple[Loop, Rows]:
    count, columns = job.x.shape
    rows = Rows(job.x, job.y, job.batch, block_rows(job), unwrap(gradient), is_sharded=job.is_sharded)
    is_full_batch = job.batch == count
    if job.is_sharded:
        return loop, rows
    if job.on_cpu:
        if is_binary(job.start) and job.many:
            return loop, replace(rows, block_gradient=by_library_products)
        if is_binary(job.start) and is_full_batch and job.x.size >= THREADED_VALUES:
            return partial(_with_host_gradients, loop), rows
    elif job.rule.optimizer is None and is_full_batch and count <= rows.block:
        rows = replace(rows, unroll=GPU_UNROLL)
        if is_binary(job.start) and count <= TINY_ROWS and columns <= TINY_COLUMNS:
            loop = loop if job.start.bias is None else partial(_with_bias_as_a_column, loop)
            return loop, replace(rows, block_gradient=column_by_column)
    return loop, rows


def _with_host_gradients(
    loop: Loop, rule: Rule, state: State, rows: Rows, orders: Array | None, epochs: int
) -> tuple[State, Params]:
    """The same loop, an epoch at a time, handed each gradient."""
    x, y, path = np.asarray(rows.x), np.asarray(rows.y), []
    with blas_threads.one():
        for _ in range(epochs):
            slope = on_all_cores(jax.tree.map(np.asarray, state.params), x, y)
            state, point = loop(rule, state, replace(rows, known_gradient=slope), orders, 1)
            path.append(point)
    return state, joined(path)


@partial(jax.jit, static_argnames=("loop", "epochs"))
def _with_bias_as_a_column(
    loop: Loop, rule: Rule, state: State, rows: Rows, orders: Array | None, epochs: int
) -> tuple[State, Params]:
    """The same loop on one vector of parameters. XLA merges a chain of tiny kernels only if it never forks."""
    (weights, bias), columns = state.params, rows.x.shape[1]
    start = State(Params(jnp.concatenate([weights, jnp.asarray(bias)[..., None]], -1)))
    if rule.ridge is not None:
        rule = replace(rule, ridge=rule.ridge[..., None] * (jnp.arange(columns + 1) < columns))
    with_ones = replace(rows, x=jnp.pad(rows.x, ((0, 0), (0, 1)), constant_values=1))
    end, path = loop(rule, start, with_ones, orders, epochs)

    def apart(params: Params) -> Params:
        return Params(params.weights[..., :-1], params.weights[..., -1])

    return State(apart(end.params)), apart(path)
