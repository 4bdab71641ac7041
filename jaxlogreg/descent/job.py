"""From `train`'s arguments to arrays of one dtype, on the devices that will do the work."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array
from jax.sharding import NamedSharding, PartitionSpec, Sharding

from ..core import Params, is_binary
from ..runtime.alignment import aligned_copy, aligned_zeros
from ..runtime.checks import check_count, check_number, float_type
from ..runtime.devices import DeviceChoice, choose_devices, device_for, is_jax_array, with_automatic_axes
from ..runtime.load import Load
from ..runtime.settings import jax_settings
from ..runtime.threads import in_parallel
from . import checks
from .rules import Optimizer, Rule

type Place = jax.Device | Sharding

COPY_VALUES = 2**21  # for each thread; touching new memory is most of the cost of a copy


class Options(NamedTuple):
    """`train`'s, as the user gave them."""

    epochs: int
    bias: bool
    init: Params | None
    alpha: float
    batch_size: int | None
    shuffle: int | None
    validation: Any
    patience: int | None
    optimizer: Optimizer
    device: DeviceChoice


@dataclass(frozen=True)
class Job:
    x: Array
    y: Array
    validation: tuple[Array, Array] | None
    start: Params
    rule: Rule  # if `many`, its arrays have a value for each run
    many: bool
    rate_names: list[str]  # what a warning calls each run's learning rate
    alpha: float
    epochs: int
    batch: int
    shuffle: int | None
    patience: int | None
    device: jax.Device

    @property
    def runs(self) -> int:
        return len(self.rate_names)

    @property
    def logits(self) -> int:
        """For each row, in one run."""
        return 1 if is_binary(self.start) else self.start.weights.shape[1]

    @property
    def on_cpu(self) -> bool:
        return self.device.platform == "cpu"

    @property
    def is_sharded(self) -> bool:
        return len(self.x.devices()) > 1

    @property
    def scored_rows(self) -> list[tuple[Array, Array]]:
        return [(self.x, self.y)] if self.validation is None else [(self.x, self.y), self.validation]


def prepare(x: Any, y: Any, rates: Any, options: Options, many: bool) -> Job:
    epochs, alpha = check_count(options.epochs, "epochs", 0), check_number(options.alpha, "alpha")
    checks.check_batches(options.batch_size, options.shuffle)
    checks.check_stopping(options.validation, options.patience)
    rates, optimizer, rate_names = checks.checked_rates(rates, options.optimizer, many)
    with jax_settings():
        given = with_automatic_axes(x) if is_jax_array(x) else x
        x, y = checks.checked_rows(given, y, "x", "y")
        start = checks.starting_point(options.init, options.bias, x.shape[1], y)
        batch = min(int(options.batch_size or len(x)), len(x))
        logits = rates.size * math.prod(start.weights.shape[1:])
        load = Load(len(x), x.size, logits, epochs, len(x) // batch)
        devices = choose_devices(device_for(load, options.device, given), given)
        for_x, for_y, for_rest = _shardings(x, devices)
        dtype = float_type(x)

        def placed(values: Any, place: Place = for_rest) -> Any:
            def converted(a: Any) -> Any:
                return a.astype(dtype) if is_jax_array(a) else _shareable(np.asarray(a), dtype)

            return jax.device_put(jax.tree.map(converted, values), place)

        validation = None
        if options.validation is not None:
            held_x, held_y = options.validation
            checks.check_same_columns(given, held_x)
            held_x = with_automatic_axes(held_x) if is_jax_array(held_x) else held_x
            validation = placed(checks.checked_validation(held_x, held_y, start))
        ridge = np.full_like(rates, alpha / len(x)) if alpha else None
        return Job(
            placed(x, for_x),
            placed(y, for_y),
            validation,
            placed(start),
            Rule(placed(rates), placed(ridge), optimizer),
            many,
            rate_names,
            alpha,
            epochs,
            batch,
            options.shuffle if batch < len(x) else None,  # a step on all the rows is the same in any order
            options.patience,
            devices[0],
        )


def _shareable(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """`aligned_copy`, on every core."""
    if values.size <= COPY_VALUES:
        return aligned_copy(values, dtype)
    copy, rows = aligned_zeros(values.shape, dtype), max(1, COPY_VALUES * len(values) // values.size)
    list(in_parallel(lambda at: np.copyto(copy[at : at + rows], values[at : at + rows]), range(0, len(values), rows)))
    return copy


def _shardings(x: Any, devices: list[jax.Device]) -> tuple[Place, Place, Place]:
    """For x, for y, and for everything else."""
    if len(devices) == 1:
        return devices[0], devices[0], devices[0]
    if not (is_jax_array(x) and isinstance(x.sharding, NamedSharding) and x.devices() == set(devices)):
        raise ValueError("Name a single device; or, to train on several, shard x over them with jax.device_put.")
    mesh, row_axes = x.sharding.mesh, tuple(x.sharding.spec)[:1]
    return x.sharding, NamedSharding(mesh, PartitionSpec(*row_axes)), NamedSharding(mesh, PartitionSpec())
