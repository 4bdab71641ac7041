"""A file as inputs and a label: which column is which, and what is left out."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...runtime.errors import listed
from ..columns import Coded, Column, Frame, Kind, as_coded, as_whole_numbers, combined
from ..specification import Specification
from . import roles
from .formats import Format, file_format, is_too_large
from .options import Reading, ReadOptions
from .table import Selection, Table

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from ..formulas.formula import Formula


class Chunk(NamedTuple):
    x: "Frame | csr_array"
    y: Column | None  # None where a formula gives it
    per_row: dict[str, Column]


@dataclass
class Dataset:
    """`chunks()` yields one chunk for a file in memory, and reads a streamed one afresh."""

    chunks: Callable[[], Iterator[Chunk]]
    streamed: bool
    target: str
    rows: int
    reading: Reading
    formula: Specification | None = None
    names: list[str] | None = None  # of a sparse matrix's columns
    skipped: dict[str, int] = field(default_factory=dict)  # records that are not rows, by cause
    notes: list[str] = field(default_factory=list)
    first_index: int | None = None  # of a LIBSVM file's columns


@dataclass(frozen=True)
class Choices:
    """What the user says of the columns. `per_row` names those of options, such as {"weights": ["n"]}."""

    target: str | None = None
    formula: "Formula | None" = None
    per_row: Mapping[str, Sequence[str]] = field(default_factory=dict)
    drop: Collection[str] = ()
    keep: Collection[str] = ()
    proportions: bool = False  # whether the label is each row's share of successes
    groups: Sequence[str] = ()  # of a grouped model. They come with the inputs, but are none
    ordinal: bool = False  # whether the label's classes are ordered, and so may be fractions

    @property
    def option_columns(self) -> list[str]:
        return [name for names in (*self.per_row.values(), self.groups) for name in names]


def open_table(
    path: Path, options: ReadOptions, trained: Reading | None = None, expected: Collection[str] = ()
) -> Table:
    """For prediction, `trained` is how the model's own file was read, and `expected` the columns that it needs."""
    kind = file_format(path, options.encoding)
    if kind is Format.LIBSVM:
        raise ValueError(f"{path} is a LIBSVM file, which has no named columns. In Python, use read_xy.")
    if options.first_index is not None:
        raise ValueError(f"--first-index is for LIBSVM files, and {path} is not one.")
    if kind is Format.PARQUET:
        from .parquet import ParquetTable

        return ParquetTable(path, options)
    from .text import TextTable

    return TextTable(path, options, trained, expected)


def open_dataset(path: Path, options: ReadOptions, choices: Choices, stream: bool | None) -> Dataset:
    kind = file_format(path, options.encoding)
    streamed = is_too_large(path, kind) if stream is None else stream
    if kind is not Format.LIBSVM:
        return _table_dataset(open_table(path, options), choices, streamed)
    if choices.target or choices.formula or choices.option_columns or choices.drop or choices.keep:
        raise ValueError(f"{path} is a LIBSVM file: its label comes first, and it has no columns to name.")
    return _sparse_dataset(path, options, streamed)


def _table_dataset(table: Table, choices: Choices, streamed: bool) -> Dataset:
    notes = (
        [] if table.has_header else [f"No header: the columns are called x0 to {table.names[-1]}. Or pass --header."]
    )
    target, labels, inputs, named = _chosen_columns(table, choices)
    if choices.target is None and choices.formula is None:
        notes.append(f"The label is the last column, {target!r}; choose another with --target.")
    needed = {*inputs, *labels, *choices.option_columns}
    groups = {name for role in ("cluster", "strata") for name in choices.per_row.get(role, ())} | {*choices.groups}
    selection = Selection(
        [name for name in [*table.names, *table.index_names] if name in needed],
        labels=labels if labels == [target] else (),
        identifiers=groups.difference(inputs, labels),
        numbers=set(choices.option_columns) - groups,
    )
    first = table.load(selection, streamed)

    row_names = dict.fromkeys(takewhile(roles.UNNAMED.fullmatch, table.names), "row names")
    left_out = {
        name: why
        for name in inputs
        if name not in named and (why := row_names.get(name) or roles.why_not_an_input(name, first[name]))
    }
    if len(inputs) == 1 and left_out == {inputs[0]: "row numbers"}:
        left_out = {}
    inputs = [name for name in inputs if name not in left_out]
    notes += _notes_on_inputs(
        left_out, [name for name in inputs if name not in named and roles.counts_rows(first[name])]
    )
    for name in inputs if table.is_text else ():
        table.problems += roles.spelling_problems(name, first[name])
        if choices.formula is None and name in table.infinite:  # a formula may make it finite
            table.problems.append(
                f"in column {name!r}, {table.infinite[name]}, which is infinite. Correct that, or call it --missing."
            )
    label_is_amount = "trials" in choices.per_row or choices.proportions
    if target in first and not label_is_amount:
        classes = as_coded(first[target])
        table.problems += roles.label_problems(target, classes, all_rows=not streamed, ordinal=choices.ordinal)
        notes += [] if streamed or table.problems else roles.rarest_classes(classes)
    table.check()

    formula = None if choices.formula is None else choices.formula.bind([*table.names, *table.index_names], inputs)

    def as_chunk(frame: Frame) -> Chunk:
        names = [*inputs, *choices.groups, *([] if formula is None else labels)]
        x = {name: _as_categories(frame[name]) for name in names}
        y = None if formula is not None else frame[target] if label_is_amount else _as_labels(frame[target])
        return Chunk(x, y, {role: combined([frame[name] for name in names]) for role, names in choices.per_row.items()})

    return Dataset(
        lambda: map(as_chunk, table.chunks()),
        streamed,
        target,
        table.rows,
        table.reading,
        formula,
        None,
        table.skipped,
        notes,
    )


