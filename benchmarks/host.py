"""What a fit leaves for the host when its rows are on a device: the calling thread's processor time, warm.

Two CPU devices stand in for a card, and the solver plans as it would for one. XLA's own threads do the device's work,
so that is not counted, though freeing their buffers is. The dimension that only the device sees is cut down, so that
this ends in seconds.
"""

import argparse
import os
import time
import timeit
from collections.abc import Callable
from unittest import mock

os.environ["PJRT_NPROC"] = "8"  # with no spare threads, XLA hangs when both devices factor a batch

import jax

import jaxlogreg as jl
from jaxlogreg.rows.memory import GPU_SPEED, MemoryRows
from jaxlogreg.rows.placement import BY_ROW, mesh_of
from jaxlogreg.solvers import resident

jax.config.update("jax_num_cpu_devices", 2)


def on_devices(rows: int, columns: int, classes: int) -> tuple[jax.Array, jax.Array]:
    def generate() -> tuple[jax.Array, jax.Array]:
        keys = jax.random.split(jax.random.key(0), 3)
        x = jax.random.normal(keys[0], (rows, columns))
        return x, jax.random.categorical(keys[1], x @ jax.random.normal(keys[2], (columns, classes)) / columns**0.5)

    return jax.jit(generate, out_shardings=jax.NamedSharding(mesh_of(jax.devices()), BY_ROW))()


def host_milliseconds(call: Callable[[], object], repeats: int = 3) -> tuple[float, object]:
    """The best of `repeats` after a first call, and its result."""
    result = call()
    return 1000 * min(timeit.repeat(call, timer=time.thread_time, repeat=repeats, number=1)), result


def tall() -> str:
    x, y = on_devices(20_000_000, 4, 2)
    return f"20,000,000 x 4: {host_milliseconds(lambda: jl.fit(x, y, 1.0))[0]:.0f} ms"


def classes() -> str:
    x, y = on_devices(6400, 1024, 1000)
    spent, model = host_milliseconds(lambda: jl.fit(x, y, 40.0), repeats=1)
    return f"6,400 x 1024, 1,000 classes: {spent:.0f} ms in {model.statistics.sweeps} sweeps"


def bootstrap() -> str:
    x, y = on_devices(1000, 30, 2)
    spent, _ = host_milliseconds(lambda: jl.bootstrap(x, y, 10_000, alpha=1.0))
    return f"10,000 bootstrap fits of 1,000 x 30: {spent:.0f} ms"


CASES = {case.__name__: case for case in (tall, classes, bootstrap)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.host", description=__doc__)
    parser.add_argument("case", nargs="?", choices=CASES)
    chosen = parser.parse_args().case
    resident.HOST_PLATFORMS = ()
    with mock.patch.object(MemoryRows, "speed", mock.PropertyMock(return_value=GPU_SPEED)):
        for name in [chosen] if chosen else CASES:
            print(CASES[name](), flush=True)
