"""A frame's complete rows: those that have a value for every term, for the label and for each per-row option."""

from collections.abc import Collection, Mapping

import numpy as np

from .columns import (
    Coded,
    Column,
    Frame,
    Kind,
    as_values,
    combined,
    gaps_in,
    none_of,
    spread_out,
    take_rows,
)
from .complete import Complete, Setup, of_length, shares_in, table_roles
from .formulas.evaluation import Learning, computing
from .frames import ByName, by_name
from .gaps import gaps_of_terms, required_gaps
from .imputation import imputable
from .specification import Specification, WantedFactor
from .survey import sampled_cells


def complete_frame(given: ByName, named: dict[str, list[str]], columns: dict[str, Column], setup: Setup) -> Complete:
    for role, names in named.items():
        parts = [given.column(name, role) for name in names]
        columns[role] = shares_in(parts) if role == "y" and setup.proportions else combined(parts)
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
        columns["y"] = shares_in([labels]) if setup.proportions else labels
    frame = given.columns(specification.columns)
    rows = len(next(iter(frame.values()), columns["y"]))
    frame, columns = of_length(frame, rows), of_length(columns, rows, table_roles(setup))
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
