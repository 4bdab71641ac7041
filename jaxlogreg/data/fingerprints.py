"""Noticing that a stream gives other rows than it did on its first pass."""

import numpy as np

from ..rows.blocks import is_categorical
from ..runtime.checks import is_sparse
from .inputs import Chunk

FRESH = "chunks() must return a fresh iterator over the same rows every time it is called."


def fingerprint(chunk: Chunk) -> tuple[int, int]:
    """The row count and a checksum. Both add up over chunks, so neither order nor chunk sizes matter."""
    table = chunk.table
    x: np.ndarray
    if is_categorical(table.x):
        x = np.column_stack([table.x.numbers, *table.x.codes]).astype(float, copy=False)
    else:
        x = table.x.data if is_sparse(table.x) else np.asarray(table.x)
    y = table.y[0]
    if chunk.labels is not None:
        y = np.array([hash((level,)) for level in chunk.labels.levels.tolist()], np.int64)[y.astype(np.intp)]
    parts = [x, y, table.y[1:], *(each for each in (table.weights, table.offset) if each is not None)]
    if not is_sparse(table.x) and x.shape[1]:  # ties each label to its row
        parts.append(_bits(x[:, 0]) * (_bits(y) >> 32))
    return len(chunk.numbers), sum(int(_bits(part).sum(dtype=np.uint64)) for part in parts) % 2**64


def _bits(values: np.ndarray) -> np.ndarray:
    return values.view(f"u{values.itemsize}") if values.itemsize <= 8 else values.astype(float).view("u8")


def check_same(first: dict[int, tuple[int, int]], now: dict[int, tuple[int, int]]) -> None:
    totals = [[sum(each[part] for each in prints.values()) % 2**64 for part in (0, 1)] for prints in (first, now)]
    if totals[0] == totals[1]:
        return
    if not now:
        raise ValueError(f"The stream was used up: it gave {totals[0][0]:,} rows at first, and now none. {FRESH}")
    index = min(index for index in first.keys() | now.keys() if first.get(index) != now.get(index))
    raise ValueError(
        f"The stream changed between passes, first at chunk {index} (counted from 0); "
        f"it had {totals[0][0]:,} rows and now has {totals[1][0]:,}. {FRESH}"
    )
