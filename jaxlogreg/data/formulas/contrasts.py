"""The settings of `C(column, ...)`: how a category's levels become columns. formulaic supplies the matrices."""

import ast
from collections.abc import Callable
from typing import Any

import numpy as np
from formulaic.transforms import TRANSFORMS
from formulaic.transforms.contrasts import Contrasts, CustomContrasts, TreatmentContrasts

from ...runtime.errors import listed
from ...runtime.limits import MOST_COVARIANCE_SIDE, check_limit
from ..columns import Level
from ..specification import Category, Reduction

CONTRASTS: dict[str, Callable[..., Contrasts]] = {
    **{name: TRANSFORMS[name] for name in ("Treatment", "Sum", "Helmert", "Diff", "Poly")},
    **{
        f"contr.{name}": getattr(TRANSFORMS["contr"], name)
        for name in ("treatment", "sum", "helmert", "diff", "poly", "SAS", "custom")
    },
}


def category_of(call: ast.Call, value: Callable[[ast.expr], Any]) -> Category:
    """From a call of C. `value` computes a setting that is not the name of a contrast."""

    def setting(node: ast.expr) -> Any:
        maker = CONTRASTS.get(ast.unparse(node.func if isinstance(node, ast.Call) else node))
        if maker is None:
            return value(node)
        return _called(maker, node, 0, value) if isinstance(node, ast.Call) else maker()

    return _called(_category, call, 1, setting)


def _called(function: Callable[..., Any], call: ast.Call, skipped: int, value: Callable[[ast.expr], Any]) -> Any:
    return function(*map(value, call.args[skipped:]), **{str(each.arg): value(each.value) for each in call.keywords})


def _category(contrasts: Any = None, *, levels: Any = None, spans_intercept: bool = True) -> Category:
    if isinstance(contrasts, type):
        contrasts = contrasts()
    if contrasts is not None and not isinstance(contrasts, Contrasts):
        contrasts = CustomContrasts(contrasts)
    return Category(
        levels=None if levels is None else list(levels),
        reduce=None if contrasts is None else lambda found: _reduction(contrasts, found),
        spans_intercept=spans_intercept,
        always_reduced=isinstance(contrasts, CustomContrasts),
    )


def _reduction(contrasts: Contrasts, levels: list[Level]) -> Reduction:
    if isinstance(contrasts, TreatmentContrasts):
        try:
            kept = set(contrasts.get_coding_column_names(levels))
        except ValueError:
            raise ValueError(f"the reference {contrasts.base!r} is not among its levels, {listed(levels)}") from None
        return Reduction.against(levels, next(place for place, level in enumerate(levels) if level not in kept))
    check_limit(len(levels), MOST_COVARIANCE_SIDE, "levels with contrasts", "Use the default coding.")
    template = contrasts.get_factor_format(levels)
    labels = [template.format(name="", field=field) for field in contrasts.get_coding_column_names(levels)]
    return Reduction(labels, None, np.asarray(contrasts.get_coding_matrix(levels), float))
