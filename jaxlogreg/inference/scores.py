"""How well some logits predict their labels, added up part by part in bounded memory."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..data.thinning import ThinnedSample
from ..likelihoods import Likelihood
from ..runtime.threads import in_parallel
from .outcomes import Outcomes

KEPT_VALUES = 2**27  # logits kept for the scores that need all rows at once; past this they are an even sample
BLOCK_VALUES = 2**16  # probabilities that stay in cache while they are scored
SMALLEST_PROBABILITY = 1e-300  # below this, its log is found from the logits, which is slower


class Predictions(NamedTuple):
    """A row of counts or shares appears once for each class that it has, with that part of its weight."""

    z: np.ndarray  # (rows, logits)
    codes: np.ndarray  # each row's true class
    weights: np.ndarray | None

    @classmethod
    def of(cls, z: np.ndarray, outcomes: Outcomes) -> "Predictions":
        if not outcomes.are_shares:
            return cls(z, outcomes.y, outcomes.weights)
        rows, codes = np.nonzero(outcomes.y)
        shares = outcomes.y[rows, codes]
        return cls(z[rows], codes, shares if outcomes.weights is None else shares * outcomes.weights[rows])

    def take(self, rows: slice | np.ndarray) -> "Predictions":
        return Predictions(self.z[rows], self.codes[rows], None if self.weights is None else self.weights[rows])


class Means(NamedTuple):
    accuracy: float
    log_loss: float
    brier: float


class NullScores(NamedTuple):
    accuracy: float
    log_loss: float
    brier: float
    auc: float = 0.5


class _KeptPredictions(ThinnedSample[Predictions]):
    def count_rows(self, part: Predictions) -> int:
        return len(part.z)

    def count_values(self, part: Predictions) -> int:
        return part.z.size

    def take(self, part: Predictions, rows: np.ndarray) -> Predictions:
        return part if len(rows) == len(part.z) else part.take(rows)


class Scorer:
    def __init__(self, likelihood: Likelihood, kept_values: int = KEPT_VALUES) -> None:
        self.likelihood = likelihood
        self.rows = 0
        self.class_totals = np.zeros(likelihood.classes)
        self._sums = np.zeros(len(Means._fields))
        self._sample = _KeptPredictions(kept_values)

    def add(self, z: np.ndarray, outcomes: Outcomes) -> None:
        """Rows with no known label, no prediction or no weight are left out."""
        if not (usable := outcomes.counted & ~np.isnan(z[:, 0])).all():
            z, outcomes = z[usable], outcomes.take(usable)
        self.rows += len(z)
        predictions, step = Predictions.of(z, outcomes), max(1, BLOCK_VALUES // self.likelihood.classes)
        blocks = [predictions.take(slice(start, start + step)) for start in range(0, len(predictions.z), step)]
        for sums, totals in in_parallel(self._block_sums, blocks):
            self._sums += sums
            self.class_totals += totals
        self._sample.add(predictions)

    def _block_sums(self, block: Predictions) -> tuple[np.ndarray, np.ndarray]:
        (z, codes, weights), likelihood = block, self.likelihood
        p = likelihood.probabilities(z)
        own = p.ravel()[np.arange(0, p.size, likelihood.classes) + codes]  # quicker than a pair of indices
        has_underflow = own.min() < SMALLEST_PROBABILITY
        logs = likelihood.log_probabilities(z)[np.arange(len(z)), codes] if has_underflow else np.log(own)
        # The Brier score of two classes counts one of them, as is usual.
        squares = (1 - own) ** 2 if likelihood.classes == 2 else np.vecdot(p, p) - 2 * own + 1
        by_row = likelihood.likeliest(z) == codes, -logs, squares
        sums = [each.sum() if weights is None else (each * weights).sum() for each in by_row]
        return np.array(sums), np.bincount(codes, weights, likelihood.classes)

    @property
    def means(self) -> Means:
        return Means._make((self._sums / self.class_totals.sum()).tolist())

    @property
    def is_sampled(self) -> bool:
        return self._sample.share < 1

    @cached_property
    def kept(self) -> Predictions:
        """Once every part has been added."""
        first, *_ = parts = self._sample.parts
        if len(parts) == 1:
            return first
        z, codes, weights = zip(*parts)
        return Predictions(
            np.concatenate(z), np.concatenate(codes), None if first.weights is None else np.concatenate(weights)
        )


def null_scores(training_totals: np.ndarray, totals: np.ndarray) -> NullScores:
    """Of predicting the classes' shares in training, for rows that have these `totals` of each."""
    p, shares = training_totals / training_totals.sum(), totals / totals.sum()
    squares = float(p @ p - 2 * p @ shares + 1)
    return NullScores(float(shares[p.argmax()]), -float(shares @ np.log(p)), squares / 2 if len(p) == 2 else squares)
