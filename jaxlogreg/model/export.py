"""A model as scikit-learn's own classes, chosen among those that skl2onnx converts.

Each factor becomes a transformer, of which the model's columns are an affine function. The logit is then linear in the
products of those transformers' outputs, so the coefficients carry over exactly, whatever the contrasts were.
"""

import ast
import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import Binarizer, OneHotEncoder, PolynomialFeatures, StandardScaler

from ..data.columns import MISSING, Kind, Level, level_array
from ..data.design import own_entries
from ..data.formulas.transforms import Scaling
from ..data.named import Named
from ..data.policies import indicator_name
from ..data.terms import Coding, Factor, Product
from ..inference.fitted import Fitted

GAP = 1e38  # stands for a gap on its way to an indicator: past any real value, and within float32
MOST_PRODUCTS = 100_000  # PolynomialFeatures forms those of every two columns, even two levels of one category


type Transformer = BaseEstimator | Literal["passthrough"]


class Step(NamedTuple):
    """One factor in scikit-learn."""

    variable: str
    transformer: Transformer
    base: float | None  # the factor's value where every output is 0; None if no row has that
    values: np.ndarray  # and where each output in turn is 1


def to_sklearn(model: Fitted) -> BaseEstimator:
    _check_has_equivalent(model)
    encoding = model.encoding
    if not isinstance(encoding, Named) or (encoding.takes_arrays and not encoding.imputed):
        regression = _regression(model, model.by_logit)
        if encoding.by_name:
            regression.feature_names_in_ = np.array(encoding.names, object)
        return regression
    encoding, coef = encoding.with_average_levels(model.by_logit[:, 1:])
    example, start = _example(encoding), 0
    transformers: list[tuple[str, Transformer, list[str]]] = []
    weights, intercept = [], model.by_logit[:, 0].copy()
    for product in (each for each in encoding.products if each.width):
        steps = [_step(encoding, coding.factor) for coding in product.codings]
        table = _weights(product, encoding, steps, coef[:, start : start + product.width])
        transformer, places = _crossed(product, steps, example)
        transformers.append((f"term{len(transformers)}", transformer, list(dict.fromkeys(s.variable for s in steps))))
        by_place = table.reshape(len(table), -1)
        weights.append(np.where(places > 0, by_place[:, places], 0.0))
        intercept += by_place[:, 0]
        start += product.width
    columns = ColumnTransformer(transformers).fit(example)
    return Pipeline([("columns", columns), ("regression", _regression(model, np.column_stack([intercept, *weights])))])


def _check_has_equivalent(model: Fitted) -> None:
    def refuse(
        what: str, remedy: str = "Serve it with jaxlogreg.load, which needs neither JAX nor scikit-learn."
    ) -> None:
        raise ValueError(f"scikit-learn has no equivalent of {what}. {remedy}")

    if model.likelihood.is_ordinal:
        refuse("an ordinal model")
    if model.grouping is not None:
        refuse(f"a {model.grouping.kind.described}")
    if model.likelihood.link_name != "logit":
        refuse(f"the {model.likelihood.link_name} link")
    if "offset" in model.per_row:
        refuse("an offset")
    if not model.encoding.width:
        refuse("a model with no columns")
    for text, factor in model.encoding.factors.items() if isinstance(model.encoding, Named) else ():
        variable = model.encoding.variables.get(factor.expression.columns[0])
        if factor.expression.column is None and _scaling_of(factor) is None:
            refuse(f"the term {text!r}", "Compute that column before fitting.")
        if variable is not None and variable.kind is Kind.DATE:
            refuse(f"the dates of {text!r} as levels", "Convert them to text before fitting.")


def _regression(model: Fitted, by_logit: np.ndarray) -> LogisticRegression:
    regression = LogisticRegression(fit_intercept=bool(model.encoding.intercept or by_logit[:, 0].any()))
    regression.classes_ = model.classes.copy()
    regression.coef_, regression.intercept_ = by_logit[:, 1:].copy(), by_logit[:, 0].copy()
    regression.n_features_in_, regression.n_iter_ = by_logit.shape[1] - 1, np.array([model.statistics.sweeps], np.int32)
    return regression


def _example(encoding: Named) -> pd.DataFrame:
    """The one row that the transformers are fitted to. It holds the medians, which is how the imputers learn them."""
    row: dict[str, Level] = dict.fromkeys(encoding.inputs, 0.0)
    row |= {name: each.median for name, each in encoding.imputed.items()}
    row |= {each.expression.columns[0]: next(iter(each.codes)) for each in encoding.factors.values() if each.levels}
    return pd.DataFrame({name: level_array([value]) for name, value in row.items()})


