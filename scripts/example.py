"""The options and the reporting that both worked examples share."""

import argparse
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import jaxlogreg as jl

DATA = Path(__file__).resolve().parent.parent / "data"
CLOSE = 1e-6  # a loss this near the exact optimum's has reached it


def parser(description: str, sample: str, epochs: int, learning_rate: float) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("file", nargs="?", type=Path, default=DATA / sample, help=f"default: data/{sample}")
    options.add_argument("--device", choices=["cpu", "gpu"], help="default: the fastest for the job's size")
    options.add_argument("--epochs", type=int, default=epochs, help="default: %(default)s")
    options.add_argument("--learning-rate", type=float, default=learning_rate, help="default: %(default)s")
    options.add_argument("--output", type=Path, default=Path("figures"), help="folder for figures; default: figures")
    options.add_argument("--compare", action="store_true", help="also run optax's SGD, Adam and L-BFGS")
    return options


def read(path: Path):
    """The columns' names, the inputs and the labels."""
    table = jl.read_table(path)
    if words := list(table.select_dtypes(exclude="number")):
        raise ValueError(f"{path}: column {words[0]!r} holds text; this example needs numbers and a 0/1 label.")
    return list(table), table.iloc[:, :-1].to_numpy(float), table.iloc[:, -1].to_numpy(float)


def optimum(x, y, bias: bool):
    """Where gradient descent is heading, and the loss there."""
    model = jl.fit(x, y, intercept=bias)
    return model.params, model.summary().deviance / 2 / len(y)


def timed_training(x, y, args: argparse.Namespace, epochs: int | None = None, **options):
    """A run with the command line's settings, and the seconds it took."""
    start = time.perf_counter()
    run = jl.train(x, y, args.epochs if epochs is None else epochs, args.learning_rate, device=args.device, **options)
    return run, time.perf_counter() - start


def compare(x, y, args: argparse.Namespace, bias: bool, **options):
    """Print how soon each optimizer reaches the optimum, and return their runs."""
    import optax

    contenders = {
        "plain descent": options,
        "optax SGD": {**options, "optimizer": optax.sgd},
        "optax Adam": {**options, "optimizer": optax.adam},
        "optax L-BFGS": {**options, "optimizer": optax.lbfgs(), "batch_size": None},  # its line search needs all rows
    }
    _, lowest = optimum(x, y, bias)
    print(f"\n{'Optimizer':<15}{'Final loss':>17}{'Accuracy':>10}{'Epochs to optimum':>20}{'Time to optimum':>18}")
    runs = {}
    for name, settings in contenders.items():
        train = partial(timed_training, x, y, args, bias=bias, **settings)
        run, _ = train()
        runs[name] = run
        epochs, duration = f"over {args.epochs:,}", "-"
        if len(close := np.flatnonzero(run.loss <= lowest + CLOSE)):
            seconds = min(train(close[0])[1] for _ in range(3))  # the first of these compiles
            epochs, duration = f"{close[0]:,}", f"{1000 * seconds:.1f} ms"
        print(f"{name:<15}{run.loss[-1]:>17.13f}{run.accuracy[-1]:>10.2%}{epochs:>20}{duration:>18}")
    print(f"The optimum counts as reached within {CLOSE:g} of its loss, {lowest:.13f}. Times leave out compilation.")
    return runs


def report(args: argparse.Namespace, run, seconds: float, figures: list[Path]) -> None:
    print(f"\nFile: {args.file}")
    print(f"Device: {run.device.platform} ({run.device.device_kind})")
    print(f"Time: {seconds:.2f} s for the main run, compilation included")
    print(f"Figures in {args.output}: {', '.join(path.name for path in figures)}")


def run_main(main: Callable[[argparse.Namespace], None], options: argparse.ArgumentParser) -> None:
    try:
        main(options.parse_args())
    except (ValueError, OSError) as error:
        sys.exit(f"{options.prog}: error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
