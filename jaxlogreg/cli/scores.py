"""Accuracy, log-loss and AUC, added up chunk by chunk."""

from typing import Any

import numpy as np

from ..data.columns import MISSING, UNKNOWN, Column, as_coded
from ..data.files.spellings import label_key
from ..model.model import Model

KEPT_VALUES = 2**24  # probabilities kept for the AUC and the figures; past this they are an even sample


def class_codes(y: Column, model: Model) -> np.ndarray:
    """Each label's place among the model's classes, or `MISSING` or `UNKNOWN`."""
    labels, classes = as_coded(y), model.classes.tolist()
    places: dict[Any, int] = {label_key(label): index for index, label in enumerate(classes)}
    if set(classes) in ({-1, 1}, {0, 1}):  # LIBSVM files write the negative class either way
        places |= dict.fromkeys((-1, 0), 1 - classes.index(1))
    places |= {label: index for index, label in enumerate(classes)}
    table = [places.get(level, places.get(label_key(level), UNKNOWN)) for level in labels.levels.tolist()]
    return labels.looked_up(np.array(table, np.int16), MISSING)


class Scores:
    def __init__(self) -> None:
        self.rows, self._weight, self._right, self._loss, self._share = 0, 0.0, 0.0, 0.0, 1.0
        self._kept: list[tuple[np.ndarray, ...]] = []
        self._random = np.random.default_rng(0)

    def add(self, p: np.ndarray, codes: np.ndarray, weights: np.ndarray | None = None) -> None:
        usable = (codes >= 0) & (p[:, 0] == p[:, 0]) & (True if weights is None else weights > 0)
        weights = np.ones(len(p)) if weights is None else weights
        if not usable.all():
            p, codes, weights = p[usable], codes[usable], weights[usable]
        own = p.ravel()[np.arange(0, p.size, p.shape[1]) + codes]
        best = p[:, 1] > p[:, 0] if p.shape[1] == 2 else p.argmax(1)
        self.rows, self._weight = self.rows + len(p), self._weight + weights.sum()
        self._right += weights @ (best == codes)
        self._loss -= weights @ np.log(np.maximum(own, 1e-300))
        self._kept.append(self._thinned((p, codes, weights), self._share))
        while sum(part[0].size for part in self._kept) > KEPT_VALUES:
            self._kept, self._share = [self._thinned(part, 0.5) for part in self._kept], self._share / 2

    def add_counts(self, p: np.ndarray, successes: np.ndarray, trials: np.ndarray, weights: np.ndarray | None) -> None:
        """Each row stands for its failures and its successes."""
        rows, weights = self.rows, np.ones(len(p)) if weights is None else weights
        for code, counts in enumerate((trials - successes, successes)):
            self.add(p, np.full(len(p), code), np.where(np.isnan(trials), 0, counts * weights))
        self.rows = rows + int(np.sum((trials * weights > 0) & ~np.isnan(successes + p[:, 0])))

    def _thinned(self, part: tuple[np.ndarray, ...], share: float) -> tuple[np.ndarray, ...]:
        chosen = np.s_[:] if share == 1 else self._random.random(len(part[0])) < share
        return tuple(each[chosen] for each in part)

    @property
    def kept(self) -> tuple[np.ndarray, ...]:
        """Probabilities, class numbers and weights."""
        return self._kept[0] if len(self._kept) == 1 else tuple(map(np.concatenate, zip(*self._kept)))

    def result(self) -> dict[str, float]:
        if not self.rows:
            raise ValueError("No row is left to score. Use a larger --holdout.")
        p, codes, weights = self.kept
        areas = [_auc(p[:, k], codes == k, weights) for k in range(p.shape[1] == 2, p.shape[1])]
        known = [area for area in areas if area == area]
        auc = sum(known) / len(known) if known else np.nan
        return {"accuracy": self._right / self._weight, "log_loss": self._loss / self._weight, "auc": auc}

    def __str__(self) -> str:
        found = self.result()
        kind = " (mean of one against the rest)" * (self._kept[0][0].shape[1] > 2) + " (from a sample)" * (
            self._share < 1
        )
        return f"accuracy {found['accuracy']:.4f}, log-loss {found['log_loss']:.4f}, AUC {found['auc']:.4f}{kind}"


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
