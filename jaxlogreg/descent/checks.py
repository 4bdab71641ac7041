"""What `train` checks before it starts and after it ends."""

from typing import Any

import jax
import numpy as np

from ..core import Params, is_binary
from ..runtime.checks import as_numbers, check_count, check_finite, check_number, check_same_index, one_per_row
from ..runtime.errors import DivergenceWarning, listed, warn
from ..runtime.labels import as_labels, check_labels, how_to_recode
from .history import Run
from .rules import Optimizer, Schedule, Scheduled

ROUNDINGS = 8  # a run that starts at the optimum may end this far above it, and is no worse


def check_batches(batch_size: object, shuffle: object) -> None:
    if batch_size is not None:
        check_count(batch_size, "batch_size", 1)
    if isinstance(shuffle, bool | np.bool_):
        raise ValueError(f"shuffle is a seed, not {shuffle}: pass shuffle=0 to shuffle, or None to keep the order.")
    if shuffle is not None:
        check_count(shuffle, "shuffle", 0)


def check_stopping(validation: object, patience: object) -> None:
    if validation is not None and not (isinstance(validation, tuple | list) and len(validation) == 2):
        raise ValueError(f"validation must be a pair (x, y) of held-out rows; got {type(validation).__name__}.")
    if patience is not None:
        check_count(patience, "patience", 1)
        if validation is None:
            raise ValueError("patience watches the loss on held-out rows; pass them as validation=(x, y).")


def checked_rates(given: Any, optimizer: Optimizer, many: bool) -> tuple[np.ndarray, Optimizer, list[str]]:
    """The rate, or a vector of them if `many`; the optimizer, which carries any schedule; and each rate's name."""
    if not (optimizer is None or _is_optimizer(optimizer)):
        remedy = " A schedule goes in learning_rate." if callable(optimizer) else ""
        raise ValueError(f"optimizer must come from optax, such as optax.adam(0.01); got {optimizer!r}.{remedy}")
    if _is_optimizer(given):
        raise ValueError("The learning rate is an optimizer; pass that by name, as in optimizer=optax.adam.")
    if not (optimizer is None or callable(optimizer)):
        if many or callable(given):
            raise ValueError(
                f"This optimizer has its own rate, and would ignore {'learning_rates' if many else 'the schedule'}. "
                "Pass its maker: optimizer=optax.adam, not optax.adam(0.01)."
            )
        return np.asarray(check_number(given, "learning_rate")), optimizer, ["the optimizer's learning rate"]
    if many:
        rates = _checked_list(given)
    elif callable(given):
        _check_schedule(given)
        return np.zeros(()), Scheduled(optimizer, given), ["the schedule's learning rate"]
    elif np.ndim(given):
        raise ValueError("learning_rate must be one number or a schedule. For a list of rates, call train_many.")
    else:
        rates = np.asarray(check_number(given, "learning_rate"))
    return rates, optimizer, [f"learning_rate={rate:g}" for rate in rates.ravel()]


def _is_optimizer(value: Any) -> bool:
    """A transformation, or a function that makes one."""
    return hasattr(value(1) if callable(value) else value, "update")


def _check_schedule(schedule: Schedule) -> None:
    try:
        jax.eval_shape(schedule, np.int32(0))
    except jax.errors.JAXTypeError as error:
        raise ValueError(
            "A schedule runs in compiled code, where `if`, math and NumPy cannot see the step. "
            "Write it with jax.numpy, as in jnp.where(step < 100, 0.1, 0.01), or use one of optax's."
        ) from error


def _checked_list(rates: Any) -> np.ndarray:
    if np.ndim(rates) != 1 or not len(rates):
        raise ValueError(f"learning_rates must be a list of numbers, such as [0.01, 0.1, 1]; got {rates!r}.")
    if any(map(callable, rates)):
        raise ValueError(
            "learning_rates must be numbers. To sweep a schedule, build it from each rate: "
            "optimizer=lambda rate: optax.sgd(optax.cosine_decay_schedule(rate, 1000))."
        )
    return np.array([check_number(rate, "Each of learning_rates") for rate in rates])


def checked_rows(x: Any, y: Any, x_name: str, y_name: str) -> tuple[Any, np.ndarray]:
    check_same_index({x_name: x, y_name: y})
    x = as_numbers(x, x_name)
    if x.ndim != 2:
        raise ValueError(
            f"{x_name} must have two dimensions (rows, columns); got shape {x.shape}. "
            "For a single column, or to lay each picture out as a row, use x.reshape(len(x), -1)."
        )
    if x.size == 0:
        raise ValueError(f"{x_name} is empty (shape {x.shape}); it needs at least one row and one column.")
    check_finite(x, x_name)
    y = np.asarray(as_labels(y, y_name))
    if y.ndim == 2 and y.shape[1] > 1:
        raise ValueError(f"{y_name} must have one label for each row; got {y.shape}. For one-hot rows use y.argmax(1).")
    y = one_per_row(y, y_name, len(x))
    check_finite(y, y_name)
    return x, y


