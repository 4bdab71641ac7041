"""The arguments of every supported scikit-learn, and what differs between its versions."""

import inspect
import numbers
from functools import cache
from typing import Any

import numpy as np
from sklearn import linear_model
from sklearn.base import BaseEstimator
from sklearn.utils._param_validation import Interval, StrOptions, validate_parameter_constraints

from ..runtime.errors import warn

UNSET: Any = "deprecated"  # scikit-learn's default for an argument that it is retiring
CHANGING: Any = "warn"  # and for one whose default will change
SOLVERS = {"auto", "lbfgs", "liblinear", "newton-cd", "newton-cd-gram", "newton-cg", "newton-cholesky", "sag", "saga"}
L1_RATIOS = {"l2": 0.0, "l1": 1.0}


@cache  # reading a signature takes a tenth as long as a small fit
def defaults_of(estimator: type) -> dict[str, Any]:
    return {name: each.default for name, each in inspect.signature(estimator).parameters.items()}


INSTALLED: dict[str, Any] = {"alphas": None, "Cs": UNSET, "use_legacy_attributes": UNSET}
INSTALLED |= defaults_of(linear_model.LogisticRegressionCV)
# Version 1.9 has no alpha. Its cross-validation also works in float64, scores without the class weights, and leaves
# a scorer's positive label alone unless the scorer takes `labels`.
IS_1_9 = INSTALLED["alphas"] is None

# In place of the installed version's, so that each version's spellings work on all.
SHARED_CONSTRAINTS = {
    "penalty": [StrOptions({*L1_RATIOS, "elasticnet", UNSET}), None],
    "solver": [StrOptions(SOLVERS)],
    "dual": ["boolean", StrOptions({UNSET})],
    "intercept_scaling": [Interval(numbers.Real, 0, None, closed="neither"), StrOptions({UNSET})],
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
    is_missing = given is None or is_marker(given)
    ratios = [0.0] if is_missing else np.array(given, float, ndmin=1).tolist()
    if not ratios or not all(isinstance(ratio, float) and 0 <= ratio <= 1 for ratio in ratios):
        raise ValueError(f"{name} must be an array-like of numbers between 0 and 1; got {given!r}.")
    if penalty == "elasticnet" and is_missing:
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