def _step(encoding: Named, text: str) -> Step:
    factor = encoding.factors[text]
    (name,) = factor.expression.columns
    if factor.levels is not None:
        return _category(name, factor)
    transformer: Transformer = SimpleImputer(strategy="median") if name in encoding.imputed else "passthrough"
    if name not in encoding.inputs:
        (name,) = (each for each in encoding.imputed if indicator_name(each) == name)
        transformer = make_pipeline(_filling_with(GAP), Binarizer(threshold=GAP / 2))
    ends = np.array([0.0, 1.0])
    ends = ends if (scaling := _scaling_of(factor)) is None else scaling(ends)
    return Step(name, transformer, float(ends[0]), ends[1:])


def _scaling_of(factor: Factor) -> Scaling | None:
    """If the factor is a column's center() or scale(), which the coefficients can take over."""
    match factor.expression.tree, factor.learned, factor.levels:
        case ast.Call(_, [ast.Name()]), [Scaling() as scaling], None:
            return scaling
    return None


def _filling_with(value: float) -> Pipeline:
    as_floats = StandardScaler(with_mean=False, with_std=False)  # the imputer takes no booleans
    return make_pipeline(as_floats, SimpleImputer(strategy="constant", fill_value=value))


def _category(name: str, factor: Factor) -> Step:
    is_text = isinstance(next(iter(factor.codes)), str)
    codes: dict[Any, int] = {level: factor.codes[level] for level in sorted(factor.codes)}  # type: ignore[type-var]
    before = []
    if factor.gap_code != MISSING and is_text:
        codes |= {None: factor.gap_code, np.nan: factor.gap_code}
    elif factor.gap_code != MISSING:  # ONNX has only whole numbers for levels, and no NaN
        stand_in = math.floor(min(0, *codes)) - 2**20
        codes, before = {stand_in: factor.gap_code} | codes, [_filling_with(stand_in)]
    averages = factor.unseen_code != MISSING
    levels = np.array(list(codes), object if is_text else None)
    encoder = OneHotEncoder(categories=[levels], handle_unknown="ignore" if averages else "error")
    transformer = make_pipeline(*before, encoder) if before else encoder
    return Step(name, transformer, factor.unseen_code if averages else None, np.array(list(codes.values())))


def _weights(product: Product, encoding: Named, steps: list[Step], coef: np.ndarray) -> np.ndarray:
    """(logits, 1 + outputs of the last step, ..., 1 + outputs of the first), where place 0 is the constant."""
    table = product.scale * coef.reshape(len(coef), *(coding.width for coding in reversed(product.codings)))
    for axis, (coding, step) in enumerate(zip(product.codings, steps), 1):
        at = _evaluator(coding, encoding.factors[coding.factor], np.moveaxis(table, -axis, -1))
        by_output = at(step.values)
        base = np.zeros_like(by_output[..., :1]) if step.base is None else at(np.array([step.base]))
        table = np.moveaxis(np.concatenate([base, by_output - base], axis=-1), -1, -axis)
    return table


def _evaluator(coding: Coding, factor: Factor, coef: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """From some values of a factor to its columns there, times the last axis of `coef`."""

    def at(values: np.ndarray) -> np.ndarray:
        entries = own_entries(coding, factor, values)
        return np.sum([coef[..., np.broadcast_to(column, len(values))] * each for column, each in entries], axis=0)

    return at


def _crossed(product: Product, steps: list[Step], example: pd.DataFrame) -> tuple[Transformer, np.ndarray]:
    """A product's transformer, and each output's flat place in its `_weights`; 0 for one that has no weight."""
    sizes = [len(step.values) for step in steps]
    if len(steps) == 1:
        return steps[0].transformer, 1 + np.arange(sizes[0])
    if sum(math.comb(sum(sizes), degree + 1) for degree in range(len(steps))) > MOST_PRODUCTS:
        raise ValueError(
            f"scikit-learn would need over {MOST_PRODUCTS:,} columns for the interaction "
            f"{':'.join(coding.factor for coding in product.codings)!r}. Before fitting, combine its categories in "
            "one column."
        )
    parts = ColumnTransformer([(f"part{at}", step.transformer, [step.variable]) for at, step in enumerate(steps)])
    crossed = make_pipeline(parts, PolynomialFeatures(len(steps), interaction_only=True, include_bias=False))
    by_step = np.split(clone(crossed).fit(example)[-1].powers_, np.cumsum(sizes)[:-1], axis=1)
    outputs = [np.where(each.any(1), 1 + each.argmax(1), 0) for each in by_step]
    places = np.ravel_multi_index(outputs[::-1], [1 + size for size in reversed(sizes)])
    return crossed, np.where(np.all([each.sum(1) <= 1 for each in by_step], axis=0), places, 0)
