"""scikit-learn's scorers, for the held-out rows of a cross-validation."""

import inspect
from collections.abc import Sequence
from copy import copy
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.validation import _check_method_params

from ..fitting.cross_validation import MeanScore, Scorer, correct_labels, log_likelihood
from ..fitting.folds import Split
from .single import LogisticRegression
from .training import Training

KERNELS = {"accuracy": correct_labels, "neg_log_loss": log_likelihood}


def held_out_score(
    name: object,
    scorer: Any,
    params: dict[str, Any],
    training: Training,
    splits: Sequence[Split],
    penalties: tuple[list[float], np.ndarray],
) -> MeanScore | Scorer:
    """`scorer`, which the user gave as `name`, with the metadata `params`. `penalties` are the l1_ratios and alphas."""
    if isinstance(name, str) and name in KERNELS:
        return MeanScore(KERNELS[name], params.get("sample_weight"))
    return partial(_scores, _knowing_classes(scorer, training.classes), params, training, splits, *penalties)


def _knowing_classes(scorer: Any, classes: np.ndarray) -> Any:
    """A fold may lack a class, and a metric cannot guess which of two words is the positive one."""
    if not hasattr(scorer, "_score_func"):
        return scorer
    accepted = inspect.signature(scorer._score_func).parameters
    known: dict[str, Any] = {"labels": classes} if "labels" in accepted else {}
    if "pos_label" in accepted and len(classes) == 2:
        known["pos_label"] = classes[1]
    scorer = copy(scorer)
    scorer._kwargs = known | scorer._kwargs
    return scorer


def _scores(
    scorer: Any,
    params: dict[str, Any],
    training: Training,
    splits: Sequence[Split],
    l1_ratios: list[float],
    alphas: np.ndarray,
    paths: np.ndarray,
) -> np.ndarray:
    """A scorer needs an estimator, so one is made to hold each fit."""
    x, y, by_fit = training.source.x, training.source.y, training.for_users(paths)
    scores = np.empty(paths.shape[:3])
    for fold, (_, rows) in enumerate(splits):
        held_out, labels, metadata = x[rows], y[rows], _check_method_params(x, params, rows)
        for ratio, alpha in np.ndindex(scores.shape[1:]):
            holder = LogisticRegression(alpha=float(alphas[alpha]), l1_ratio=l1_ratios[ratio])
            holder._keep(by_fit[fold, ratio, alpha], training.classes, paths.dtype)
            scores[fold, ratio, alpha] = scorer(holder, held_out, labels, **metadata)
    return scores
