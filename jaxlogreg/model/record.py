"""Between a model's parts in memory and format 2's record, which holds only plain data and arrays."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..data.columns import Coded, Frame, Kind, level_array
from ..data.encoding import Encoding, Numbers
from ..data.files.options import Reading
from ..data.formulas import transforms
from ..data.formulas.expressions import Expression
from ..data.imputation import filled
from ..data.named import Named
from ..data.policies import Imputed
from ..data.terms import Coding, Factor, Product, Term, Variable
from ..inference.fitted import Fitted
from ..inference.grouping import GroupFactor, Grouping, GroupKind
from ..inference.statistics import CovarianceKind, Statistics
from ..inference.thresholds import OrdinalStatistics
from ..likelihoods import Likelihood, likelihood_of, ordinal_likelihood
from . import schema

Record = dict[str, Any]

LARGEST_SAVED_SD = 1e3  # of random intercepts: far past any fit's; averaging over them takes time in proportion

_OF_LEVELS = ("levels", "counts", "pooled", "imputed", "has_gap_level")
_TRANSFORMS: dict[str, type[transforms.Transform]] = {
    "scaling": transforms.Scaling,
    "powers": transforms.Powers,
    "orthogonal_polynomials": transforms.OrthogonalPolynomials,
    "b_spline": transforms.BSpline,
    "cubic_spline": transforms.CubicSpline,
}


def _picked(instance: object, keys: Iterable[str]) -> Record:
    return {key: _plain(getattr(instance, key)) for key in keys}


def _plain(value: object) -> object:
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return value.item() if isinstance(value, np.generic) else value


def record_of(model: Fitted) -> Record:
    record = {
        "coef": model.coef,
        "intercept": np.atleast_1d(model.intercept),
        "classes": model.classes.tolist(),
        "likelihood": {"link": model.likelihood.link_name} | _ordinal_record(model),
        "converged": model.converged,
        "outcome": model.outcome,
        "per_row": dict(model.per_row),
        "encoding": encoding_record(model.encoding),
        "statistics": _picked(model.statistics, schema.STATISTICS),
        "reading": _picked(model.reading, schema.READING),
        "grouping": None if model.grouping is None else _grouping_record(model.grouping),
    }
    if where := schema.fault(record, schema.MODEL):
        raise ValueError(
            f"Only text, numbers and booleans can be saved as labels or levels, and {where} is none. "
            "Convert it to text."
        )
    return record


def _ordinal_record(model: Fitted) -> Record:
    if model.thresholds is None:
        return {}
    return {"thresholds": model.thresholds} | _picked(model.statistics, schema.ORDINAL_STATISTICS)


def _ordinal_parts(record: Record, found: Statistics) -> tuple[Likelihood, Statistics]:
    """From the likelihood's record."""
    thresholds, signs, cuts = record["thresholds"], record["threshold_signs"], found.contrast_count
    is_rising = len(thresholds) == cuts and np.isfinite(thresholds).all() and (np.diff(thresholds) >= 0).all()
    has_signs = signs is None if found.signs is None else np.shape(signs) == (cuts,)
    tests = record["proportional_odds"].values()
    if not (
        is_rising and has_signs and all(len(each) == 2 and 0 <= each[1] <= cuts * len(found.free) for each in tests)
    ):
        raise ValueError("its thresholds do not fit its classes")
    own = {key: record[key] for key in schema.ORDINAL_STATISTICS}
    return ordinal_likelihood(found.class_totals, record["link"], thresholds), OrdinalStatistics(**vars(found), **own)


def encoding_record(encoding: Encoding) -> Record:
    if isinstance(encoding, Numbers):
        return {"kind": "numbers"} | _picked(encoding, ("intercept", "count", "labels", "first_index", "unseen"))
    named = encoding.as_terms
    named.check_storable()
    return {
        "kind": "terms",
        "intercept": named.intercept,
        "names": named.names,
        "variables": {name: _picked(variable, schema.VARIABLE) for name, variable in named.variables.items()},
        "factors": {text: _factor_record(factor) for text, factor in named.factors.items()},
        "terms": [_term_record(term) for term in named.coded_terms],
        "imputed": {name: each._asdict() for name, each in named.imputed.items()},
        "unseen": named.unseen,
    }