def _chosen_columns(table: Table, choices: Choices) -> tuple[str, list[str], list[str], set[str]]:
    """The target, the columns that it comes from, the inputs, and those of them that the user named."""
    given = [*choices.option_columns, *choices.drop, *choices.keep]
    table.check_has(given if choices.target is None else [*given, choices.target])
    everything = [*table.names, *table.index_names]
    if len(everything) < 2:
        raise ValueError(
            f"{table.path}: only one column was found. If there are more, say what parts them with --separator."
        )
    offered = [*table.names, *(name for name in table.index_names if name in choices.keep)]
    available = [name for name in offered if name not in {*choices.option_columns, *choices.drop}]
    if choices.formula is None:
        if choices.target is None and not available:
            raise ValueError("No column is left to be the label. Leave out fewer, or name it with --target.")
        target = choices.target or [name for name in available if name in table.names][-1]
        labels, inputs, named = [target], [name for name in available if name != target], set(choices.keep)
    else:
        formula = choices.formula.bind(everything, available)
        assert formula.outcome is not None
        target, labels, inputs = formula.outcome.text, list(formula.outcome.expression.columns), formula.columns
        named = {*choices.keep, *formula.named_columns}
    if clash := [name for name in choices.drop if name in inputs + labels]:
        raise ValueError(f"{listed(clash)} is the label or is in the formula, so it cannot be dropped.")
    return target, labels, inputs, named


def _notes_on_inputs(left_out: dict[str, str], counters: list[str]) -> list[str]:
    notes = [f"{name!r} counts up like a row number. If it is one, leave it out with --drop." for name in counters]
    if left_out:
        reasons = ", ".join(f"{name!r} ({why})" for name, why in left_out.items())
        notes.append(f"Left out {reasons}; --keep brings one back.")
    return notes


def _as_categories(column: Column) -> Column:
    """The file's own checks have passed, so a frame's need not repeat them."""
    return replace(column, kind=Kind.CATEGORY) if isinstance(column, Coded) and column.kind is Kind.TEXT else column


def _as_labels(column: Column) -> Column:
    """Whole numbers stay whole though some are missing."""
    if isinstance(column, Coded) or column.dtype.kind != "f":
        return column
    coded = as_coded(column)
    return replace(coded, levels=as_whole_numbers(coded.levels))


def _sparse_dataset(path: Path, options: ReadOptions, streamed: bool) -> Dataset:
    from scipy import sparse

    from .libsvm import libsvm_chunks, own_indices, survey, with_indices

    held = None if streamed else list(libsvm_chunks(path, options.encoding))
    used, rows = survey(held or libsvm_chunks(path, options.encoding))
    indices = own_indices(used, options.first_index)
    whole = []
    if held:
        x = sparse.vstack([with_indices(part, indices) for part, _ in held])
        whole = [Chunk(x, np.concatenate([y for _, y in held]), {})]

    def chunks() -> Iterator[Chunk]:
        return iter(whole or (Chunk(with_indices(x, indices), y, {}) for x, y in libsvm_chunks(path, options.encoding)))

    reading = Reading(encoding=options.encoding)
    return Dataset(chunks, streamed, "label", rows, reading, names=list(map(str, indices)), first_index=indices.start)
