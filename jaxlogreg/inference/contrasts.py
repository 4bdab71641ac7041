"""The change in the logit between chosen values of one variable, through its splines and interactions."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ..runtime.checks import is_sparse
from ..runtime.errors import listed
from .changes import as_list, chosen_column, finite_matrix
from .delta import Estimates, as_table, row_names, warn_if_undetermined
from .fitted import Fitted
from .sample import check_variables

ODDS_RATIOS = {"odds_ratio": "estimate", "odds_ratio_low": "ci_low", "odds_ratio_high": "ci_high"}
CANCELLED = 1e-12  # of a column's size: a smaller change in it is rounding


def contrast(model: Fitted, variable: str, values: Any, at: Mapping[str, Any], level: float) -> pd.DataFrame:
    check_variables(model, [variable, *at])
    if variable in at:
        raise ValueError(f"{variable!r} is the variable that changes, so it cannot be in `at` too.")
    if len(values := as_list(values)) != 2:
        raise ValueError(f"A contrast needs two values of {variable!r}, before and after; got {listed(values)}.")
    at = {name: as_list(each) for name, each in at.items()}
    changes = _changes(model, variable, values, at)
    label = f"{variable}: {values[0]} to {values[1]}"
    places = (", ".join(f"{name} = {value}" for name, value in zip(at, each)) for each in product(*at.values()))
    index = row_names([f"{label} at {place}" if at else label for place in places], "contrast")
    of_offset = float(values[1]) - float(values[0]) if variable == model.per_row.get("offset") else 0.0
    columns = _linear(model, changes, of_offset).columns(model.statistics, level)
    warn_if_undetermined(model, columns["estimate"], "Choose other values, or merge the variables that overlap.")
    if model.likelihood.has_odds_ratios:
        with np.errstate(over="ignore"):
            columns |= {name: np.exp(columns[source]) for name, source in ODDS_RATIOS.items()}
    return as_table(columns, index, model.contrast_classes)


def _changes(model: Fitted, variable: str, values: list[Any], at: Mapping[str, list[Any]]) -> np.ndarray:
    """(combinations of `at`, columns): the model's columns at the second value, less those at the first."""
    encoding = model.encoding
    part, places = encoding.as_terms.involving(variable)
    needed = {name: None for factor in part.factors.values() for name in factor.expression.columns}
    if absent := [name for name in needed if name != variable and name not in at]:
        example = ", ".join(f"{name!r}: ..." for name in absent)
        raise ValueError(f"The effect of {variable!r} depends on {listed(absent)}. Say where with at={{{example}}}.")
    grid = {variable: values, **at}
    picks = np.indices([len(each) for each in grid.values()]).reshape(len(grid), -1)
    frame = {name: chosen_column(encoding, name, grid[name])[pick] for name, pick in zip(grid, picks)}
    x = finite_matrix(part, frame, picks.shape[1], f"{variable!r} at {listed(values)}")
    before, after = (x.toarray() if is_sparse(x) else x).reshape(2, picks.shape[1] // 2, len(places))
    changes = np.zeros((len(before), encoding.width))
    changes[:, places] = np.where(abs(after - before) > CANCELLED * abs(before), after - before, 0)
    return changes


def _linear(model: Fitted, changes: np.ndarray, of_offset: float) -> Estimates:
    """(changes, classes - 1). Where unbounded coefficients take part it is infinite, or NaN if they pull both ways."""
    found, others = model.statistics, model.likelihood.contrast_count
    rows = np.hstack([np.zeros((len(changes), 1)), changes])
    values = rows @ model.contrasts.T + of_offset
    if found.signs is not None:
        pulls = np.sign(rows)[:, None] * found.signs
        is_open = False if found.undetermined is None else (rows != 0) @ found.undetermined.T
        rises, falls = (pulls > 0).any(2), (pulls < 0).any(2)
        values = np.select([is_open | (rises & falls), rises, falls], [np.nan, np.inf, -np.inf], values)
    values[found.is_undetermined(changes, intercept=0)] = np.nan
    if found.centred_covariance is None:
        return Estimates(values, np.empty((*values.shape, 0, 0)))
    return Estimates(values, np.eye(others)[:, :, None] * rows[:, None, None])
