"""Keeping a large fit's own arrays on the devices that sum its rows.

The solver's arithmetic runs in the library of the arrays that it is given, and a sweep's sums stay on the devices
when theta is there. So moving theta and the ridge moves the gradient, the curvature, its factors and L-BFGS's
history too. Only a few numbers for each fit come back in a step, and the host decides from those.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np

from ..runtime.arrays import Array, Flat, PerFit, fused
from ..runtime.settings import jax_settings
from .objective import Objective
from .penalties import Point, Ridge

if TYPE_CHECKING:
    from collections.abc import Sequence

    from jax import Device

LEAST_PARAMETERS = 2**16  # over all fits; the host is done with fewer before a device has compiled for them
# Such devices would each repeat the host's work on the host's cores, and XLA can hang when they all factor large
# batches at once on its few threads.
HOST_PLATFORMS = ("cpu",)


def devices_to_solve_on(objective: Objective, theta: Flat) -> "Sequence[Device]":
    """Empty for the host, which also takes every fit that has kinks, a span or a Hessian of its own making."""
    if theta.size < LEAST_PARAMETERS or type(objective) is not Objective:
        return ()
    is_plain = objective.penalty.is_smooth and objective.span is None
    devices = objective.rows.devices_for_work() if is_plain else ()
    return devices if devices and devices[0].platform not in HOST_PLATFORMS else ()


@contextmanager
def moved_to(devices: "Sequence[Device]", objective: Objective, theta: Flat) -> Iterator[tuple[Objective, Flat]]:
    """The same objective and parameters, for use within this block alone. With no devices, they stay as they are."""
    if not devices:
        yield objective, theta
        return
    from ..rows.placement import on_each

    with jax_settings():
        ridge = cast(Ridge, _ResidentRidge(on_each(devices, objective.penalty.ridge)))
        yield replace(objective, penalty=ridge), on_each(devices, theta)


@fused()
def with_ridge(theta: Flat, loss: PerFit, gradient: Array, ridge: Flat) -> Point:
    return Ridge(ridge).added_to(theta, loss, gradient)


class _ResidentRidge(Ridge):
    def added_to(self, theta: Flat, loss: PerFit, gradient: Array) -> Point:
        point = with_ridge(theta, loss, gradient, self.ridge)
        return point._replace(value=np.asarray(point.value))
