"""Checks and conversions of the arguments that both estimators take."""

import inspect
import numbers
from functools import cache
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils._param_validation import StrOptions, validate_parameter_constraints

from ..runtime.errors import warn

UNSET: Any = "deprecated"  # scikit-learn's default for an argument that it is retiring
CHANGING: Any = "warn"  # and for one whose default will change
L1_RATIOS = {"l2": 0.0, "l1": 1.0}


@cache  # reading a signature takes a tenth as long as a small fit
def defaults_of(estimator: type) -> dict[str, Any]:
    return {name: each.default for name, each in inspect.signature(estimator).parameters.items()}


SHARED_CONSTRAINTS = {  # beside scikit-learn's
    "penalty": [StrOptions({*L1_RATIOS, "elasticnet", UNSET}), None],
    "n_jobs": [numbers.Integral, None],
    "device": "no_validation",
}


def is_marker(value: object) -> bool:
    return isinstance(value, str) and value in (UNSET, CHANGING)


def check_arguments(estimator: BaseEstimator) -> None:
    """scikit-learn's own check, of the arguments that are not defaults: on all, it would slow a small fit."""
    kind: type = type(estimator)
    given = {
        name: value
        for name, default in defaults_of(kind).items()
        if (value := getattr(estimator, name, default)) is not default
    }
    if given:
        validate_parameter_constraints(estimator._parameter_constraints, given, kind.__name__)


def reciprocals(values: Any) -> np.ndarray:
    """C from alpha or alpha from C, where 0 and infinity stand for each other."""
    with np.errstate(divide="ignore"):
        return 1 / np.asarray(values, float)


def l1_ratios_for(penalty: str | None, given: Any, name: str) -> list[float]:
    """From the argument called `name`, which is one ratio, several or None. A `penalty` of "l1" or "l2" wins."""
    ratios = [0.0] if given is None else np.array(given, float, ndmin=1).tolist()
    if not ratios or not all(isinstance(ratio, float) and 0 <= ratio <= 1 for ratio in ratios):
        raise ValueError(f"{name} must be an array-like of numbers between 0 and 1; got {given!r}.")
    if penalty == "elasticnet" and given is None:
        raise ValueError(f"penalty='elasticnet' needs {name}: the lasso's share, from 0 (ridge) to 1.")
    if penalty == "elasticnet" and not any(ratios):
        warn(f"penalty='elasticnet' is a plain ridge while {name} is 0. Set {name} to mix in the lasso.", UserWarning)
    if penalty not in L1_RATIOS:
        return ratios
    if any(ratio not in (0, L1_RATIOS[penalty]) for ratio in ratios):
        warn(
            f"Inconsistent values: penalty={penalty} with {name}={given}. The {name} parameter is only used when "
            f"penalty is 'elasticnet'. Got (penalty={penalty}), which wins. Leave out one of them.",
            UserWarning,
        )
    return [L1_RATIOS[penalty]] * len(ratios)
