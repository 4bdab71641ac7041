"""How often each resample picks each unit: the same numbers from NumPy and from JAX.

Each pick is a hash of its draw's key and its own position (the SplitMix64 generator of Steele, Lea and Flood), so it
depends on no earlier one, and needs only arithmetic that is exact everywhere.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..runtime.arithmetic import ceil_div
from ..runtime.arrays import Array, fused, namespace
from ..runtime.threads import in_parallel

if TYPE_CHECKING:
    from jax import Device

STEP = np.uint64(0x9E3779B97F4A7C15)
ROUNDS = (30, np.uint64(0xBF58476D1CE4E5B9)), (27, np.uint64(0x94D049BB133111EB))  # a shift, and then a factor
LAST_SHIFT = 31
FRACTION_BITS = 32  # of a hash for each pick: two units' chances differ by at most 1 in 2**32
CACHE_PICKS = 2**16  # that NumPy hashes at a time


def hashes(keys: Array, count: int) -> Array:
    """(keys, count): the first outputs of the generator from each key."""
    z = keys[:, None] + namespace(keys).arange(1, count + 1, dtype=np.uint64) * STEP
    for shift, factor in ROUNDS:
        z ^= z >> shift
        z *= factor
    z ^= z >> LAST_SHIFT
    return z


@fused(static=["units"])
def pick_counts(keys: Array, units: int) -> Array:
    """(keys, units). No unit is ever picked 256 times."""
    xp = namespace(keys)
    cells = hashes(keys, ceil_div(units, 2)).view(np.uint32)[:, :units].astype(np.int64)
    cells *= units
    cells >>= FRACTION_BITS
    cells += xp.arange(len(keys))[:, None] * units
    if xp is np:
        counts = np.bincount(cells.ravel(), minlength=cells.size)
    else:
        counts = xp.zeros(cells.size, np.int32).at[cells.ravel()].add(1, mode="promise_in_bounds")
    return counts.astype(np.uint8).reshape(cells.shape)


def resampled(seed: int, start: int, stop: int, units: int, devices: Sequence["Device"] = ()) -> Array:
    """The `pick_counts` of the draws from `start` to `stop`, made on `devices` if there are any."""
    keys = np.random.PCG64(seed).advance(start).random_raw(stop - start)
    if devices:
        from ..rows.placement import on_each

        return pick_counts(on_each(devices, keys), units)
    step = max(1, CACHE_PICKS // units)
    groups = [keys[first : first + step] for first in range(0, len(keys), step)]
    return np.concatenate(list(in_parallel(lambda group: pick_counts(group, units), groups)))
