"""A summary as 80-column text or as HTML."""

import html
import itertools
import math
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from ..runtime.errors import listed, printable
from .separation import separation_details

if TYPE_CHECKING:
    from .summary import Summary

WIDTH = 80
MOST_ROWS = 300


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def _number(value: float) -> str:
    if math.isnan(value):
        return ""
    if math.isinf(value):
        return f"{value:+}"
    size = abs(value)
    if value and not 1e-3 <= size < 1e5:
        return f"{value:.2e}"
    return f"{value:.{5 if size < 0.1 else 4 if size < 100 else 1}f}"


def _exponential(value: float) -> str:
    return _number(math.inf if value > 709 else math.exp(value))


def _p_value(value: float) -> str:
    return (
        "" if math.isnan(value) else "<1e-99" if value < 1e-99 else f"{value:.0e}" if value < 1e-4 else f"{value:.4f}"
    )


def _heading(summary: "Summary", odds_ratios: bool = False) -> Iterator[str]:
    model, found = summary.model, summary.model.statistics
    first, *others = model.classes.tolist()
    outcome = "" if model.outcome is None else f" of {model.outcome}"
    if found.grouped:
        yield f"Logistic regression{outcome}: log-odds of success, from counts"
    elif len(others) == 1:
        yield f"Logistic regression{outcome}: log-odds of {others[0]!r} against {first!r}"
    else:
        yield f"Multinomial logistic regression{outcome}: log-odds of each class against {first!r}"
    rows = f"Rows: {found.rows:,} used"
    if found.observations != found.rows:
        rows += f" (weighted count {found.observations:,.10g})"
    if found.weightless:
        rows += f", {found.weightless:,} of weight zero"
    if found.dropped:
        causes = ", ".join(f"{name}: {count:,}" for name, count in found.missing.items())
        rows += f", {found.dropped:,} dropped for missing values ({causes})"
    yield rows
    if found.alpha:
        kind = {0: "L2 (ridge)", 1: "L1 (lasso)"}.get(found.l1_ratio, f"elastic net, l1_ratio={found.l1_ratio:g}")  # type: ignore[call-overload]
        yield f"Penalty: {kind}, alpha={found.alpha:g}"
    if found.bounded:
        yield "Coefficients are held within bounds"
    if found.firth:
        yield "Penalty: Firth's correction" + (
            "" if found.p_values is None else "; penalised likelihood-ratio p-values"
        )
    if found.covariance_kind is not None:
        intervals = "Wald" if found.intervals is None else "profile-likelihood"
        scale = "odds ratio" if odds_ratios else "log-odds"
        yield f"Covariance: {found.covariance_kind}; {intervals} intervals for the {scale}"


def _tables(summary: "Summary", odds_ratios: bool = False) -> Iterator[Table]:
    model, found = summary.model, summary.model.statistics
    low, high = (f"{50 + side * 50 * found.level:.4g}%" for side in (-1, 1))
    shown: dict[str, tuple[str, Any]] = {"estimate": ("Estimate", _number)}
    if found.covariance_kind is not None:
        shown["std_error"] = "Std err", _number
        shown["z"] = "z", lambda z: "" if math.isnan(z) else f"{z:.2f}" if abs(z) < 1000 else f"{z:.0e}"
        shown |= {"p_value": ("p", _p_value), "ci_low": (low, _number), "ci_high": (high, _number)}
    shown["odds_ratio"] = "Odds ratio", _number
    if odds_ratios:
        for end in ("ci_low", "ci_high"):
            shown[end] = shown.pop(end)[0], _exponential
    aliased = set(model.aliased)
    for label, terms in itertools.groupby(summary.terms[:MOST_ROWS], lambda term: term.get("class")):
        rows = [[term["term"], *(show(term[key]) for key, (_, show) in shown.items())] for term in terms]
        for row in rows:
            row[1] = row[1] or ("aliased" if row[0] in aliased else "unknown")
        title = f"{label!r} against {model.classes.tolist()[0]!r}" if len(model.classes) > 2 else ""
        yield Table(title, ["", *(name for name, _ in shown.values())], rows)
    if tests := summary.tests_by_term:
        rows = [[name, f"{test.statistic:.3f}", str(test.df), _p_value(test.p_value)] for name, test in tests.items()]
        yield Table("Likelihood-ratio tests of each term (type II)", ["", "Statistic", "df", "p"], rows)


def _footing(summary: "Summary") -> Iterator[str]:
    model, found = summary.model, summary.model.statistics
    if len(summary.terms) > MOST_ROWS:
        yield f"{len(summary.terms) - MOST_ROWS:,} more rows are in summary.table (--json on the command line)."
    deviances = f"Deviance {summary.deviance:,.2f}; null deviance {summary.null_deviance:,.2f}"
    yield f"{deviances}; log-likelihood {summary.log_likelihood:,.2f}"
    criteria = "" if math.isnan(summary.aic) else f"AIC {summary.aic:,.2f}; BIC {summary.bic:,.2f}; "
    yield f"{criteria}McFadden's pseudo R-squared {summary.pseudo_r2:.4f}"
    statistic, degrees, p_value = summary.lr_test
    if not math.isnan(p_value):
        yield f"Likelihood-ratio test against the null: {statistic:,.2f} on {degrees} df, p {_p_value(p_value)}"
    if found.alpha or found.bounded:
        yield "A penalised or bounded fit has no valid standard errors or p-values."
    if model.aliased:
        yield f"Aliased, so set aside: {listed(model.aliased)}."
    if model.separated:
        yield f"Separated, so unbounded: {listed(model.separated)}. For finite values, use Firth or a penalty."
        yield from separation_details(model)
    elif not model.converged:
        yield "THE FIT DID NOT CONVERGE."


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(printable(text), WIDTH, subsequent_indent="  ")


def as_text(summary: "Summary", odds_ratios: bool = False) -> str:
    """With `odds_ratios`, the intervals follow the odds ratio and are on its scale."""
    lines = [line for text in _heading(summary, odds_ratios) for line in _wrapped(text)]
    for title, header, rows in _tables(summary, odds_ratios):
        lines += ["", *_wrapped(title)]
        names, *cells = zip(header, *rows)
        widths = [max(map(len, column)) + 1 for column in cells]
        room = min(max(len(printable(name)) for name in names), WIDTH - sum(widths))
        spare = min(2, (WIDTH - room - sum(widths)) // len(widths))
        for name, *values in [header, *rows]:
            name = printable(name)
            if len(name) > room:  # a long name gets a line to itself
                lines, name = lines + _wrapped(name), ""
            lines.append((name.ljust(room) + "".join(v.rjust(w + spare) for v, w in zip(values, widths))).rstrip())
    return "\n".join([*lines, "", *(line for text in _footing(summary) for line in _wrapped(text))])


def as_html(summary: "Summary") -> str:
    def tag(name: str, texts: Any) -> str:
        return "".join(f"<{name}>{html.escape(printable(text))}</{name}>" for text in texts)

    tables = "".join(
        f"<table>{tag('caption', [title] if title else [])}<thead><tr>{tag('th', header)}</tr></thead><tbody>"
        + "".join(f"<tr>{tag('th', row[:1])}{tag('td', row[1:])}</tr>" for row in rows)
        + "</tbody></table>"
        for title, header, rows in _tables(summary)
    )
    # The classes keep a notebook from typesetting dollar signs as mathematics.
    body = tag("div", _heading(summary)) + tables + tag("div", _footing(summary))
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'
