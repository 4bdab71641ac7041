"""What a row's groups add to its logit."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..data.columns import MISSING, UNKNOWN, Coded, as_coded, combined
from ..data.frames import Groups, as_column, by_name, is_frame
from ..data.groups import Columns, group_factors
from ..data.terms import LEADING_ZERO, spelled_out
from ..likelihoods import Binary
from ..likelihoods.averaged import Averaged
from ..runtime.checks import check_same_index, one_per_row
from ..runtime.errors import listed
from .fitted import Fitted
from .grouping import GroupFactor, Grouping, GroupKind
from .outcomes import Outcomes
from .sample import Sample, row_count

LEAST_PROBABILITY = 1e-300


def with_groups(model: Fitted, z: np.ndarray, x: object, groups: Groups, lenient: bool = False) -> np.ndarray:
    """Logits (rows, 1) for all rows of `x`, from those without groups. Both are NaN where there is none.

    If `lenient`, an absorbed level that training never saw gives NaN, and no error.
    """
    grouping, likelihood = model.grouping, model.likelihood
    if grouping is None:
        if groups is not None:
            raise ValueError("groups is for conditional models, absorbed effects and random intercepts. Leave it out.")
        return z
    assert isinstance(likelihood, Binary)
    columns = group_columns(grouping, x, groups, len(z))
    if grouping.kind is GroupKind.CONDITIONAL:
        return _within_strata(z[:, 0], *columns.values())[:, None]
    places = {factor: _places(factor, column) for factor, column in columns.items()}
    if grouping.kind is GroupKind.ABSORBED:
        return z + _absorbed(places, columns, model.encoding.unseen, lenient)[:, None]
    return _random(likelihood, grouping, z[:, 0], places)[:, None]


def group_columns(grouping: Grouping, x: object, groups: Groups, rows: int) -> dict[GroupFactor, Coded]:
    """Each row's level of each factor. Only random ones can be left out."""
    chosen = _chosen(grouping, x, groups)
    given = by_name(x if is_frame(x) else {})
    check_same_index({"x": x} | {factor.name: each for factor, each in chosen.items()})
    columns = {}
    for factor, each in chosen.items():
        if isinstance(each, Columns) and not (each and given.keys() >= set(each)):
            averaging = ", or groups={} to average over groups" if grouping.kind is GroupKind.RANDOM else ""
            raise ValueError(
                f"A {grouping.kind.described} needs each row's {factor.name!r}. "
                f"Give it as a column or as groups={averaging}."
            )
        parts = [given.column(name, factor.name) for name in each] if isinstance(each, Columns) else [each]
        typed = [_as_in_training(as_coded(as_column(part, factor.name)), factor, at) for at, part in enumerate(parts)]
        columns[factor] = column = as_coded(combined(typed))
        one_per_row(column.codes, factor.name, rows)
    return columns


def _chosen(grouping: Grouping, x: object, groups: Groups) -> dict[GroupFactor, Any]:
    factors = {factor.name: factor for factor in grouping.factors}
    if groups is None:
        return {factor: Columns(factor.columns) for factor in grouping.factors}
    given = group_factors(groups, "groups", x)
    is_by_name = isinstance(groups, Mapping) or is_frame(groups) or given.keys() <= factors.keys()
    may_omit = is_by_name and grouping.kind is GroupKind.RANDOM
    if (is_by_name and given.keys() - factors.keys()) or (len(given) != len(factors) and not may_omit):
        raise ValueError(f"groups gives {listed(given) or 'nothing'}, but the model has {listed(factors)}.")
    return {factors[name]: each for name, each in zip(given if is_by_name else factors, given.values())}


def _as_in_training(column: Coded, factor: GroupFactor, part: int) -> Coded:
    """Numbers for text, or text for numbers, would pass for groups that training never saw."""
    if factor.levels is None or not len(column.levels) or factor.holds_text(part) != column.holds_numbers:
        return column
    known = [level[part] if isinstance(level, tuple) else level for level in factor.levels]
    if column.holds_numbers and not any(map(LEADING_ZERO.fullmatch, known)):
        return spelled_out(column)
    raise ValueError(
        f"The groups of {factor.name!r} were {'text' if column.holds_numbers else 'numbers'} in training, such as "
        f"{listed(known, 1)}, but here are such as {listed(column.levels, 1)}. Convert them."
    )


def _places(factor: GroupFactor, column: Coded) -> np.ndarray:
    """Of each row's level among the factor's, or MISSING, or UNKNOWN."""
    places = factor.codes.of(column.levels.tolist(), UNKNOWN)
    return column.looked_up(np.array(places, np.intp), MISSING)