def check_same_columns(x: object, held_x: object) -> None:
    """Columns are taken by position, so frames that order them differently would be scored wrongly."""
    names, held_names = (list(getattr(each, "columns", [])) for each in (x, held_x))
    if names and held_names and all(isinstance(name, str) for name in names + held_names) and names != held_names:
        raise ValueError(
            f"The validation x has the columns {listed(held_names)}, but x has {listed(names)}. "
            "Select the same ones, in the same order."
        )


def checked_validation(x: Any, y: Any, start: Params) -> tuple[Any, np.ndarray]:
    x, y = checked_rows(x, y, "The validation x", "the validation y")
    if x.shape[1] != len(start.weights):
        raise ValueError(f"The validation x has {x.shape[1]} columns but x has {len(start.weights)}; they must match.")
    check_labels(y, _classes_of(start), "The validation y", for_more="Every class needs some training rows.")
    return x, y


def starting_point(init: Params | None, bias: bool, columns: int, y: np.ndarray) -> Params:
    """`init` says how many classes there are; without it, the labels do."""
    if init is None:
        classes = _count_classes(y)
        init = Params(np.zeros(columns if classes == 2 else (columns, classes)))
    if not isinstance(init, Params):
        raise ValueError(f"init must be a Params(weights, bias), such as run.params; got {type(init).__name__}.")
    if init.bias is not None and not bias:
        raise ValueError("init has a bias but bias=False. Pass Params(weights, None), or leave bias=True.")
    weights = np.asarray(as_numbers(init.weights, "init.weights"))
    start = np.zeros(weights.shape[1:]) if init.bias is None else np.asarray(as_numbers(init.bias, "init.bias"))
    if weights.shape[:1] != (columns,) or weights.shape[1:] != start.shape or start.ndim > 1 or start.shape == (1,):
        raise ValueError(
            f"init needs weights of shape ({columns},) and a scalar bias, or for K classes ({columns}, K) and (K,); "
            f"got shapes {weights.shape} and {start.shape}."
        )
    if not np.isfinite(np.append(weights, start)).all():
        raise ValueError("init contains NaN or infinity; start from finite values.")
    params = Params(weights, start if bias else None)
    check_labels(y, _classes_of(params), for_more="For {classes} classes, init needs weights of shape (d, {classes}).")
    return params


def _classes_of(params: Params) -> int:
    return 2 if is_binary(params) else params.weights.shape[1]


def _count_classes(y: np.ndarray) -> int:
    """A class with no rows is refused, since labels 1 and 2 are far likelier to be two classes than three."""
    if y.max() <= 1:
        return 2
    values = np.unique(y)
    if not np.array_equal(values, np.arange(len(values))):
        raise ValueError(
            "y must hold 0 and 1, or for K classes each of 0 to K - 1; "
            f"its {len(values):,} values run from {values[0]:g} to {values[-1]:g}. {how_to_recode(y)}"
        )
    return len(values)


def check_outcomes(runs: list[Run], rate_names: list[str], ridge: float) -> None:
    """Warn, once, where a run made things worse."""
    harms = [(harm, name) for run, name in zip(runs, rate_names) if (harm := _harm(run, ridge))]
    if harms:
        (harm, name), others = harms[0], [name.removeprefix("learning_rate=") for _, name in harms[1:]]
        also = f" So {'is' if len(others) == 1 else 'are'} {', '.join(others)}." if others else ""
        warn(f"{harm}: {name} is too large for this data.{also} Lower it, or scale the columns.", DivergenceWarning)


def _harm(run: Run, ridge: float) -> str:
    blown = np.flatnonzero(~np.isfinite(run.loss))
    if len(blown):
        return f"The loss blew up to {run.loss[blown[0]]} at epoch {blown[0]}"
    first, last = run.loss[[0, -1]]
    if ridge:  # the loss alone rises, rightly, from a start that the penalty pulls in
        with np.errstate(over="ignore"):
            first, last = (run.loss[at] + ridge / 2 * np.square(run.trajectory.weights[at]).sum() for at in (0, -1))
    if last > first * (1 + ROUNDINGS * np.finfo(run.loss.dtype).eps):
        return f"The loss{' with its penalty' if ridge else ''} ended at {last:.6g}, above its start of {first:.6g}"
    return ""
