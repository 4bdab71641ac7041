"""Settling the encoding from what each chunk or process has seen of the columns."""

from functools import reduce
from typing import Any

from ..errors import listed
from ..tables.columns import Coded, as_coded, by_name, is_frame, merged_totals
from ..tables.encoding import Dummies, Encoding, Positional, check_width
from .complete import Complete, Setup
from .tally import Tally, check_enough_rows


def describe_columns(x: Any, complete: Complete, setup: Setup) -> int | dict[str, Any]:
    """A bare array's width; or for each column of a frame, the counts of its levels, or None for numbers."""
    if not isinstance(complete.x, dict):
        return dict.fromkeys(by_name(x)) if is_frame(x) else complete.x.shape[1]
    categories = () if setup.formula is None else setup.formula.categories
    return {
        name: as_coded(column).totals() if isinstance(column, Coded) or name in categories else None
        for name, column in complete.x.items()
    }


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
