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
    Frame,
    Kind,
    Level,
    RowNumbers,
    Totals,
    as_values,
    combined,
    gaps_in,
    none_of,
    spread_out,
    take_rows,
)
from .encoding import as_matrix
from .formulas.evaluation import Learning, computing
from .frames import ByName, as_column, by_name, column_names, float_frame_as_array, is_frame
from .gaps import gaps_of_terms, required_gaps
from .groups import Columns
from .imputation import imputable
from .orders import Order, in_order
from .policies import Policies
from .specification import Specification, WantedFactor
from .survey import sampled_cells

if TYPE_CHECKING:
    from .formulas.formula import Formula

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
    specification: Specification | None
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
    return _complete_frame(by_name(x), named, columns, setup)


def _check_names(given: Mapping[str, object], named: Mapping[str, list[str]], columns: list[str]) -> None:
    for role, values in given.items():
        if absent := [name for name in named.get(role, ()) if name not in columns]:
            raise ValueError(f"{role}={absent[0]!r} is not a column; the data has {listed(columns, 20)}.")
        few = role not in named and isinstance(values, list) and 0 < len(values) <= MOST_CLUSTERINGS
        if few and all(isinstance(each, str) and each in columns for each in values):
            raise ValueError(f"{role} takes one column's name, not the list {values!r}.")


def _shares(columns: Sequence[object]) -> np.ndarray:
    """Proportions (rows,), or soft labels (rows, classes) from one table or several columns."""
    parts = [as_column(each, "y") for each in columns]
    if words := [each for each in parts if isinstance(each, Coded) and not each.holds_numbers]:
        raise ValueError(f"With proportions=True, y must hold numbers from 0 to 1, not {listed(words[0].levels, 3)}.")
    if len({np.shape(as_values(each))[:1] for each in parts}) > 1:
        raise ValueError("The columns of y have different lengths.")
    return as_values(parts[0]) if len(parts) == 1 else np.column_stack(list(map(as_values, parts)))


def _option(values: Any, role: str, setup: Setup) -> Column:
    if role == "y" and setup.proportions:
        return _shares(list(by_name(values).values()) if is_frame(values) else [values])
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


def _of_length(columns: dict[str, Column], rows: int, tables: Collection[str] = ()) -> dict[str, Column]:
    """A single number serves every row. Only `tables` may have several values in a row."""
    columns = {name: np.full(rows, each) if getattr(each, "ndim", 1) == 0 else each for name, each in columns.items()}
    for name, column in columns.items():
        values = column.codes if isinstance(column, Coded) else column
        one_per_row(values[:, 0] if name in tables and values.ndim == 2 else values, name, rows)
    return columns


def _tables(setup: Setup) -> tuple[str, ...]:
    """What may have a column for each class."""
    return ("offset", "y") if setup.proportions else ("offset",)


def _complete_matrix(
    x: Any, names: Sequence[str] | None, columns: dict[str, Column], setup: Setup, drop: bool
) -> Complete:
    columns = _of_length(columns, x.shape[0], _tables(setup))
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


def _complete_frame(given: ByName, named: dict[str, list[str]], columns: dict[str, Column], setup: Setup) -> Complete:
    for role, names in named.items():
        parts = [given.column(name, role) for name in names]
        columns[role] = _shares(parts) if role == "y" and setup.proportions else combined(parts)
    available = [name for name in given if not any(name in names for names in named.values())]
    available = [name for name in available if name not in setup.not_inputs]
    outcome = setup.outcome
    if setup.formula is None:
        specification = Specification.of_columns(available)
    else:
        if own := setup.formula.own_columns(given.row_count(())):
            given = by_name({**given, **{name: values for name, values in own.items() if name not in given}})
            given.check_same_index(given)
        specification = setup.formula.bind(list(given), available)
        assert specification.outcome is not None
        labels, outcome = outcome_values(specification.outcome, given), specification.outcome.text
        if not (setup.proportions or _is_one_column(labels)):
            raise ValueError(
                "A formula needs one outcome, which must be one column: its name, or a test such as I(y == 'yes'). "
                "For counts, add trials=; for soft labels, proportions=True."
            )
        columns["y"] = _shares([labels]) if setup.proportions else labels
    frame = given.columns(specification.columns)
    rows = len(next(iter(frame.values()), columns["y"]))
    frame, columns = _of_length(frame, rows), _of_length(columns, rows, _tables(setup))
    sampled = sampled_cells(columns)

    shown = {role: " and ".join(names) for role, names in named.items()} | {"y": outcome or "y"}
    imputed = imputable(specification, frame) if setup.policies.impute else []
    keep, counts, weightless = _kept_rows(frame, columns, shown, specification, imputed)
    if len(keep) < rows:
        frame, columns = take_rows(frame, keep), take_rows(columns, keep)
    numbers = keep if len(keep) < rows else range(rows)
    dropped = rows - len(keep) - weightless
    return Complete(frame, specification, None, columns, numbers, outcome, counts, dropped, weightless, sampled)


def _kept_rows(
    frame: Frame, columns: Frame, shown: Mapping[str, str], specification: Specification, imputed: Collection[str]
) -> tuple[np.ndarray, dict[str, int], int]:
    """Their numbers; how many others each column or term lacks; and how many have no weight."""
    counted = ~_weightless(columns)
    expressions = {text: factor.expression for text, factor in specification.factors.items()}
    gaps = required_gaps(expressions.values(), frame, imputed)
    gaps |= {shown.get(role, role): rows for role, rows in gaps_in(columns).items()}
    keep = np.flatnonzero(counted & none_of(gaps.values()) if gaps else counted)
    counts = {name: count for name, rows in gaps.items() if (count := int(np.sum(rows & counted)))}
    if any(each.optional_columns for each in expressions.values()):
        rest = take_rows(frame, keep)
        gaps = gaps_of_terms(expressions, rest, lambda text: _computed(specification.factors[text], rest))
        keep = keep[none_of(gaps.values())] if gaps else keep
        counts |= {text: int(rows.sum()) for text, rows in gaps.items()}
    return keep, counts, len(counted) - int(np.count_nonzero(counted))


def _is_one_column(column: Column) -> bool:
    return isinstance(column, Coded) or column.ndim == 1


def _weightless(columns: Frame) -> np.ndarray:
    def is_zero(role: str) -> np.ndarray:
        column = columns.get(role)
        return column == 0 if isinstance(column, np.ndarray) else np.zeros(len(columns["y"]), bool)

    # Successes of no trials are an error, so those rows stay to be found.
    no_trials = is_zero("trials") & is_zero("y") if "trials" in columns and _is_one_column(columns["y"]) else False
    return is_zero("weights") | is_zero("survey_weights") | no_trials


def _computed(wanted: WantedFactor, frame: Frame) -> Column:
    with computing(wanted.text):
        return Learning(wanted.expression, frame, None).result()


def outcome_values(outcome: WantedFactor, data: object) -> Column:
    """The left side of a formula, with a gap where it has no value. Soft labels have several columns."""
    frame = by_name(data).columns(outcome.expression.columns)
    if outcome.expression.column is not None:
        return frame[outcome.expression.column]
    gaps = required_gaps([outcome.expression], frame)
    values = _computed(outcome, take_rows(frame, none_of(gaps.values())) if gaps else frame)
    if not isinstance(values, Coded) or values.kind is Kind.BOOLEAN:
        values = as_values(values)
        values = values.astype(int) if values.dtype == bool else values
    return spread_out(values, none_of(gaps.values())) if gaps else values
