"""The options and the reporting that both worked examples share."""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path

import jaxlogreg as jl

DATA = Path(__file__).resolve().parent.parent / "data"


def parser(description: str, sample: str, epochs: int, learning_rate: float) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("file", nargs="?", type=Path, default=DATA / sample, help=f"default: data/{sample}")
    options.add_argument("--device", choices=["cpu", "gpu"], help="default: the fastest for the job's size")
    options.add_argument("--epochs", type=int, default=epochs, help="default: %(default)s")
    options.add_argument("--learning-rate", type=float, default=learning_rate, help="default: %(default)s")
    options.add_argument("--output", type=Path, default=Path("figures"), help="folder for figures; default: figures")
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
    return jl.Params(model.coef, model.intercept if bias else None), model.summary().deviance / 2 / len(y)


def timed_training(x, y, args: argparse.Namespace, **options):
    """A run with the command line's settings, and the seconds it took."""
    start = time.perf_counter()
    run = jl.train(x, y, args.epochs, args.learning_rate, device=args.device, **options)
    return run, time.perf_counter() - start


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
