"""The time to draw each figure of a large fit and write it as a PNG. No peer draws these."""

import io
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import jaxlogreg as jl

from .timing import ROUNDS, seconds, show

HEADER = "| Figure | First call | Warm |\n|---|---|---|"
ROWS = 1_000_000
FORMULA = "y ~ bs(a, df=5) + b + sex + site"
DRAWINGS = {
    "Effect of a spline, by group": lambda model, frame, ax: jl.plots.effect(model, frame, "a", by="sex", ax=ax),
    "Effect of a category": lambda model, frame, ax: jl.plots.effect(model, frame, "site", ax=ax),
    "Influence": lambda model, frame, ax: jl.plots.influence(model, frame, ax=ax),
    "Forest": lambda model, frame, ax: jl.plots.odds_ratios(model, ax),
    "Calibration": lambda model, frame, ax: jl.plots.calibration(
        frame["y"], model.predict_proba(frame), model.classes, ax=ax
    ),
}


def workload() -> tuple[jl.Model, pd.DataFrame]:
    """An event in about 3% of the rows, and a category of 300 levels."""
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, ROWS))
    sex, site = (pd.Categorical(rng.integers(levels, size=ROWS)) for levels in (2, 300))
    y = np.sin(a) + b + 0.3 * sex.codes - 4 + rng.logistic(size=ROWS) > 0
    frame = pd.DataFrame({"a": a, "b": b, "sex": sex, "site": site, "y": y})
    return jl.fit_formula(FORMULA, frame), frame


def timed(draw, name: str) -> str:
    model, frame = workload()

    def call() -> None:
        figure = Figure(layout="constrained")
        draw(model, frame, figure.subplots())
        figure.savefig(io.BytesIO(), format="png")

    first, *later = (seconds(call) for _ in range(1 + ROUNDS))
    return f"| {name} | {show(first)} | {show(min(later))} |"


CASES = {f"{name}, 1M rows and 306 columns": partial(timed, draw) for name, draw in DRAWINGS.items()}
