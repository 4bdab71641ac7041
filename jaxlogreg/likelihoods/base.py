"""What every likelihood offers. The solver, the `Model` and the statistics know a model only through this."""

from abc import ABC, abstractmethod
from typing import Protocol

import numpy as np

from ..runtime.arrays import Array, ByLogit, Flat, Hessians, RowValues

FARTHEST = 60.0  # exp(-60) is nothing beside any sum, but keeps every curvature positive and normal
DECIDED_MARGIN = 9.0  # in log-odds: a probability of 0.9999; a separated row ends far beyond it


class RowTerms(Protocol):
    """The loss of some rows and its derivatives, from their logits (fits, logits, rows) and labels (fits, 1, rows).

    It runs on NumPy and JAX alike. A nearly certain row must keep its relative precision, since such rows decide
    separated and rare-event fits. A row's Hessian is a sum over pairs of classes, of a curvature times
    (e_k - e_l)(e_k - e_l)'. Two classes are one pair, whose other logit is fixed at zero.
    """

    def loss_and_residual(self) -> tuple[RowValues, RowValues]:
        """The loss, and its derivative with respect to each logit."""

    def curvatures(self) -> RowValues:
        """The loss's second derivative with respect to each logit."""

    def pair_curvatures(self) -> RowValues:
        """Observed: those of the loss as it is."""

    def pair_information(self) -> RowValues:
        """Expected: their mean over the labels that the model predicts."""


class Margins(Protocol):
    """How decisively some rows' logits pick their labels. No link changes this."""

    def leads(self) -> RowValues:
        """By how much the label's logit leads each other."""

    def open_pairs(self, margin: float) -> RowValues:
        """1 for each pair of classes that `margin` does not decide."""

    def won_pairs(self, margin: float) -> RowValues:
        """1 for each pair of the label and a class that it beats by `margin`."""


class Predicted(Protocol):
    """The probabilities of some rows, and how they depend on the logits (rows, logits)."""

    probabilities: Array  # (rows, classes)

    def jacobian(self, index: int) -> Array:
        """(rows, logits): the derivatives of one class's probability."""

    def rates(self, logit_rates: Array) -> Array:
        """(rows, classes): how fast the probabilities move as the logits move at these rates."""

    def rate_jacobian(self, logit_rates: Array, index: int) -> Array:
        """(rows, logits): the derivatives of one class's rate."""

    def bounds(self, covariances: Array, quantile: float) -> Array:
        """(2, rows, classes): confidence limits, from the covariances (rows, classes - 1, classes - 1) of contrasts."""


