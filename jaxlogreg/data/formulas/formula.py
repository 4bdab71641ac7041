"""R-style formulas. formulaic parses them and builds their columns; what it learns is kept here as plain data."""

import copy
import math
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import formulaic
import numpy as np
import pandas as pd
from formulaic.errors import DataMismatchWarning, FormulaicError
from formulaic.formula import SimpleFormula
from formulaic.parser.types import Factor, Term

from ...runtime.checks import is_sparse
from ...runtime.errors import listed
from ..columns import Coded, Frame, as_column, level_array, missing
from ..encoding import Encoding, Variables, check_width, stays_sparse
from .checks import check_formula
from .expressions import STORABLE, Expression, is_storable, stand_in, translate

Parts = list[list[list[str]]]  # terms, of factors, of [text, "lookup" or "python" or "literal"]


MARK = "\uf8ff"  # while parsing, tells a column named 1 from the intercept


@contextmanager
def plain_errors(action: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):  # a NaN is reported later, with its row
            warnings.simplefilter("error", DataMismatchWarning)
            yield
    except (FormulaicError, SyntaxError, DataMismatchWarning, TypeError) as error:
        raise ValueError(f"Could not {action}: {str(error).splitlines()[0]}") from error


def _parts(side: Any) -> Parts:
    return [[[factor.expr.replace(MARK, ""), factor.eval_method.value] for factor in term.factors] for term in side]


def _expressions(parts: Parts, columns: list[str]) -> dict[str, Expression]:
    factors = (factor for term in parts for factor in term)
    return {text: translate(text, kind == "lookup", columns) for text, kind in factors if kind != "literal"}


class Formula:
    """A formula that has not yet met its data."""

    def __init__(self, text: str, context: dict[str, Any] | None = None) -> None:
        if not isinstance(text, str) or "~" not in text:
            raise ValueError(f'A formula is text such as "y ~ x1 + C(group)"; got {text!r:.80}.')
        self._text, self._context = text, context or {}
        self.names_all = not re.search(r"(?<![\w`.])\.(?![\w`.])", text)  # it has no dot for "the rest"
        self.categories: set[str] = set()

    def columns(self, frame: list[str], available: list[str]) -> tuple[list[str], str]:
        """Of the `frame`'s columns, those that the right side uses; and the outcome. A dot means all `available`."""
        with plain_errors(f"read the formula {self._text!r}"):
            check_formula(self._text, frame, self._context)
            names = [name + MARK * (name == "1") for name in available]
            text = self._text.replace("`1`", f"`1{MARK}`")
            parsed: Any = formulaic.Formula.from_spec(text, context={"__formulaic_variables_available__": names})
            sides = [getattr(parsed, side, None) for side in ("lhs", "rhs")]
            simple = all(isinstance(side, SimpleFormula) for side in sides)
            if not simple or [len(term.factors) for term in parsed.lhs] != [1]:
                raise ValueError("A formula needs one outcome, then ~, then its terms. For counts, add trials=.")
            outcome, self._parts = map(_parts, sides)
            left, right = _expressions(outcome, frame), _expressions(self._parts, frame)
        as_numbers = {name for each in right.values() if not each.category for name in each.columns}
        self.categories = {each.category for each in right.values() if each.category} - as_numbers
        used = {name for each in right.values() for name in each.columns}
        self.outcome, kind = outcome[0][0]
        if kind == "literal":
            raise ValueError(
                f"The formula's outcome must be a column. If {self.outcome} is one, put it in `backticks`."
            )
        self._left = None if kind == "lookup" else left[self.outcome]
        self.outcome_columns = left[self.outcome].columns
        return [name for name in frame if name in used], self.outcome

    def read(self, frame: dict[str, Any], available: list[str]) -> tuple[list[str], Any]:
        """The columns that the right side uses, and the left side's values."""
        used, label = self.columns(list(frame), available)
        return used, frame[label] if self._left is None else self._outcome(self._left, frame)

    def _outcome(self, expression: Expression, frame: dict[str, Any]) -> np.ndarray:
        columns = {name: as_column(frame[name], f"Column {name!r}") for name in expression.columns}
        data = {stand_in(list(frame).index(name)): _series(column) for name, column in columns.items()}
        with plain_errors("compute the formula's outcome"):
            side = SimpleFormula([Term([Factor(expression.code, eval_method="python")])])
            values = side.get_model_matrix(
                pd.DataFrame(data), context=self._context, na_action="ignore", output="numpy"
            )
        if values.shape[1] != 1:
            raise ValueError("The formula's outcome must be one column: its name, or a test such as I(y == 'yes').")
        gaps = np.any([missing(column) for column in columns.values()], axis=0)
        return np.where(gaps, np.nan, values[:, 0]) if gaps.any() else np.asarray(values[:, 0])

    def learn(self, variables: Variables, frame: Frame, intercept: bool, partial_rows: bool) -> "FormulaEncoding":
        """With `partial_rows`, `frame` is only some of the rows."""
        parts = [term for term in self._parts if intercept or term != [["1", "literal"]]]
        encoding = FormulaEncoding(variables, [["1", "literal"]] in parts, parts, context=self._context)
        check_width(encoding.estimated_width)
        learning = [text for text, each in encoding.expressions.items() if each.learns]
        if learning and partial_rows:
            raise ValueError(
                f"{listed(learning)} would need all rows at once. Compute that column in each chunk instead."
            )
        if not variables:
            return encoding
        rows = encoding.aligned(frame if learning else {name: column[:2] for name, column in frame.items()})
        whole = encoding.materialise(rows)
        spec = whole.model_spec
        labels = encoding.original(spec.column_names)
        first = int(encoding.intercept)
        encoding = replace(
            encoding,
            names=labels[first:],
            terms={
                ":".join(text for text, _ in term): [place - first for place in places]
                for term, places in zip(parts[first:], list(spec.term_indices.values())[first:])
            },
            learned=spec.transform_state,
            categories={
                code: level_array(state["categories"]).tolist()
                for code, (_, state) in spec.encoder_state.items()
                if "categories" in state
            },
        )
        if learning:
            _check_row_by_row(encoding, rows, whole.__wrapped__[:, first:])
        return encoding


