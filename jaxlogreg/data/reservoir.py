"""A random sample of a stream, in bounded memory."""

from typing import Any

import numpy as np

from ..rows.base import Block
from ..runtime.checks import float_type, is_sparse
from .columns import Coded
from .inputs import Chunk
from .tally import Tally

SAMPLE_VALUES = 2**23


class Reservoir:
    """Keeps each row with one probability, which halves whenever the sample outgrows its memory."""

    def __init__(self) -> None:
        self.parts: list[Chunk] = []
        self._share, self._values, self._random = 1.0, 0, np.random.default_rng(0)

    def add(self, chunk: Chunk) -> None:
        self._keep(chunk, self._share)
        while self._values > SAMPLE_VALUES and sum(len(part.numbers) for part in self.parts) > 100:
            parts, self.parts, self._values, self._share = self.parts, [], 0, self._share / 2
            for part in parts:
                self._keep(part, 0.5)

    def _keep(self, chunk: Chunk, share: float) -> None:
        rows = np.flatnonzero(self._random.random(len(chunk.numbers)) < share)
        if len(rows):
            labels: Coded | None = None if chunk.labels is None else chunk.labels[rows]
            self.parts.append(Chunk(chunk.table.take(rows), labels, None, Tally(), rows))
            x = self.parts[-1].table.x
            self._values += getattr(x, "nnz", x.size) + 4 * len(rows)

    def table(self, classes: list[Any], class_weights: np.ndarray | None) -> Block:
        xs, *per_row = zip(*(part.numbered(classes, class_weights, {}) for part in self.parts))
        self.parts = []
        if any(map(is_sparse, xs)):
            from scipy import sparse

            x = sparse.vstack([sparse.csr_array(each, dtype=float) for each in xs], format="csr")
        else:
            x = np.concatenate(xs, dtype=np.result_type(*map(float_type, xs)))
        table = Block(x, *(None if parts[0] is None else np.concatenate(parts, axis=1) for parts in per_row))
        return table._replace(
            weights=(np.ones(table.y.shape) if table.weights is None else table.weights) / self._share
        )
