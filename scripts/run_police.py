"""Will the police be called tonight? The example from Paolo Perrotta's Programming Machine Learning.

FILE is a whitespace table with a header, and the 0/1 label in its last column.
"""

from functools import partial

import example
import numpy as np

import jaxlogreg as jl


def main(args):
    names, x, y = example.read(args.file)

    print(f"{', '.join(names[:-1])}; no bias")
    run, seconds = example.timed_training(x, y, args, bias=False)
    for epoch in [*range(0, args.epochs, max(1, args.epochs // 10)), args.epochs]:
        print(f"Iteration {epoch:>6} => Loss: {run.loss[epoch]:.13f}")
    describe(run, x, y)

    print(f"\n{names[0]} and a bias")
    first, pair = x[:, :1], (names[0], names[-1])
    single, _ = example.timed_training(first, y, args)
    print(f"Loss: {single.loss[-1]:.13f}")
    describe(single, first, y)

    surface = partial(jl.plots.loss_surface, single.params, first, y)
    drawings = {
        "police_data": partial(jl.plots.outcomes, first, y, pair),
        "police_forward": partial(jl.plots.predictions, single.params, first, y, pair),
        "police_classify": partial(jl.plots.predictions, single.params, first, y, pair, step=True),
        "police_straight_line": partial(jl.plots.straight_line, first, y, pair),
        "police_surfaces": [partial(surface, squared=True), surface],
        "police_loss": partial(jl.plots.loss_curves, {"loss": run.loss}, log_epochs=True),
    }
    if args.compare:
        drawings["police_optimizers"] = partial(jl.plots.loss_curves, compare(x, y, args), log_epochs=True)
    example.report(args, run, seconds, jl.plots.save_figures(args.output, drawings))


def describe(run, x, y):
    exact, loss = example.optimum(x, y, run.params.bias is not None)
    print(f"Weights: {listing(run.params)}")
    print(f"Success: {round(run.accuracy[-1] * len(y))}/{len(y)} ({run.accuracy[-1]:.2%})")
    print(f"Exact optimum: loss {loss:.13f} at {listing(exact)}")


def listing(params):
    weights = ", ".join(f"{weight:.10f}" for weight in params.weights)
    return weights if params.bias is None else f"{weights}; bias {params.bias:.10f}"


def compare(x, y, args):
    import optax

    optimizers = {
        "plain descent": None,
        "optax SGD": optax.sgd,
        "optax Adam": optax.adam,
        "optax L-BFGS": optax.lbfgs(),
    }
    runs = {name: example.timed_training(x, y, args, bias=False, optimizer=each) for name, each in optimizers.items()}
    best = min(run.loss.min() for run, _ in runs.values())
    print(f"\n{'Optimizer':<15}{'Final loss':>17}{'Accuracy':>10}{'Epochs to best + 1e-6':>23}{'Seconds':>9}")
    for name, (run, seconds) in runs.items():
        close = np.flatnonzero(run.loss <= best + 1e-6)
        reached = close[0] if len(close) else "never"
        print(f"{name:<15}{run.loss[-1]:>17.13f}{run.accuracy[-1]:>10.2%}{reached:>23}{seconds:>9.2f}")
    return {name: run.loss for name, (run, _) in runs.items()}


if __name__ == "__main__":
    options = example.parser(__doc__, "generated_police.txt", epochs=100_000, learning_rate=0.001)
    options.add_argument("--compare", action="store_true", help="also run optax's SGD, Adam and L-BFGS")
    example.run_main(main, options)
