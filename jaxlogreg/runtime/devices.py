"""Choosing where a job runs. JAX is imported only when the answer needs it."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeGuard

from .forks import check_jax_not_inherited, jax_has_started, jax_was_inherited
from .load import Load
from .threads import cores, process_cores, visible_cores

if TYPE_CHECKING:
    from jax import Array, Device

type DeviceChoice = str | Device | Sequence[Device] | None

XLA_THREADS_VARIABLE = "PJRT_NPROC"

_xla_threads_we_chose: int | None = None


def is_jax_array(value: object) -> "TypeGuard[Array]":
    array_type = getattr(sys.modules.get("jax"), "Array", None)  # another thread may be halfway through importing JAX
    return array_type is not None and isinstance(value, array_type)


def is_off_host(value: Any) -> bool:
    """Whether it is a JAX array that NumPy cannot simply view: one on a GPU, or on several devices."""
    return is_jax_array(value) and [device.platform for device in value.devices()] != ["cpu"]


def with_automatic_axes(array: "Array") -> "Array":
    """The same buffers, on a mesh where XLA decides how results are sharded.

    Under the explicit axes that `jax.make_mesh` gives, a mere gather or sum over rows is refused without being told.
    """
    from jax import device_put
    from jax.sharding import AxisType, NamedSharding

    sharding = array.sharding
    if not isinstance(sharding, NamedSharding) or AxisType.Explicit not in sharding.mesh.axis_types:
        return array
    automatic = sharding.mesh.update(axis_types=(AxisType.Auto,) * len(sharding.mesh.axis_names))
    return device_put(array, sharding.update(mesh=automatic))


def devices_holding(x: "Array") -> list["Device"]:
    """In the order of their rows, so that sharing the rows out again moves none."""
    first_rows = {device: index[0].start or 0 for device, index in x.sharding.devices_indices_map(x.shape).items()}
    return sorted(first_rows, key=lambda device: (first_rows[device], device.id))


def first_device(backend: str | None) -> list["Device"]:
    """This process's first device of that kind, or of JAX's default kind. Empty if JAX can run on none."""
    if jax_was_inherited():
        return []
    import jax

    try:
        with _xla_sized_for_this_process():
            return jax.local_devices(backend=backend)[:1]
    except (RuntimeError, AssertionError):  # JAX asserts when JAX_PLATFORMS names only hardware that is absent
        return []


def cpu_for_sweeps() -> "Device | None":
    """JAX's CPU, unless it has none (after a fork, or by JAX_PLATFORMS) or would use more cores than we may."""
    if _xla_threads() > cores():
        return None
    return next(iter(first_device("cpu")), None)


def _xla_threads() -> int:
    """How many threads XLA computes on, or will once `first_device` starts it. Nothing can change that later."""
    if _xla_threads_we_chose is not None:
        return _xla_threads_we_chose
    asked = os.environ.get(XLA_THREADS_VARIABLE, "")
    if asked.isdecimal():
        return int(asked)
    return visible_cores() if jax_has_started() else process_cores()


@contextmanager
def _xla_sized_for_this_process() -> Iterator[None]:
    """Left to itself, XLA starts a thread for every visible core, whatever the quota or OMP_NUM_THREADS."""
    global _xla_threads_we_chose
    if jax_has_started() or XLA_THREADS_VARIABLE in os.environ or process_cores() == visible_cores():
        yield
        return
    _xla_threads_we_chose = process_cores()
    os.environ[XLA_THREADS_VARIABLE] = str(_xla_threads_we_chose)
    try:
        yield
    finally:
        os.environ.pop(XLA_THREADS_VARIABLE, None)


def device_for(load: Load, device: DeviceChoice, x: object) -> DeviceChoice:
    """The user's choice; or if there is none, and `x` is the host's, a GPU that `load` repays."""
    # Every GPU back end is a plug-in, and looking for one is far quicker than importing JAX.
    if device is None and not is_jax_array(x) and load.repays_a_gpu and find_spec("jax_plugins"):
        return first_device(None) or None
    return device


def choose_devices(device: DeviceChoice, x: object) -> list["Device"]:
    """The devices the user named; else those that hold `x`; else the CPU, if JAX has one."""
    check_jax_not_inherited()
    import jax

    if device is None:
        if is_jax_array(x):
            return devices_holding(x)
        if found := first_device("cpu") or first_device(None):
            return found
        raise RuntimeError("This job needs JAX, which can start none of its back ends. Check JAX_PLATFORMS.")
    if isinstance(device, str) and device in ("cpu", "gpu"):
        if found := first_device(device):
            return found
        remedy = (
            'for an NVIDIA card install the cuda extra: pip install ".[cuda]"'
            if device == "gpu"
            else "add cpu to JAX_PLATFORMS"
        )
        raise ValueError(
            f"device={device!r} was asked for, but JAX finds no {device.upper()} here. Leave device out, or {remedy}."
        )
    devices = list(device) if isinstance(device, list | tuple) else [device]
    if not devices or not all(isinstance(each, jax.Device) for each in devices):
        raise ValueError(f'device must be "cpu", "gpu", a JAX device or a list of them; got {device!r}.')
    return devices


def accelerators(device: DeviceChoice, x: object) -> list["Device"]:
    """Like `choose_devices`, but empty where the job belongs on this process's one CPU."""
    if is_jax_array(x):
        return choose_devices(device, x)
    if device is None or device == "cpu" or getattr(device, "platform", None) == "cpu":
        return []
    devices = choose_devices(device, x)
    return [] if is_one_cpu(devices) else devices


def is_one_cpu(devices: Sequence["Device"]) -> bool:
    return len(devices) == 1 and devices[0].platform == "cpu"
