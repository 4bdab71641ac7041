"""The order of an ordinal model's classes. It is never guessed from the alphabet."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..runtime.errors import listed, warn
from .columns import UNKNOWN, Coded, Column, Kind, Level, as_coded, level_array
from .tally import Tally

Order = bool | Sequence[Level]  # False for no order, True for that of y itself, or the classes from lowest to highest


def checked_order(choice: Any) -> Order:
    if choice is None or isinstance(choice, bool | np.bool_):
        return bool(choice)
    if isinstance(choice, str | bytes | set | frozenset | dict) or not np.iterable(choice):
        raise ValueError(f"ordinal must be True, or a list of the classes from lowest to highest; got {choice!r:.80}.")
    levels = level_array(choice).tolist()
    if len(levels) < 2 or any(levels.count(each) != 1 or not isinstance(each, Hashable) for each in levels):
        raise ValueError(f"ordinal must list two or more classes, each of them once; got [{listed(levels, 20)}].")
    return levels


def in_order(y: Column, order: Order) -> Coded:
    """The labels, with their levels from lowest to highest."""
    labels = as_coded(y)
    if not isinstance(order, bool):
        codes = labels.recoded(order)
        if (unknown := codes == UNKNOWN).any():
            absent = [label for label, count in labels[unknown].totals().items() if count]
            raise ValueError(f"y has {listed(absent)}, but ordinal lists {listed(order, 20)}. List every class.")
        return Coded(codes, level_array(order), Kind.ORDERED)
    if labels.kind is Kind.ORDERED:
        return labels
    if not labels.holds_numbers:
        raise ValueError(
            f"y holds text with no order: {listed(labels.levels)}. List its classes from lowest to highest, as in "
            "ordinal=['low', 'middle', 'high'] or --ordinal low,middle,high; or make it an ordered categorical."
        )
    if np.isinf(labels.levels).any():
        raise ValueError("y contains infinity. Drop those rows, or give them a class.")
    return replace(labels.with_levels(sorted(labels.levels.tolist())), kind=Kind.CATEGORY)


def check_order_of_classes(tally: Tally, labels: Coded) -> None:
    """`labels` are one chunk's. Where chunks declare different orders, the tally's is none of theirs."""
    if labels.kind is not Kind.ORDERED:
        return
    if list(tally.classes) != labels.levels.tolist():
        raise ValueError("The chunks' ordered categories differ. List the classes as ordinal=[lowest, ..., highest].")
    if empty := [label for label, weight in tally.classes.items() if not weight]:
        warn(f"y has no rows of {listed(empty)}, so the model has no such class, and never predicts it.", UserWarning)
