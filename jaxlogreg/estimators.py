"""scikit-learn estimators: thin wrappers that accept its arguments and always return the optimum."""

import numbers
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils import Tags
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from .data.complete import Setup
from .fitting.cross_validation import ClassWeight, Split, search_penalties
from .fitting.fit import Options, fit_source
from .fitting.paths import checked_alphas
from .fitting.sources import Source, make_problem
from .likelihoods import likelihood_of
from .model.model import Model
from .runtime.checks import check_count, check_number
from .runtime.devices import DeviceChoice, is_jax_array
from .runtime.errors import warn
from .runtime.limits import MOST_COVARIANCE_SIDE

UNSET: Any = "deprecated"  # scikit-learn's own default for the arguments it is retiring
NEVER = -1e30  # the logit of an impossible class
L1_RATIOS = {"l2": 0.0, "l1": 1.0}


def _coefficients(model: Model, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`coef_` and `intercept_`. A class with no weight is not in the model but keeps its place, as in scikit-learn."""
    if len(classes) == len(model.classes):
        return np.array(model.coef, ndmin=2), np.array(model.intercept, ndmin=1)
    coef = np.zeros((len(classes), len(model.names)))
    intercept = np.full(len(classes), NEVER)
    places = np.searchsorted(classes, model.classes)
    if model.likelihood.logits == 1:  # which is for the second class; the first class's is 0
        intercept[places[0]] = 0
        places = places[1:]
    coef[places], intercept[places] = model.coef, model.intercept
    return coef, intercept


def _as_weights(sample_weight: ArrayLike | None) -> np.ndarray | None:
    return None if sample_weight is None else np.asarray(sample_weight)


class _Classifier(ClassifierMixin, BaseEstimator):
    fit_intercept: bool
    class_weight: ClassWeight
    device: DeviceChoice

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _checked(self, X: Any, reset: bool = False) -> Any:
        if not reset:
            if self._is_plainly_valid(X):
                return X
            check_is_fitted(self)
        # NaN is found by the first sweep, at no extra cost.
        options = {"accept_sparse": "csr", "ensure_all_finite": False, "skip_check_array": is_jax_array(X)}
        return validate_data(self, X, reset=reset, **options)

    def _is_plainly_valid(self, X: Any) -> bool:
        """Whether scikit-learn's checks would pass these rows unchanged. They take far longer than predicting one."""
        is_table_of_floats = type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind == "f" and len(X) > 0
        is_fitted_without_names = hasattr(self, "model_") and not hasattr(self, "feature_names_in_")
        return is_table_of_floats and is_fitted_without_names and X.shape[1] == self.n_features_in_

    def _training_data(self, X: Any, y: Any) -> Source:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        X = self._checked(X, reset=True)
        return Source(X, column_or_1d(y, warn=True), names=getattr(self, "feature_names_in_", None))

    def _fit(
        self, source: Source, alpha: float, l1_ratio: float, weights: np.ndarray | None, init: Model | None
    ) -> Self:
        y, class_weight = source.y, self.class_weight
        if isinstance(class_weight, dict) and 0 in class_weight.values():  # `fit` takes a 0 only as a row's weight
            factors = compute_sample_weight(class_weight, y)
            weights = factors if weights is None else factors * weights
            class_weight = None
        too_wide_for_errors = not alpha and (source.x.shape[1] + 1) * len(set(y.tolist())) > MOST_COVARIANCE_SIDE
        options = Options(
            alpha,
            l1_ratio if alpha else 0.0,
            intercept=self.fit_intercept,
            weights=weights,
            class_weight=class_weight,
            cov=None if too_wide_for_errors else "model",
            init=init,
            device=self.device,
        )
        self.model_ = model = fit_source(source, options)
        self.classes_ = model.classes.astype(y.dtype) if weights is None or weights.all() else np.unique(y)
        self.coef_, self.intercept_ = _coefficients(model, self.classes_)
        self.n_iter_ = np.array([model.statistics.sweeps])
        self.solver_ = "jaxlogreg"
        return self

    def _current(self) -> Model:
        """A model with whatever is now in `coef_` and `intercept_`, which users may edit."""
        coef, intercept = np.asarray(self.coef_), np.asarray(self.intercept_)
        likelihood = likelihood_of(len(self.classes_))
        if likelihood.logits == 1:
            coef, intercept = coef.ravel(), intercept.reshape(())
        same = np.array_equal(coef, self.model_.coef) and np.array_equal(intercept, self.model_.intercept)
        if same and self.model_.statistics.aliased_combinations is None:
            return self.model_
        # scikit-learn's tools need a number for every row, so an aliased column simply has the coefficient 0.
        statistics = replace(self.model_.statistics, aliased_combinations=None)
        return replace(
            self.model_,
            coef=coef,
            intercept=intercept,
            classes=self.classes_,
            likelihood=likelihood,
            statistics=statistics,
        )

    def decision_function(self, X: Any) -> np.ndarray:
        """The logits of the rows `X`: (rows,) for two classes, else (rows, classes)."""
        X = self._checked(X)
        return self._current().decision_function(X, device=self.device)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest label for each row of `X`."""
        X = self._checked(X)
        return self._current().predict(X, device=self.device).astype(self.classes_.dtype, copy=False)

    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes): the probabilities for the rows `X`, in the order of `classes_`."""
        X = self._checked(X)
        return self._current().predict_proba(X, device=self.device)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba(X)`, which stays finite where that rounds to 0."""
        X = self._checked(X)
        return self._current().predict_log_proba(X, device=self.device)


def _ratio_for(penalty: str | None, l1_ratio: Any) -> Any:
    if penalty not in (UNSET, None, "elasticnet", *L1_RATIOS):
        raise ValueError(f'penalty must be "l2", "l1", "elasticnet" or None; got {penalty!r}.')
    if penalty in L1_RATIOS:
        return L1_RATIOS[penalty]
    return 0.0 if l1_ratio is None else l1_ratio


class LogisticRegression(_Classifier):
    """scikit-learn's `LogisticRegression`, fully converged. `model_` is the `jaxlogreg.Model`.

    Args:
        alpha: the penalty's strength.
        C: 1 / `alpha`. It wins if given.
        l1_ratio: 0 for ridge, 1 for the lasso, or a mix.
        penalty: "l2", "l1", "elasticnet" or None, as older scikit-learn took it.
        warm_start: start each fit from the last. It changes the time, not the answer.
        fit_intercept: whether the model has one.
        class_weight: "balanced", or a dict from class to factor.
        device: "cpu", "gpu", a JAX device or a list of them; by default the fastest for the size.
        solver, tol, max_iter, dual, intercept_scaling, random_state, verbose, n_jobs: accepted, with no effect.
            They only steer scikit-learn's solvers.

    Example:
        >>> x, y = jl.read_xy("data/generated_boundary.csv")
        >>> classifier = jl.LogisticRegression(C=10).fit(x, y)
        >>> classifier.predict_proba(x).shape
        (100, 2)
    """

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

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to the rows `X` and labels `y`. A `sample_weight` of 2 means the row twice."""
        source = self._training_data(X, y)
        alpha = self._alpha()
        l1_ratio = _ratio_for(self.penalty, self.l1_ratio)
        init = getattr(self, "model_", None) if self.warm_start else None
        return self._fit(source, alpha, l1_ratio, _as_weights(sample_weight), init)

    def _alpha(self) -> float:
        alpha = self.alpha
        if self.C != UNSET:
            if alpha != 1:
                warn(f"alpha={alpha} has no effect, because C is given too. Set only one of them.", UserWarning)
            alpha = 0.0 if np.inf == self.C else 1 / check_number(self.C, "C", low=1e-300)
        return 0.0 if self.penalty is None else alpha


class LogisticRegressionCV(_Classifier):
    """Chooses `alpha` and `l1_ratio` by cross-validation, with all folds sharing each pass over the data.

    Args:
        alphas: a list, or a count of values from 1e4 down to 1e-4.
        Cs: the same in terms of 1 / alpha.
        l1_ratios: the mixes to try, from 0 for ridge to 1 for the lasso.
        penalty: "l2", "l1" or "elasticnet", as older scikit-learn took it.
        cv: a number of stratified folds, or any splitter.
        scoring: a scorer or its name; by default the log-loss.
        selection: "best", or "1se" for the largest alpha within one standard error of the best.
        refit: must be True: the chosen penalty is always refitted to all rows.
        use_legacy_attributes: must not be True. `scores_` has the shape (folds, alphas, l1_ratios).
        fit_intercept: whether the model has one.
        class_weight: "balanced", or a dict from class to factor.
        device: "cpu", "gpu", a JAX device or a list of them; by default the fastest for the size.
        solver, tol, max_iter, dual, intercept_scaling, random_state, verbose, n_jobs: accepted, with no effect.
            They only steer scikit-learn's solvers.

    Example:
        >>> x, y = jl.read_xy("data/generated_boundary.csv")
        >>> search = jl.LogisticRegressionCV(alphas=[100, 1], cv=3).fit(x, y)
        >>> search.alpha_, search.scores_.shape
        (1.0, (3, 2, 1))
    """

    def __init__(
        self,
        *,
        alphas: Any = 10,
        Cs: Any = UNSET,
        l1_ratios: Any = (0.0,),
        penalty: str | None = UNSET,
        cv: Any = 5,
        scoring: Any = None,
        selection: str = "best",
        refit: bool = True,
        fit_intercept: bool = True,
        class_weight: ClassWeight = None,
        dual: bool = UNSET,
        tol: float = 1e-4,
        intercept_scaling: float = UNSET,
        random_state: int | np.random.RandomState | None = None,
        solver: str = "auto",
        max_iter: int = 100,
        verbose: int = 0,
        n_jobs: int | None = None,
        use_legacy_attributes: bool = UNSET,
        device: DeviceChoice = None,
    ) -> None:
        self.alphas, self.Cs, self.l1_ratios, self.penalty = alphas, Cs, l1_ratios, penalty
        self.cv, self.scoring, self.selection, self.refit = cv, scoring, selection, refit
        self.fit_intercept, self.class_weight, self.device = fit_intercept, class_weight, device
        self.dual, self.tol, self.intercept_scaling, self.random_state = dual, tol, intercept_scaling, random_state
        self.solver, self.max_iter, self.verbose, self.n_jobs = solver, max_iter, verbose, n_jobs
        self.use_legacy_attributes = use_legacy_attributes

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None) -> Self:
        """Choose the penalty, then fit to all of `X` and `y`. `groups` is for the splitter."""
        source = self._training_data(X, y)
        X, y = source.x, source.y
        if not self.refit or self.use_legacy_attributes is True or self.penalty is None:
            raise ValueError("refit=False, penalty=None and use_legacy_attributes=True are not supported.")
        self.alphas_ = self._grid()
        self.l1_ratios_ = np.atleast_1d(_ratio_for(self.penalty, self.l1_ratios)).astype(float)
        weights = _as_weights(sample_weight)
        problem = make_problem(source, Setup({"weights": weights}, self.fit_intercept, device=self.device))
        splits = list(check_cv(self.cv, y, classifier=True).split(X, y, groups))
        scorer = None
        if self.scoring not in (None, "neg_log_loss"):
            scorer = partial(self._scores, problem.classes, splits, X, y, weights)
        search = search_penalties(
            problem, self.alphas_, self.l1_ratios_.tolist(), splits, self.class_weight, self.selection, scorer
        )
        self.alpha_, self.l1_ratio_, self.scores_ = search.alpha, search.l1_ratio, search.scores
        self.coefs_paths_ = search.paths if self.fit_intercept else search.paths[..., :-1]
        with np.errstate(divide="ignore"):
            self.Cs_, self.C_ = 1 / self.alphas_, float(np.reciprocal(self.alpha_))
        return self._fit(source, self.alpha_, self.l1_ratio_, weights, None)

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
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

    def _scores(
        self,
        classes: np.ndarray,
        splits: list[Split],
        X: Any,
        y: np.ndarray,
        weights: np.ndarray | None,
        coef: np.ndarray,
        intercept: np.ndarray,
    ) -> np.ndarray:
        """(folds, alphas) by `scoring`. A scorer needs an estimator, so one is made to hold each fit in turn."""
        from sklearn.linear_model import LogisticRegression as Holder

        scorer, holder = get_scorer(self.scoring), Holder()
        holder.classes_ = classes.astype(y.dtype)
        scores = np.empty((len(splits), len(coef)))
        for fold, (_, rows) in enumerate(splits):
            held_out = X[rows]
            options = {} if weights is None else {"sample_weight": weights[rows]}
            for index in range(len(coef)):
                holder.coef_ = np.atleast_2d(coef[index, fold])
                holder.intercept_ = np.atleast_1d(intercept[index, fold])
                scores[fold, index] = scorer(holder, held_out, y[rows], **options)
        return scores
