"""Choosing where a job runs. JAX is imported only when the answer needs it."""

import sys
from importlib.util import find_spec
from typing import Any

# Below this many values in x, a GPU spends longer launching kernels than a CPU spends computing.
GPU_VALUES = 20_000_000


def is_jax_array(value: Any) -> bool:
    return "jax" in sys.modules and isinstance(value, sys.modules["jax"].Array)


def choose_devices(device: Any, x: Any, values: float) -> list[Any]:
    """The devices the user named; else those that hold `x`; else the fastest for `values` numbers."""
    import jax

    if device is None:
        if is_jax_array(x):
            return sorted(x.devices(), key=lambda each: each.id)
        return jax.local_devices(backend=None if values >= GPU_VALUES else "cpu")[:1]
    if isinstance(device, str) and device in ("cpu", "gpu"):
        try:
            return jax.local_devices(backend=device)[:1]
        except RuntimeError as error:
            raise ValueError(
                f"device={device!r} was asked for, but JAX finds no {device.upper()} here. Leave device out, "
                'or for an NVIDIA card install the cuda extra: pip install ".[cuda]".'
            ) from error
    devices = list(device) if isinstance(device, list | tuple) else [device]
    if not devices or not all(isinstance(each, jax.Device) for each in devices):
        raise ValueError(f'device must be "cpu", "gpu", a JAX device or a list of them; got {device!r}.')
    return devices


def accelerators(device: Any, x: Any, values: float) -> list[Any]:
    """Like `choose_devices`, but empty where the job belongs on this process's one CPU."""
    # Every GPU back end is a plug-in, and looking for one is far quicker than importing JAX.
    if not is_jax_array(x) and (
        device == "cpu" or (device is None and (values < GPU_VALUES or not find_spec("jax_plugins")))
    ):
        return []
    devices = choose_devices(device, x, values)
    return [] if len(devices) == 1 and devices[0].platform == "cpu" and not is_jax_array(x) else devices
