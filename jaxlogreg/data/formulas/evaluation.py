"""Computing an expression on a frame's columns.

Columns, arithmetic, comparisons, logic and the listed functions are computed here, on float arrays. A saved formula
holds nothing else, so loading one never runs code. Whatever else a user writes is run as Python, on pandas series.
"""

import ast
import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import reduce
from typing import Any

import numpy as np

from ...runtime.errors import listed
from ..columns import UNKNOWN, Coded, Column, Frame, Kind, Level, as_values, missing
from ..frames import as_column, as_pandas
from . import transforms
from .expressions import ARITHMETIC, COMPARISONS, FUNCTIONS, LOGIC, TRANSFORMS, Expression, called_name
from .transforms import Spline, Transform

Value = Any  # a Column, a NumPy scalar or text; from the user's own code, anything


@contextmanager
def computing(text: str) -> Iterator[None]:
    """Errors name the term. A NaN is reported later, with its row."""
    try:
        with np.errstate(all="ignore"):
            yield
    except MemoryError:
        raise
    except Exception as error:  # the user's own code can raise anything
        cause = str(error).partition("\n")[0].removesuffix(".")
        raise ValueError(f"Could not compute {text!r}: {cause}.") from error


class Evaluation:
    """Applies `learned`, the expression's transforms in the order that they are reached. It never learns."""

    def __init__(
        self, expression: Expression, frame: Frame, learned: Sequence[Transform], lenient: bool = False
    ) -> None:
        """If `lenient`, a value outside a spline's range gives NaN instead of an error."""
        self.expression, self.frame, self._learned, self._lenient = expression, frame, iter(learned), lenient

    def result(self) -> Column:
        value = self.value(self.expression.tree)
        if next(self._learned, None) is not None:
            raise ValueError("what it learned does not match its transforms")
        column = value if isinstance(value, Coded | np.ndarray) else np.asarray(value)
        rows = len(self.frame[self.expression.columns[0]])
        if getattr(column, "ndim", 1) not in (1, 2) or len(column) != rows:
            raise ValueError("it must give a value for each row")
        return column

    def transform(self, call: ast.Call, x: np.ndarray) -> Transform:
        transform = next(self._learned, None)
        if transform is None:
            raise ValueError("what it learned from the training rows is lost")
        if self._lenient and isinstance(transform, Spline) and transform.extrapolation == "raise":
            return replace(transform, extrapolation="na")
        return transform

    def value(self, node: ast.expr) -> Value:
        if not self.expression.is_known(node):
            return _from_python(self.run(node))
        match node:
            case ast.Name(name):
                return self.frame[self.expression.names[name]]
            case ast.Constant(constant):
                return constant if isinstance(constant, str) else np.float64(constant)  # type: ignore[arg-type]
            case ast.UnaryOp(ast.Not() | ast.Invert(), operand):
                return _logic(np.logical_not, self.value(operand))
            case ast.UnaryOp(sign, operand):
                return _arithmetic(np.negative if isinstance(sign, ast.USub) else np.positive, self.value(operand))
            case ast.BinOp(left, operator, right) if type(operator) in LOGIC:
                return _logic(LOGIC[type(operator)], self.value(left), self.value(right))
            case ast.BinOp(left, operator, right):
                return _arithmetic(ARITHMETIC[type(operator)], self.value(left), self.value(right))
            case ast.BoolOp(connective, operands):
                return reduce(lambda a, b: _logic(LOGIC[type(connective)], a, b), map(self.value, operands))
            case ast.Compare(first, operators, others):
                values = [self.value(each) for each in (first, *others)]
                tests = map(_compared, operators, values, values[1:])
                return reduce(lambda a, b: _logic(np.logical_and, a, b), tests)
        assert isinstance(node, ast.Call)
        return self._called(node)

    def _called(self, call: ast.Call) -> Value:
        name = called_name(call)
        if name == "I":
            return self.value(call.args[0])
        if name in TRANSFORMS:
            x = _numbers(self.value(call.args[0]))
            return self.transform(call, x)(x)
        return _arithmetic(FUNCTIONS[name], *map(self.value, call.args))

    def run(self, node: ast.expr) -> Any:
        """As Python, with the parts that we know computed first, so that they mean the same everywhere."""
        names = {"np": np, "I": lambda same: same, **FUNCTIONS, **self.expression.context}
        code = _KnownPartsComputed(self, names).visit(copy.deepcopy(node))
        return eval(ast.unparse(code), names)


