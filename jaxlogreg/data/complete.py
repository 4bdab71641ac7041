"""The first step of validation: line up x, y and the per-row options, and drop a frame's incomplete rows."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ..runtime.checks import one_per_row
from ..runtime.errors import listed
from .columns import Coded, as_column, by_name, check_same_order, is_frame, missing
from .encoding import as_matrix, numeric_frame_as_array

PER_ROW = ("weights", "survey_weights", "offset", "trials", "cluster")


class Setup(NamedTuple):
    """The options that decide what the rows are."""

    per_row: dict[str, Any]
    intercept: bool = True
    class_weight: Any = None
    reference: Any = None
    device: Any = None
    distributed: bool = False
    formula: Any = None
    names: Any = None  # for a bare array's columns
    outcome: str | None = None

    @property
    def label_name(self) -> str | None:
        return self.outcome if self.formula is None else self.formula.outcome

    @property
    def given(self) -> dict[str, Any]:
        """The per-row options in use: a column's name, or True."""
        return {
            name: each if isinstance(each, str) else True for name, each in self.per_row.items() if each is not None
        }


class Complete(NamedTuple):
    """The rows that have no missing value."""

    x: Any  # a matrix or a Frame
    columns: dict[str, Any]  # y and the per-row options
    numbers: Any  # the user's numbers for these rows
    missing: dict[Any, float]
    dropped: int


def complete_rows(x: Any, y: Any, setup: Setup, share_memory: bool = True) -> Complete:
    given = {role: values for role, values in {"y": y, **setup.per_row}.items() if values is not None}
    named = {role: values for role, values in given.items() if isinstance(values, str)}
    framed = is_frame(x) or setup.formula is not None
    inputs = {f"column {name!r}": each for name, each in x.items()} if isinstance(x, dict) else {"x": x}
    check_same_order(inputs | given)
    if framed:
        x, found = _split_frame(x, given, named, setup.formula, share_memory)
        given |= found
    elif named:
        raise ValueError(f"{listed(named)} names a column, but x is not a data frame. Pass the values themselves.")
    else:
        x = as_matrix(x)
    if "y" not in given:
        raise ValueError("y is missing. Pass the labels, or the name of their column.")
    columns = {role: as_column(values, role) for role, values in given.items()}
    frame = x if isinstance(x, dict) else {}
    rows = len(next(iter(frame.values()), columns["y"])) if x is frame else x.shape[0]
    columns = {role: np.full(rows, each) if getattr(each, "ndim", 1) == 0 else each for role, each in columns.items()}
    for name, column in [*columns.items(), *frame.items()]:
        values = column.codes if isinstance(column, Coded) else column
        one_per_row(values[:, 0] if name == "offset" and values.ndim == 2 else values, name, rows)

    shown = named | {"y": setup.label_name or "y"}
    everything = [*frame.items(), *((shown.get(role, role), column) for role, column in columns.items())]
    gaps = [(name, gap) for name, column in everything if (gap := missing(column)).any()]
    if not gaps:
        return Complete(x, columns, range(rows), {}, 0)
    if not framed:
        raise ValueError(
            f"{gaps[0][0]} contains NaN or a missing value at row {gaps[0][1].argmax()} (counted from 0). "
            "Drop that row or fill in the value."
        )
    keep = np.flatnonzero(~reduce(np.logical_or, (gap for _, gap in gaps)))
    x = {name: column[keep] for name, column in frame.items()} if x is frame else x[keep]
    counts: dict[Any, float] = {name: int(gap.sum()) for name, gap in gaps}
    return Complete(x, {role: column[keep] for role, column in columns.items()}, keep, counts, rows - len(keep))


def _split_frame(
    data: Any, given: dict[str, Any], named: dict[str, str], formula: Any, share_memory: bool
) -> tuple[Any, dict[str, Any]]:
    """The inputs, and the values of the label and options that are among the frame's columns."""
    frame = by_name(data)
    for role, values in given.items():
        few = isinstance(values, list) and 0 < len(values) < 5
        if few and all(isinstance(each, str) and each in frame for each in values):
            raise ValueError(
                f"{role} takes one column's name, not the list {values!r}. Combine them into one column first."
            )
    for role, name in named.items():
        if name not in frame:
            raise ValueError(f"{role}={name!r} is not a column; the data has {listed(frame, 20)}.")
    if share_memory and not named and formula is None and (array := numeric_frame_as_array(data)) is not None:
        return array, {}
    found = {role: frame[name] for role, name in named.items()}
    inputs = [name for name in frame if name not in named.values()]
    if formula is not None:
        inputs, found["y"] = formula.read(frame, inputs)
    return {name: as_column(frame[name], f"Column {name!r}") for name in inputs}, found
