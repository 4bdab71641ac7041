"""Will the police be called tonight? The example from Paolo Perrotta's Programming Machine Learning.

FILE is a whitespace table with a header, and the 0/1 label in its last column.
"""

from functools import partial

import example

import jaxlogreg as jl


def main(args):
    names, x, y = example.read(args.file)

    model = f"{', '.join(names[:-1])}; no bias"
    print(model)
    run, seconds = example.timed_training(x, y, args, bias=False)
    for epoch in [*range(0, args.epochs, max(1, args.epochs // 10)), args.epochs]:
        print(f"Iteration {epoch:>6} => Loss: {run.loss[epoch]:.13f}")
    describe(run, x, y)

    print(f"\n{names[0]} and a bias")
    first, pair = x[:, :1], (names[0], names[-1])
    single, _ = example.timed_training(first, y, args)
    print(f"Loss: {single.loss[-1]:.13f}")
    describe(single, first, y)

    surface = partial(jl.plots.loss_surface, single, first, y)
    curves = partial(jl.plots.loss_curves, log_epochs=True)
    drawings = {
        "police_data": partial(jl.plots.outcomes, first, y, pair),
        "police_forward": partial(jl.plots.predictions, single.params, first, y, pair),
        "police_classify": partial(jl.plots.predictions, single.params, first, y, pair, step=True),
        "police_straight_line": partial(jl.plots.straight_line, first, y, pair),
        "police_surfaces": [partial(surface, squared=True), surface],
        "police_loss": partial(curves, {model: run, f"{names[0]} and a bias": single}, title="Loss of the two models"),
    }
    if args.compare:
        drawings["police_optimizers"] = partial(curves, example.compare(x, y, args, bias=False), title=model)
    example.report(args, run, seconds, jl.plots.save_figures(args.output, drawings))


def describe(run, x, y):
    exact, loss = example.optimum(x, y, run.params.bias is not None)
    print(f"Weights: {listing(run.params)}")
    print(f"Success: {round(run.accuracy[-1] * len(y))}/{len(y)} ({run.accuracy[-1]:.2%})")
    print(f"Exact optimum: loss {loss:.13f} at {listing(exact)}")


def listing(params):
    weights = ", ".join(f"{weight:.10f}" for weight in params.weights)
    return weights if params.bias is None else f"{weights}; bias {params.bias:.10f}"


if __name__ == "__main__":
    example.run_main(main, example.parser(__doc__, "generated_police.txt", epochs=100_000, learning_rate=0.001))
