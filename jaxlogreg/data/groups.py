"""The ways to say which rows share a group, for `conditional`, `absorb` and `random`, and in prediction."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..runtime.limits import check_limit
from .codes import renumbered
from .columns import Coded
from .frames import by_name, column_names, is_frame

MOST_FACTORS = 20


class Columns(tuple[str, ...]):
    """The names of one factor's columns. Each combination of their values is a level."""

    @property
    def name(self) -> str:
        return ":".join(self)


type Factor = Columns | object  # its columns in a frame, or a value for each row


def group_factors(choice: Any, option: str, x: object) -> dict[str, Factor]:
    """Each factor by name.

    A choice is one factor, a list of them, or a dict or frame of their values. A factor is a column's name, several
    joined by colons, or a value for each row.
    """
    if isinstance(choice, Mapping) or is_frame(choice):
        return {
            str(name): values for name, values in (choice if isinstance(choice, Mapping) else by_name(choice)).items()
        }
    available = column_names(x) if is_frame(x) else []
    items = list(np.asarray(choice).T) if getattr(choice, "ndim", 1) == 2 else _as_several(choice, available)
    check_limit(len(items), MOST_FACTORS, f"factors in {option}", "Give a column for each, with a value for each row.")
    factors = [_named_columns(each, available) if isinstance(each, str) else each for each in items]
    unnamed = ["group"] if len(factors) == 1 else [f"group{place}" for place in range(len(factors))]
    names = [
        name if isinstance(name := getattr(each, "name", None), str) and name else other
        for each, other in zip(factors, unnamed)
    ]
    if len(set(names)) < len(names):
        raise ValueError(f"{option} has the same factor twice, among {', '.join(names)}. Give each once.")
    return dict(zip(names, factors))


def _as_several(choice: Any, available: list[str]) -> list[Any]:
    """A list is of factors if it holds arrays or names, and not if it holds each row's group."""
    if not isinstance(choice, list | tuple) or isinstance(choice, Columns):
        return [choice]
    if any(np.ndim(each) for each in choice[:MOST_FACTORS]):
        return list(choice)
    are_words = len(choice) <= MOST_FACTORS and all(isinstance(each, str) for each in choice)
    are_names = are_words and (len(set(choice)) == len(choice) or set(choice) <= set(available))
    return list(choice) if are_names else [choice]


def _named_columns(text: str, available: list[str]) -> Columns:
    return Columns([text] if text in available else text.split(":"))


def occurring(column: Coded) -> Coded:
    """With whole-number codes, and only the levels that have rows."""
    codes = column.codes.astype(np.intp, copy=False)
    occurs = np.bincount(codes, minlength=len(column.levels)) > 0
    return Coded(codes if occurs.all() else renumbered(codes, occurs), column.levels[occurs], column.kind)