def _effects(factor: GroupFactor, places: np.ndarray) -> np.ndarray:
    """NaN where there is none."""
    assert factor.effects is not None
    return np.where(places >= 0, factor.effects[np.maximum(places, 0)], np.nan)


def _absorbed(
    places: Mapping[GroupFactor, np.ndarray], columns: Mapping[GroupFactor, Coded], policy: str, lenient: bool
) -> np.ndarray:
    for factor, own in places.items():
        if policy == "error" and not lenient and (own == UNKNOWN).any():
            unseen = columns[factor].levels[np.unique(columns[factor].codes[own == UNKNOWN]).astype(np.intp)]
            raise ValueError(
                f"{factor.name!r} has {listed(unseen)}, which training never saw, so there is no effect to add. "
                'Fit or predict with unseen="average" or "blank" (--unseen on the command line), or fit with random=.'
            )
    total = np.zeros(len(next(iter(places.values()))))
    for factor, own in places.items():
        total += np.where((own == UNKNOWN) & (policy == "average"), _mean_effect(factor), _effects(factor, own))
    islands = [factor.islands[_known(factor, own)] for factor, own in places.items() if factor.islands is not None]
    # No rows connect two islands, so nothing says how their effects compare.
    return np.where(np.ptp(islands, axis=0) > 0, np.nan, total) if islands else total


def _mean_effect(factor: GroupFactor) -> float:
    """Over the groups that have one, each counted once. Effects on several islands have no mean."""
    assert factor.effects is not None
    has_effect = np.isfinite(factor.effects)
    if factor.islands is not None and np.ptp(factor.islands[has_effect]) > 0:
        return np.nan
    return float(factor.effects[has_effect].mean())


def _known(factor: GroupFactor, places: np.ndarray) -> np.ndarray:
    """With a group that has an effect in place of any that is new or missing."""
    assert factor.effects is not None
    return np.where(places >= 0, places, np.isfinite(factor.effects).argmax())


def _random(
    likelihood: Binary, grouping: Grouping, z: np.ndarray, places: Mapping[GroupFactor, np.ndarray]
) -> np.ndarray:
    """A group that is not known is averaged over."""
    z, variances = z.copy(), np.zeros(len(z))
    for factor in grouping.factors:
        effects = _effects(factor, places[factor]) if factor in places else np.full(len(z), np.nan)
        z += np.nan_to_num(effects)
        variances += factor.variance * np.isnan(effects)
    for variance in np.unique(variances[variances > 0]):
        rows = np.flatnonzero((variances == variance) & ~np.isnan(z))
        z[rows] = averaged_logits(likelihood, z[rows], variance)
    return z


def averaged_logits(likelihood: Binary, z: np.ndarray, variance: float) -> np.ndarray:
    """(rows,): those of the mean probabilities, over random intercepts of this variance."""
    against, event = Averaged(likelihood.link, variance).probabilities(z[:, None]).clip(LEAST_PROBABILITY).T
    return likelihood.link.logits(against, event)


def _within_strata(z: np.ndarray, strata: Coded) -> np.ndarray:
    """The logits of each row's chance of being its stratum's one event. A gap leaves the whole stratum unknown."""
    from ..grouped.conditional import choice_logits
    from ..grouped.groups import Groups

    rows = np.flatnonzero(strata.codes != MISSING)
    rows = rows[np.argsort(strata.codes[rows], kind="stable")]
    sizes, result = np.bincount(strata.codes[rows]), np.full(len(z), np.nan)
    if len(rows):
        result[rows] = choice_logits(z[rows], Groups(sizes[sizes > 0]))
    return result


def logits_to_score(sample: Sample, outcomes: Outcomes, x: object, groups: Groups) -> np.ndarray:
    """For the rows of `x` that are in the `sample`. A conditional model's are for strata with one event."""
    model = sample.model
    z = np.full((row_count(model, x), model.likelihood.logits), np.nan)
    z[sample.numbers] = sample.logits()
    if model.grouping is not None and model.grouping.kind is GroupKind.CONDITIONAL:
        (strata,) = group_columns(model.grouping, x, groups, len(z)).values()
        events = strata[sample.numbers].counts(1.0 * (outcomes.y == 1))
        if (events[strata[sample.numbers].counts() > 0] != 1).any():
            raise ValueError(
                "A conditional model predicts which row has a stratum's one event, and some strata here have none or "
                "several. Drop those, or compare models by their log-likelihood or AIC."
            )
    return with_groups(model, z, x, groups)[sample.numbers]
