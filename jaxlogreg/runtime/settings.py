"""The JAX settings that our code runs under, whatever the user's are. JAX keeps them for each thread apart."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import wraps

from .devices import is_off_host
from .forks import check_jax_not_inherited


@contextmanager
def jax_settings() -> Iterator[None]:
    """For work that hands back NumPy arrays. Open it in each thread that calls JAX, outside `jit`.

    Raises:
        RuntimeError: in a forked process where JAX would hang.
    """
    check_jax_not_inherited()
    import jax

    # A wild trial step may overflow, which the line search expects.
    with (
        jax.enable_x64(),
        jax.debug_nans(False),
        jax.debug_infs(False),
        jax.transfer_guard("allow"),
        jax.set_mesh(None),
        usual_promotion(),
    ):
        yield


def jax_settings_for(*values: object) -> AbstractContextManager[None]:
    """`jax_settings` if any value is an array on a GPU or on several devices. Otherwise JAX is left alone."""
    return jax_settings() if any(map(is_off_host, values)) else nullcontext()


@contextmanager
def usual_promotion() -> Iterator[None]:
    """NumPy's rules for mixing ranks and dtypes, on which the code that NumPy and JAX share relies."""
    import jax

    with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
        yield


def public_jit[Result](function: Callable[..., Result], static_argnames: Sequence[str] = ()) -> Callable[..., Result]:
    """`jax.jit` for a pure function that users call and transform. Its precision and NaN checks stay theirs."""
    import jax

    jitted = jax.jit(usual_promotion()(function), static_argnames=static_argnames)

    @wraps(function)
    def call(*args: object, **kwargs: object) -> Result:
        check_jax_not_inherited()
        with jax.transfer_guard_host_to_device("allow"):  # the arguments may be NumPy's
            return jitted(*args, **kwargs)

    for stage in ("trace", "lower", "eval_shape", "clear_cache"):  # so that `jax.export` takes it as jitted
        setattr(call, stage, getattr(jitted, stage))
    return call
