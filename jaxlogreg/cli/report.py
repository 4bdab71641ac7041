"""What `jaxlogreg fit` prints: a table, or one JSON object."""

import json
import math

from ..data.files.dataset import Dataset
from ..data.named import Named
from ..display.evaluation import Evaluation
from ..display.groups import variance_rows
from ..display.measures import tests_of_proportional_odds
from ..display.rendering import as_text
from ..display.wording import covariance_name, page_for
from ..inference.grouping import Grouping
from ..model.model import Model
from .options import FitOptions
from .scores import SHOWN_SCORES, scores_line

FIGURES = (
    "rows",
    "dropped",
    "events",
    "trials",
    "reference_levels",
    "deviance",
    "null_deviance",
    "residual_df",
    "dispersion",
    "log_likelihood",
    "aic",
    "bic",
    "pseudo_r2",
)


def text_report(model: Model, scores: dict[str, Evaluation], options: FitOptions) -> str:
    lines = [as_text(page_for(model, options.odds_ratios))]
    if "in_sample" in scores:
        lines += ["", f"In-sample: {scores_line(scores['in_sample'])}"]
    if "held_out" in scores:
        lines += [
            f"Held out:  {scores_line(scores['held_out'])}",
            f"  (a random {options.holdout:.0%} of the data, scored by a refit to the rest)",
        ]
    return "\n".join(lines)


def _policies(model: Model) -> dict[str, object]:
    encoding = model.encoding
    imputed, factors = (encoding.imputed, encoding.factors) if isinstance(encoding, Named) else ({}, {})
    return {
        "imputed": {name: each._asdict() for name, each in imputed.items()},
        "pooled": {text: list(factor.pooled) for text, factor in factors.items() if factor.pooled},
        "unseen": encoding.unseen,
    }


def json_report(model: Model, dataset: Dataset, scores: dict[str, Evaluation]) -> str:
    summary, found = model.summary(), model.statistics
    result = {
        "target": dataset.target,
        "records": dataset.rows + sum(dataset.skipped.values()),
        "skipped": sum(dataset.skipped.values()),
        "weightless": found.weightless,
        "link": model.likelihood.link_name,
        "classes": model.classes.tolist(),
        **{name: getattr(summary, name) for name in FIGURES},
        **{name: getattr(model, name) for name in ("converged", "aliased", "separated")},
        **{name: getattr(found, name) for name in ("missing", "alpha", "l1_ratio", "standardized")},
        **_policies(model),
        "covariance_kind": covariance_name(found),
        **{name: {score: getattr(each, score) for score in SHOWN_SCORES} for name, each in scores.items()},
        "term_tests": {name: test._asdict() for name, test in summary.tests_by_term.items()},
        "ordinal": model.likelihood.is_ordinal,
        "proportional_odds": {name: test._asdict() for name, test in tests_of_proportional_odds(model).items()},
        "terms": summary.terms,
        "groups": None if model.grouping is None else _groups(model, model.grouping),
    }
    return json.dumps(_strict(result), indent=1)


def _groups(model: Model, grouping: Grouping) -> dict[str, object]:
    variances = {row["factor"]: row for row in variance_rows(model)}
    factors = [
        {"factor": each.name, "groups": each.used, "dropped": each.dropped} | variances.get(each.name, {})
        for each in grouping.factors
    ]
    return {"kind": grouping.kind, "dropped_rows": grouping.dropped_rows, "points": grouping.points, "factors": factors}


def _strict(value: object) -> object:
    """JSON has no NaN or infinity: they become null, "inf" and "-inf"."""
    if isinstance(value, dict):
        return {key: _strict(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_strict(each) for each in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value
