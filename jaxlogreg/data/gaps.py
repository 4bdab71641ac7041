"""Which rows are incomplete. A row is when one of its terms is, in training and in prediction alike."""

from collections.abc import Callable, Collection, Iterable, Mapping

import numpy as np

from .columns import Column, Frame, gaps_in, missing, none_of
from .formulas.expressions import Expression


def required_gaps(
    expressions: Iterable[Expression], frame: Frame, imputed: Collection[str] = ()
) -> dict[str, np.ndarray]:
    """The missing values of each column that some term cannot do without."""
    required = {name for each in expressions for name in each.columns if name not in each.optional_columns}
    return gaps_in({name: column for name, column in frame.items() if name in required and name not in imputed})


def gaps_of_terms(
    expressions: Mapping[str, Expression], frame: Frame, compute: Callable[[str], Column]
) -> dict[str, np.ndarray]:
    """Where a term that deals with missing values itself, such as a.fillna(b), is still left with one."""
    gaps = {}
    for text, expression in expressions.items():
        if expression.optional_columns and (
            inputs := gaps_in({name: frame[name] for name in expression.optional_columns})
        ):
            gaps[text] = missing(compute(text)) & ~none_of(inputs.values())
    return {text: rows for text, rows in gaps.items() if rows.any()}
