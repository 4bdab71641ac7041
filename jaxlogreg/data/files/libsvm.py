"""LIBSVM's format: a label, then index:value pairs."""

import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ...runtime.limits import MOST_COEFFICIENTS, check_limit
from .cells import with_whole_numbers
from .delimited import open_text, opener

CHUNK_BYTES = 2**26
_ROW = re.compile(r"[-+\d.eE]+\s+(qid:\d+\s+)?\d+:[-+\d.eE]+(\s|$)")


def is_libsvm(path: Path, encoding: str) -> bool:
    with open_text(path, encoding) as file:
        lines = [line.strip() for line in itertools.islice(file, 20) if line.strip() and not line.startswith("#")]
    return any(map(_ROW.match, lines)) and all(":" in cell for line in lines for cell in line.split("#")[0].split()[1:])


def libsvm_chunks(path: Path) -> Iterator[tuple[Any, np.ndarray]]:
    """Column j holds index j, whether or not the file uses index 0. Each chunk is as wide as it needs."""
    from sklearn.datasets import load_svmlight_file

    with opener(path)(path, "rb") as file:
        while lines := file.readlines(CHUNK_BYTES):
            x, y = load_svmlight_file(io.BytesIO(b"".join(lines).removeprefix(b"\xef\xbb\xbf")), zero_based=True)
            check_limit(x.shape[1], MOST_COEFFICIENTS, "columns", "Renumber or hash the indices.")
            yield x, with_whole_numbers(y)


def index_range(chunks: Any) -> range:
    """From 1, or from 0 if that is used, to the largest index."""
    spans = [(int(x.indices.min(initial=1)), x.shape[1]) for x, _ in chunks]
    return range(min(first for first, _ in spans), max(stop for _, stop in spans))


def with_indices(x: Any, indices: range) -> Any:
    """Exactly these columns. An index that training never saw has no coefficient, so it is left out."""
    x.resize(x.shape[0], indices.stop)
    return x[:, indices.start :] if indices.start else x
