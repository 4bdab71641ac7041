"""What `train` checks before it starts and after it ends."""

from typing import Any

import jax
import numpy as np
from jax import Array

from ..core import Params
from ..runtime.alignment import aligned_copy
from ..runtime.checks import as_numbers, check_count, check_finite, check_matrix, check_number, float_type, one_per_row
from ..runtime.devices import choose_devices
from ..runtime.errors import DivergenceWarning, warn

ROUNDINGS = 8  # a run that starts at the optimum may end this far above it, and is no worse


def checked_inputs(
    x: Any,
    y: Any,
    epochs: int,
    learning_rate: float,
    bias: bool,
    init: Params | None,
    batch_size: int | None,
    optimizer: object,
    device: object,
) -> tuple[Array, Array, Params, Array]:
    """x, y, the starting parameters and the rate, in one dtype on one device."""
    check_count(epochs, "epochs", 0)
    rate = check_number(learning_rate, "learning_rate")
    if batch_size is not None:
        check_count(batch_size, "batch_size", 1)
    if not (optimizer is None or callable(optimizer) or hasattr(optimizer, "update")):
        raise ValueError(f"optimizer must come from optax, such as optax.adam(0.01); got {optimizer!r}.")
    given, x = x, as_numbers(x, "x")
    check_matrix(x)
    if x.size == 0:
        raise ValueError(f"x is empty (shape {x.shape}); training needs at least one row and one column.")
    check_finite(x, "x")
    y = one_per_row(np.asarray(as_numbers(y, "y")), "y", len(x))
    check_finite(y, "y")
    wrong = np.flatnonzero((y != 0) & (y != 1))
    if len(wrong):
        raise ValueError(f"y must hold only 0 and 1, but row {wrong[0]} is {y[wrong[0]]}. Recode it, as in y == 'yes'.")

    step_values = min(batch_size or len(x), len(x)) * x.shape[1]
    devices = choose_devices(device, given, step_values)
    if len(devices) > 1:
        raise ValueError("train runs on one device; name a single one with device=.")
    dtype = float_type(x)
    params = _starting_point(init, bias, x.shape[1])
    x = aligned_copy(x, dtype) if isinstance(x, np.ndarray) else x.astype(dtype)
    rest = jax.tree.map(lambda a: a.astype(dtype), (y, params, np.asarray(rate)))
    return jax.device_put((x, *rest), devices[0])


def _starting_point(init: Params | None, bias: bool, columns: int) -> Params:
    if init is None:
        init = Params(np.zeros(columns))
    if not isinstance(init, Params):
        raise ValueError(f"init must be a Params(weights, bias); got {type(init).__name__}.")
    if init.bias is not None and not bias:
        raise ValueError("init has a bias but bias=False. Pass Params(weights, None), or leave bias=True.")
    weights = np.asarray(as_numbers(init.weights, "init.weights"))
    start = np.asarray(as_numbers(0.0 if init.bias is None else init.bias, "init.bias"))
    if weights.shape != (columns,) or start.ndim:
        raise ValueError(
            f"init needs weights of shape ({columns},) and a scalar bias; got shapes {weights.shape} and {start.shape}."
        )
    if not np.isfinite(np.append(weights, start)).all():
        raise ValueError("init contains NaN or infinity; start from finite values.")
    return Params(weights, start if bias else None)


def check_outcome(loss: np.ndarray, learning_rate: float, optimizer: object) -> None:
    """Warn when the run made things worse."""
    blown = np.flatnonzero(~np.isfinite(loss))
    if len(blown):
        what = f"The loss blew up to {loss[blown[0]]} at epoch {blown[0]}"
    elif loss[-1] > loss[0] * (1 + ROUNDINGS * np.finfo(loss.dtype).eps):
        what = f"The loss ended at {loss[-1]:.6g}, above its start of {loss[0]:.6g}"
    else:
        return
    rate_is_ours = optimizer is None or callable(optimizer)
    rate = f"learning_rate={learning_rate:g}" if rate_is_ours else "the optimizer's learning rate"
    warn(f"{what}: {rate} is too large for this data. Lower it, or scale the columns.", DivergenceWarning)