def _check_row_by_row(encoding: "FormulaEncoding", frame: Frame, whole: Any) -> None:
    """A term such as x - x.mean() would be worked out afresh, and differently, from the rows being predicted."""
    for rows in ([0], [whole.shape[0] // 2, whole.shape[0] - 1]):
        alone, among_all = encoding.matrix({name: column[rows] for name, column in frame.items()}), whole[rows]
        pair = [each.toarray() if is_sparse(each) else each for each in (alone, among_all)]
        differs = ~np.isclose(pair[0], pair[1], 1e-9, 1e-12, equal_nan=True).all(0)
        if differs.any():
            raise ValueError(
                f"The term {encoding.names[differs.argmax()]!r} depends on other rows, so predictions would change "
                "with the rows beside them. Use center() or scale(), or compute that column first."
            )


def _series(column: Any) -> Any:
    if not isinstance(column, Coded):
        return column.astype(float, copy=False)  # integers would wrap around when multiplied
    return pd.Categorical.from_codes(column.codes.astype(np.int32), level_array(column.levels))


@dataclass(frozen=True)
class FormulaEncoding(Encoding):
    variables: Variables
    intercept: bool
    parts: Parts
    names: list[str] = field(default_factory=list)
    terms: dict[str, list[int]] = field(default_factory=dict)
    learned: dict[str, Any] = field(default_factory=dict)  # knots, means and scales
    categories: dict[str, list[Any]] = field(default_factory=dict)
    context: dict[str, Any] = field(default_factory=dict)

    @property
    def expressions(self) -> dict[str, Expression]:
        return _expressions(self.parts, list(self.variables))

    @cached_property
    def estimated_width(self) -> int:
        levels = {
            text: math.prod(len(self.variables[name] or " ") for name in set(each.columns))
            for text, each in self.expressions.items()
        }
        return sum(math.prod(levels.get(text, 1) for text, _ in term) for term in self.parts)

    def check_storable(self) -> None:
        stand_ins = [stand_in(index) for index in range(len(self.variables))]
        for text, each in self.expressions.items():
            overridden = any(name in self.context for name in re.findall(r"\w+", each.code) if name != "np")
            if overridden or not is_storable(each.tree, stand_ins):
                raise ValueError(
                    "A saved formula may hold only columns, arithmetic, comparisons and "
                    f"{', '.join(sorted(STORABLE))}, "
                    f"with no quote or backslash inside a transform's text; {text!r} does not. "
                    "Compute that column before fitting."
                )

    def has_steps(self, name: str) -> bool:
        return any(name in each.columns and each.steps for each in self.expressions.values())

    def original(self, labels: Iterable[str]) -> list[str]:
        """Labels from formulaic, in the user's own words."""
        texts = {each.code: text for text, each in self.expressions.items()}
        pattern = "|".join(map(re.escape, sorted(texts, key=len, reverse=True)))
        return [re.sub(pattern, lambda found: texts[found[0]], label) for label in labels]

    def materialise(self, frame: Frame) -> Any:
        expressions = self.expressions
        terms = [
            Term(
                [
                    Factor(text, eval_method=kind)
                    if kind == "literal"
                    else Factor(expressions[text].code, eval_method="python")
                    for text, kind in term
                ]
            )
            for term in self.parts
        ]
        spec = formulaic.ModelSpec(
            formula=SimpleFormula(terms, _ordering="none"),
            na_action="ignore",  # type: ignore[arg-type]
            output="sparse" if stays_sparse(self.estimated_width, len(terms)) else "numpy",
            transform_state=copy.deepcopy(self.learned),
            encoder_state={
                code: (Factor.Kind.CATEGORICAL, {"categories": each}) for code, each in self.categories.items()
            },
        )
        data = pd.DataFrame(
            {stand_in(index): _series(frame[name]) for index, name in enumerate(self.variables)}, copy=False
        )
        try:
            with plain_errors("compute the formula's columns"):
                return spec.get_model_matrix(data, context=self.context)
        except ValueError as error:
            raise ValueError(*self.original([str(error)])) from error

    def matrix(self, frame: Frame) -> Any:
        if not len(next(iter(frame.values()))):
            return np.empty((0, self.width))
        return self.materialise(frame).__wrapped__[:, int(self.intercept) :]
