"""scikit-learn estimators: thin wrappers that accept its arguments and always return the optimum."""

import numbers
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from .data.complete import Setup
from .fitting.cross_validation import chosen_index, cross_validate
from .fitting.fit import Source, fit, make_problem
from .fitting.paths import checked_alphas
from .fitting.penalty import checked_penalty
from .model.model import Model
from .runtime.checks import check_count, check_number
from .runtime.devices import is_jax_array
from .runtime.errors import warn
from .runtime.limits import MOST_COVARIANCE_SIDE

UNSET: Any = "deprecated"  # scikit-learn's own default for the arguments it is retiring
NEVER = -1e30  # the logit of an impossible class
L1_RATIOS = {"l2": 0.0, "l1": 1.0}


class _Classifier(ClassifierMixin, BaseEstimator):
    fit_intercept: bool
    class_weight: Any
    device: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _checked(self, X: Any, reset: bool = False) -> Any:
        if not reset:
            check_is_fitted(self)
        # NaN is found by the first sweep, at no extra cost.
        options = {"accept_sparse": "csr", "ensure_all_finite": False, "skip_check_array": is_jax_array(X)}
        return validate_data(self, X, reset=reset, **options)

    def _training_data(self, X: Any, y: Any) -> tuple[Source, np.ndarray]:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        X = self._checked(X, reset=True)
        return Source(X, names=getattr(self, "feature_names_in_", None)), column_or_1d(y, warn=True)

    def _fit(self, x: Source, y: np.ndarray, alpha: float, l1_ratio: float, weights: Any, init: Model | None) -> Self:
        fits = alpha or (x.data.shape[1] + 1) * len(set(y.tolist())) <= MOST_COVARIANCE_SIDE
        weights, class_weight = None if weights is None else np.asarray(weights), self.class_weight
        if isinstance(class_weight, dict) and 0 in class_weight.values():
            weights, class_weight = compute_sample_weight(class_weight, y) * (1 if weights is None else weights), None
        options = {"intercept": self.fit_intercept, "class_weight": class_weight, "device": self.device, "init": init}
        l1_ratio = l1_ratio if alpha else 0.0
        self.model_ = model = fit(x, y, alpha, l1_ratio, weights=weights, cov="model" if fits else None, **options)
        self.classes_ = model.classes.astype(y.dtype) if weights is None or weights.all() else np.unique(y)
        self.coef_, self.intercept_ = np.array(model.coef, ndmin=2), np.array(model.intercept, ndmin=1)
        if len(self.classes_) > len(model.classes):  # a class with no weight keeps its column, as in scikit-learn
            places = np.searchsorted(self.classes_, model.classes)
            self.coef_, self.intercept_ = (
                np.zeros((len(self.classes_), len(model.names))),
                np.full(len(self.classes_), NEVER),
            )
            self.intercept_[places], fitted = 0, places[len(places) == 2 :]
            self.coef_[fitted], self.intercept_[fitted] = model.coef, model.intercept
        self.n_iter_, self.solver_ = np.array([model.statistics.sweeps]), "jaxlogreg"
        return self

    def _current(self) -> Model:
        """A model with whatever is now in `coef_` and `intercept_`, which users may edit."""
        coef, intercept = np.asarray(self.coef_), np.asarray(self.intercept_)
        if len(self.classes_) == 2:
            coef, intercept = coef.ravel(), intercept.reshape(())
        same = np.array_equal(coef, self.model_.coef) and np.array_equal(intercept, self.model_.intercept)
        if same and self.model_.statistics.aliased_combinations is None:
            return self.model_
        # scikit-learn's tools need a number for every row, so an aliased column simply has the coefficient 0.
        statistics = replace(self.model_.statistics, aliased_combinations=None)
        return replace(self.model_, coef=coef, intercept=intercept, classes=self.classes_, statistics=statistics)

    def decision_function(self, X: Any) -> np.ndarray:
        X = self._checked(X)
        return self._current().decision_function(X, device=self.device)

    def predict(self, X: Any) -> np.ndarray:
        X = self._checked(X)
        return self._current().predict(X, device=self.device).astype(self.classes_.dtype, copy=False)

    def predict_proba(self, X: Any) -> np.ndarray:
        X = self._checked(X)
        return self._current().predict_proba(X, device=self.device)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        X = self._checked(X)
        return self._current().predict_log_proba(X, device=self.device)


def _ratio_for(penalty: Any, l1_ratio: Any) -> Any:
    if penalty not in (UNSET, None, "elasticnet", *L1_RATIOS):
        raise ValueError(f'penalty must be "l2", "l1", "elasticnet" or None; got {penalty!r}.')
    return L1_RATIOS.get(penalty, 0.0 if l1_ratio is None else l1_ratio)


class LogisticRegression(_Classifier):
    """scikit-learn's `LogisticRegression`, fully converged. `model_` is the `jaxlogreg.Model`.

    `C` is 1 / `alpha`, and wins if given. Arguments that only steer scikit-learn's solvers (`solver`, `tol`,
    `max_iter`, `dual`, `intercept_scaling`, `random_state`, `verbose`, `n_jobs`) are accepted and have no effect.
    """

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        C: Any = UNSET,
        l1_ratio: float | None = 0.0,
        penalty: Any = UNSET,
        dual: Any = UNSET,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: Any = UNSET,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "auto",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        device: Any = None,
    ) -> None:
        self.alpha, self.C, self.l1_ratio, self.penalty = alpha, C, l1_ratio, penalty
        self.fit_intercept, self.class_weight = fit_intercept, class_weight
        self.warm_start, self.device = warm_start, device
        self.dual, self.tol, self.intercept_scaling, self.random_state = dual, tol, intercept_scaling, random_state
        self.solver, self.max_iter, self.verbose, self.n_jobs = solver, max_iter, verbose, n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        x, y = self._training_data(X, y)
        alpha = self.alpha
        if self.C != UNSET:
            if alpha != 1:
                warn(f"alpha={alpha} has no effect, because C is given too. Set only one of them.", UserWarning)
            alpha = 0.0 if np.inf == self.C else 1 / check_number(self.C, "C", low=1e-300)
        init = getattr(self, "model_", None) if self.warm_start else None
        return self._fit(
            x, y, 0.0 if self.penalty is None else alpha, _ratio_for(self.penalty, self.l1_ratio), sample_weight, init
        )


