"""What stands between a user and the pure functions: conversions, checks, and meshes with explicit axes."""

import inspect
import math
from collections.abc import Callable
from functools import wraps
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec, auto_axes

from .checks import as_numbers, check_finite, check_same_index
from .forks import check_jax_not_inherited
from .labels import as_labels, check_labels, is_label
from .settings import public_jit, usual_promotion

FOR_MORE_CLASSES = "For {classes} classes, use weights of shape (d, {classes}) and a bias of shape ({classes},)."


def checked_jit[Result](function: Callable[..., Result]) -> Callable[..., Result]:
    """`jax.jit` for a function of `(z)`, `(params, x)` or `(params, x, y)`. `inspect.unwrap` gives it back unchecked.

    A wrong label is an error where its value is known. Compiled code cannot raise, so there it gives NaN.
    """
    signature = inspect.signature(function)
    takes_fractions = function.__name__ != "accuracy"  # a probability as a label has a loss, but is never right
    hides_gaps = function.__name__ in ("classify", "accuracy")  # a logit of NaN would pass for the label 0

    def label_rules(params: Any) -> dict[str, Any]:
        binary = params.weights.ndim == 1
        return {"classes": 2 if binary else params.weights.shape[1], "fractions": binary and takes_fractions}

    @wraps(function)
    def traced(*args: Any, **kwargs: Any) -> Result:
        args = signature.bind(*args, **kwargs).args
        if len(args) == 1:
            return function(*args)
        params, x, *labels = args
        _check_shapes(params, x, *labels)
        if not labels:
            return on_any_mesh(function, params, x, like_rows=x)

        def nan_for_wrong_labels(params: Any, x: jax.Array, y: jax.Array) -> Result:
            valid = is_label(y, **label_rules(params)).all()
            return jax.tree.map(lambda a: jnp.where(valid, a, jnp.nan), function(params, x, y))

        return on_any_mesh(nan_for_wrong_labels, *args)

    jitted = public_jit(traced)

    @wraps(jitted)
    def call(*args: Any, **kwargs: Any) -> Result:
        given = signature.bind(*args, **kwargs).arguments
        check_same_index({name: given[name] for name in ("x", "y") if name in given})
        arrays = {name: _as_params(each) if name == "params" else as_array(each, name) for name, each in given.items()}
        result = jitted(*arrays.values())  # first, since it names wrong shapes
        if hides_gaps:
            _check_known_rows(arrays["x"])
        if "y" in arrays:
            check_known_labels(arrays["y"], **label_rules(arrays["params"]), for_more=FOR_MORE_CLASSES)
        return result

    return call


def as_array(values: Any, name: str) -> Any:
    """A list or a frame as an array. Python's own numbers stay, since they take the dtype of what they meet."""
    if isinstance(values, jax.Array | float | int):
        return values
    if isinstance(values, list | tuple) and _holds_tracers(values):
        return jnp.asarray(values)
    return as_labels(values) if name == "y" else as_numbers(values, name)


def _holds_tracers(values: Any) -> bool:
    return any(isinstance(each, jax.core.Tracer) for each in jax.tree.leaves(values))


def _as_params(params: Any) -> Any:
    if getattr(params, "_fields", None) != ("weights", "bias"):
        remedy = " Pass its .params." if "params" in dir(params) else ""
        raise ValueError(f"The first argument must be a Params(weights, bias); got {type(params).__name__}.{remedy}")
    bias = None if params.bias is None else as_array(params.bias, "bias")
    return params._make([as_array(params.weights, "weights"), bias])


def check_known_labels(y: Any, classes: int, fractions: bool, for_more: str) -> None:
    """Labels that are being traced have no values yet."""
    if isinstance(y, jax.core.Tracer):
        return
    check_jax_not_inherited()
    with jax.ensure_compile_time_eval(), jax.transfer_guard("allow"), usual_promotion():
        check_labels(
            np.asarray(y) if isinstance(y, float | int) else y, classes, fractions=fractions, for_more=for_more
        )


def _check_known_rows(x: Any) -> None:
    """Only rows on the host: reading a device's would make every call wait for it."""
    if isinstance(x, np.ndarray) and x.size:
        check_finite(x.reshape(-1, x.shape[-1]), "x")


def _check_shapes(params: Any, x: jax.Array, y: jax.Array | None = None) -> None:
    """Most of these would broadcast, and give a wrong number silently."""
    weights, bias = np.shape(params.weights), np.shape(params.bias)
    if len(weights) not in (1, 2) or weights[1:] == (1,):
        raise ValueError(f"weights must have shape (d,) for two classes, or (d, K) for K classes; got {weights}.")
    if x.shape[-1:] != weights[:1]:
        raise ValueError(
            f"x must have shape (n, {weights[0]}) to match weights of shape {weights}; got {x.shape}."
            + _remedy_for_width(weights, x.shape)
        )
    if params.bias is not None and bias != weights[1:] and (bias, len(weights)) != ((1,), 1):
        wanted = f"of shape {weights[1:]}, one for each class" if weights[1:] else "a number"
        raise ValueError(f"With weights of shape {weights} the bias must be {wanted}, or None; got shape {bias}.")
    if y is not None and y.shape != x.shape[:-1]:
        is_table = y.ndim == x.ndim > 1
        remedy = (
            "" if not is_table else " Use np.ravel(y)." if y.shape[-1] == 1 else " For one-hot rows use y.argmax(-1)."
        )
        raise ValueError(f"y must have shape {x.shape[:-1]}, one label for each row of x; got {y.shape}.{remedy}")


def _remedy_for_width(weights: tuple[int, ...], x: tuple[int, ...]) -> str:
    if weights[0] == 1:
        return " For a single column use x.reshape(-1, 1)."
    if weights[1:] and weights[1:] == x[-1:]:
        return " Weights have a column for each class, so scikit-learn's coef_ needs .T."
    if math.prod(x[-2:]) == weights[0]:
        return f" To lay each picture out as a row, use x.reshape(-1, {weights[0]})."
    return ""


def on_any_mesh[Result](function: Callable[..., Result], *args: Any, like_rows: jax.Array | None = None) -> Result:
    """`function(*args)` in traced code, leaving it to the compiler to sum over a mesh's explicit axes.

    The result is split as the rows of `like_rows` are; without that, every device has all of it.
    """
    meshes = [jax.typeof(each).sharding.mesh for each in jax.tree.leaves(args)]
    mesh = next((each for each in meshes if each.explicit_axes), None)
    if mesh is None:
        return function(*args)
    axes = () if like_rows is None else tuple(jax.typeof(like_rows).sharding.spec)[:-1]
    with jax.sharding.use_abstract_mesh(mesh):
        return auto_axes(function, axes=mesh.explicit_axes, out_sharding=NamedSharding(mesh, PartitionSpec(*axes)))(
            *args
        )
