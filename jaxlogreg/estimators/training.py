"""The objective that scikit-learn would minimise, as one of our fits."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..data.classes import class_factors
from ..data.complete import Setup
from ..data.problem import Problem
from ..fitting.fit import fit_source
from ..fitting.options import ClassWeight, Options
from ..fitting.sources import Source, make_problem
from ..model.model import Model
from ..runtime.checks import float_type, is_sparse
from ..runtime.devices import DeviceChoice
from ..runtime.limits import MOST_COVARIANCE_SIDE

# Of the mean weight. The rows of a class that has none get this, so that it stays in the penalised model, as it does in
# scikit-learn's: two classes left of three are penalised half as much as two alone.
TRACE_WEIGHT = 1e-12
NEVER = 40  # a class whose logit is so far behind has a probability that float64 rounds away


class Trained(NamedTuple):
    model: Model
    by_logit: np.ndarray  # (logits, columns + 1), with the intercept last
    classes: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Training:
    source: Source
    sample_weight: np.ndarray | None
    class_weight: ClassWeight
    intercept: bool
    liblinear_scaling: float | None  # if that is the solver: the constant column that it has for an intercept
    device: DeviceChoice

    @property
    def dtype(self) -> np.dtype:
        """Of the coefficients that scikit-learn would give."""
        is_float32 = self.source.x.dtype == np.float32 and self.liblinear_scaling is None
        return np.dtype(np.float32 if is_float32 else np.float64)

    @cached_property
    def _classes_and_codes(self) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(self.source.y, return_inverse=True)

    @property
    def classes(self) -> np.ndarray:
        return self._classes_and_codes[0]

    @cached_property
    def weights(self) -> np.ndarray | None:
        """Each row's sample weight times its class's weight."""
        if self.class_weight is None:
            return self.sample_weight
        classes, codes = self._classes_and_codes
        totals = dict(zip(classes.tolist(), np.bincount(codes, self.sample_weight).tolist()))
        factors = class_factors(self.class_weight, totals)
        by_row = np.array([factors.get(label, 1.0) for label in totals])[codes]
        return by_row if self.sample_weight is None else by_row * self.sample_weight

    @cached_property
    def _has_weightless_class(self) -> bool:
        has_zero_factor = isinstance(self.class_weight, dict) and 0 in self.class_weight.values()
        may_have = has_zero_factor or (self.sample_weight is not None and not self.sample_weight.all())
        return may_have and not self._is_weighted.all()

    @cached_property
    def _is_weighted(self) -> np.ndarray:
        """For each class."""
        return np.bincount(self._classes_and_codes[1], self.weights) != 0

    def _weights_for_every_class(self) -> np.ndarray | None:
        if self.weights is None or not self._has_weightless_class:
            return self.weights
        codes = self._classes_and_codes[1]
        return np.where(self._is_weighted[codes], self.weights, TRACE_WEIGHT * self.weights.mean())

    @property
    def _penalises_intercept(self) -> bool:
        return self.intercept and self.liblinear_scaling is not None

    def _penalised_source(self) -> Source:
        """With the intercept as a last column, if it is penalised."""
        if self.liblinear_scaling is not None and len(self.classes) > 2:
            raise ValueError(
                "The 'liblinear' solver does not support multiclass classification. Leave solver out for the "
                "multinomial model, or wrap the estimator in OneVsRestClassifier."
            )
        if not self._penalises_intercept:
            return self.source
        from scipy import sparse

        x = self.source.x
        constant = np.full((x.shape[0], 1), self.liblinear_scaling, float_type(x))
        wider = sparse.hstack([x, constant], format="csr") if is_sparse(x) else np.hstack([x, constant])
        return Source(wider, self.source.y)

    def penalised_problem(self, fits: int = 1) -> Problem:
        """What `for_users` takes the coefficients of."""
        intercept = self.intercept and not self._penalises_intercept
        setup = Setup({"weights": self._weights_for_every_class()}, intercept, device=self.device, fits=fits)
        return make_problem(self._penalised_source(), setup)

    def for_users(self, by_logit: np.ndarray) -> np.ndarray:
        """From a penalised fit's (..., columns + 1), whose last column may stand for the intercept."""
        if not self._penalises_intercept:
            return by_logit
        return np.concatenate([by_logit[..., :-2], by_logit[..., -2:-1] * self.liblinear_scaling], axis=-1)

    def fit(self, alpha: float, l1_ratio: float, earlier: Model | None = None) -> Trained:
        """`earlier` is a start, if it has the same columns and classes."""
        options = Options(
            alpha,
            l1_ratio if alpha else 0.0,
            intercept=self.intercept,
            weights=self.sample_weight,
            class_weight=self.class_weight,
            device=self.device,
        )
        if self._has_weightless_class:
            options = options._replace(weights=self._weights_for_every_class(), class_weight=None)
            if not alpha and self._is_weighted.sum() > 1:  # with no penalty, even a trace would shape the fit
                return self._with_impossible_classes(self._unpenalised(options._replace(weights=self.weights)))
            options = options._replace(alpha=alpha or 1.0)  # one class alone gives the same under any penalty
        if earlier is not None and self._can_start_from(earlier):
            options = options._replace(init=earlier)
        if not options.alpha:
            model = self._unpenalised(options)
        elif self._penalises_intercept:
            options = options._replace(intercept=False, init=None)
            model = self._with_intercept(fit_source(self._penalised_source(), options))
        else:
            model = fit_source(self._penalised_source(), options)
        return Trained(model, _intercept_last(model), model.classes.astype(self.source.y.dtype))

    def _can_start_from(self, earlier: Model) -> bool:
        return earlier.encoding.width == self.source.x.shape[1] and np.array_equal(earlier.classes, self.classes)

    def _unpenalised(self, options: Options) -> Model:
        """With standard errors, unless their matrix would be too large."""
        y, width = self.source.y, self.source.x.shape[1] + 1
        most_classes = int(y.max()) - int(y.min()) + 1 if y.dtype.kind in "biu" and len(y) else len(y)
        if width * most_classes > MOST_COVARIANCE_SIDE:  # only then is it worth counting them
            logits = 1 if len(self.classes) == 2 else len(self.classes)
            options = options._replace(cov=None if width * logits > MOST_COVARIANCE_SIDE else "model")
        return fit_source(self.source, options)

    def _with_intercept(self, wider: Model) -> Model:
        """The model of the user's columns, from one whose last column stands for the intercept."""
        plain, found = make_problem(self.source, Setup({}, device=self.device)), wider.statistics
        statistics: dict[str, Any] = {
            "center": found.center[:-1],
            "free": plain.free[0],
            "values_seen": plain.tally.values_seen,
            "null_deviance": 2 * wider.likelihood.null_loss(np.array(found.class_totals), True),
        }
        coef, intercept = wider.coef[:-1], wider.coef[-1] * self.liblinear_scaling
        return replace(
            wider, coef=coef, intercept=intercept, encoding=plain.encoding, statistics=replace(found, **statistics)
        )

    def _with_impossible_classes(self, model: Model) -> Trained:
        """Those that `model` lacks trail the others' mean logit, which is 0, at every row."""
        known = _intercept_last(model)
        if len(known) == 1:
            known = np.concatenate([-known, known]) / 2
        by_logit = np.zeros((len(self.classes), known.shape[1]))
        by_logit[:, -1] = -NEVER
        by_logit[self._is_weighted] = known - known.mean(0)
        return Trained(model, by_logit, self.classes)


def _intercept_last(model: Model) -> np.ndarray:
    by_logit = model.by_logit
    return np.concatenate([by_logit[:, 1:], by_logit[:, :1]], axis=1)