class LogisticRegressionCV(_Classifier):
    """Chooses `alpha` and `l1_ratio` by cross-validation, with all folds sharing each pass over the data.

    `alphas` is a list, or a count of values from 1e4 down to 1e-4; `Cs` is the same in terms of 1 / alpha.
    `cv` is a number of stratified folds or any splitter. `scoring` is log-loss unless another scorer is named.
    `selection="1se"` takes the largest alpha within one standard error of the best.
    `scores_` has shape (folds, alphas, l1_ratios).
    """

    def __init__(
        self,
        *,
        alphas: Any = 10,
        Cs: Any = UNSET,
        l1_ratios: Any = (0.0,),
        penalty: Any = UNSET,
        cv: Any = 5,
        scoring: Any = None,
        selection: str = "best",
        refit: bool = True,
        fit_intercept: bool = True,
        class_weight: Any = None,
        dual: Any = UNSET,
        tol: float = 1e-4,
        intercept_scaling: Any = UNSET,
        random_state: Any = None,
        solver: str = "auto",
        max_iter: int = 100,
        verbose: int = 0,
        n_jobs: int | None = None,
        use_legacy_attributes: Any = UNSET,
        device: Any = None,
    ) -> None:
        self.alphas, self.Cs, self.l1_ratios, self.penalty = alphas, Cs, l1_ratios, penalty
        self.cv, self.scoring, self.selection, self.refit = cv, scoring, selection, refit
        self.fit_intercept, self.class_weight, self.device = fit_intercept, class_weight, device
        self.dual, self.tol, self.intercept_scaling, self.random_state = dual, tol, intercept_scaling, random_state
        self.solver, self.max_iter, self.verbose, self.n_jobs = solver, max_iter, verbose, n_jobs
        self.use_legacy_attributes = use_legacy_attributes

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        x, y = self._training_data(X, y)
        if not self.refit or self.use_legacy_attributes is True or self.penalty is None:
            raise ValueError("refit=False, penalty=None and use_legacy_attributes=True are not supported.")
        self.alphas_ = self._grid()
        self.l1_ratios_ = np.atleast_1d(_ratio_for(self.penalty, self.l1_ratios)).astype(float)
        weights = None if sample_weight is None else np.asarray(sample_weight)
        problem = make_problem(x, y, Setup({"weights": weights}, self.fit_intercept, device=self.device))
        splits = list(check_cv(self.cv, y, classifier=True).split(x.data, y, groups))
        scores, paths = [], []
        for l1_ratio in self.l1_ratios_:
            found = cross_validate(
                problem, checked_penalty(problem.encoding, l1_ratio), self.alphas_, splits, self.class_weight
            )
            coef, intercept = problem.coefficients(found.theta)
            paths.append(np.concatenate([coef, intercept[..., None]], axis=-1))
            scores.append(-found.log_loss.T)
            if self.scoring not in (None, "neg_log_loss"):
                scores[-1] = self._scores(coef, intercept, problem.classes, splits, x.data, y, weights)
        self.scores_ = np.stack(scores, axis=-1)
        self.coefs_paths_ = np.stack(paths, axis=2).swapaxes(0, 1)[..., : None if self.fit_intercept else -1]
        candidates = np.repeat(self.alphas_, len(self.l1_ratios_))
        best = chosen_index(self.scores_.reshape(len(splits), -1), candidates, self.selection)
        self.alpha_, self.l1_ratio_ = float(candidates[best]), float(self.l1_ratios_[best % len(self.l1_ratios_)])
        with np.errstate(divide="ignore"):
            self.Cs_, self.C_ = 1 / self.alphas_, float(np.reciprocal(self.alpha_))
        return self._fit(x, y, self.alpha_, self.l1_ratio_, weights, None)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """By `scoring`, or accuracy if that is not set."""
        options = {} if sample_weight is None else {"sample_weight": sample_weight}
        return get_scorer(self.scoring or "accuracy")(self, X, y, **options)

    def _grid(self) -> np.ndarray:
        inverse = not (isinstance(self.Cs, str) and self.Cs == UNSET)
        given = self.Cs if inverse else self.alphas
        if isinstance(given, numbers.Integral):
            return np.logspace(4, -4, check_count(given, "alphas", 1))
        with np.errstate(divide="ignore"):
            return checked_alphas(1 / np.asarray(given, float) if inverse else given)

    def _scores(self, coef: Any, intercept: Any, classes: Any, splits: Any, X: Any, y: Any, weights: Any) -> np.ndarray:
        from sklearn.linear_model import LogisticRegression as Holder

        scorer, holder, scores = get_scorer(self.scoring), Holder(), np.empty((len(splits), len(coef)))
        holder.classes_ = classes.astype(y.dtype)
        for fold, (_, rows) in enumerate(splits):
            held_out, options = X[rows], {} if weights is None else {"sample_weight": weights[rows]}
            for index in range(len(coef)):
                holder.coef_, holder.intercept_ = (
                    np.atleast_2d(coef[index, fold]),
                    np.atleast_1d(intercept[index, fold]),
                )
                scores[fold, index] = scorer(holder, held_out, y[rows], **options)
        return scores
