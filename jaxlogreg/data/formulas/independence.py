"""Making sure that a term gives each row the same value, whichever rows are beside it.

Code such as x - x.mean() would be worked out afresh, and differently, from the rows being predicted. What the code
shows is refused at once. The rest is tried on the training rows, on made-up ones, and again at each prediction.
"""

import ast
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..columns import MISSING, Coded, Column, Frame, as_values, missing, take_rows
from .expressions import Expression, last_name

Compute = Callable[[Frame], Column]

ACROSS_ROWS = {
    *("mean", "average", "median", "mode", "std", "var", "sem", "quantile", "percentile", "min", "max", "ptp"),
    *("sum", "prod", "any", "all", "len", "count", "nunique", "unique", "value_counts", "duplicated", "factorize"),
    *("shift", "roll", "diff", "pct_change", "ffill", "bfill", "interpolate", "rolling", "expanding", "ewm"),
    *("cumsum", "cumprod", "cummin", "cummax", "rank", "sort", "sorted", "sort_values", "argsort", "groupby"),
}
ORDINARY_ROWS = 200  # beside a made-up one, so that it is many standard deviations from their mean
FAR = 1000  # times the largest value in training


def _refusal(text: str) -> ValueError:
    return ValueError(
        f"The term {text!r} depends on other rows, so predictions would change with the rows beside them. "
        "Use center() or scale(), write in the number that training gives, or compute that column first."
    )


def check_code(text: str, expression: Expression) -> None:
    """Refuse a method or function that runs down a column, even if no row at hand is affected."""
    for call in expression.calls():
        is_method = isinstance(call.func, ast.Attribute) and expression.reads_columns(call.func)
        if last_name(call).removeprefix("nan") in ACROSS_ROWS and expression.function(call):
            operands = [call.func.value] if is_method else call.args[:1]  # type: ignore[attr-defined]
            takes_several = isinstance(call.func, ast.Name) and len(call.args) > 1  # as max(a, b) does
            if not takes_several and any(map(expression.is_series, operands)):
                raise _refusal(text)


def check_rows(text: str, compute: Compute, frame: Frame, among_all: Column) -> None:
    """Each half of the rows, and each telling row, must get by itself the values that it has `among_all`."""
    if (count := len(among_all)) < 2:
        return
    telling = {0, *(row for column in (among_all, *frame.values()) for row in _telling_rows(column))}
    halves = np.array_split(np.arange(count)[::-1], 2)
    for rows in (*(np.array([row]) for row in telling), *halves):
        try:
            same = _are_equal(compute(take_rows(frame, rows)), among_all[rows])
        except ValueError:  # as when one row is cut into quantiles
            same = False
        if not same:
            raise _refusal(text)


def check_unusual_rows(text: str, compute: Compute, frame: Frame, optional: set[str]) -> None:
    """Training may lack the gap or the outlier that code fills in or clips. `optional` columns can have gaps."""
    ordinary = take_rows(frame, np.linspace(0, len(next(iter(frame.values()))) - 1, ORDINARY_ROWS).astype(int))
    for name, column in ordinary.items():
        for unusual in _with_an_unusual_row(column, name in optional):
            rows, among_all = ordinary | {name: unusual}, None
            with suppress(ValueError):  # the code may refuse such a value, and then predicts nothing from it
                among_all = compute(rows)
            if among_all is not None:
                check_rows(text, compute, rows, among_all)


def _with_an_unusual_row(column: Column, may_be_missing: bool) -> Iterator[Column]:
    is_changed = np.arange(len(column)) == len(column) // 4
    if isinstance(column, Coded):
        if may_be_missing:
            yield replace(column, codes=np.where(is_changed, MISSING, column.codes.astype(np.intp)))
    elif column.dtype != bool:
        far = FAR * (1 + abs(np.nan_to_num(column.astype(float), posinf=0, neginf=0)).max())
        for value in (far, -far, np.nan) if may_be_missing else (far, -far):
            yield np.where(is_changed, value, column)


def _telling_rows(column: Column) -> list[int]:
    """Those of its least and greatest values, and of its first gap."""
    ranks = column.codes if isinstance(column, Coded) else np.nan_to_num(column.reshape(len(column), -1)[:, 0])
    return [int(ranks.argmin()), int(ranks.argmax()), int(missing(column).argmax())]


def _are_equal(a: Column, b: Column) -> bool:
    gaps = missing(a)
    if not np.array_equal(gaps, missing(b)):
        return False
    if gaps.all():  # then neither has a type
        return True
    if isinstance(a, Coded) and isinstance(b, Coded):
        return np.array_equal(a.recoded(b.levels.tolist()), b.codes)
    if any(isinstance(each, Coded) and not each.holds_numbers for each in (a, b)):
        return False
    a, b = as_values(a), as_values(b)
    tolerances = (1e-5, 1e-6) if a.dtype == np.float32 else (1e-9, 1e-12)  # a sum's order may vary with the size
    return bool(np.isclose(a, b, *tolerances, equal_nan=True).all())
