"""What is minimised: a likelihood's loss summed over rows, plus a penalty."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from ..likelihoods import Likelihood
from ..rows.base import Rows
from ..rows.blocks import Argument, Kernel, Work
from ..runtime.arrays import Array, ByLogit, Flat, Hessians, Sums, all_true, fused
from . import kernels
from .penalties import Penalty, Point

Precision = type[np.floating]


class NotFinite(Exception):
    """The first sweep gave NaN or infinity. Looking for the cause only now spares good data a pass."""


@dataclass(frozen=True, eq=False, repr=False)
class Objective:
    exact_hessian: ClassVar[bool] = True  # whether the one that `evaluate` gives is the objective's own
    is_sum_of_rows: ClassVar[bool] = True  # if not, only `evaluate` knows a Hessian, and no sample can stand in

    rows: Rows
    likelihood: Likelihood
    penalty: Penalty
    free: Array  # (fits or 1, 1 + columns); the other columns keep their starting values in every logit
    span: Array | None = None  # (fits, parameters, k): if given, steps are combinations of these k alone
    spread: Array | None = None  # (1 + columns,): how far each typically lies from its centre, whatever its outliers
    unweighted: bool = False  # leave out the offsets, and count each row once

    def by_logit(self, theta: Flat) -> ByLogit:
        return self.likelihood.by_logit(theta)

    @cached_property
    def free_parameters(self) -> Flat:
        return self.likelihood.for_each_logit(self.free)

    @cached_property
    def all_free(self) -> bool:
        return all_true(self.free)

    @cached_property
    def is_bare_loss(self) -> bool:
        """Whether the loss's Hessian is the objective's, with no column held and no logit to spare."""
        return self.penalty.is_zero and self.all_free and not self.likelihood.redundant_logits

    def in_any_parameter(self, marked: Flat) -> Array:
        """(1 + columns,): the columns that have a marked parameter in some fit."""
        return self.by_logit(marked).any((0, 1))

    @cached_property
    def unpenalised_columns(self) -> Array:
        """Shaped like `free`. Gaps count only beside another column: alone they are never aliased or unbounded."""
        columns = self.free & ~self.in_any_parameter(self.penalty.strength != 0)
        if (gaps := self.likelihood.gaps) and not columns[:, 1:-gaps].any():
            columns[:, -gaps:] = False
        return columns

    @cached_property
    def smooth_columns(self) -> Array | bool:
        return self.penalty.is_smooth or ~self.in_any_parameter(self.penalty.has_kink)

    def balanced(self, theta: Flat) -> Flat:
        """The same model, with the least ridge: each free, smooth column's coefficients add up to zero."""
        if not self.likelihood.redundant_logits or self.span is not None:
            return theta
        return _balanced(theta, self.free & self.smooth_columns, self.likelihood)

    def work(self, fits: int, grams: bool = False, dtype: Precision = np.float64) -> Work:
        return Work(fits * self.likelihood.logits, fits * self.likelihood.pairs if grams else 0, dtype)

    def sum(self, kernel: Kernel, theta: Flat, *args: Argument, grams: bool = False, work: Work | None = None) -> Sums:
        """One sweep of `kernel(likelihood, block, theta, *args)`. `grams` says that it forms one for each pair."""
        bound = kernels.bound(kernel, self.likelihood, self.unweighted)
        return self.rows.sum(bound, self.by_logit(theta), *args, work=work or self.work(len(theta), grams))

    def matrices(self, kernel: Kernel, theta: Flat, *args: Argument, dtype: Precision = np.float64) -> Hessians:
        """From a kernel that gives a Gram matrix for each pair of classes."""
        (pair_grams,) = self.sum(kernel, theta, *args, work=self.work(len(theta), True, dtype))
        return self.likelihood.hessians(pair_grams)

    def evaluate(self, theta: Flat, hessian: bool, dtype: Precision = np.float64) -> tuple[Point, Hessians | None]:
        """One sweep. The Hessian, if asked for, leaves out the penalty."""
        kernel = kernels.loss_gradient_and_hessian if hessian else kernels.loss_and_gradient
        loss, gradient, *pair_grams = self.sum(kernel, theta, work=self.work(len(theta), hessian, dtype))
        _, value, gradient = self.penalty.added_to(self.balanced(theta), loss, gradient)
        return Point(theta, value, gradient), self.likelihood.hessians(*pair_grams) if hessian else None


@fused(static=["likelihood"])
def _balanced(theta: Flat, columns: Array, likelihood: Likelihood) -> Flat:
    return likelihood.balanced(likelihood.by_logit(theta), columns[:, None]).reshape(theta.shape)