class Likelihood(ABC):
    """Hashable, since compiled code is specialised to it."""

    thresholds: tuple[float, ...] = ()  # of a finished ordinal model

    @property
    @abstractmethod
    def classes(self) -> int: ...

    @property
    @abstractmethod
    def logits(self) -> int:
        """Linear predictors in a row."""

    @property
    @abstractmethod
    def link_name(self) -> str: ...

    @property
    @abstractmethod
    def is_canonical(self) -> bool:
        """Whether the observed information is the expected one."""

    @property
    def has_soft_labels(self) -> bool:
        """Whether a block's `y` is (classes, rows), each class's share for every fit, and not (fits, rows)."""
        return False

    @property
    def has_odds_ratios(self) -> bool:
        """Whether the logits are log-odds."""
        return self.link_name == "logit"

    @property
    def decided_margin(self) -> float:
        """A row whose label's logit leads by this is all but certain."""
        return DECIDED_MARGIN

    @property
    def redundant_logits(self) -> int:
        """How many leading logits could be held at zero and lose no model. The rest are then the contrasts."""
        return self.logits - (self.classes - 1)

    @property
    def pairs(self) -> int:
        return self.classes * (self.classes - 1) // 2

    @property
    def contrast_count(self) -> int:
        """Sets of coefficients that the data can determine."""
        return self.logits - self.redundant_logits

    @property
    def is_ordinal(self) -> bool:
        return False

    @property
    def gaps(self) -> int:
        """How many of the last parameters are distances between thresholds, which must stay positive."""
        return 0

    @property
    def for_directions(self) -> "Likelihood":
        """One that the same directions separate, and whose loss is finite along all of them."""
        return self

    @abstractmethod
    def labels(self, codes: Array) -> Array:
        """Class numbers in the form that `row_terms` takes. A negative one may become any class."""

    @abstractmethod
    def members(self, y: Array) -> Array:
        """(classes, ...): where each class occurs among these labels."""

    @abstractmethod
    def intercept_only(self, totals: Array) -> Array:
        """(logits,): the best intercepts for a model with nothing else, from each class's total weight."""

    @abstractmethod
    def row_terms(self, z: RowValues, y: RowValues) -> RowTerms: ...

    @abstractmethod
    def margins(self, z: RowValues, y: RowValues) -> Margins: ...

    @abstractmethod
    def score_products(self, scores: RowValues) -> RowValues:
        """Each row's score times itself, as the curvature of each pair."""

    @abstractmethod
    def hessians(self, pair_grams: Array) -> Hessians:
        """From each pair's Gram matrix, (fits, pairs, 1 + columns, 1 + columns)."""

    @abstractmethod
    def probabilities(self, z: Array) -> Array:
        """(rows, classes) from (rows, logits), on NumPy or JAX; likewise the next two."""

    @abstractmethod
    def log_probabilities(self, z: Array) -> Array: ...

    @abstractmethod
    def likeliest(self, z: Array) -> Array: ...

    @abstractmethod
    def predicted(self, z: Array) -> Predicted: ...

    def null_loss(self, totals: Array, intercept: bool) -> float:
        """Of the model with no columns and no offset."""
        z = self.intercept_only(totals) if intercept else np.zeros(self.logits)
        return -float(self.log_probabilities(z[None])[0] @ totals)

    def times_ones(self, values: RowValues) -> RowValues:
        """Times the intercept's column."""
        return values

    def with_open_gaps(self, theta: Flat, sound: Flat) -> Flat:
        """A guess, with any of its `gaps` that have closed opened again, towards those of the `sound` parameters."""
        return theta

    def as_reported(self, theta: Flat, sizes: bool = False) -> Flat:
        """With thresholds in place of the intercept and `gaps`. With `sizes`, all terms of that linear map add up."""
        return theta

    def by_logit(self, theta: Flat) -> ByLogit:
        return theta.reshape(len(theta), self.logits, -1)

    def for_users(self, values: Array, axis: int) -> Array:
        """Users see no axis of logits where there is only one."""
        return values.squeeze(axis) if self.logits == 1 else values

    def for_each_logit(self, by_column: Array) -> Flat:
        """Something that holds for a column, repeated for all its parameters."""
        return by_column if self.logits == 1 else np.tile(by_column, self.logits)

    def against_first(self, theta: Flat) -> Flat:
        """The same model, with its redundant logit at zero."""
        if not self.redundant_logits:
            return theta
        by_logit = self.by_logit(theta)
        return (by_logit - by_logit[:, :1]).reshape(theta.shape)

    def balanced(self, by_logit: ByLogit, columns: Array | bool = True) -> ByLogit:
        """The same model, with the coefficients of these `columns` adding up to zero, as a penalised optimum's do."""
        return by_logit - by_logit.mean(-2, keepdims=True) * columns if self.redundant_logits else by_logit

    def identified(self, free: Array) -> Array:
        """(parameters,): those of the `free` columns (1 + columns,) that the data can determine."""
        return np.concatenate([np.zeros(self.redundant_logits * len(free), bool), *[free] * self.contrast_count])

    def of_contrasts(self, values: Array) -> Array:
        """(classes - 1, 1 + columns, ...), from something for each parameter on the first axis."""
        return values.reshape(self.logits, -1, *values.shape[1:])[self.redundant_logits :]
