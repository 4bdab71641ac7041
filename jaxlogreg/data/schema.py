"""Settling the encoding from what each chunk or process has seen of the columns."""

from functools import reduce
from typing import Any

from ..runtime.errors import listed
from .columns import Coded, as_coded, by_name, is_frame, merged_totals
from .complete import Complete, Setup
from .encoding import Dummies, Encoding, Positional, check_width
from .files.layout import NUMBER
from .tally import Tally, check_enough_rows

FEW_LEVELS = 20


def describe_columns(x: Any, complete: Complete, setup: Setup) -> int | dict[str, Any]:
    """A bare array's width; or for each column of a frame, the counts of its levels, or None for numbers."""
    if not isinstance(complete.x, dict):
        return dict.fromkeys(by_name(x)) if is_frame(x) else complete.x.shape[1]
    categories = () if setup.formula is None else setup.formula.categories
    for name, column in complete.x.items():
        if isinstance(column, Coded) and not column.declared and name not in categories:
            _check_is_categories(name, column)
    return {
        name: as_coded(column).totals() if isinstance(column, Coded) or name in categories else None
        for name, column in complete.x.items()
    }


def _check_is_categories(name: str, column: Coded) -> None:
    """Numbers with a stray word, or identifiers, would silently become thousands of columns."""
    if len(column.levels) <= FEW_LEVELS:
        return
    words = [level for level in column.levels if not NUMBER.fullmatch(str(level).strip())]
    remedy = f"If it really holds categories, give it a categorical type, or write C({name}) in a formula."
    if 0 < len(words) <= len(column.levels) / 10:
        raise ValueError(
            f"Column {name!r} holds numbers as text, with {listed(words, 3)} among them. "
            f"Convert it to numbers, or read the file with jaxlogreg.read_table. {remedy}"
        )
    if len(column.levels) > 0.9 * len(column) and len(column.levels) > 5 * FEW_LEVELS:
        raise ValueError(
            f"Column {name!r} has another value in nearly every row, as identifiers do. Leave it out. {remedy}"
        )


def merged_columns(merged: Any, part: Any) -> Any:
    if isinstance(merged, int) or isinstance(part, int) or merged.keys() != part.keys():
        if merged != part:
            shown = [f"{each} columns" if isinstance(each, int) else listed(each) for each in (part, merged)]
            raise ValueError(f"These rows have {shown[0]}, but earlier ones have {shown[1]}.")
        return merged
    return {
        name: None if levels is None and part[name] is None else merged_totals(levels or {}, part[name] or {})
        for name, levels in merged.items()
    }


def learn_encoding(descriptions: list[Any], some_rows: Complete, setup: Setup, streamed: bool = False) -> Encoding:
    columns = reduce(merged_columns, descriptions)
    if isinstance(columns, int):
        return (
            Positional(columns, setup.intercept)
            if setup.names is None
            else Dummies(dict.fromkeys(setup.names), setup.intercept)
        )
    if not len(some_rows.numbers) and not setup.distributed:
        check_enough_rows(Tally(dropped=some_rows.dropped, missing=some_rows.missing))
    variables = {
        name: levels and [level for level, count in levels.items() if count] for name, levels in columns.items()
    }
    if setup.formula is not None:
        return setup.formula.learn(variables, some_rows.x, setup.intercept, streamed or setup.distributed)
    check_width(sum(len(levels or " ") for levels in variables.values()))
    return Dummies(variables, setup.intercept)
