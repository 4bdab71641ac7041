"""`train`, `train_many` and `solve`."""

import math
from dataclasses import replace

import jax
import numpy as np

import jaxlogreg as jl
from jaxlogreg import training
from jaxlogreg.descent import routes, sizes
from jaxlogreg.descent.curves import score_path
from jaxlogreg.descent.job import Options, prepare
from jaxlogreg.descent.rules import State
from jaxlogreg.runtime.arithmetic import ceil_div

from . import h100
from .path import Path, Program


def _on_card(tree: object, *leading: int) -> object:
    return jax.tree.map(lambda each: h100.array((*leading, *each.shape), each.dtype), tree)


def descent(
    name: str, shape: tuple[int, int], epochs: int, *, classes: int = 2, runs: int = 0, **limits: float
) -> Path:
    """With a bias: the loop, and the scoring of each epoch. `runs` are those of `train_many`."""

    def lower() -> list[Program]:
        x, y = np.ones(shape, np.float32), np.arange(shape[0]) % classes
        options = Options(epochs, True, None, 0.0, None, None, None, None, None, "cpu")
        job = prepare(x, y, np.full(runs, 1e-3) if runs else 1e-3, options, bool(runs))
        job = replace(job, device=h100.mesh(1).devices.flat[0])
        loop, rows = routes.choose_route(training.descend_many if runs else training.descend, job)
        leg = sizes.leg_length(job)
        state, path = _on_card(State(job.start), *[runs][:runs]), _on_card(job.start, job.runs * (leg + 1))
        steps = jax.jit(loop, static_argnums=4).lower(_on_card(job.rule), state, _on_card(rows), None, leg)
        scores = score_path.lower(path, *_on_card((job.x, job.y)), *sizes.scoring(job, job.x))
        return [Program(each, ceil_div(epochs, leg)) for each in (steps, scores)]

    return Path(name, lower, 4 * math.prod(shape) * epochs, **limits)


def solve(name: str, shape: tuple[int, int], is_quick: bool = False, **options: int) -> Path:
    def lower() -> list[Program]:
        x, y = h100.array(shape, np.float32), h100.array(shape[:1], np.int32)
        with jax.enable_x64(False):
            return [Program(jl.solve.lower(x, y, 1.0, **options))]

    return Path(name, lower, 4 * math.prod(shape), is_quick=is_quick)


TEXTBOOK = [
    descent("train: 30 x 3, 100,000 epochs", (30, 3), 100_000, most_launches=25_000, is_quick=True),
    descent("train: 200,000 x 100, 100 epochs", (200_000, 100), 100),
    descent("train: 60,000 x 784, 10 classes, 100 epochs", (60_000, 784), 100, classes=10),
    descent("train_many: 30 x 3, 64 rates, 100,000 epochs", (30, 3), 100_000, runs=64),
    solve("solve: 1M x 128, one step", (1_000_000, 128), is_quick=True),
    solve("solve: 100,000 x 32, 5 classes, one step", (100_000, 32), classes=5),
]