def _factor_record(factor: Factor) -> Record:
    names = {kind: name for name, kind in _TRANSFORMS.items()}
    learned = [
        {"transform": names[type(each)]} | _picked(each, schema.TRANSFORMS[names[type(each)]])
        for each in factor.learned
    ]
    return _picked(factor.expression, ("code", "columns")) | {"learned": learned} | _picked(factor, _OF_LEVELS)


def _term_record(term: Term) -> Record:
    products = [
        {"codings": [_picked(coding, schema.CODING) for coding in product.codings], "scale": product.scale}
        for product in term.products
    ]
    return {"name": term.name, "factors": list(term.factors), "products": products}


def _grouping_record(grouping: Grouping) -> Record:
    def by_column(factor: GroupFactor) -> list[list[object]] | None:
        if factor.levels is None:
            return None
        levels = factor.levels.tolist()
        return list(map(list, zip(*levels))) if len(factor.columns) > 1 else [levels]

    factors = [_picked(each, schema.GROUP_FACTOR) | {"levels": by_column(each)} for each in grouping.factors]
    return _picked(grouping, schema.GROUPING) | {"factors": factors}


def parts_of(record: Record) -> Fitted:
    """Raises unless the record is whole, and its parts fit together."""
    if where := schema.fault(record, schema.MODEL):
        raise ValueError(f"{where} is not what it should be")
    kind = record["statistics"]["covariance_kind"]
    found = Statistics(**record["statistics"] | {"covariance_kind": kind and CovarianceKind(kind)})
    if "thresholds" in record["likelihood"]:
        likelihood, found = _ordinal_parts(record["likelihood"], found)
    else:
        likelihood = likelihood_of(len(record["classes"]), record["likelihood"]["link"], found.proportions)
    fitted = Fitted(
        coef=record["coef"],
        intercept=likelihood.for_users(record["intercept"], axis=0),
        classes=level_array(record["classes"]),
        likelihood=likelihood,
        converged=record["converged"],
        encoding=_encoding(record["encoding"]),
        statistics=found,
        per_row=record["per_row"],
        outcome=record["outcome"],
        reading=Reading(**record["reading"]),
        grouping=None if record["grouping"] is None else _grouping(record["grouping"]),
    )
    _check_shapes(fitted)
    return fitted


def _encoding(record: Record) -> Encoding:
    if record["kind"] == "numbers":
        if record["labels"] is not None and len(record["labels"]) != record["count"]:
            raise ValueError("its columns and their names do not fit together")
        return Numbers(record["count"], record["intercept"], record["labels"], record["first_index"], record["unseen"])
    variables = {name: Variable(**each | {"kind": Kind(each["kind"])}) for name, each in record["variables"].items()}
    factors = {text: _factor(each, record["unseen"]) for text, each in record["factors"].items()}
    terms = [_term(each) for each in record["terms"]]
    imputed = {name: Imputed(**each) for name, each in record["imputed"].items()}
    if not imputed.keys() <= variables.keys() or not np.isfinite([each.median or 0 for each in imputed.values()]).all():
        raise ValueError("what it imputes does not fit its columns")
    encoding = Named(variables, factors, terms, record["names"], record["intercept"], imputed, record["unseen"])
    encoding.check_storable()
    for factor in factors.values():
        has_words = factor.expression.column is not None and any(isinstance(each, str) for each in factor.levels or ())
        if has_words and variables[factor.expression.columns[0]].levels is None:
            raise ValueError("a category's levels are lost")
    if sum(term.width for term in encoding.coded_terms) != encoding.width:
        raise ValueError("its terms and their names do not fit together")
    row = filled(trial_row(variables), imputed, variables)
    encoding.matrix(row, 1, lenient=True)  # whatever else is wrong shows here, and not in prediction
    return encoding


