"""Draw docs/overview.png, the README's picture."""

from functools import partial

import example
from sklearn.datasets import load_breast_cancer

import jaxlogreg as jl

_, points, labels = example.read(example.DATA / "generated_boundary.csv")
run = jl.train(points, labels, 100, 0.01, init=jl.Params([-0.5, 0.9], 0.0), batch_size=1)

x, y = load_breast_cancer(return_X_y=True, as_frame=True)
x = x[["mean radius", "mean texture", "mean smoothness", "mean concavity", "mean symmetry"]]
model = jl.fit((x - x.mean()) / x.std(), y == 0)

panels = [
    partial(jl.plots.boundaries, run, points, labels, title="Gradient descent, epoch by epoch"),
    lambda ax: jl.plots.odds_ratios(model, ax).set_xlabel("odds of malignancy, for one standard deviation"),
]
jl.plots.save_figures(example.DATA.parent / "docs", {"overview": panels})
