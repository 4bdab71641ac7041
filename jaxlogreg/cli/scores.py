"""Accuracy, log-loss and AUC, added up chunk by chunk."""

from typing import NamedTuple

import numpy as np

from ..data.columns import MISSING, UNKNOWN, Column, as_coded
from ..data.files.spellings import label_key
from ..data.thinning import ThinnedSample
from ..model.model import Model

KEPT_VALUES = 2**24  # probabilities kept for the AUC and the figures; past this they are an even sample
SMALLEST_PROBABILITY = 1e-300  # keeps the log-loss finite where a probability has rounded to 0


def class_codes(y: Column, model: Model) -> np.ndarray:
    """Each label's place among the model's classes, or `MISSING` or `UNKNOWN`."""
    labels, classes = as_coded(y), model.classes.tolist()
    places: dict[object, int] = {label_key(label): index for index, label in enumerate(classes)}
    if set(classes) in ({-1, 1}, {0, 1}):  # LIBSVM files write the negative class either way
        places |= dict.fromkeys((-1, 0), 1 - classes.index(1))
    places |= {label: index for index, label in enumerate(classes)}
    table = [places.get(level, places.get(label_key(level), UNKNOWN)) for level in labels.levels.tolist()]
    return labels.looked_up(np.array(table, np.int16), MISSING)


class Predictions(NamedTuple):
    p: np.ndarray  # (rows, classes)
    codes: np.ndarray  # each row's true class
    weights: np.ndarray


class _KeptPredictions(ThinnedSample[Predictions]):
    def count_rows(self, part: Predictions) -> int:
        return len(part.p)

    def count_values(self, part: Predictions) -> int:
        return part.p.size

    def take(self, part: Predictions, rows: np.ndarray) -> Predictions:
        return part if len(rows) == len(part.p) else Predictions(*(each[rows] for each in part))


class Scores:
    def __init__(self) -> None:
        self.rows = 0
        self._weight = self._right = self._loss = 0.0
        self._sample = _KeptPredictions(KEPT_VALUES)

    def add(self, p: np.ndarray, codes: np.ndarray, weights: np.ndarray | None = None) -> None:
        """Rows with no known label, no prediction or no weight are left out."""
        weights = np.ones(len(p)) if weights is None else weights
        usable = (codes >= 0) & ~np.isnan(p[:, 0]) & (weights > 0)
        if not usable.all():
            p, codes, weights = p[usable], codes[usable], weights[usable]
        classes = p.shape[1]
        # A flat index and a comparison are quicker than a pair of indices and argmax.
        of_true_class = p.ravel()[np.arange(0, p.size, classes) + codes]
        best = p[:, 1] > p[:, 0] if classes == 2 else p.argmax(1)
        self.rows += len(p)
        self._weight += weights.sum()
        self._right += weights @ (best == codes)
        self._loss -= weights @ np.log(np.maximum(of_true_class, SMALLEST_PROBABILITY))
        self._sample.add(Predictions(p, codes, weights))

    def add_counts(self, p: np.ndarray, successes: np.ndarray, trials: np.ndarray, weights: np.ndarray | None) -> None:
        """Each row stands for its failures and its successes, but counts once in `rows`."""
        rows_before = self.rows
        weights = np.ones(len(p)) if weights is None else weights
        for code, counts in enumerate((trials - successes, successes)):
            self.add(p, np.full(len(p), code), np.where(np.isnan(trials), 0, counts * weights))
        usable = (trials * weights > 0) & ~np.isnan(successes) & ~np.isnan(p[:, 0])
        self.rows = rows_before + int(usable.sum())

    @property
    def kept(self) -> Predictions:
        parts = self._sample.parts
        return parts[0] if len(parts) == 1 else Predictions(*map(np.concatenate, zip(*parts)))

    def result(self) -> dict[str, float]:
        if not self.rows:
            raise ValueError("No row is left to score. Use a larger --holdout.")
        p, codes, weights = self.kept
        events = [1] if p.shape[1] == 2 else range(p.shape[1])
        areas = [_auc(p[:, event], codes == event, weights) for event in events]
        known = [area for area in areas if not np.isnan(area)]
        auc = sum(known) / len(known) if known else np.nan
        return {"accuracy": self._right / self._weight, "log_loss": self._loss / self._weight, "auc": auc}

    def __str__(self) -> str:
        found = self.result()
        text = f"accuracy {found['accuracy']:.4f}, log-loss {found['log_loss']:.4f}, AUC {found['auc']:.4f}"
        if self._sample.parts[0].p.shape[1] > 2:
            text += " (mean of one against the rest)"
        if self._sample.share < 1:
            text += " (from a sample)"
        return text


def _auc(p: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> float:
    """The chance that an event outranks a non-event. scikit-learn's would double the command's time."""
    if truth.all() or not truth.any():
        return np.nan
    if (weights == weights[0]).all():  # sorting values is several times faster than sorting indices
        events, others = np.sort(p[truth]), np.sort(p[~truth])
        below = np.searchsorted(others, events)
        tied = np.flatnonzero(others[np.minimum(below, len(others) - 1)] == events)
        ties = (np.searchsorted(others, events[tied], "right") - below[tied]).sum()
        return float((below.sum() + ties / 2) / len(events) / len(others))
    _, rank = np.unique(p, return_inverse=True)
    events, others = (np.bincount(rank, weights * each) for each in (truth, ~truth))
    return float(events @ (others.cumsum() - others / 2) / events.sum() / others.sum())
