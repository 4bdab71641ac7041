"""What both estimators share: checking rows, and predicting from `coef_`, `intercept_` and `classes_` alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn import get_config, linear_model
from sklearn.utils import assert_all_finite, check_consistent_length
from sklearn.utils._array_api import _is_numpy_namespace, get_namespace_and_device, move_to
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, column_or_1d, validate_data

from ..data.encoding import as_matrix
from ..fitting.sources import Source
from ..likelihoods import Likelihood, likelihood_of
from ..model.prediction import Finish, predict_rows
from ..runtime.checks import check_matrix, is_sparse
from ..runtime.devices import is_jax_array
from .arguments import check_arguments, is_marker
from .training import Training

# Those that scikit-learn's array API dispatch keeps in the namespace of X. `classes_` follows y instead.
ARRAY_ATTRIBUTES = ("coef_", "intercept_", "n_iter_", "scores_", "coefs_paths_", "alphas_", "_Cs", "l1_ratios_")


def is_dispatched(values: Any) -> bool:
    """Whether scikit-learn has been asked to work in their namespace, and that is not NumPy."""
    return get_config()["array_api_dispatch"] and not _is_numpy_namespace(get_namespace_and_device(values)[0])


def on_host(values: Any) -> Any:
    return move_to(values, xp=np, device="cpu") if is_dispatched(values) else values


def _is_plain_table(X: Any) -> bool:
    """Whether scikit-learn's checks would pass it unchanged. They take far longer than predicting a row."""
    return type(X) is np.ndarray and X.ndim == 2 and X.dtype.kind == "f" and X.size > 0


@contextmanager
def in_scikit_learns_words(X: Any, y: Any = None) -> Iterator[None]:
    """Programs match its messages, so it explains what our checks refuse. Good data is spared its checks."""
    try:
        yield
    except (ValueError, TypeError) as ours:  # the latter from sorting labels of mixed types
        try:
            assert_all_finite(X, input_name="X")
            if y is not None:
                check_consistent_length(X, y)
                assert_all_finite(y, input_name="y")
                check_classification_targets(y)
        except ValueError as theirs:
            raise ValueError(f"{theirs}\n{ours}") from None
        raise


class Classifier(linear_model.LogisticRegression):
    def _checked_rows(self, X: Any, reset: bool) -> Any:
        # NaN is found by the first sweep, at no extra cost.
        options = {"accept_sparse": "csr", "ensure_all_finite": False, "skip_check_array": is_jax_array(X)}
        X = validate_data(self, X, reset=reset, **options)
        check_matrix(X)
        return X

    def _training(self, X: Any, y: Any, sample_weight: Any) -> Training:
        check_arguments(self)
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        X, y = on_host(X), on_host(y)
        if _is_plain_table(X) and not hasattr(self, "feature_names_in_"):
            self.n_features_in_ = X.shape[1]
        else:
            X = self._checked_rows(X, reset=True)
        if type(y) is not np.ndarray or y.ndim != 1:
            y = column_or_1d(y, warn=True)
        weights = None if sample_weight is None else _check_sample_weight(on_host(sample_weight), X, dtype=np.float64)
        source = Source(X, y, names=getattr(self, "feature_names_in_", None))
        scaling = 1.0 if is_marker(self.intercept_scaling) else float(self.intercept_scaling)
        self.solver_ = "jaxlogreg"
        liblinear_scaling = scaling if self.solver == "liblinear" else None
        return Training(source, weights, self.class_weight, self.fit_intercept, liblinear_scaling, self.device)

    def _keep(self, by_logit: np.ndarray, classes: np.ndarray, dtype: np.dtype) -> None:
        """`by_logit` has each logit's intercept last."""
        self.coef_, self.intercept_ = by_logit[:, :-1].astype(dtype), by_logit[:, -1].astype(dtype)
        self.classes_ = classes

    def _follow_namespaces(self, X: Any, y: Any) -> None:
        for like, names in ((X, ARRAY_ATTRIBUTES), (y, ["classes_"])):
            if is_dispatched(like):
                xp, _, device = get_namespace_and_device(like)
                for name in names:
                    if isinstance(values := getattr(self, name, None), np.ndarray):
                        setattr(self, name, move_to(values, xp=xp, device=device))

    def _needs_scikit_learn(self, X: Any) -> bool:
        """It multiplies sparse coefficients as they are, and other libraries' arrays where they lie."""
        if not hasattr(self, "coef_"):
            check_is_fitted(self, "coef_")
        return is_sparse(self.coef_) or is_dispatched(X) or is_dispatched(self.coef_)

    def _likelihood(self) -> Likelihood:
        coef = np.asarray(self.coef_)
        return likelihood_of(2 if coef.ndim == 1 else max(2, len(coef)))

    def _predicted(self, X: Any, finish: Finish) -> np.ndarray:
        """`finish` of the logits. Numbers are float32 if both the rows and the coefficients are."""
        coef = np.asarray(self.coef_)
        columns = coef.shape[-1]
        if not (_is_plain_table(X) and X.shape[1] == columns and not hasattr(self, "feature_names_in_")):
            X = self._checked_rows(X, reset=False)
            if X.shape[1] != columns:
                raise ValueError(f"X has {X.shape[1]} features, but coef_ has {columns}.")
        theta = np.empty((coef.size // columns, 1 + columns))
        theta[:, 0], theta[:, 1:] = self.intercept_, coef
        result = predict_rows(as_matrix(X), theta, None, finish, self.device)
        if result is None:
            assert_all_finite(X, input_name="X")
            raise ValueError("The logits are not finite. Check the units of X, and any coefficients set by hand.")
        is_float32 = coef.dtype == np.float32 and X.dtype == np.float32 and result.dtype.kind == "f"
        return result.astype(np.float32) if is_float32 else result

    def decision_function(self, X: Any) -> np.ndarray:
        """The logits of the rows `X`: (rows,) for two classes, else (rows, classes)."""
        if self._needs_scikit_learn(X):
            return super().decision_function(X)
        logits = self._predicted(X, lambda z: z)
        return logits[:, 0] if logits.shape[1] == 1 else logits

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest label for each row of `X`."""
        if self._needs_scikit_learn(X):
            return super().predict(X)
        return np.asarray(self.classes_)[self._predicted(X, self._likelihood().likeliest)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """(rows, classes): the probabilities for the rows `X`, in the order of `classes_`."""
        if self._needs_scikit_learn(X):
            return super().predict_proba(X)
        return self._predicted(X, self._likelihood().probabilities)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba(X)`, which stays finite where that rounds to 0."""
        if self._needs_scikit_learn(X):
            return super().predict_log_proba(X)
        return self._predicted(X, self._likelihood().log_probabilities)
