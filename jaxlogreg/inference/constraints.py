"""Linear constraints on the coefficients, from text such as "a = 2 * b, c = 0". It is parsed, and never run."""

import ast
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ..runtime.errors import listed

LONGEST_TEXT = 100_000

Coefficient = tuple[int | None, int]  # its class among the contrasts, or None for each; and its place
Sum = dict[Coefficient | None, float]  # the multiple of each coefficient, and under None a constant


def parse_constraints(text: str, names: Sequence[str], classes: Sequence[object]) -> tuple[np.ndarray, np.ndarray]:
    """Multiples (constraints, classes, names) of the coefficients, and the values (constraints,) that they should have.

    With several `classes`, `[class]name` is one coefficient, and a constraint on bare names holds for each class.
    """
    if len(text) > LONGEST_TEXT:
        raise ValueError(f"Constraints may be {LONGEST_TEXT:,} characters long. Test a list of terms instead.")
    plain, coefficients = _with_stand_ins(text, names, classes)
    multiples, targets = [], []
    for clause in plain.split(","):
        try:
            sides = [_sum(ast.parse(side.strip(), mode="eval").body, coefficients) for side in re.split("==?", clause)]
        except (SyntaxError, RecursionError, MemoryError, ValueError, ArithmeticError):
            raise ValueError(
                f"Could not read {text!r:.200} as terms, or as linear constraints such as 'a = 2 * b, c = 0'. "
                f"The coefficients are {listed(names, 20)}."
            ) from None
        for left, right in pairwise(sides if len(sides) > 1 else [*sides, {}]):
            difference = _added(left, _scaled(right, -1))
            target = -difference.pop(None, 0.0)
            for row in _rows(difference, len(classes), len(names)):
                multiples.append(row)
                targets.append(target)
    if not (np.isfinite(multiples).all() and np.isfinite(targets).all() and np.any(multiples, axis=(1, 2)).all()):
        raise ValueError(
            f"Each constraint of {text!r:.200} must have a coefficient, and finite numbers. "
            "Put a name that looks like a number in `backticks`."
        )
    return np.array(multiples), np.array(targets)


def _with_stand_ins(text: str, names: Sequence[str], classes: Sequence[object]) -> tuple[str, dict[str, Coefficient]]:
    """Names may hold any symbol, so each is replaced first, the longest that fits."""
    places = {name: place for place, name in enumerate(names) if name and name in text}
    codes = {f"[{label}]": code for code, label in enumerate(classes)}
    words = [name for name in places if not re.fullmatch(r"[\d.\s+*/=,()-]+", name)]

    def any_of(options: Sequence[str]) -> str:
        return "|".join(map(re.escape, sorted(options, key=len, reverse=True))) or "(?!)"

    pattern = rf"({any_of(list(codes))})?(?:`({any_of(list(places))})`|(?<![\w.])({any_of(words)})(?![\w.]))"
    prefix = "c_" + max(re.findall("_+", text), default="")  # which the text cannot hold
    coefficients: dict[str, Coefficient] = {}

    def stand_in(found: re.Match[str]) -> str:
        name = f"{prefix}{len(coefficients)}"
        coefficients[name] = codes.get(found[1]), places[found[2] or found[3]]
        return f" {name} "

    return re.sub(pattern, stand_in, text).replace("\n", " ").replace("#", "?"), coefficients  # there are no comments


def _sum(node: ast.expr, coefficients: dict[str, Coefficient]) -> Sum:
    match node:
        case ast.Name(name) if name in coefficients:
            return {coefficients[name]: 1.0}
        case ast.Constant(int(value) | float(value)) if not isinstance(value, bool):
            return {None: float(value)}
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            return _scaled(_sum(operand, coefficients), -1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(first, operator, second):
            left, right = _sum(first, coefficients), _sum(second, coefficients)
            match operator:
                case ast.Add():
                    return _added(left, right)
                case ast.Sub():
                    return _added(left, _scaled(right, -1))
                case ast.Mult() if list(left) == [None]:
                    return _scaled(right, left[None])
                case ast.Mult() if list(right) == [None]:
                    return _scaled(left, right[None])
                case ast.Div() if list(right) == [None]:
                    return _scaled(left, 1 / right[None])
    raise ValueError("not a linear function of the coefficients")


def _scaled(terms: Sum, factor: float) -> Sum:
    return {key: factor * value for key, value in terms.items()}


def _added(left: Sum, right: Sum) -> Sum:
    return left | {key: left.get(key, 0.0) + value for key, value in right.items()}


def _rows(terms: Sum, classes: int, size: int) -> np.ndarray:
    """(1 or classes, classes, size)."""
    by_class: dict[int | None, np.ndarray] = defaultdict(lambda: np.zeros(size))
    for coefficient, multiple in terms.items():
        assert coefficient is not None
        by_class[coefficient[0]][coefficient[1]] += multiple
    if list(by_class) == [None]:
        return np.eye(classes)[:, :, None] * by_class[None]
    if None in by_class:
        raise ValueError("Within one constraint give every coefficient its class, as in [class]name, or give none.")
    return np.array([[by_class[code] for code in range(classes)]])