class Learning(Evaluation):
    """Learns each transform as it is reached."""

    def __init__(self, expression: Expression, frame: Frame, weights: np.ndarray | None) -> None:
        super().__init__(expression, frame, ())
        self._weights = weights
        self.learned: list[Transform] = []

    def transform(self, call: ast.Call, x: np.ndarray) -> Transform:
        name = ast.unparse(call.func)
        settings = transforms.settings_of(name, call, Learning(self.expression, self.frame, self._weights).run)
        self.learned.append(transforms.learn(name, x, self._weights, settings))
        return self.learned[-1]


class _KnownPartsComputed(ast.NodeTransformer):
    """Replaces each part that reads columns and that we know by a name, whose value goes into `names`."""

    def __init__(self, evaluation: Evaluation, names: dict[str, object]) -> None:
        self._evaluation, self._names = evaluation, names

    def visit(self, node: ast.AST) -> ast.AST:
        expression = self._evaluation.expression
        if not isinstance(node, ast.expr) or not expression.is_known(node):
            return self.generic_visit(node)
        is_transform = isinstance(node, ast.Call) and expression.function(node) in TRANSFORMS
        if not (expression.reads_columns(node) and (is_transform or expression.is_all_known(node))):
            return self.generic_visit(node)
        name = f"_part{len(self._names)}_"
        self._names[name] = _for_python(self._evaluation.value(node), bool(expression.optional_columns))
        return ast.Name(name, ast.Load())


def _for_python(column: Column, plain_text: bool) -> object:
    if isinstance(column, Coded) and not column.holds_numbers:
        return as_pandas(column, plain_text)
    if isinstance(column, Coded) and column.kind is Kind.BOOLEAN and missing(column).any():
        return as_pandas(column)
    values = as_values(column)
    if values.ndim == 2:
        return values
    return as_pandas(values if values.dtype == bool else values.astype(float))  # integers would wrap around


def _from_python(result: Any) -> Value:
    if isinstance(result, str):
        return result
    if isinstance(result, dict):
        result = np.column_stack(list(result.values()))
    return np.float64(result) if np.ndim(result) == 0 else as_column(result, "its result")


def _numbers(value: Value) -> np.ndarray:
    if isinstance(value, str) or (isinstance(value, Coded) and not value.holds_numbers):
        examples = [value] if isinstance(value, str) else value.levels[:3]
        raise ValueError(f"it needs numbers, not {listed(examples)}. Convert them first")
    return np.asarray(as_values(value), np.float64)


def _arithmetic(function: Callable[..., np.ndarray], *operands: Value) -> Value:
    arrays = [_numbers(each) for each in operands]
    if any(each.ndim == 2 for each in arrays):  # a column then goes down the rows, not across them
        arrays = [each[:, None] if each.ndim == 1 else each for each in arrays]
    result = function(*arrays)
    if not result.ndim and not np.isfinite(result):
        raise ValueError(f"its constants come to {result}")
    return result


def _with_gaps(truth: np.ndarray, unknown: np.ndarray | np.bool_) -> np.ndarray:
    """Booleans, unless some operand was NaN, which must not pass for false."""
    return np.where(unknown, np.nan, truth) if np.any(unknown) else truth


