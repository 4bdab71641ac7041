"""Rows spread over the processes of a `jax.distributed` job. Each runs the same solver on the same totals."""

import pickle
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from .base import Block, Kernel, Rows, Work, reduce_together


def gather(function: Callable[[], Any]) -> list[Any]:
    """Every process's `function()`. Bad input in one is an error in all, so that none is left waiting."""
    if not jax.distributed.is_initialized():
        raise ValueError("distributed=True needs jax.distributed.initialize(...) to be called first, in every process.")
    try:
        result = function()
    except ValueError as error:
        result = ValueError(f"Process {jax.process_index()}: {error}")
    # The peers are this same program, and JAX already trusts them.
    message = np.frombuffer(pickle.dumps(result), np.uint8)
    length = 1 << int(process_allgather(np.int32(len(message))).max()).bit_length()
    results = [pickle.loads(row.tobytes()) for row in process_allgather(np.pad(message, (0, length - len(message))))]
    for each in results:
        if isinstance(each, ValueError):
            raise each
    return results


@cache
def _all_reduce() -> tuple[NamedSharding, Callable[[jax.Array], jax.Array]]:
    one_each = {device.process_index: device for device in reversed(jax.devices())}
    mesh = Mesh(np.array([one_each[index] for index in sorted(one_each)]), ("processes",))
    add = jax.jit(lambda parts: parts.sum(0), out_shardings=NamedSharding(mesh, PartitionSpec()))
    return NamedSharding(mesh, PartitionSpec("processes")), add


class ProcessRows(Rows):
    def __init__(self, local: Rows) -> None:
        def describe() -> tuple[Any, ...]:
            if not local.count:
                raise ValueError("it has no rows. Give every process at least one.")
            return local.count, local.largest_sample, local.values_per_row, local.sparse, local.read_cost, local.dtype

        # Every process must plan alike, so each takes the same view of the whole.
        counts, samples, values, sparse, read_costs, dtypes = zip(*gather(describe))
        self._local, self.center, self.count, self.largest_sample = local, local.center, sum(counts), sum(samples)
        self.values_per_row, self.sparse, self.read_cost = max(values), any(sparse), max(read_costs)
        self.dtype = np.result_type(*dtypes)
        self._samples: dict[int, Rows] = {}

    def sum(self, kernel: Kernel, *args: Any, work: Work) -> tuple[np.ndarray, ...]:
        return self.combine(self._local.sum(kernel, *args, work=work))

    def combine(self, sums: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...]:
        sharding, add = _all_reduce()
        with jax.enable_x64():
            return reduce_together(
                sums, lambda mine: np.array(add(jax.make_array_from_process_local_data(sharding, mine[None])))
            )

    def sample(self, count: int) -> Rows:
        if count >= self.count:
            return self
        if count not in self._samples:
            self._samples = {count: ProcessRows(self._local.sample(max(1, count * self._local.count // self.count)))}
        return self._samples[count]

    def stored(self) -> Iterator[Block]:
        return self._local.stored()
