"""The encoding of a frame: its columns are matched by name, and pass through the terms of a formula."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from ..rows.blocks import is_categorical
from ..runtime.arrays import Matrix
from ..runtime.checks import check_finite, is_sparse
from ..runtime.errors import listed
from .alignment import aligned_column
from .averaging import narrowing, with_average_levels
from .columns import MISSING, Coded, Column, Frame, Kind, Levels, RowNumbers, check_length, none_of, take_rows
from .design import design_matrix, is_mostly_zeros
from .encoding import Encoding, as_matrix
from .formulas.expressions import FUNCTIONS, TRANSFORMS, Expression
from .frames import by_name, is_frame
from .gaps import gaps_of_terms, required_gaps
from .imputation import filled
from .policies import Imputed
from .terms import Coding, Factor, Product, Term, Variable

FEWEST_CODED_VALUES = 2**19  # a smaller matrix is built and multiplied sooner than the many calls that codes take


@dataclass(frozen=True)
class Named(Encoding):
    """A frame's columns, matched by name, through the terms of a formula or a term for each."""

    inputs: Mapping[str, Variable]
    factors: Mapping[str, Factor]
    coded_terms: Sequence[Term]
    column_names: list[str]
    intercept: bool
    imputed: Mapping[str, Imputed] = field(default_factory=dict)
    unseen: str = "error"

    @classmethod
    def of_numbers(cls, names: list[str], intercept: bool) -> "Named":
        """A term for each column."""
        factors = {name: Factor(Expression.of_column(name)) for name in names}
        terms = [Term(name, (name,), (Product((Coding(name),)),)) for name in names]
        return cls(dict.fromkeys(names, Variable()), factors, terms, names, intercept)

    def with_unseen(self, policy: str) -> "Named":
        uncounted = [each.levels for each in self.factors.values() if each.levels and each.counts is None]
        if policy == "average" and any(levels != [False, True] for levels in uncounted):
            raise ValueError('This model was saved without the counts that unseen="average" needs. Refit it.')
        factors = {text: replace(factor, unseen=policy) for text, factor in self.factors.items()}
        return replace(self, factors=factors, unseen=policy)

    @cached_property
    def may_average(self) -> bool:
        return any(factor.may_average for factor in self.factors.values())

    def with_average_levels(self, coef: np.ndarray) -> tuple[Self, np.ndarray]:
        if not self.may_average:
            return self, coef
        wider, to_own_columns = self._widened
        return wider, (to_own_columns @ coef.T).T

    @cached_property
    def _widened(self) -> tuple[Self, Any]:
        """The same with each category's average as a level, and the matrix that turns its columns into these."""
        terms, factors = with_average_levels(self.coded_terms, self.factors)
        names = [term.name for term in terms for _ in range(term.width)]  # only messages use them
        wider = replace(self, factors=factors, coded_terms=terms, column_names=names)
        return wider, narrowing(self.products, self.factors)

    @property
    def width(self) -> int:
        return len(self.column_names)

    @property
    def names(self) -> list[str]:
        return self.column_names

    @property
    def variables(self) -> Mapping[str, Variable]:
        return self.inputs

    @property
    def as_terms(self) -> "Named":
        return self

    @cached_property
    def terms(self) -> dict[str, list[int]]:
        stops = np.cumsum([term.width for term in self.coded_terms], dtype=int).tolist()
        return {term.name: list(range(stop - term.width, stop)) for term, stop in zip(self.coded_terms, stops)}

    def terms_containing(self, name: str) -> list[str]:
        factors = {term.name: set(term.factors) for term in self.coded_terms}
        return [other for other in factors if factors[other] > factors[name]]

    def involving(self, variable: str) -> tuple["Named", list[int]]:
        """The encoding of only the terms that depend on a variable, and the positions of their columns."""
        if variable not in self._by_variable:
            self._by_variable[variable] = self._involving(variable)
        return self._by_variable[variable]

    @cached_property
    def _by_variable(self) -> dict[str, tuple["Named", list[int]]]:
        return {}

    def _involving(self, variable: str) -> tuple["Named", list[int]]:
        own = {text for text, factor in self.factors.items() if variable in factor.expression.columns}
        terms = [term for term in self.coded_terms if own.intersection(term.factors)]
        places = [place for term in terms for place in self.terms[term.name]]
        factors = {text: self.factors[text] for term in terms for text in term.factors}
        return replace(self, factors=factors, coded_terms=terms, column_names=[self.names[at] for at in places]), places

    @cached_property
    def plain_places(self) -> dict[str, int]:
        """For each variable that enters only as one column of its own values, that column's position."""
        uses = Counter(
            name for term in self.coded_terms for text in term.factors for name in self.factors[text].expression.columns
        )
        places = {}
        for term in self.coded_terms:
            if len(term.products) == 1 and term.products[0].is_unchanged:
                name = self.factors[term.products[0].codings[0].factor].expression.column
                if name is not None and uses[name] == 1:
                    places[name] = self.terms[term.name][0]
        return places

    @cached_property
    def takes_arrays(self) -> bool:
        """Whether its columns are its variables, unchanged."""
        return self.names == list(self.inputs) and all(
            each.scale == 1 for term in self.coded_terms for each in term.products
        )

    def check_finite(self, x: Any, rows: RowNumbers | None = None) -> None:
        if is_categorical(x):
            if np.isfinite(x.numbers).all():
                return
            x = x.tocsr()
        try:
            check_finite(x, "x", self.names, rows)
        except ValueError:
            for term in self.coded_terms:
                if term.width and any(self.factors[text].expression.column is None for text in term.factors):
                    _check_term_is_finite(term.name, x[:, self.terms[term.name]], rows)
            raise

    def check_storable(self) -> None:
        """Raise if saving this, or using it once loaded, would take running code."""
        for text, factor in self.factors.items():
            if not factor.expression.is_storable:
                raise ValueError(
                    "A saved formula may hold only columns, arithmetic, comparisons, C, I and "
                    f"{', '.join(sorted({*FUNCTIONS, *TRANSFORMS}))}; "
                    f"{text!r:.200} does not. Compute that column before fitting."
                )

    def encode(self, data: object, lenient: bool = False, compact: bool = False) -> tuple[Any, np.ndarray | None]:
        if not is_frame(data):
            if not self.takes_arrays:
                raise ValueError(
                    f"This model encodes its columns by name; pass a data frame with {listed(self.inputs)}."
                )
            self.check_width_of(x := as_matrix(data))
            return x, None
        frame, complete = self.complete_rows(data, lenient)
        rows = int(complete.sum())
        x = self.stored_matrix(frame, rows, True, lenient) if compact else self.matrix(frame, rows, lenient)
        numbers = x.numbers if is_categorical(x) else x  # codes are used only where every level is known
        if lenient and not (covered := np.isfinite(numbers @ np.ones(numbers.shape[1]))).all():
            x, complete[complete] = x[covered], covered
        return x, None if complete.all() else complete

    def complete_rows(self, data: object, lenient: bool = False) -> tuple[Frame, np.ndarray]:
        """The variables of the rows that every term has a value for, coded as in training; and which rows they are."""
        frame, rows = self._selected(data)
        expressions = {text: factor.expression for text, factor in self.factors.items()}
        complete = none_of([np.zeros(rows, bool), *required_gaps(expressions.values(), frame, self.imputed).values()])
        frame = self.aligned(frame if complete.all() else take_rows(frame, complete), lenient)
        for text, factor in self.factors.items():
            if not factor.expression.is_elementwise and complete.sum() > 1:
                from .formulas.independence import check_rows

                compute = partial(factor.computed, text, lenient=lenient)
                own = {name: frame[name] for name in factor.expression.columns}
                check_rows(text, compute, own, compute(own))
        gaps = gaps_of_terms(expressions, frame, lambda text: self.factors[text].computed(text, frame, lenient))
        if self.unseen == "blank" and complete.any():
            categories = {text: factor for text, factor in self.factors.items() if factor.levels is not None}
            gaps |= {text: factor.values(text, frame, lenient) == MISSING for text, factor in categories.items()}
        if gaps:
            complete[complete] = kept = none_of(gaps.values())
            frame = take_rows(frame, kept)
        return frame, complete

    def _selected(self, data: object) -> tuple[Frame, int]:
        """The variables of `data`, matched by name, and its number of rows."""
        given = by_name(data)
        if absent := [name for name in self.inputs if name not in given]:
            raise ValueError(f"The data lacks the column {listed(absent)}; it has {listed(given)}.")
        given.check_same_index(self.inputs)
        columns, rows = given.columns(self.inputs), given.row_count(self.inputs)
        for name, column in columns.items():
            check_length(column, f"Column {name!r}", rows)
        return columns, rows

    def aligned(self, frame: Frame, lenient: bool = False) -> Frame:
        """Each variable with the type and the levels that it had in training, and with its gaps imputed."""
        columns = {name: self.aligned_column(frame[name], name, lenient) for name in self.inputs}
        return filled(columns, self.imputed, self.inputs) if self.imputed else columns

    @cached_property
    def _indexed(self) -> dict[str, Variable]:
        """The variables, with levels that are quick to look up."""
        return {
            name: each if each.levels is None else each._replace(levels=Levels(each.levels))
            for name, each in self.inputs.items()
        }

    def aligned_column(self, column: Column, name: str, lenient: bool) -> Column:
        """With any new levels kept, where its factors decide what they get."""
        variable = self._indexed[name]
        if self.unseen == "error":  # a new level that became a gap would be imputed
            return aligned_column(column, name, variable, lenient, keep_unseen=lenient and name in self.imputed)
        is_compared = variable.kind is Kind.ORDERED and any(
            name in each.expression.columns and each.expression.column is None for each in self.factors.values()
        )
        column = aligned_column(column, name, variable, lenient, keep_unseen=not (is_compared and lenient))
        if is_compared and isinstance(column, Coded) and len(new := column.levels[len(variable.levels or ()) :]):
            raise ValueError(
                f"A term compares the ordered levels of {name!r}, and {listed(new)} has no place among them, whatever "
                "unseen= says. Recode those rows, or refit with that level."
            )
        return column

    def matrix(self, frame: Frame, rows: int, lenient: bool = False) -> Matrix:
        """The model's columns, from complete and aligned rows."""
        if not rows:
            return np.empty((0, self.width))
        return self.matrix_of(self._values(frame, lenient), rows)

    def stored_matrix(self, frame: Frame, rows: int, whole: bool, lenient: bool = False) -> Any:
        """The same columns, with categories kept as codes where that is faster. `whole` if there are no other rows."""
        if not rows:
            return self.matrix(frame, rows)
        values, x = self._values(frame, lenient), None
        is_small = whole and rows * self.width < FEWEST_CODED_VALUES
        has_levels = any(factor.levels is not None for factor in self.factors.values())
        if not is_small and has_levels and not self._has_averages(values):
            from .compact import compact_matrix

            x = compact_matrix(self.products, self.factors, values, rows, share_memory=whole)
        return self.matrix_of(values, rows) if x is None else x

    def matrix_of(self, values: Mapping[str, np.ndarray], rows: int) -> Matrix:
        """The model's columns, from its factors' values."""
        if self._has_averages(values):
            wider, to_own_columns = self._widened
            x = wider.matrix_of(values, rows) @ to_own_columns
            return x.toarray() if is_sparse(x) and not is_mostly_zeros(self.products, self.factors) else x
        return design_matrix(self.products, self.factors, values, rows)

    def _has_averages(self, values: Mapping[str, np.ndarray]) -> bool:
        return self.may_average and any(
            factor.may_average and values[text].max(initial=0) == len(factor.levels or ())
            for text, factor in self.factors.items()
        )

    def _values(self, frame: Frame, lenient: bool = False) -> dict[str, np.ndarray]:
        return {text: factor.values(text, frame, lenient) for text, factor in self.factors.items()}

    @cached_property
    def products(self) -> list[Product]:
        return [product for term in self.coded_terms for product in term.products]


def _check_term_is_finite(name: str, columns: Matrix, rows: RowNumbers | None) -> None:
    with np.errstate(all="ignore"):
        sums = np.asarray(columns.sum(1))
    if len(bad := np.flatnonzero(~np.isfinite(sums))):
        raise ValueError(
            f"The term {name!r} gives {'NaN' if np.isnan(sums[bad[0]]) else 'infinity'} at row "
            f"{bad[0] if rows is None else rows[bad[0]]} (counted from 0), though no value that it needs is missing. "
            "Change the term so that it covers such rows, or drop them."
        ) from None
