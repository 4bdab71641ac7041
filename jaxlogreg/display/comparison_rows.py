"""The rows of a comparison: each term lined up across the models, then their measures of fit."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from . import digits
from .groups import variance_rows
from .measures import Term
from .summary import Summary

STAR_LEVELS = (0.05, 0.01, 0.001)
EXTRA_DECIMALS = 3  # at most, for a small effect; a smaller one has an exponent
INCLUDED = "included"  # in place of the odds ratio of a term that has none
MEASURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "rows": ("Rows", digits.count),
    "events": ("Events", digits.count),
    "trials": ("Trials", digits.count),
    "dispersion": ("Dispersion", "{:.3f}".format),
    "log_likelihood": ("Log-likelihood", "{:,.2f}".format),
    "aic": ("AIC", "{:,.2f}".format),
    "bic": ("BIC", "{:,.2f}".format),
    "pseudo_r2": ("McFadden's R2", "{:z.3f}".format),
}


class Style(NamedTuple):
    odds_ratios: bool
    decimals: int
    stars: bool


class Cell(NamedTuple):
    text: str = ""
    stars: str = ""


class Row(NamedTuple):
    name: str
    cells: list[Cell]  # one for each model


class Section(NamedTuple):
    title: str
    rows: list[Row]


class _Place(NamedTuple):
    """Models share a row where all of these agree."""

    section: str
    name: str
    repeat: int = 0  # a column may be named as the intercept is


class _Entry(NamedTuple):
    estimate: Cell = Cell()
    below: Cell = Cell()  # its error or interval


def coefficient_sections(summaries: Sequence[Summary], style: Style) -> list[Section]:
    """Terms come in the order in which the models bring them in."""
    by_model = [dict(_entries(summary, style)) for summary in summaries]
    sections: dict[str, list[Row]] = {}
    for place in dict.fromkeys(place for entries in by_model for place in entries):
        estimates, below = map(list, zip(*(entries.get(place, _Entry()) for entries in by_model)))
        rows = sections.setdefault(place.section, [])
        rows.append(Row(place.name, estimates))
        if any(cell.text for cell in below):
            rows.append(Row("", below))
    return [Section(title, rows) for title, rows in sections.items()]


def _entries(summary: Summary, style: Style) -> Iterator[tuple[_Place, _Entry]]:
    model = summary.model
    names, aliased, first_class = model.names, set(model.aliased), model.classes.tolist()[0]
    whole_terms = {names[place]: name for name, places in model.encoding.terms.items() for place in places}
    repeats: Counter[tuple[str, str]] = Counter()
    for term in summary.terms:
        section, name = f"{term['class']!r} against {first_class!r}" if "class" in term else "", term["term"]
        place = _Place(section, name, repeats[section, name])
        repeats[section, name] += 1
        if math.isnan(term["estimate"]):
            yield place, _Entry(Cell("aliased" if name in aliased else "unknown"))
        elif not (style.odds_ratios and math.isnan(term["odds_ratio"])):
            yield place, _entry(term, style)
        elif name in whole_terms:  # a reader must still see that the model adjusts for a spline
            yield _Place(section, whole_terms[name]), _Entry(Cell(INCLUDED))
    for factor in variance_rows(model):
        yield (
            _Place("Random intercepts", f"Std dev of {factor['factor']}"),
            _Entry(Cell(f"{factor['sd']:.{style.decimals}f}")),
        )


def _entry(term: Term, style: Style) -> _Entry:
    estimate, error = term["estimate"], term["std_error"]
    if math.isinf(estimate):
        return _Entry(Cell(f"{'+' if estimate > 0 else '-'}unbounded"))
    # Two digits of the effect and one of its error, however small the column's units make them.
    needed = max(_decimals_to_see(np.nanmax([abs(estimate), error])) + 1, _decimals_to_see(error))
    decimals = int(np.clip(needed, style.decimals, style.decimals + EXTRA_DECIMALS))
    if style.odds_ratios:
        with np.errstate(over="ignore"):
            ratios = np.exp([estimate, term["ci_low"], term["ci_high"]]).tolist()
        shown, *spread = (_number(each, decimals, is_tiny=each < 10**-decimals) for each in ratios)
    else:
        shown, *spread = (_number(each, decimals, is_tiny=needed > decimals) for each in (estimate, error))
    stars = "*" * sum(term["p_value"] < level for level in STAR_LEVELS) if style.stars else ""
    return _Entry(Cell(shown, stars), Cell(f"({', '.join(spread)})" if all(spread) else ""))


def _decimals_to_see(size: float) -> int:
    return -math.floor(math.log10(size)) if 0 < size < 1 else 0


def _number(value: float, decimals: int, is_tiny: bool) -> str:
    if math.isnan(value):
        return ""
    return f"{value:.2e}" if (is_tiny and value) or abs(value) >= digits.LARGEST_FIXED else f"{value:z.{decimals}f}"


def measure_section(summaries: Sequence[Summary]) -> Section:
    """Those that some model has."""
    rows = []
    for key, (name, show) in MEASURES.items():
        values = [getattr(summary, key) for summary in summaries]
        if key == "trials" and all(math.isnan(each.trials) or each.trials == each.rows for each in summaries):
            continue
        if not all(map(math.isnan, values)):
            rows.append(Row(name, [Cell("" if math.isnan(value) else show(value)) for value in values]))
    return Section("", rows)
