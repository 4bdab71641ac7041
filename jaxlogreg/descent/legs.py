"""Running the loop a leg at a time. Between legs come the scores, early stopping, the progress bar and Ctrl-C."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import jax
import numpy as np
from jax import Array

from ..core import Params
from ..runtime.progress import Progress
from ..runtime.settings import jax_settings
from ..runtime.threads import cores
from . import sizes
from .checks import check_outcomes
from .curves import score_path
from .history import History, Run, joined
from .job import Job
from .routes import Loop, choose_route
from .rules import State, first_state

Stretch = tuple[Params, list[np.ndarray]]  # a path and its curves, each with the leading axes (runs, epochs)

_first_state = jax.jit(first_state)
_first_states = jax.jit(jax.vmap(first_state, (0, None)))


def run_in_legs(loop: Loop, job: Job) -> list[Run]:
    histories = [History(job.epochs, job.patience, sizes.trajectory_points(job)) for _ in range(job.runs)]
    leg = sizes.leg_length(job)
    with jax_settings(), ThreadPoolExecutor(1) as scorer, Progress("train", "epochs", job.epochs) as progress:
        for done, (path, curves) in zip(count(0, leg), _scored(job, _legs(loop, job, leg), scorer)):
            for index, history in enumerate(histories):
                own_path = Params._make(None if a is None else np.asarray(a)[index] for a in path)
                history.add(own_path, [curve[index] for curve in curves])
            progress.advance(min(leg, job.epochs - done))
            if all(history.is_finished for history in histories):
                break
    runs = [history.run(job.device) for history in histories]
    check_outcomes(runs, job.rate_names, job.alpha / len(job.x))
    return runs


def _legs(loop: Loop, job: Job, epochs: int) -> Iterator[tuple[Params, Params]]:
    """Where each leg starts, and the path from there."""
    loop, rows = choose_route(loop, job)
    if job.many:
        state = _first_states(job.rule, job.start)
    else:
        state = State(job.start) if job.rule.optimizer is None else _first_state(job.rule, job.start)
    random = None if job.shuffle is None else np.random.default_rng(job.shuffle)
    for _ in range(0, max(1, job.epochs), epochs):
        orders = None if random is None else _orders(random, epochs, job)
        start = state.params
        state, path = loop(job.rule, state, rows, orders, epochs)
        yield start, path


def _orders(random: np.random.Generator, epochs: int, job: Job) -> Array:
    """What `random.permutation` would give in each epoch. JAX's own sorts, and takes forty times as long on a CPU."""
    in_order = np.broadcast_to(np.arange(len(job.x)), (epochs, len(job.x)))
    return jax.device_put(random.permuted(in_order, axis=1), job.start.weights.sharding)  # type: ignore[union-attr]


def _scored(job: Job, legs: Iterator[tuple[Params, Params]], scorer: ThreadPoolExecutor) -> Iterator[Stretch]:
    """The loop keeps only parameters. A second thread scores each leg while the next one runs, given a core for it."""
    # Devices that two threads send sums to could each wait for a different one.
    overlap = not job.is_sharded and (not job.on_cpu or cores(most=2) > 1)
    waiting = []
    for index, (start, path) in enumerate(legs):
        waiting.append(scorer.submit(_score, job, start, path, with_start=index == 0))
        if len(waiting) > overlap:  # never more than a leg ahead, which bounds memory
            yield waiting.pop(0).result()
    yield from (each.result() for each in waiting)


def _score(job: Job, start: Params, path: Params, with_start: bool) -> Stretch:
    """Every leg is scored with its start, so that all have one shape, and compile once."""
    with jax_settings():
        start, path = jax.tree.map(lambda a: np.asarray(a) if job.many else np.asarray(a)[None], (start, path))
        path = joined([jax.tree.map(lambda a: a[:, None], start), path], axis=1)
        points = jax.tree.map(lambda a: a.reshape(-1, *a.shape[2:]), path)
        scores = [score_path(points, x, y, *sizes.scoring(job, x)) for x, y in job.scored_rows]
        curves = [np.asarray(curve).reshape(job.runs, -1) for pair in scores for curve in pair]
    return (path, curves) if with_start else jax.tree.map(lambda a: a[:, 1:], (path, curves))
