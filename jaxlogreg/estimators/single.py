"""`LogisticRegression`."""

import numbers
from contextlib import nullcontext
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.callback import CallbackSupportMixin
from sklearn.utils._param_validation import Interval
from sklearn.utils.metadata_routing import _raise_for_params

from ..fitting.options import ClassWeight
from ..runtime.checks import check_number
from ..runtime.devices import DeviceChoice
from ..runtime.errors import warn
from .arguments import SHARED_CONSTRAINTS, UNSET, l1_ratios_for
from .base import Classifier, in_scikit_learns_words
from .callbacks import reported


class LogisticRegression(Classifier):
    """scikit-learn's `LogisticRegression`, fully converged. `model_` is the `jaxlogreg.Model`.

    Args:
        alpha: the penalty's strength.
        C: 1 / `alpha`. It wins if it is given.
        l1_ratio: 0 for ridge, 1 for the lasso, or a mix.
        penalty: "l2", "l1", "elasticnet" or None. It wins over `l1_ratio`, which "elasticnet" needs.
        warm_start: start each fit from the last. It changes the time, not the answer.
        fit_intercept: whether the model has one.
        class_weight: "balanced", or a dict from class to factor.
        solver: "liblinear" penalises the intercept, as it does in scikit-learn. All the others give one answer.
        intercept_scaling: for "liblinear", the value of the constant column whose coefficient is penalised.
        device: "cpu", "gpu", a JAX device or a list of them; by default the fastest for the size.
        tol, max_iter, dual, random_state, verbose, n_jobs: accepted, with no effect. They only steer scikit-learn's
            solvers.

    Example:
        >>> x, y = jl.read_xy("data/generated_boundary.csv")
        >>> classifier = jl.LogisticRegression(C=10).fit(x, y)
        >>> classifier.predict_proba(x).shape
        (100, 2)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Classifier._parameter_constraints,
        **SHARED_CONSTRAINTS,
        "l1_ratio": [Interval(numbers.Real, 0, 1, closed="both"), None],
    }

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        C: float = UNSET,
        l1_ratio: float | None = 0.0,
        penalty: str | None = UNSET,
        dual: bool = UNSET,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = UNSET,
        class_weight: ClassWeight = None,
        random_state: int | np.random.RandomState | None = None,
        solver: str = "auto",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        device: DeviceChoice = None,
    ) -> None:
        self.alpha, self.C, self.l1_ratio, self.penalty = alpha, C, l1_ratio, penalty
        self.fit_intercept, self.class_weight = fit_intercept, class_weight
        self.warm_start, self.device = warm_start, device
        self.dual, self.tol, self.intercept_scaling, self.random_state = dual, tol, intercept_scaling, random_state
        self.solver, self.max_iter, self.verbose, self.n_jobs = solver, max_iter, verbose, n_jobs

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None, **params: Any) -> Self:
        """Fit to the rows `X` and labels `y`. A `sample_weight` of 2 means the row twice; `params` go to callbacks."""
        if params:
            _raise_for_params(params, self, "fit")
        training = self._training(X, y, sample_weight)
        alpha, (l1_ratio,) = self._alpha(), l1_ratios_for(self.penalty, self.l1_ratio, "l1_ratio")
        earlier = getattr(self, "model_", None) if self.warm_start else None
        is_watched = hasattr(self, "_skl_callbacks") or bool(params)
        with reported(self, training, params) if is_watched else nullcontext():
            with in_scikit_learns_words(training.source.x, training.source.y):
                self.model_, by_logit, classes = training.fit(alpha, l1_ratio, earlier)
            self._keep(by_logit, classes, training.dtype)
            self.n_iter_ = np.array([self.model_.statistics.sweeps], np.int32)
        self._follow_namespaces(X, y)
        return self

    def set_callbacks(self, *callbacks: Any) -> Self:
        """Register scikit-learn's `callbacks`, which here work under every `solver`."""
        return CallbackSupportMixin.set_callbacks(self, *callbacks)

    def _alpha(self) -> float:
        alpha = self.alpha
        if self.C != UNSET:
            if alpha != 1:
                warn(f"alpha={alpha} has no effect, because C is given too. Set only one of them.", UserWarning)
            alpha = 0.0 if np.inf == self.C else 1 / check_number(self.C, "C", low=1e-300)
        if self.penalty is None and alpha not in (0, 1):
            warn("Setting penalty=None will ignore the C or alpha that is given too. Set only one.", UserWarning)
        return 0.0 if self.penalty is None else alpha
