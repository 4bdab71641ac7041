"""`LogisticRegressionCV`."""

import numbers
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import linear_model
from sklearn.model_selection import check_cv
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.metadata_routing import UNUSED, _raise_for_params, _routing_enabled, process_routing

from ..fitting.cross_validation import FITS_IN_A_SEARCH, Search, chosen_place, search_penalties
from ..fitting.options import ClassWeight
from ..fitting.paths import checked_alphas
from ..runtime.devices import DeviceChoice
from ..runtime.errors import warn
from .arguments import CHANGING, SHARED_CONSTRAINTS, UNSET, defaults_of, is_marker, l1_ratios_for, reciprocals
from .base import Classifier, in_scikit_learns_words
from .scoring import held_out_score
from .training import Training

GRID_SIZE = 10
GRID_DECADES = 4  # on each side of 1
DEFAULT_SCORING = defaults_of(linear_model.LogisticRegressionCV)["scoring"]


class LogisticRegressionCV(Classifier, linear_model.LogisticRegressionCV):
    """scikit-learn's `LogisticRegressionCV`, fully converged, with all folds sharing each pass over the data.

    Args:
        alphas: a list, or a count of values from 1e4 down to 1e-4. By default there are 10.
        Cs: the same in terms of 1 / alpha. It wins if it is given.
        l1_ratios: the mixes to try, from 0 for ridge to 1 for the lasso.
        penalty: "l2", "l1" or "elasticnet". It wins over `l1_ratios`, which "elasticnet" needs.
        cv: a number of stratified folds, by default 5, or any splitter.
        scoring: a scorer or its name; None is accuracy.
        selection: "best", or "1se" for the largest alpha within one standard error of the best.
        refit: fit the chosen penalty to all rows. If False, average each fold's best fit; there is then no `model_`.
        use_legacy_attributes: if True, `scores_` and `coefs_paths_` are dicts by class. Otherwise they are arrays that
            start with (folds, l1_ratios, alphas).
        fit_intercept, class_weight, solver, intercept_scaling, device: as for `LogisticRegression`.
        tol, max_iter, dual, random_state, verbose, n_jobs: accepted, with no effect. They only steer scikit-learn's
            solvers.

    Example:
        >>> x, y = jl.read_xy("data/generated_boundary.csv")
        >>> search = jl.LogisticRegressionCV(alphas=[100, 1], cv=3, scoring="neg_log_loss")
        >>> search.fit(x, y).alpha_, search.scores_.shape
        (1.0, (3, 1, 2))
    """

    scores_: np.ndarray | dict[Any, np.ndarray]
    coefs_paths_: np.ndarray | dict[Any, np.ndarray]

    __metadata_request__fit: ClassVar[dict[str, str]] = {"groups": UNUSED}  # it is the splitter that asks for them
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **linear_model.LogisticRegressionCV._parameter_constraints,
        **SHARED_CONSTRAINTS,
        "penalty": [StrOptions({"l1", "l2", "elasticnet", UNSET})],
        "l1_ratios": ["array-like", numbers.Real, None],
        "selection": [StrOptions({"best", "1se"})],
    }

    def __init__(
        self,
        *,
        alphas: Any = GRID_SIZE,
        Cs: Any = UNSET,
        l1_ratios: Any = (0.0,),
        penalty: str = UNSET,
        cv: Any = None,
        scoring: Any = DEFAULT_SCORING,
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

    def fit(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None, **params: Any
    ) -> Self:
        """Choose the penalty, then fit to `X` and `y`. `groups` is for the splitter, and `params` are routed."""
        _raise_for_params(params, self, "fit")
        training = self._training(X, y, sample_weight)
        l1_ratios = l1_ratios_for(self.penalty, self.l1_ratios, "l1_ratios")
        if self.scoring == CHANGING:
            warn(
                "The default value of the parameter 'scoring' will change from accuracy to 'neg_log_loss' with "
                "scikit-learn 1.11. Set scoring to either.",
                FutureWarning,
            )
        self._set_grid()
        self.l1_ratios_ = np.array(l1_ratios)
        dtype = training.dtype
        with in_scikit_learns_words(training.source.x, training.source.y):
            search = self._search(training, l1_ratios, groups, params)
        paths = training.for_users(search.paths)
        self._keep(self._chosen_fit(training, search.scores, paths), training.classes, dtype)
        scores = search.scores.astype(dtype)
        paths = (paths if self.fit_intercept else paths[..., :-1]).astype(dtype, copy=False)
        self.scores_, self.coefs_paths_, self.n_iter_ = scores, paths, search.sweeps.astype(np.int32)
        if self.use_legacy_attributes and not is_marker(self.use_legacy_attributes):
            self._use_legacy_layout(scores, paths)
        self._follow_namespaces(X, y)
        return self

    @property
    def C_(self) -> float | np.ndarray:
        """1 / `alpha_`."""
        return self._C

    @property
    def Cs_(self) -> np.ndarray:
        """1 / `alphas_`."""
        return self._Cs

    def _set_grid(self) -> None:
        if is_marker(self.Cs):
            self.alphas_ = checked_alphas(_grid(self.alphas, first_power=GRID_DECADES))
            self._Cs = reciprocals(self.alphas_)
            return
        if not np.array_equal(self.alphas, GRID_SIZE):
            warn("alphas has no effect, because Cs is given too. Set only one of them.", UserWarning)
        self._Cs = np.array(_grid(self.Cs, first_power=-GRID_DECADES), float)
        if not (self._Cs > 0).all():
            raise ValueError(f"Cs must be a count, or a list of positive numbers; got {self.Cs!r}.")
        self.alphas_ = checked_alphas(reciprocals(self._Cs))

    def _search(self, training: Training, l1_ratios: list[float], groups: Any, params: dict[str, Any]) -> Search:
        problem = training.penalised_problem(FITS_IN_A_SEARCH)
        weights = training.weights
        for_splitter = {} if groups is None else {"groups": groups}
        for_scorer = {} if weights is None else {"sample_weight": weights}
        if _routing_enabled():
            routed = process_routing(self, "fit", sample_weight=weights, **for_splitter, **params)
            for_splitter, for_scorer = routed.splitter.split, routed.scorer.score
        x, y = training.source.x, training.source.y
        splits = list(check_cv(self.cv, y, classifier=True).split(x, y, **for_splitter))
        name = "accuracy" if self.scoring in (None, CHANGING) else self.scoring
        score = held_out_score(name, self._get_scorer(), for_scorer, training, splits, (l1_ratios, self.alphas_))
        return search_penalties(problem, self.alphas_, l1_ratios, splits, score, selection=self.selection)

    def _chosen_fit(self, training: Training, scores: np.ndarray, paths: np.ndarray) -> np.ndarray:
        """Sets the chosen penalty, and gives its coefficients and intercepts."""
        choosers = [scores] if self.refit else scores[:, None]  # the folds together, or each for itself
        ratios, alphas = np.transpose([chosen_place(each, self.alphas_, self.selection) for each in choosers])
        alpha, C = self.alphas_[alphas].mean(), self._Cs[alphas].mean()
        if not self.refit:  # the mean of whichever was given is not the reciprocal of the other's
            alpha, C = (alpha, reciprocals(alpha)) if is_marker(self.Cs) else (reciprocals(C), C)
        self.alpha_: Any = float(alpha)
        self._C: Any = float(C)
        self.l1_ratio_: Any = float(self.l1_ratios_[ratios].mean())
        if not self.refit:
            self.__dict__.pop("model_", None)  # an earlier fit's
            return paths[np.arange(len(paths)), ratios, alphas].mean(0)
        self.model_, by_logit, _ = training.fit(self.alpha_, self.l1_ratio_)
        return by_logit

    def _use_legacy_layout(self, scores: np.ndarray, paths: np.ndarray) -> None:
        """A copy for each logit, with the axes (folds, alphas, l1_ratios)."""
        logits = len(self.coef_)
        labels, scores, paths = self.classes_[-logits:], scores.swapaxes(1, 2), paths.swapaxes(1, 2)
        self.scores_ = {label: scores.copy() for label in labels}
        self.coefs_paths_ = dict(zip(labels, np.moveaxis(paths, -2, 0)))
        self.n_iter_ = self.n_iter_.swapaxes(1, 2)[None]
        self.alpha_, self._C, self.l1_ratio_ = (
            np.full(logits, each) for each in (self.alpha_, self._C, self.l1_ratio_)
        )


def _grid(given: Any, first_power: int) -> Any:
    return np.logspace(first_power, -first_power, int(given)) if isinstance(given, numbers.Integral) else given