def _logic(function: Callable[..., np.ndarray], *operands: Value) -> Value:
    arrays = [_numbers(each) for each in operands]
    if any(not each.ndim or not ((each == 0) | (each == 1) | np.isnan(each)).all() for each in arrays):
        raise ValueError("&, | and ~ take true or false values. Put each comparison in parentheses: (a > 1) & (b < 2)")
    return _with_gaps(function(*arrays), np.any([np.isnan(each) for each in arrays], 0))


def _compared(operator: ast.cmpop, left: Value, right: Value) -> Value:
    compare = COMPARISONS[type(operator)]
    has_words = [
        isinstance(each, str) or (isinstance(each, Coded) and not each.holds_numbers) for each in (left, right)
    ]
    if not any(has_words):
        a, b = _numbers(left), _numbers(right)
        return _with_gaps(compare(a, b), np.isnan(a) | np.isnan(b))
    column = next((each for each, words in zip((left, right), has_words) if words and isinstance(each, Coded)), None)
    is_equality = isinstance(operator, ast.Eq | ast.NotEq)
    if column is not None and (column.kind is Kind.DATE or (not is_equality and _spells_dates(column))):
        names_a_period = is_equality and not any(_date(text) for each in (left, right) for text in _texts(each)[:1])
        if not names_a_period:  # such as 2020Q1, which is matched as text
            return _compared(operator, *_instants(left, right))
    if is_equality:
        if column is None:  # no number equals a word
            return np.full(np.shape(right if isinstance(left, str) else left), isinstance(operator, ast.NotEq))
    elif blank := [each for each in (left, right) if isinstance(each, np.ndarray) and np.isnan(each).all()]:
        return blank[0]  # a column with no values has no type either, and may stand for dates
    elif column is None or column.kind is not Kind.ORDERED:
        raise ValueError(
            "text has no order. Make the column an ordered categorical, or compare it with ==. "
            "Write dates as 2020-01-31, or convert them with pandas.to_datetime"
        )
    a, b = (_places(each, column.levels.tolist()) for each in (left, right))
    if not is_equality and (np.any(a == UNKNOWN) or np.any(b == UNKNOWN)):
        raise ValueError(f"only its levels have an order: {listed(column.levels)}")
    return _with_gaps(compare(a, b), np.any([missing(each) for each in (left, right) if isinstance(each, Coded)], 0))


def _texts(value: Value) -> list[str]:
    if isinstance(value, Coded):
        return list(map(str, value.levels))
    return [value if isinstance(value, str) else f"{np.ravel(value)[0]:g}"]


def _date(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return None


def _spells_dates(column: Coded) -> bool:
    """Whether it is text such as 2020-01-31, as a CSV file's dates are. Any other spelling could be misread."""
    return column.kind is not Kind.ORDERED and all(
        "-" in text and (date := _date(text)) and not date.tzinfo for text in _texts(column)
    )


def _instants(*operands: Value) -> Iterator[np.ndarray]:
    """Each one's dates, in seconds. A column is held in UTC, and a saved model does not know its time zone."""
    has_zone = any(text.endswith("Z") for each in operands if isinstance(each, Coded) for text in _texts(each))
    for operand in operands:
        seconds = []
        for text in _texts(operand):
            if (date := _date(text)) is None or not isinstance(operand, Coded | str):
                raise ValueError(f"{text} is no date. Compare dates with text such as '2020-01-31'")
            if has_zone and isinstance(operand, str) and date.tzinfo is None:
                raise ValueError(f"the column has a time zone, so {text!r} needs one, as in '2020-01-31T00:00+01:00'")
            seconds.append(date.replace(tzinfo=date.tzinfo or UTC).timestamp())
        yield operand.looked_up(np.array(seconds), np.nan) if isinstance(operand, Coded) else np.asarray(seconds[0])


def _places(value: Value, levels: list[Level]) -> np.ndarray:
    if isinstance(value, Coded):
        return value.recoded(levels)
    return np.asarray(levels.index(value) if isinstance(value, str) and value in levels else UNKNOWN)
