"""A file as inputs and a label: which column is which, and what is left out."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ...runtime.errors import listed
from ..columns import Coded, Column, as_coded, missing
from . import cells
from .delimited import memory_limit
from .libsvm import index_range, libsvm_chunks, with_indices
from .table import ReadOptions, TableFile, as_pandas, file_format, reading

DATE = re.compile(r"\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.](\d\d?|[A-Za-z]{3})[-/.]\d\d")
IDENTIFIER = re.compile(r"(?i:(.*[^a-z])?id|id[^a-z].*|row[ ._]?(names?|num(ber)?|id)?|index|unnamed.*)|.*[a-z]I[Dd]")


@dataclass
class Dataset:
    """`chunks()` yields x, y and the per-row options: once for a file in memory, and afresh for a streamed one."""

    chunks: Callable[[], Iterator[tuple[Any, Any, dict[str, Any]]]]
    streamed: bool
    target: str
    names: list[str] | None = None  # of a sparse matrix's columns
    notes: list[str] = field(default_factory=list)
    reading: dict[str, Any] = field(default_factory=dict)  # what reading another such file needs to know


def is_too_large(path: Path, kind: str) -> bool:
    packed = kind == "parquet" or path.suffix.lower() == ".gz"
    size = path.stat().st_size * (5 if packed else 1)
    return size > 2**26 and 8 * size > memory_limit()


def open_dataset(
    path: Path,
    options: ReadOptions,
    target: str | None = None,
    *,
    roles: dict[str, str] | None = None,
    drop: Collection[str] = (),
    keep: Collection[str] = (),
    formula: Any = None,
    stream: bool | None = None,
) -> Dataset:
    """`roles` names the columns of per-row options, such as {"weights": "n"}."""
    kind, roles = file_format(path, options), roles or {}
    streamed = is_too_large(path, kind) if stream is None else stream
    if kind == "libsvm":
        if target or roles or drop or keep or formula:
            raise ValueError(f"{path} is a LIBSVM file: its label comes first, and it has no columns to name.")
        return _sparse_dataset(path, streamed)
    file = TableFile(path, options)
    file.check_has([*roles.values(), *drop, *keep, *([] if target is None else [target])])
    if len(file.names) < 2:
        raise ValueError(f"{path}: only one column was found. If there are more, say what parts them with --separator.")
    inputs, notes = [name for name in file.names if name not in {*roles.values(), *drop}], file.notes
    if formula is not None:
        inputs, target = formula.columns(file.names, inputs)
        if clash := [name for name in drop if name in inputs]:
            raise ValueError(f"The formula uses {listed(clash)}, so it cannot be dropped. Take it out of the formula.")
        keep = inputs if formula.names_all else keep
    elif target is None:
        if not inputs:
            raise ValueError("No column is left to be the label. Leave out fewer, or name it with --target.")
        target = inputs[-1]
        notes.append(f"The label is the last column, {target!r}; choose another with --target.")
    labels = [target] if formula is None else formula.outcome_columns
    if clash := [name for name in drop if name in labels]:
        raise ValueError(f"{listed(clash)} is the label, so it cannot be dropped.")
    file.labels = set(labels) if target in file.names else set()
    if "cluster" in roles and roles["cluster"] not in inputs:
        file.keep_as_text([roles["cluster"]])  # long identifiers would lose digits as numbers
    inputs = [name for name in inputs if name not in labels]

    def needed() -> list[str]:
        return [name for name in file.names if name in {*inputs, *labels, *roles.values()}]

    first = next(file.chunks(needed()), None) if streamed else file.read(needed())
    if first is None:
        raise ValueError(f"{path}: there are no rows.")
    left_out = {name: why for name in inputs if name not in keep and (why := _not_an_input(name, first[name]))}
    if left_out:
        notes.append(
            f"Left out {', '.join(f'{name!r} ({why})' for name, why in left_out.items())}; --keep brings one back."
        )
    inputs = [name for name in inputs if name not in left_out]
    with reading(path):
        for name in inputs:
            if isinstance(first[name], Coded) and name not in options.categories:
                cells.check_one_case(first[name].levels, name)
    if "trials" not in roles and target in first:
        classes = as_coded(first[target])
        _check_label(classes, target, not streamed)
        notes += [] if streamed else _class_counts(classes)
    held = None if streamed else [first]

    def chunks() -> Iterator[tuple[Any, Any, dict[str, Any]]]:
        for frame in held or file.chunks(needed()):
            x = {name: frame[name] for name in inputs + labels * (formula is not None)}
            y = frame.get(target)
            if y is not None and "trials" not in roles and not isinstance(y, Coded) and y.dtype.kind == "f":
                y = cells.tidy_levels(as_coded(y))
            yield x, y, {role: frame[name] for role, name in roles.items()}

    remembered: dict[str, Any] = {"missing": list(options.missing), "ignore_case": options.ignore_case}
    remembered["unnamed_columns"] = None if file.has_header else len(file.names)
    return Dataset(chunks, streamed, target, notes=notes, reading=remembered)


def _not_an_input(name: str, column: Column) -> str:
    present = len(column) - np.count_nonzero(missing(column))
    if not present:
        return "empty"
    if isinstance(column, Coded):
        levels = len(column.levels)
        if levels > 2 and all(map(DATE.match, column.levels[:100])):
            return "dates"
        return "identifiers or free text" if 2 * levels > present and (levels > 10 or levels == present > 2) else ""
    if column.dtype.kind == "i" and len(column) >= 20 and column[0] in (0, 1) and (np.diff(column[:50]) == 1).all():
        return "row numbers" if (np.diff(column) > 0).all() else ""
    head = column[:100_000]
    return (
        "identifiers"
        if IDENTIFIER.fullmatch(name) and not (head % 1 > 0).any() and 2 * len(np.unique(head)) > len(head)
        else ""
    )


def _check_label(column: Coded, name: str, whole: bool) -> None:
    levels = column.levels
    if not len(levels) and whole:
        raise ValueError(f"The label {name!r} is empty. Name another with --target.")
    fractional = levels.dtype.kind == "f" and (levels % 1 != 0).any()
    if fractional or len(levels) > max(20, min(len(column), 100_000) / 10) or (len(levels) < 2 and whole):
        raise ValueError(
            f"The label {name!r} has {len(levels):,} different value(s) ({listed(levels, 3)}), so it does not "
            "look like classes. Name the label with --target; for counts of successes, add --trials."
        )


def _class_counts(labels: Coded) -> list[str]:
    """A typing mistake in a yes-or-no label would otherwise pass as a third class."""
    if len(labels.levels) < 3:
        return []
    counts = labels[labels.codes >= 0].totals()
    rarest = ", ".join(f"{label!r} ({counts[label]:,})" for label in sorted(counts, key=counts.__getitem__)[:5])
    return [f"The label has {len(counts):,} classes. Rows in the rarest: {rarest}."]


def _sparse_dataset(path: Path, streamed: bool) -> Dataset:
    from scipy import sparse

    with reading(path):
        held = None if streamed else list(libsvm_chunks(path))
        indices = index_range(held or libsvm_chunks(path))
    whole: Any = bool(held) and [
        (
            sparse.vstack([with_indices(x, indices) for x, _ in held or []]),
            np.concatenate([y for _, y in held or []]),
            {},
        )
    ]

    def chunks() -> Iterator[tuple[Any, Any, dict[str, Any]]]:
        return iter(whole or ((with_indices(x, indices), y, {}) for x, y in libsvm_chunks(path)))

    return Dataset(chunks, streamed, "label", names=[str(index) for index in indices])


def read_xy(
    path: str | Path, target: str | None = None, *, drop: Sequence[str] = (), keep: Sequence[str] = (), **options: Any
) -> tuple[Any, Any]:
    """The inputs and the label as `jaxlogreg fit` sees them: a frame and a series, or CSR and an array for LIBSVM.

    `target` defaults to the last column. Row numbers, identifiers and free text are left out unless in `keep`.
    The other options are `read_table`'s.
    """
    import pandas

    dataset = open_dataset(Path(path), ReadOptions(**options), target, drop=drop, keep=keep, stream=False)
    x, y, _ = next(dataset.chunks())
    if not isinstance(x, dict):
        return x, y
    frame = pandas.DataFrame({name: as_pandas(column) for name, column in x.items()}, range(len(y)), copy=False)
    return frame, pandas.Series(as_pandas(y), name=dataset.target)
