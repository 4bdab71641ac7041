"""The first step of validation: line up x, y and the per-row options, and drop a frame's incomplete rows."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..runtime.checks import one_per_row
from ..runtime.devices import DeviceChoice
from ..runtime.errors import listed
from .columns import Coded, Column, Frame, Kind, as_values, combined, gaps_in, none_of, spread_out, take_rows
from .encoding import as_matrix
from .formulas.evaluation import Learning, computing
from .frames import as_column, by_name, check_same_order, column_names, float_frame_as_array, is_frame
from .gaps import gaps_of_terms, required_gaps
from .specification import Specification, WantedFactor

if TYPE_CHECKING:
    from .formulas.formula import Formula

PER_ROW = ("weights", "survey_weights", "offset", "trials", "cluster")
MOST_CLUSTERINGS = 4

RowNumbers = range | np.ndarray  # the user's numbers for some rows
Given = dict[str, str | list[str] | bool]  # the per-row options in use: their columns' names, or True


class Setup(NamedTuple):
    """The options that decide what the rows and columns are."""

    per_row: dict[str, Any]
    intercept: bool = True
    class_weight: Any = None
    reference: Any = None
    device: DeviceChoice = None
    distributed: bool = False
    penalised: bool = False
    keep_reference: Collection[str] = ()  # terms whose categories lose a level even under a penalty
    formula: "Formula | Specification | None" = None
    names: Sequence[str] | None = None  # for a bare array's columns
    first_index: int | None = None  # of those columns in a LIBSVM file
    outcome: str | None = None
    link: str = "logit"

    def penalises(self, term: str) -> bool:
        return self.penalised and term not in self.keep_reference

    @property
    def given(self) -> Given:
        named = {role: _names_in(role, each) for role, each in self.per_row.items() if each is not None}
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


def _names_in(role: str, value: Any) -> list[str]:
    """The columns that an option names, if it does not give the values themselves."""
    if isinstance(value, str):
        return [value]
    few = role == "cluster" and isinstance(value, list | tuple) and len(value) <= MOST_CLUSTERINGS
    return list(value) if few and all(isinstance(each, str) for each in value) else []


def complete_rows(x: Any, y: Any, setup: Setup, share_memory: bool = True) -> Complete:
    given = {role: values for role, values in {"y": y, **setup.per_row}.items() if values is not None}
    named = {role: names for role, values in given.items() if (names := _names_in(role, values))}
    inputs = {f"column {name!r}": each for name, each in x.items()} if isinstance(x, dict) and is_frame(x) else {"x": x}
    check_same_order(inputs | given)
    if "y" not in given and setup.formula is None:
        raise ValueError("y is missing. Pass the labels, or the name of their column.")
    framed = is_frame(x) or setup.formula is not None
    if named and not framed:
        raise ValueError(f"{listed(named)} names a column, but x is not a data frame. Pass the values themselves.")
    if framed:
        _check_names(given, named, column_names(x))
    columns = {role: _option(values, role) for role, values in given.items() if role not in named}
    if not framed:
        return _complete_matrix(as_matrix(x), setup.names, columns, setup, drop=False)
    if share_memory and not named and setup.formula is None and (array := float_frame_as_array(x)) is not None:
        return _complete_matrix(array, column_names(x), columns, setup, drop=True)
    return _complete_frame(by_name(x), named, columns, setup)


def _check_names(given: Mapping[str, Any], named: Mapping[str, list[str]], columns: list[str]) -> None:
    for role, values in given.items():
        if absent := [name for name in named.get(role, ()) if name not in columns]:
            raise ValueError(f"{role}={absent[0]!r} is not a column; the data has {listed(columns, 20)}.")
        few = role not in named and isinstance(values, list) and 0 < len(values) <= MOST_CLUSTERINGS
        if few and all(isinstance(each, str) and each in columns for each in values):
            raise ValueError(f"{role} takes one column's name, not the list {values!r}.")


def _option(values: Any, role: str) -> Column:
    if role != "cluster" or not (is_frame(values) or getattr(values, "ndim", 1) == 2):
        return as_column(values, role)
    ways = list(by_name(values).values()) if is_frame(values) else list(np.asarray(values).T)
    if not 0 < len(ways) <= MOST_CLUSTERINGS:
        raise ValueError(f"cluster takes up to {MOST_CLUSTERINGS} columns, with a row for each row; got {len(ways):,}.")
    return combined([as_column(each, role) for each in ways])


def _of_length(columns: dict[str, Column], rows: int) -> dict[str, Column]:
    """A single number serves every row."""
    columns = {name: np.full(rows, each) if getattr(each, "ndim", 1) == 0 else each for name, each in columns.items()}
    for name, column in columns.items():
        values = column.codes if isinstance(column, Coded) else column
        one_per_row(values[:, 0] if name == "offset" and values.ndim == 2 else values, name, rows)
    return columns


def _complete_matrix(
    x: Any, names: Sequence[str] | None, columns: dict[str, Column], setup: Setup, drop: bool
) -> Complete:
    columns = _of_length(columns, x.shape[0])
    gaps = gaps_in(columns)
    if not gaps:
        return Complete(x, None, names, columns, range(x.shape[0]), setup.outcome, {})
    if not drop:
        name, rows = next(iter(gaps.items()))
        raise ValueError(
            f"{name} contains NaN or a missing value at row {rows.argmax()} (counted from 0). "
            "Drop that row or fill in the value."
        )
    keep = np.flatnonzero(none_of(gaps.values()))
    counts = {(setup.outcome if role == "y" else None) or role: int(rows.sum()) for role, rows in gaps.items()}
    return Complete(x[keep], None, names, take_rows(columns, keep), keep, setup.outcome, counts, x.shape[0] - len(keep))


def _complete_frame(
    given: dict[str, Any], named: dict[str, list[str]], columns: dict[str, Column], setup: Setup
) -> Complete:
    columns |= {role: combined([as_column(given[name], role) for name in names]) for role, names in named.items()}
    available = [name for name in given if not any(name in names for names in named.values())]
    outcome = setup.outcome
    if setup.formula is None:
        specification = Specification.of_columns(available)
    else:
        own = setup.formula.own_columns(rows=len(next(iter(given.values()), ())))
        given = given | {name: values for name, values in own.items() if name not in given}
        if own:
            check_same_order(given)
        specification = setup.formula.bind(list(given), available)
        assert specification.outcome is not None
        columns["y"], outcome = outcome_values(specification.outcome, given), specification.outcome.text
    frame = {name: as_column(given[name], f"Column {name!r}") for name in specification.columns}
    rows = len(next(iter(frame.values()), columns["y"]))
    frame, columns = _of_length(frame, rows), _of_length(columns, rows)

    shown = {role: " and ".join(names) for role, names in named.items()} | {"y": outcome or "y"}
    keep, counts, weightless = _kept_rows(frame, columns, shown, specification)
    if len(keep) < rows:
        frame, columns = take_rows(frame, keep), take_rows(columns, keep)
    numbers = keep if len(keep) < rows else range(rows)
    return Complete(
        frame, specification, None, columns, numbers, outcome, counts, rows - len(keep) - weightless, weightless
    )


def _kept_rows(
    frame: Frame, columns: Frame, shown: Mapping[str, str], specification: Specification
) -> tuple[np.ndarray, dict[str, int], int]:
    """Their numbers; how many others each column or term lacks; and how many have no weight."""
    counted = ~_weightless(columns)
    expressions = {text: factor.expression for text, factor in specification.factors.items()}
    gaps = required_gaps(expressions.values(), frame)
    gaps |= {shown.get(role, role): rows for role, rows in gaps_in(columns).items()}
    keep = np.flatnonzero(counted & none_of(gaps.values()) if gaps else counted)
    counts = {name: count for name, rows in gaps.items() if (count := int(np.sum(rows & counted)))}
    if any(each.optional_columns for each in expressions.values()):
        rest = take_rows(frame, keep)
        gaps = gaps_of_terms(expressions, rest, lambda text: _computed(specification.factors[text], rest))
        keep = keep[none_of(gaps.values())] if gaps else keep
        counts |= {text: int(rows.sum()) for text, rows in gaps.items()}
    return keep, counts, len(counted) - int(np.count_nonzero(counted))


def _weightless(columns: Frame) -> np.ndarray:
    def is_zero(role: str) -> np.ndarray:
        column = columns.get(role)
        return column == 0 if isinstance(column, np.ndarray) else np.zeros(len(columns["y"]), bool)

    no_trials = is_zero("trials") & is_zero("y") if "trials" in columns else False  # successes of none are an error
    return is_zero("weights") | is_zero("survey_weights") | no_trials


def _computed(wanted: WantedFactor, frame: Frame) -> Column:
    with computing(wanted.text):
        return Learning(wanted.expression, frame, None).result()


def outcome_values(outcome: WantedFactor, given: Mapping[str, Any]) -> Column:
    """The left side of a formula, with a gap where it has no value."""
    frame = {name: as_column(given[name], f"Column {name!r}") for name in outcome.expression.columns}
    if outcome.expression.column is not None:
        return frame[outcome.expression.column]
    gaps = required_gaps([outcome.expression], frame)
    values = _computed(outcome, take_rows(frame, none_of(gaps.values())) if gaps else frame)
    if not isinstance(values, Coded) or values.kind is Kind.BOOLEAN:
        values = as_values(values)
        if values.ndim != 1:
            raise ValueError("The formula's outcome must be one column: its name, or a test such as I(y == 'yes').")
        values = values.astype(int) if values.dtype == bool else values
    return spread_out(values, none_of(gaps.values())) if gaps else values
