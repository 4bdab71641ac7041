"""What a reader of a comparison must know of each model. What holds for all of them is said once."""

import math
from collections.abc import Iterator, Mapping

from ..inference.grouping import GroupKind
from .comparison_rows import STAR_LEVELS, Style
from .groups import about_groups
from .summary import Summary
from .wording import covariance_name, penalties, references, title

PER_ROW_NAMES = {"offset": "Offset", "weights": "Frequency weights", "survey_weights": "Survey weights"}


def notes_on(summaries: Mapping[str, Summary], style: Style) -> Iterator[str]:
    models_by_note: dict[str, list[str]] = {}
    for name, summary in summaries.items():
        for note in _own_notes(summary, style):
            models_by_note.setdefault(note, []).append(name)
    notes_by_models: dict[tuple[str, ...], list[str]] = {tuple(summaries): []}
    for note, owners in models_by_note.items():
        notes_by_models.setdefault(tuple(owners), []).append(f"{note}.")
    yield from notes_by_models.pop(tuple(summaries))
    for names, notes in notes_by_models.items():
        yield f"{'Models' if len(names) > 1 else 'Model'} {', '.join(names)}: {' '.join(notes)}"
    if style.stars and any(not math.isnan(term["p_value"]) for each in summaries.values() for term in each.terms):
        yield "Stars: " + ", ".join(f"{'*' * count} p < {level}" for count, level in enumerate(STAR_LEVELS, 1)) + "."
    if len({_data_of(each) for each in summaries.values()}) > 1:
        yield "The models differ in their rows, weights, outcome or strata, so measures of fit cannot be compared."


def _own_notes(summary: Summary, style: Style) -> Iterator[str]:
    model, found = summary.model, summary.model.statistics
    yield title(model)
    if model.grouping is not None:
        yield from about_groups(model.grouping)
    for role, wording in PER_ROW_NAMES.items():
        if source := model.per_row.get(role):
            yield f"{wording}: {source if isinstance(source, str) else 'given'}"
    yield from penalties(found)
    shown = "Odds ratios" if style.odds_ratios else "Coefficients"
    if found.covariance_kind is None:
        yield f"{shown}, with no standard errors"
    else:
        intervals = f"{100 * found.level:g}% {'Wald' if found.intervals is None else 'profile-likelihood'} intervals"
        yield f"{shown}, with {intervals if style.odds_ratios else 'standard errors'} in parentheses"
        yield f"Covariance: {covariance_name(found)}"
    yield from references(model)
    if model.separated:
        yield "Some rows are separated, so some coefficients are unbounded"
    elif not model.converged:
        yield "THE FIT DID NOT CONVERGE"


def _data_of(summary: Summary) -> tuple[object, ...]:
    """What models agree in if their likelihoods are of the same events."""
    grouping = summary.model.grouping
    strata = [each.name for each in grouping.factors] if grouping and grouping.kind is GroupKind.CONDITIONAL else []
    totals = sorted(summary.model.statistics.class_totals)
    return summary.rows, *strata, *(f"{total:.9g}" for total in totals)