def _grouping(record: Record) -> Grouping:
    kind, factors = GroupKind(record["kind"]), tuple(map(_group_factor, record["factors"]))
    for factor in factors:
        has_effects = factor.levels is not None and len(factor.levels) > 0 and factor.effects is not None
        by_level = [each for each in (factor.levels, factor.effects, factor.islands) if each is not None]
        is_whole = has_effects == (kind is not GroupKind.CONDITIONAL) and len(set(map(len, by_level))) <= 1
        if not is_whole or (
            kind is GroupKind.RANDOM and not (factor.sd is not None and 0 <= factor.sd < LARGEST_SAVED_SD)
        ):
            raise ValueError("its groups and their effects do not fit together")
    if not factors or (kind is GroupKind.CONDITIONAL and len(factors) > 1):
        raise ValueError("its groups are lost")
    fields: Record = record | {"kind": kind, "factors": factors}
    return Grouping(**fields)


def _group_factor(record: Record) -> GroupFactor:
    fields: Record = {key: tuple(value) if isinstance(value, list) else value for key, value in record.items()}
    if (by_column := record["levels"]) is not None:
        fields["levels"] = level_array(by_column[0] if len(by_column) == 1 else zip(*by_column, strict=True))
    return GroupFactor(**fields)


def trial_row(variables: Mapping[str, Variable]) -> Frame:
    """A row that any sound encoding of these variables can compute."""
    return {
        name: np.full(1, np.nan)
        if each.levels is None
        else Coded(np.zeros(1, int), level_array(each.levels), each.kind)
        for name, each in variables.items()
    }


def _factor(record: Record, unseen: str) -> Factor:
    if (counts := record["counts"]) is None:
        has_counts = not (record["pooled"] or record["imputed"] or record["has_gap_level"])
    else:
        has_counts = len(counts) == len(record["levels"]) and min(counts) >= 0 and 0 < sum(counts) < np.inf
    if not has_counts:
        raise ValueError("a category's levels and their counts do not fit together")
    arrays = [value for each in record["learned"] for value in each.values() if isinstance(value, np.ndarray)]
    if not all(np.isfinite(each).all() for each in arrays):
        raise ValueError("what a transform learned is not finite")
    learned = [
        _TRANSFORMS[each["transform"]](**{key: each[key] for key in schema.TRANSFORMS[each["transform"]]})
        for each in record["learned"]
    ]
    expression = Expression(record["code"], tuple(record["columns"]))
    return Factor(expression, tuple(learned), **{key: record[key] for key in _OF_LEVELS}, unseen=unseen)


def _term(record: Record) -> Term:
    products = [
        Product(tuple(Coding(**each) for each in part["codings"]), part["scale"]) for part in record["products"]
    ]
    return Term(record["name"], tuple(record["factors"]), tuple(products))


def _check_shapes(model: Fitted) -> None:
    found, classes, size = model.statistics, len(model.classes), model.encoding.width + 1
    by_logit = model.likelihood.for_users(np.empty(model.likelihood.logits), axis=0).shape
    table, square = (model.likelihood.contrast_count, size), (found.is_estimated.size,) * 2
    expected = [
        (model.coef, (*by_logit, size - 1)),
        (model.intercept, by_logit),
        (found.class_totals, (classes,)),
        (found.class_counts, (classes,)),
        (found.inflation, None if found.inflation is None else (len(model.encoding.terms),)),
        (found.center, (size - 1,)),
        (found.searched_alphas, None if found.fold_losses is None else found.fold_losses.shape[1:]),
        (found.free, (size,)),
        (found.signs, table),
        (found.centred_covariance, square),
        (found.intervals, (*table, 2)),
        (found.p_values, table),
        (found.undetermined, table),
        (found.covariance_root, square),
        (None if found.aliased_combinations is None else found.aliased_combinations[0], (size,)),
        (found.aliased_tolerance, (size,)),
        (None if model.grouping is None else model.grouping.variance_slopes, (size,)),
        (found.values_seen, (len(model.encoding.variables) if isinstance(model.encoding, Named) else size - 1,)),
    ]
    shapes_agree = all(part is None or np.shape(part) == shape for part, shape in expected)
    tests_are_sound = all(len(test) == 2 and 0 <= test[1] <= classes * size for test in found.term_tests.values())
    of_groups = 0 if model.grouping is None else model.grouping.parameters
    counts_are_sound = (
        0 <= found.parameters - of_groups <= classes * size and found.observations > 0 and 0 < found.level < 1
    )
    if not (shapes_agree and tests_are_sound and counts_are_sound and np.isfinite(model.contrasts).all()):
        raise ValueError("its parts do not fit together")
