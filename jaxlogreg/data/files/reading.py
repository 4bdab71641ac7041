"""`read_table` and `read_xy`."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, Unpack

import numpy as np

from ..columns import Frame, Kind, kind_of
from ..frames import as_pandas
from .dataset import Choices, open_dataset, open_table
from .options import FIRST_INDEX, ReadOptions
from .roles import why_not_an_input
from .table import Selection

if TYPE_CHECKING:
    import pandas
    from scipy.sparse import csr_array

_KEYWORDS = {  # for the command line's options, which messages name
    "--header": "header=True",
    "--no-header": "header=False",
    "--ignore-case": "ignore_case=True",
    "--keep-totals": "keep_totals=True",
    "--first-index": "first_index=...",
    **{f"--{name}": f"{name}=..." for name in ("separator", "decimal", "encoding", "target")},
    **{f"--{name}": f"{name}=[...]" for name in ("skip", "missing", "categories", "drop", "keep")},
}


class ReadKeywords(TypedDict, total=False):
    """`ReadOptions`, for editors and type checkers."""

    separator: str | None
    header: bool | None
    decimal: str | None
    encoding: str | None
    skip: Collection[int]
    missing: Sequence[str]
    categories: Collection[str]
    ignore_case: bool
    keep_totals: bool
    first_index: int | None


def read_table(path: str | Path, **options: Unpack[ReadKeywords]) -> "pandas.DataFrame":
    """Every column of a CSV, TSV, whitespace or Parquet file, with text as categories and gaps as NaN.

    Identifiers, free text and dates stay plain text.

    Args:
        path: the file, which may be gzipped.
        **options: settle what a file leaves ambiguous. They are `separator`, `header`, `decimal`, `encoding`,
            `skip` (line numbers), `missing` (more words that mean missing), `categories` (columns to read as
            text), `ignore_case` and `keep_totals`.

    Example:
        >>> list(jl.read_table("data/generated_police.txt"))
        ['Reservations', 'Temperature', 'Tourists', 'Police']
    """
    with _naming_keywords():
        table = open_table(Path(path), ReadOptions(**options))
        frame = table.load(Selection(table.names))
        table.check()
    # A categorical type would tell `fit` that identifiers or dates are meant as categories.
    plain = {name for name, column in frame.items() if kind_of(column) is Kind.TEXT and why_not_an_input(name, column)}
    return _as_pandas_frame(frame, table.rows, plain)


def read_xy(
    path: str | Path,
    target: str | None = None,
    *,
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    **options: Unpack[ReadKeywords],
) -> "tuple[pandas.DataFrame, pandas.Series] | tuple[csr_array, np.ndarray]":
    """The inputs and the label as `jaxlogreg fit` sees them: a frame and a series, or CSR and an array for LIBSVM.

    Args:
        path: the file.
        target: the label's column; by default the last.
        drop: columns to leave out.
        keep: columns to use though they look like row numbers, identifiers or free text.
        **options: those of `read_table`, and for LIBSVM `first_index`, 0 or 1.

    Example:
        >>> x, y = jl.read_xy("data/generated_police.txt")
        >>> x.shape, y.name
        ((30, 3), 'Police')
    """
    choices = Choices(
        target, drop=[drop] if isinstance(drop, str) else drop, keep=[keep] if isinstance(keep, str) else keep
    )
    with _naming_keywords():
        dataset = open_dataset(Path(path), ReadOptions(**options), choices, stream=False)
    x, y, _ = next(dataset.chunks())
    if not isinstance(x, Mapping):
        assert isinstance(y, np.ndarray)
        setattr(x, FIRST_INDEX, dataset.first_index)
        return x, y
    assert y is not None
    return _as_pandas_frame(x, dataset.rows), as_pandas(y).rename(dataset.target)


@contextmanager
def _naming_keywords() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        options = dict.fromkeys(re.findall(r"--[a-z-]+", str(error)))
        if spelled := [f"{option} is {_KEYWORDS[option]}" for option in options if option in _KEYWORDS]:
            error.add_note(f"In Python, {', and '.join(spelled)}")
        raise


def _as_pandas_frame(frame: Frame, rows: int, plain_text: Collection[str] = ()) -> "pandas.DataFrame":
    import pandas

    columns = {name: as_pandas(column, name in plain_text) for name, column in frame.items()}
    return pandas.DataFrame(columns, None if columns else range(rows), copy=False)
