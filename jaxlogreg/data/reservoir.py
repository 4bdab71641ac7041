"""A random sample of a stream, in bounded memory."""

import numpy as np

from ..rows.blocks import StoredBlock, is_categorical
from ..runtime.arrays import Matrix
from ..runtime.checks import float_type, is_sparse
from .inputs import Chunk, Classes
from .tally import Tally
from .thinning import ThinnedSample

SAMPLE_VALUES = 2**23  # 64 MB; a larger sample would start the fit closer, and so save passes over the stream
VALUES_BESIDE_X = 4  # in a row: its label, weight, offset and number


class Reservoir(ThinnedSample[Chunk]):
    """A sample of a stream's chunks, which stands in for all of them."""

    def __init__(self) -> None:
        super().__init__(SAMPLE_VALUES)

    def count_rows(self, part: Chunk) -> int:
        return len(part.numbers)

    def count_values(self, part: Chunk) -> int:
        x = part.table.x
        stored = x.nnz if is_sparse(x) else x.size
        return stored + part.table.y[1:].size + VALUES_BESIDE_X * self.count_rows(part)

    def take(self, part: Chunk, rows: np.ndarray) -> Chunk:
        labels = None if part.labels is None else part.labels[rows]
        return Chunk(part.table.take(rows), labels, None, Tally(), rows, part.soft_classes)

    def table(self, classes: Classes) -> StoredBlock:
        """Hands the sample over as one block, weighted up to the size of the stream."""
        xs, *per_row = zip(*(part.numbered(classes, {}) for part in self.parts))
        self.parts = []
        x: Matrix
        if coded := [each for each in xs if is_categorical(each)]:  # all but those with no rows
            x = coded[0].followed_by(coded[1:])
        elif any(map(is_sparse, xs)):
            from scipy import sparse

            x = sparse.vstack([sparse.csr_array(each, dtype=float) for each in xs], format="csr")
        else:
            x = np.concatenate(xs, dtype=np.result_type(*map(float_type, xs)))
        table = StoredBlock._make(
            [x, *(None if parts[0] is None else np.concatenate(parts, axis=1) for parts in per_row)]
        )
        weights = np.ones((1, table.y.shape[1])) if table.weights is None else table.weights
        return table._replace(weights=weights / self.share)
