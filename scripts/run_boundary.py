"""Watch a decision boundary move, row by row. Udacity's gradient descent exercise.

FILE is a CSV with no header: two inputs and a 0/1 label.
"""

from functools import partial

import example
import numpy as np

import jaxlogreg as jl


def main(args):
    _, x, y = example.read(args.file)
    if x.shape[1] != 2:
        raise ValueError(f"{args.file} has {x.shape[1] + 1} columns; this example needs two inputs and a label.")

    random = np.random.RandomState(44)  # the exercise's own generator, so the published numbers come out

    def descend(scale):
        start = jl.Params(random.normal(scale=scale, size=2), 0.0)
        return example.timed_training(x, y, args, init=start, batch_size=1)

    run, seconds = descend(2**-0.5)
    previous = np.inf
    for epoch in range(0, args.epochs, max(1, args.epochs // 10)):
        loss, accuracy = run.loss[epoch + 1], run.accuracy[epoch + 1]
        flag = "  WARNING: the loss rose" if loss > previous else ""
        print(f"Epoch {epoch:>3}  loss {loss:.16f}  accuracy {accuracy:.2f}{flag}")
        previous = loss

    second, _ = descend(100**-0.5)
    print(f"\nFirst run:  {equation(*run.params)}")
    print(f"Second run: {equation(*second.params)}")
    exact, loss = example.optimum(x, y, bias=True)
    print(f"Exact optimum: {equation(*exact)}, with loss {loss:.8f} against the first run's {run.loss[-1]:.8f}")

    drawings = {
        "boundary_data": partial(jl.plots.classes, x, y),
        "boundary_sigmoid": jl.plots.sigmoid_curve,
        "boundary_epochs": partial(jl.plots.boundaries, run, x, y, title="The boundary at every epoch"),
        "boundary_final": partial(jl.plots.boundaries, run.params, x, y, title=equation(*run.params)),
        "boundary_final_second": partial(jl.plots.boundaries, second.params, x, y, title=equation(*second.params)),
        "boundary_error": partial(jl.plots.loss_curves, run, title="x0, x1 and a bias; the first run"),
    }
    if args.compare:
        start = jl.Params(run.trajectory.weights[0], 0.0)
        runs = example.compare(x, y, args, bias=True, init=start, batch_size=1)
        title = "x0, x1 and a bias; row by row, but for L-BFGS"
        drawings["boundary_optimizers"] = partial(jl.plots.loss_curves, runs, title=title)
    example.report(args, run, seconds, jl.plots.save_figures(args.output, drawings))


def equation(weights, bias):
    return f"{weights[0]:.2f} x0 + {weights[1]:.2f} x1 + {bias:.2f}".replace("+ -", "- ")


if __name__ == "__main__":
    example.run_main(main, example.parser(__doc__, "generated_boundary.csv", epochs=100, learning_rate=0.01))
