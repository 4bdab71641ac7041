"""Rows spread over the processes of a `jax.distributed` job. Each runs the same solver on the same totals."""

from collections.abc import Callable, Iterator
from functools import cache

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from ..runtime.arrays import Sums
from ..runtime.messages import decode, encode
from ..runtime.settings import jax_settings
from .base import Rows, reduce_together
from .blocks import Argument, Kernel, StoredBlock, Work


def gather[Plain](function: Callable[[], Plain]) -> list[Plain]:
    """Every process's `function()`, which must give plain data.

    Bad input in one is an error in all, so that none is left waiting.
    """
    if not jax.distributed.is_initialized():
        raise ValueError("distributed=True needs jax.distributed.initialize(...) to be called first, in every process.")
    try:
        message = encode((function(), None))
    except ValueError as error:
        message = encode((None, str(error)))
    results, complaints = zip(*map(decode, _exchange(message)))
    for process, complaint in enumerate(complaints):
        if complaint is not None:
            raise ValueError(f"Process {process}: {complaint}")
    return list(results)


def _exchange(message: bytes) -> list[bytes]:
    with jax_settings():
        lengths = process_allgather(np.int64(len(message)))
        padded_length = 1 << int(lengths.max()).bit_length()  # few lengths mean few compilations
        received = process_allgather(np.frombuffer(message.ljust(padded_length), np.uint8))
    return [row[:length].tobytes() for row, length in zip(received, lengths)]


@cache
def _all_reduce() -> tuple[NamedSharding, Callable[[jax.Array], jax.Array]]:
    one_each = {device.process_index: device for device in reversed(jax.devices())}
    mesh = Mesh(np.array([one_each[index] for index in sorted(one_each)]), ("processes",))
    add = jax.jit(lambda parts: parts.sum(0), out_shardings=NamedSharding(mesh, PartitionSpec()))
    return NamedSharding(mesh, PartitionSpec("processes")), add


class ProcessRows(Rows):
    def __init__(self, local: Rows) -> None:
        def describe() -> tuple[int, int, float, int, bool, float, str]:
            if not local.count:
                raise ValueError("it has no rows. Give every process at least one.")
            sizes = local.count, local.largest_sample, local.values_per_row, local.bundles
            return *sizes, local.sparse, local.read_cost, local.dtype.name

        # Every process must plan alike, so each takes the same view of the whole.
        counts, samples, values, bundles, sparse, read_costs, dtypes = zip(*gather(describe))
        self._local, self.center, self.count, self.largest_sample = local, local.center, sum(counts), sum(samples)
        self.values_per_row, self.sparse, self.read_cost = max(values), any(sparse), max(read_costs)
        self.dtype, self.bundles = np.result_type(*dtypes), min(bundles)
        self._samples: dict[int, Rows] = {}

    def sum(self, kernel: Kernel, *args: Argument, work: Work) -> Sums:
        return self.combine(self._local.sum(kernel, *args, work=work))

    def combine(self, sums: Sums) -> Sums:
        sharding, add = _all_reduce()
        with jax_settings():
            return reduce_together(
                sums, lambda mine: np.array(add(jax.make_array_from_process_local_data(sharding, mine[None])))
            )

    def greatest(self, values: np.ndarray) -> np.ndarray:
        return np.max(gather(lambda: values), axis=0)

    def sample(self, count: int) -> Rows:
        if count >= self.count:
            return self
        if count not in self._samples:
            self._samples = {count: ProcessRows(self._local.sample(max(1, count * self._local.count // self.count)))}
        return self._samples[count]

    def stored(self) -> Iterator[StoredBlock]:
        return self._local.stored()
