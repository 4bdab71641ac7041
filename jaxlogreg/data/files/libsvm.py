"""LIBSVM's format: a label, then index:value pairs. Files count their columns from 0 or from 1, and never say which."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from scipy import sparse

from ...runtime.limits import MOST_COEFFICIENTS, check_limit
from ..columns import as_whole_numbers
from .formats import naming, open_text

CHUNK_CHARACTERS = 2**26

Chunk = tuple[sparse.csr_matrix, np.ndarray]


def libsvm_chunks(path: Path, encoding: str | None) -> Iterator[Chunk]:
    """Column j holds index j, whether or not the file uses index 0. Each chunk is as wide as it needs."""
    from sklearn.datasets import load_svmlight_file

    remedy = "Renumber or hash the indices."
    with naming(path), open_text(path, encoding) as file:
        while lines := file.readlines(CHUNK_CHARACTERS):
            try:
                x, y = load_svmlight_file(io.BytesIO("".join(lines).encode()), zero_based=True)
            except OverflowError as error:
                raise ValueError(f"an index is past the limit of {MOST_COEFFICIENTS:,} columns. {remedy}") from error
            check_limit(x.shape[1], MOST_COEFFICIENTS, "columns", remedy)
            yield x, as_whole_numbers(y)


def survey(chunks: Iterable[Chunk]) -> tuple[range, int]:
    """The indices, from 1 or from 0 if that is used, to the largest; and the number of rows."""
    firsts, stops, rows = zip(*((int(x.indices.min(initial=1)), x.shape[1], len(y)) for x, y in chunks))
    return range(min(firsts), max(stops)), sum(rows)


def own_indices(used: range, first_index: int | None) -> range:
    """The columns of a training file."""
    if first_index is not None and used.start < first_index:
        raise ValueError("The file uses index 0, so its --first-index cannot be 1.")
    return used if first_index is None else range(first_index, used.stop)


def model_indices(used: range, width: int, trained_from: int | None, first_index: int | None) -> range:
    """The indices of a file to predict that are the model's `width` columns."""
    if first_index is None and (trained_from == 0 or (used.start == 0 and trained_from is None)):
        first_index = 0
    elif first_index is None and used.start == 1 and (trained_from == 1 or used.stop > width):
        first_index = 1
    if first_index is None:
        raise ValueError(
            f"The file has indices {used.start} to {used.stop - 1}, and the model's {width:,} columns could start "
            "at index 0 or 1. Say which with --first-index."
        )
    return range(first_index, first_index + width)


def with_indices(x: sparse.csr_matrix, indices: range) -> sparse.csr_matrix:
    """Exactly these columns. An index that training never saw has no coefficient, so it is left out."""
    wide_enough = type(x)((x.data, x.indices, x.indptr), (x.shape[0], max(x.shape[1], indices.stop)))
    return wide_enough if len(indices) == wide_enough.shape[1] else wide_enough[:, indices.start : indices.stop]


def as_model_columns(x: sparse.csr_array, first: int, width: int, trained_from: int) -> sparse.csr_array:
    """A matrix from `read_xy`, whose columns start at index `first`, as those of a model of another such file."""
    by_index = type(x)((x.data, x.indices + first, x.indptr), (x.shape[0], x.shape[1] + first))
    return with_indices(by_index, model_indices(range(first, by_index.shape[1]), width, trained_from, None))
