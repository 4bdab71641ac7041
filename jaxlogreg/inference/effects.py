"""Adjusted probabilities, and how each variable moves them: their differences, ratios and slopes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..data.codes import renumbered
from ..data.columns import MISSING, Column, Level, as_coded, combined
from ..data.encoding import as_matrix
from ..data.frames import ByName, ByRow, Groups, by_name, is_frame
from ..runtime.checks import check_same_index
from ..runtime.errors import listed
from .averages import Weighting, averages, shown_classes
from .changes import Changes, Settings, Slope, as_list
from .delta import Estimates, as_table, crossed, row_names, warn_if_undetermined
from .fitted import Fitted
from .grouping import GroupKind
from .over_groups import averages_over_groups, with_variance
from .sample import Sample, check_variables, column_of, matrix_column, row_count, row_weights, rows_and_labels

Variables = str | list[str] | Mapping[str, object] | None  # names, or values by name


class Population:
    """The rows to average over, each with its weight and its group."""

    def __init__(self, model: Fitted, x: object, by: Groups, offset: ByRow, given_weights: ByRow) -> None:
        remedy = "They depend on each group's own rate. Use contrast for odds ratios, or fit with random."
        model.refuse_groups("adjusted risks or marginal effects", remedy, unless=GroupKind.RANDOM)
        x, _ = rows_and_labels(model, x)
        rows = row_count(model, x)
        weights = row_weights(
            model, x, given_weights, ("weights", "survey_weights", "trials") if rows > 1 else (), rows
        )
        weights = np.ones(rows) if weights is None else weights
        ways = _ways(model, x, by, rows)
        groups = as_coded(combined(list(ways.values()))) if ways else None
        self._sample = Sample.of(model, x, offset, (weights > 0) & (groups is None or groups.codes != MISSING))
        self._sample.check_has_rows()
        weights, self._groups = weights[self._sample.numbers], None
        if groups is None:
            self._weighting = Weighting(weights / weights.sum(), None, 1)
        else:
            codes = groups.codes[self._sample.numbers].astype(np.intp)
            totals = np.bincount(codes, weights, len(groups.levels))
            levels = groups.levels[totals > 0].tolist()
            self._weighting = Weighting(weights / totals[codes], renumbered(codes, totals > 0), len(levels))
            self._groups = _index(levels, list(ways))
        self._model, self._changes = model, Changes(self._sample)
        self._statistics = (
            model.statistics if model.grouping is None else with_variance(model.statistics, model.grouping)
        )

    def margins(self, variables: Variables, level: float) -> pd.DataFrame:
        values = _by_name(self._model, variables)
        settings = self._changes.settings(values)
        index = _index(settings.labels, list(values)) if values else None
        means = self._averages([settings])
        return self._table(means.columns(self._statistics, level), index)

    def effects(self, variables: Variables, scale: str, level: float) -> pd.DataFrame:
        if isinstance(level, str | list | Mapping):
            raise ValueError(f"The second argument is the level. To choose variables, pass variables={level!r}.")
        if scale not in ("difference", "ratio"):
            raise ValueError(f'scale must be "difference" or "ratio"; got {scale!r}.')
        asked = _by_name(self._model, list(self._model.encoding.variables) if variables is None else variables)
        changes = [change for name, values in asked.items() if (change := self._changes.of(name, values))]
        is_ratio = scale == "ratio"
        as_they_are = [self._changes.settings({})] if is_ratio else []
        means = self._averages([*changes, *as_they_are])
        effects, start = [means[:0]], 0
        with np.errstate(all="ignore"):
            for change in changes:
                own = means[start : start + change.count]
                if isinstance(change, Settings):
                    effects.append(own[1:].log() - own[:1].log() if is_ratio else own[1:] - own[:1])
                else:
                    effects.append(own / means[-1:] if is_ratio else own)
                start += change.count
            columns = Estimates.joined(effects).columns(self._statistics, level)
            if is_ratio:
                columns |= {name: np.exp(columns[name]) for name in ("estimate", "ci_low", "ci_high")}
        names = [name for each in changes for name in ([each.name] if isinstance(each, Slope) else each.labels[1:])]
        return self._table(columns, row_names(names, "variable"))

    def _averages(self, changes: list[Slope | Settings]) -> Estimates:
        average = averages if self._model.grouping is None else averages_over_groups
        return average(self._sample, self._weighting, changes)

    def _table(self, columns: Mapping[str, np.ndarray], index: pd.Index | None) -> pd.DataFrame:
        remedy = "Ask about only the rows and values that can go together, or merge the variables that overlap."
        warn_if_undetermined(self._model, columns["estimate"], remedy)
        if index is None:
            index = pd.Index(["all"], name="rows") if self._groups is None else self._groups
        elif self._groups is not None:
            index = crossed(index, self._groups)
        return as_table(columns, index, self._model.classes[shown_classes(self._model)].tolist())


def _by_name(model: Fitted, variables: Variables) -> Mapping[str, object]:
    """Each variable's chosen values, or None for its usual ones."""
    names = [] if variables is None else list(variables) if isinstance(variables, Mapping) else as_list(variables)
    check_variables(model, names)
    return variables if isinstance(variables, Mapping) else dict.fromkeys(names)


def _index(labels: list[Level], names: list[str]) -> pd.Index:
    return pd.MultiIndex.from_tuples(labels, names=names) if len(names) > 1 else pd.Index(labels, name=names[0])


def _ways(model: Fitted, x: object, by: Any, rows: int) -> dict[str, Column]:
    """The columns whose values make the groups: `by` names them, or is one."""
    if by is None:
        return {}
    are_names = isinstance(by, list | tuple) and all(isinstance(each, str) for each in by)
    names = model.names if not is_frame(x) else by_name(x)
    if not (isinstance(by, str) or (are_names and (len(by) != rows or set(by) <= set(names)))):
        check_same_index({"x": x, "by": by})
        return {str(getattr(by, "name", None) or "group"): column_of(by, "by", rows)}
    if absent := [name for name in as_list(by) if name not in names]:
        raise ValueError(f"by names {listed(absent)}, but these rows have {listed(names, 20)}.")

    def column(name: str) -> Column:
        if isinstance(names, ByName):
            return column_of(names.column(name), f"Column {name!r}", rows)
        return matrix_column(model, as_matrix(x), name)

    return {name: column(name) for name in as_list(by)}
