"""The first step of validation: line up x, y and the per-row options, and drop a frame's incomplete rows."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..runtime.checks import check_same_index, one_per_row
from ..runtime.devices import DeviceChoice
from ..runtime.errors import listed
from .columns import (
    Coded,
    Column,
    Level,
    RowNumbers,
    Totals,
    as_values,
    combined,
    gaps_in,
    none_of,
    take_rows,
)
from .encoding import Numbers, as_matrix
from .frames import as_column, by_name, column_names, float_frame_as_array, is_frame
from .groups import Columns
from .orders import Order, in_order
from .policies import Policies
from .survey import sampled_cells

if TYPE_CHECKING:
    from .formulas.formula import Formula
    from .specification import Specification

PER_ROW = ("weights", "survey_weights", "offset", "trials", "cluster", "strata")
MOST_CLUSTERINGS = 4

Given = dict[str, str | list[str] | bool]  # the per-row options in use: their columns' names, or True


class Setup(NamedTuple):
    """The options that decide what the rows and columns are."""

    per_row: dict[str, Any]
    intercept: bool = True
    class_weight: object = None
    reference: Level = None
    device: DeviceChoice = None
    fits: int = 1  # that will share the rows; enough of them repay a GPU
    distributed: bool = False
    penalised: bool = False
    keep_reference: Collection[str] = ()  # terms whose categories lose a level even under a penalty
    formula: "Formula | Specification | None" = None
    names: Sequence[str] | None = None  # for a bare array's columns
    first_index: int | None = None  # of those columns in a LIBSVM file
    outcome: str | None = None
    link: str = "logit"
    proportions: bool = False
    ordinal: Order = False
    group_roles: Sequence[str] = ()  # those of `per_row` that are a grouped model's factors
    policies: Policies = Policies()
    not_inputs: Collection[str] = ()  # a frame's columns that have some other use

    def penalises(self, term: str) -> bool:
        return self.penalised and term not in self.keep_reference

    def without(self, role: str) -> "Setup":
        """A column that this per-row option named does not then become an input."""
        return self._replace(per_row=self.per_row | {role: None}, not_inputs=_names_in(role, self.per_row[role]))

    @property
    def given(self) -> Given:
        options = (each for each in self.per_row.items() if each[0] not in self.group_roles)
        named = {role: _names_in(role, each) for role, each in options if each is not None}
        return {role: (names[0] if len(names) == 1 else names) if names else True for role, names in named.items()}


class Complete(NamedTuple):
    """The rows that count, and have no missing value."""

    x: Any  # a matrix, or with a `specification` a Frame
    specification: "Specification | None"
    names: Sequence[str] | None  # of a matrix's columns
    columns: dict[str, Column]  # y and the per-row options
    numbers: RowNumbers
    outcome: str | None
    missing: dict[str, int]  # by column
    dropped: int = 0
    weightless: int = 0  # a frame's rows of weight zero, which leave so that nothing is learned from them
    sampled: Totals | None = None  # a stratified survey's rows in each cell, before any were dropped
    proportions: bool = False
    share_names: list[str] | None = None  # of the columns of soft labels, if they have names


def matrix_encoding(rows: Complete, setup: Setup) -> Numbers:
    """For rows with no specification."""
    return Numbers(rows.x.shape[1], setup.intercept, rows.names, setup.first_index, setup.policies.unseen)


def _names_in(role: str, value: Any) -> list[str]:
    """The columns that an option names, if it does not give the values themselves."""
    if isinstance(value, str):
        return [value]
    if isinstance(value, Columns):
        return list(value)
    few = role == "cluster" and isinstance(value, list | tuple) and len(value) <= MOST_CLUSTERINGS
    return list(value) if few and all(isinstance(each, str) for each in value) else []


def _share_columns(y: object) -> list[str]:
    """The columns of soft labels that y names."""
    return list(y) if isinstance(y, list | tuple) and all(isinstance(each, str) for each in y) else []


def complete_rows(x: object, y: object, setup: Setup, share_memory: bool = True) -> Complete:
    complete = _lined_up(x, y, setup, share_memory)
    if setup.ordinal:
        return complete._replace(columns=complete.columns | {"y": in_order(complete.columns["y"], setup.ordinal)})
    if not setup.proportions:
        return complete
    names = column_names(y) if is_frame(y) else _share_columns(y)
    if complete.specification is not None and complete.specification.outcome is not None:
        names = list(complete.specification.outcome.expression.columns)
    has_names = complete.columns["y"].shape[1:] == (len(names),)  # type: ignore[union-attr]
    return complete._replace(proportions=True, share_names=names if has_names else None)


def _lined_up(x: object, y: object, setup: Setup, share_memory: bool) -> Complete:
    given = {role: values for role, values in {"y": y, **setup.per_row}.items() if values is not None}
    named = {role: names for role, values in given.items() if (names := _names_in(role, values))}
    if setup.proportions and (names := _share_columns(y)):
        named["y"] = names
    inputs = {f"column {name!r}": each for name, each in x.items()} if isinstance(x, dict) and is_frame(x) else {"x": x}
    check_same_index(inputs | given)
    if "y" not in given and setup.formula is None:
        raise ValueError("y is missing. Pass the labels, or the name of their column.")
    framed = is_frame(x) or setup.formula is not None
    if named and not framed:
        raise ValueError(f"{listed(named)} names a column, but x is not a data frame. Pass the values themselves.")
    if framed:
        _check_names(given, named, column_names(x))
    columns = {role: _option(values, role, setup) for role, values in given.items() if role not in named}
    if not framed and setup.policies.impute:
        raise ValueError('missing="impute" is for data frames. Pass x as one, or as a dict of columns.')
    if not framed:
        return _complete_matrix(as_matrix(x), setup.names, columns, setup, drop=False)
    is_plain = setup.formula is None and not (named or setup.not_inputs or setup.policies.impute)
    if share_memory and is_plain and (array := float_frame_as_array(x)) is not None:
        return _complete_matrix(array, column_names(x), columns, setup, drop=True)
    from .complete_frames import complete_frame

    return complete_frame(by_name(x), named, columns, setup)


def _check_names(given: Mapping[str, object], named: Mapping[str, list[str]], columns: list[str]) -> None:
    for role, values in given.items():
        if absent := [name for name in named.get(role, ()) if name not in columns]:
            raise ValueError(
                f"{role}={absent[0]!r} is not a column; the data has {listed(columns, 20)}. "
                "If it is in a pandas index, call reset_index() first."
            )
        if role in named or not isinstance(values, list) or not 0 < len(values) <= MOST_CLUSTERINGS:
            continue
        if all(isinstance(each, str) and each in columns for each in values):
            raise ValueError(f"{role} takes one column's name, not the list {values!r}.")


def shares_in(columns: Sequence[object]) -> np.ndarray:
    """Proportions (rows,), or soft labels (rows, classes) from one table or several columns."""
    parts = [as_column(each, "y") for each in columns]
    if words := [each for each in parts if isinstance(each, Coded) and not each.holds_numbers]:
        raise ValueError(f"With proportions=True, y must hold numbers from 0 to 1, not {listed(words[0].levels, 3)}.")
    if len({np.shape(as_values(each))[:1] for each in parts}) > 1:
        raise ValueError("The columns of y have different lengths.")
    return as_values(parts[0]) if len(parts) == 1 else np.column_stack(list(map(as_values, parts)))


def _option(values: Any, role: str, setup: Setup) -> Column:
    if role == "y" and setup.proportions:
        return shares_in(list(by_name(values).values()) if is_frame(values) else [values])
    if role == "y" and getattr(values, "ndim", 1) == 2 and (shape := values.shape)[1] > 1:
        raise ValueError(
            f"y must have one value for each row; got shape {shape}. For soft labels, pass proportions=True."
        )
    if role != "cluster" or not (is_frame(values) or getattr(values, "ndim", 1) == 2):
        return as_column(values, role)
    ways = list(by_name(values).values()) if is_frame(values) else list(np.asarray(values).T)
    if not 0 < len(ways) <= MOST_CLUSTERINGS:
        raise ValueError(f"cluster takes up to {MOST_CLUSTERINGS} columns, with a row for each row; got {len(ways):,}.")
    return combined([as_column(each, role) for each in ways])


def of_length(columns: dict[str, Column], rows: int, tables: Collection[str] = ()) -> dict[str, Column]:
    """A single number serves every row. Only `tables` may have several values in a row."""
    columns = {name: np.full(rows, each) if getattr(each, "ndim", 1) == 0 else each for name, each in columns.items()}
    for name, column in columns.items():
        values = column.codes if isinstance(column, Coded) else column
        one_per_row(values[:, 0] if name in tables and values.ndim == 2 else values, name, rows)
    return columns


def table_roles(setup: Setup) -> tuple[str, ...]:
    """What may have a column for each class."""
    return ("offset", "y") if setup.proportions else ("offset",)


def _complete_matrix(
    x: Any, names: Sequence[str] | None, columns: dict[str, Column], setup: Setup, drop: bool
) -> Complete:
    columns = of_length(columns, x.shape[0], table_roles(setup))
    gaps, sampled = gaps_in(columns), sampled_cells(columns)
    if not gaps:
        return Complete(x, None, names, columns, range(x.shape[0]), setup.outcome, {}, sampled=sampled)
    if not drop:
        name, rows = next(iter(gaps.items()))
        raise ValueError(
            f"{name} contains NaN or a missing value at row {rows.argmax()} (counted from 0). "
            "Drop that row or fill in the value."
        )
    keep = np.flatnonzero(none_of(gaps.values()))
    counts = {(setup.outcome if role == "y" else None) or role: int(rows.sum()) for role, rows in gaps.items()}
    columns, dropped = take_rows(columns, keep), x.shape[0] - len(keep)
    return Complete(x[keep], None, names, columns, keep, setup.outcome, counts, dropped, sampled=sampled)
