"""Checked data, ready for the solver."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ..checks import check_finite, check_number
from ..errors import listed
from ..limits import MOST_CLASSES, MOST_COEFFICIENTS, check_limit
from ..rows.base import Rows
from ..rows.memory import MemoryRows, typical_row
from ..tables.columns import by_name, is_frame, level_array, merged_totals
from ..tables.encoding import Dummies, Encoding, Positional, check_width
from .inputs import Chunk, Complete, Tally, check_enough_rows, checked_chunk, complete_rows, levels_in

Gather = Callable[[Callable[[], Any]], list[Any]]  # runs a function in every process, and lists their results


def alone(function: Callable[[], Any]) -> list[Any]:
    return [function()]


class Setup(NamedTuple):
    """The options that decide what the rows are."""

    per_row: dict[str, Any]
    intercept: bool = True
    class_weight: Any = None
    reference: Any = None
    device: Any = None
    distributed: bool = False
    formula: Any = None
    names: Any = None  # for a bare array's columns
    outcome: str | None = None


@dataclass(frozen=True)
class Problem:
    rows: Rows
    encoding: Encoding
    classes: np.ndarray
    class_totals: np.ndarray  # their weights
    tally: Tally
    given: dict[str, Any]  # the per-row options in use: a column's name, or True
    find_bad_value: Callable[[], None]  # raises if x holds NaN or infinity
    outcome: str | None
    kept: Any = None  # for rows in memory: the user's numbers for those that were not dropped

    @property
    def logits(self) -> int:
        return 1 if len(self.classes) == 2 else len(self.classes)

    @property
    def free(self) -> np.ndarray:
        free = np.ones((1, self.encoding.width + 1), bool)
        free[0, 0] = self.encoding.intercept
        return free

    def start(self) -> np.ndarray:
        """The best model with no columns, were there no offset."""
        theta, logs = np.zeros((self.logits, self.encoding.width + 1)), np.log(self.class_totals)
        if self.encoding.intercept:
            theta[:, 0] = logs[1] - logs[0] if self.logits == 1 else logs - logs.mean()
        return theta.reshape(1, -1)

    def coefficients(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The solver's centred parameters (..., parameters) as the user's coefficients and intercepts."""
        shaped = theta.reshape(*theta.shape[:-1], self.logits, -1)
        coef = shaped[..., 1:]
        intercept = shaped[..., 0] - coef @ self.rows.center
        if self.logits == 1:
            return coef[..., 0, :], intercept[..., 0]
        return coef, intercept - intercept.mean(-1, keepdims=True)

    def parameters(self, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
        coef = np.atleast_2d(coef)
        return np.column_stack([(intercept + coef @ self.rows.center) * self.encoding.intercept, coef]).reshape(1, -1)


def problem_in_memory(x: Any, y: Any, setup: Setup) -> Problem:
    gather = gatherer(setup)
    held: dict[str, Any] = {}

    def read() -> Any:
        held["rows"] = complete_rows(x, y, setup.per_row, setup.formula, setup.outcome)
        return describe_columns(x, held["rows"], setup)

    def check() -> Tally:
        held["chunk"] = checked_chunk(held["rows"], encoding)
        return held["chunk"].tally

    columns = gather(read)
    encoding = learn_encoding(columns, held["rows"], setup)
    tally = total(gather(check))
    chunk = held["chunk"]
    classes, class_weights = choose_classes(tally, encoding, setup, chunk)
    table = chunk.numbered(classes, class_weights, cluster_numbers(tally))
    center = gather(lambda: typical_row(table) if encoding.intercept else np.zeros(encoding.width))[0]
    given = {name: each if isinstance(each, str) else True for name, each in setup.per_row.items() if each is not None}

    def find_bad_value() -> None:
        gather(
            lambda: check_finite(
                table.x, "x", None if isinstance(encoding, Positional) else encoding.names, chunk.numbers
            )
        )

    rows = MemoryRows(table, center, setup.device)
    problem = assemble(rows, encoding, classes, class_weights, tally, given, find_bad_value, setup)
    return replace(problem, kept=chunk.numbers)


def gatherer(setup: Setup) -> Gather:
    if not setup.distributed:
        return alone
    if setup.formula is not None:
        setup.formula.partial_rows = True
    from ..rows.processes import gather

    return gather


def describe_columns(x: Any, complete: Complete, setup: Setup) -> int | dict[str, Any]:
    """A bare array's width, or a frame's columns with the levels of its categories."""
    if isinstance(complete.x, dict):
        return levels_in(complete.x, () if setup.formula is None else setup.formula.categories)
    return dict.fromkeys(by_name(x)) if is_frame(x) else complete.x.shape[1]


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


def learn_encoding(descriptions: list[Any], some_rows: Complete, setup: Setup) -> Encoding:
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
        return setup.formula.learn(variables, some_rows.x, setup.intercept)
    check_width(sum(len(levels or " ") for levels in variables.values()))
    return Dummies(variables, setup.intercept)


def total(tallies: list[Tally]) -> Tally:
    for other in tallies[1:]:
        tallies[0].add(other)
    check_enough_rows(tallies[0])
    return tallies[0]


def cluster_numbers(tally: Tally) -> dict[Any, int]:
    return {cluster: index for index, cluster in enumerate(each for each, weight in tally.clusters.items() if weight)}


def choose_classes(tally: Tally, encoding: Encoding, setup: Setup, chunk: Chunk) -> tuple[list[Any], np.ndarray | None]:
    """The classes, reference first, and the factor on each one's rows."""
    totals = {label: weight for label, weight in tally.classes.items() if weight > 0}
    factors = class_factors(setup.class_weight, tally.classes)
    classes = [label for label in totals if factors.get(label, 1) > 0]
    if len(classes) < 2:
        raise ValueError(f"y has only one class, {listed(classes or totals)}, in the rows that count; a fit needs two.")
    if len(classes) < len(totals):
        raise ValueError("class_weight gives a class the weight 0. Drop that class's rows instead.")
    if chunk.labels is None and (setup.class_weight is not None or setup.reference is not None):
        raise ValueError("class_weight and reference do not apply to counts. Give successes and failures a row each.")
    if setup.reference is not None:
        if setup.reference not in classes:
            raise ValueError(f"reference={setup.reference!r} is not a class; y has {listed(classes)}.")
        classes.sort(key=lambda label: label != setup.reference)
    logits = 1 if len(classes) == 2 else len(classes)
    check_limit(len(classes), MOST_CLASSES, "classes in y", "Check that y is the label and not an identifier.")
    check_limit(logits * encoding.width, MOST_COEFFICIENTS, "coefficients", "Use fewer columns or classes.")
    if chunk.table.offset is not None and len(chunk.table.offset) != logits:
        needed = "one value for each row" if logits == 1 else f"shape (rows, {logits}), a column for each class"
        raise ValueError(f"With {len(classes)} classes, offset must have {needed}.")
    return classes, np.array([factors.get(label, 1.0) for label in classes]) if factors else None


def class_factors(choice: Any, all_totals: dict[Any, float]) -> dict[Any, float]:
    if choice is None:
        return {}
    totals = {label: weight for label, weight in all_totals.items() if weight > 0}
    if isinstance(choice, str) and choice == "balanced":
        return {label: sum(totals.values()) / len(totals) / weight for label, weight in totals.items()}
    if not isinstance(choice, Mapping):
        raise ValueError(f'class_weight must be "balanced" or a dict from class to weight; got {choice!r}.')
    unknown = [label for label in choice if label not in all_totals]
    if unknown and not all(label in choice for label in totals):
        raise ValueError(f"class_weight names {listed(unknown)}, but the classes are {listed(totals)}.")
    return {label: check_number(weight, f"class_weight[{label!r}]") for label, weight in choice.items()}


def assemble(
    rows: Rows,
    encoding: Encoding,
    classes: list[Any],
    class_weights: np.ndarray | None,
    tally: Tally,
    given: dict[str, Any],
    find_bad_value: Callable[[], None],
    setup: Setup,
) -> Problem:
    if setup.distributed:
        from ..rows.processes import ProcessRows

        rows = ProcessRows(rows)
    totals = np.array([tally.classes[label] for label in classes], float)
    if class_weights is not None:
        totals, given = totals * class_weights, given | {"class_weight": True}
    outcome = setup.outcome if setup.formula is None else setup.formula.outcome
    return Problem(rows, encoding, level_array(classes), totals, tally, given, find_bad_value, outcome)
