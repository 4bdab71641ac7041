"""Learning an encoding from the training rows. This is the only place where anything is learned from them."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from ..runtime.errors import listed
from .alignment import aligned
from .coding import Labelled, Options, category_options, coded_terms, number_options
from .columns import (
    Coded,
    Column,
    Frame,
    Kind,
    Level,
    Totals,
    as_coded,
    as_values,
    kind_of,
    level_array,
    missing,
    take_rows,
)
from .complete import Complete, Setup, matrix_encoding
from .encoding import Encoding
from .formulas.evaluation import Learning, computing
from .formulas.expressions import TRANSFORMS, Expression
from .imputation import filled, learn_imputation, with_indicators
from .inputs import copies_of, repeats
from .named import Named
from .policies import GAP_LEVEL, RARE_LEVEL, Policies
from .schema import Description, merged_descriptions, seen_in_all, variables_of
from .specification import Category, WantedFactor
from .tally import Tally, check_enough_rows
from .terms import Coding, Factor, Variable, coded_as


def learn_encoding(
    descriptions: Sequence[Description], rows: Complete, setup: Setup, streamed: bool = False
) -> Encoding:
    """`descriptions` cover all rows. Those of a stream or of several processes are more than `rows`."""
    specification, policies = rows.specification, setup.policies
    if specification is None:
        reduce(merged_descriptions, descriptions)  # raises if the widths differ
        return matrix_encoding(rows, setup)
    if not len(rows.numbers) and not setup.distributed:
        check_enough_rows(Tally(stored_rows=rows.weightless, dropped=rows.dropped, missing=rows.missing))
    seen = seen_in_all(descriptions)
    variables, copies = variables_of(seen, specification), copies_of(rows)
    imputed = learn_imputation(specification, rows.x, variables, copies) if policies.impute else {}
    specification = with_indicators(specification, imputed) if imputed else specification
    counts = {name: each.counts or {} for name, each in seen.items()}
    for name, each in imputed.items():
        if each.median is None:
            gaps = each.rows if copies is None else float(copies[missing(rows.x[name])].sum())
            counts[name] = counts[name] | {None: gaps}
    computed = [each.expression for each in specification.factors.values() if each.expression.column is None]
    used = {name: variables[name] for expression in computed for name in expression.columns}
    learner = _Learner(
        variables,
        filled(aligned(rows.x, used), imputed, variables),
        _Counting(counts, copies, policies),
        repeats(rows) if any(each.may_use_other_rows for each in computed) else None,
        has_all_rows=not (streamed or setup.distributed),
        is_formula=specification.outcome is not None,
    )
    if specification.outcome is not None:
        for part in _side_by_side(specification.outcome):
            learner.check_can_compute(part)
    intercept = setup.intercept and specification.intercept
    unpenalised = {factor for term in specification.terms if not setup.penalises(term.name) for factor in term.factors}
    crossed = {factor for term in specification.terms if len(term.factors) > 1 for factor in term.factors}
    factors, options = {}, {}
    for text, wanted in specification.factors.items():
        alone = intercept and text not in crossed
        factors[text], options[text] = learner.factor(wanted, penalised=text not in unpenalised, alone=alone)
    terms, names = coded_terms(specification.terms, options, intercept)
    return Named(variables, factors, terms, names, intercept, imputed, policies.unseen)


class _Counting(NamedTuple):
    counts: Mapping[str, Totals]  # of each variable's levels; and under None, of its gaps if they are imputed
    copies: np.ndarray | None
    policies: Policies


def _with_levels(text: str, factor: Factor, levels: list[Level], counts: Totals, policies: Policies) -> Factor:
    """With its rare levels pooled, and a level for its gaps."""
    own = {level: counts.get(level, 0) for level in levels if counts.get(level, 0) >= policies.min_count}
    pooled = [level for level in levels if level not in own]
    added: Totals = {RARE_LEVEL: sum(counts.get(level, 0) for level in pooled)} if pooled else {}
    if counts.get(None):
        added[GAP_LEVEL] = counts[None]
    if taken := [level for level in added if level in levels]:
        raise ValueError(f"{text!r} has a level {listed(taken)}, which min_count or missing would add. Rename it.")
    return replace(
        factor,
        levels=[*own, *added],
        counts=[*own.values(), *added.values()],
        pooled=pooled,
        imputed=None in counts,
        has_gap_level=GAP_LEVEL in added,
        unseen=policies.unseen,
    )


def _side_by_side(outcome: WantedFactor) -> list[WantedFactor]:
    """Each of the columns of soft labels, or else the one outcome."""
    expression = outcome.expression
    match expression.tree:
        case ast.Call(_, [ast.List(parts)]) as call if expression.function(call) == "np.column_stack":
            return [outcome._replace(expression=replace(expression, code=ast.unparse(part))) for part in parts]
    return [outcome]


class _Learner:
    def __init__(
        self,
        variables: Mapping[str, Variable],
        frame: Frame,
        counting: _Counting,
        weights: np.ndarray | None,
        has_all_rows: bool,
        is_formula: bool,
    ) -> None:
        self._variables, self._frame, self._weights = variables, frame, weights
        self._counting, self._has_all_rows, self._is_formula = counting, has_all_rows, is_formula

    def factor(self, wanted: WantedFactor, penalised: bool, alone: bool) -> tuple[Factor, Options]:
        """It is `alone` if it is in no interaction, and beside an intercept."""
        text, expression, category = wanted
        if expression.column is not None and expression.column not in self._variables:  # an indicator of gaps
            return Factor(expression), number_options(text, Factor(expression), ())
        if expression.column is None:
            factor, values = self._computed(wanted)
            kind = kind_of(values)
            levels = self._levels(text, values) if category or isinstance(values, Coded) else None
        else:
            factor, variable = Factor(expression), self._variables[expression.column]
            kind, levels, values = variable.kind, _levels_with_rows(variable), np.empty(0)
        if category is None and kind is Kind.DATE:
            raise ValueError(
                f"Column {text!r} holds dates. Convert it to a number of days, or leave it out; "
                f"for a coefficient for each date, write C({text}) in a formula."
            )
        if category is None and kind is Kind.BOOLEAN and self._is_formula:
            both = Labelled(Coding(text, complement=True), ["[False]", "[True]"])
            # Alone, negating it only flips a sign. Elsewhere a penalty would favour the value that had no column.
            return factor, Options(both, Labelled(Coding(text), [""]) if alone or not penalised else None)
        if levels is None or (category is None and kind in (Kind.NUMBER, Kind.BOOLEAN)):
            return factor, number_options(text, factor, as_values(values).shape[1:])
        category = category or Category()
        if category.levels:
            _check_covers(text, category.levels, levels)
        counts = self._counts(expression, values)
        if counts and category.levels and isinstance(category.levels[0], str) and not isinstance(levels[0], str):
            counts = {level if level is None else str(level).removesuffix(".0"): n for level, n in counts.items()}
        if counts is None:
            factor = replace(factor, levels=category.levels or levels)
        else:
            factor = _with_levels(text, factor, category.levels or levels, counts, self._counting.policies)
        with computing(text):
            return factor, category_options(text, factor.levels or [], category, penalised)

    def _counts(self, expression: Expression, values: Column) -> Totals | None:
        """None for a test such as C(a > 1) on rows that are not all here. Both of its values are levels anyway."""
        if expression.column is not None:
            return self._counting.counts[expression.column]
        return as_coded(values).totals(self._counting.copies) if self._has_all_rows else None

    def _computed(self, wanted: WantedFactor) -> tuple[Factor, Column]:
        """The factor with its transforms learned, and enough of its values to tell its type and levels."""
        from .formulas.independence import check_code, check_rows, check_unusual_rows

        text, expression, category = wanted
        applied = without_settings(expression)
        check_code(text, applied)
        self.check_can_compute(wanted)
        needs_rows = expression.may_use_other_rows or not expression.is_storable or category is not None
        frame = {name: self._frame[name] for name in expression.columns}
        learning = Learning(expression, frame if needs_rows else take_rows(frame, slice(1)), self._weights)
        with computing(text):
            values = learning.result()
        factor = Factor(applied, tuple(learning.learned))
        if isinstance(values, Coded) and not needs_rows:
            values = factor.computed(text, frame)
        if not applied.is_elementwise:
            compute = partial(factor.computed, text)
            check_rows(text, compute, frame, values)
            check_unusual_rows(text, compute, frame, applied.optional_columns)
        return factor, values

    def check_can_compute(self, wanted: WantedFactor) -> None:
        if not (self._has_all_rows or wanted.expression.is_elementwise):
            raise ValueError(
                f"{wanted.text!r} runs code that might read other rows, and they are not all here at once. "
                "Compute that column in each chunk instead."
            )
        if wanted.expression.may_use_other_rows:
            self._check_has_all_rows(wanted.text)

    def _levels(self, text: str, values: Column) -> list[Level]:
        if kind_of(values) is Kind.BOOLEAN:
            return [False, True]
        self._check_has_all_rows(text)
        return [level for level, count in as_coded(values).totals().items() if count]

    def _check_has_all_rows(self, text: str) -> None:
        if not self._has_all_rows:
            raise ValueError(
                f"{listed([text])} would need all rows at once. Compute that column in each chunk instead."
            )


def _levels_with_rows(variable: Variable) -> list[Level] | None:
    if variable.levels is None or variable.checksums is None:
        return variable.levels
    return [level for level, checksum in zip(variable.levels, variable.checksums) if checksum]


def without_settings(expression: Expression) -> Expression:
    """Once learned, a transform needs only its first argument, and the context that the rest of the code names."""
    tree = ast.parse(expression.code, mode="eval")
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and expression.function(node) in TRANSFORMS:
            node.args, node.keywords = node.args[:1], []
    named = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    return Expression(
        ast.unparse(tree), expression.columns, {k: v for k, v in expression.context.items() if k in named}
    )


def _check_covers(text: str, declared: list[Level], found: list[Level]) -> None:
    each = Coded(np.arange(len(found)), level_array(found))
    if (left_out := missing(coded_as(each, declared, text, lenient=True))).any():
        raise ValueError(
            f"The data has {listed(each.levels[left_out])}, which the levels of {text!r} leave out. "
            "List every level, or drop those rows."
        )
